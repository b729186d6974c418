"""Plans and freshness as one user may see them, for the API and the lineage graph."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from jobsite.core.access.models import User
from jobsite.core.faults import Forbidden
from schedules.planning.freshness import FRESH, judge
from schedules.planning.graph import Graph
from schedules.planning.planner import Plan, Selection, reach
from schedules.planning.reasons import Names, Reason, Why
from schedules.planning.selections import plan_for, require_right_to_run

NodeRole = Literal["target", "will_attempt", "input", "excluded", "not_in_schedule"]


class Node(BaseModel):
    id: int
    kind: Literal["dataset", "job"]
    name: str
    role: NodeRole
    trigger: bool = Field(description="The trigger names it.")
    attempted: bool = Field(description="It is built, unless it is fresh by then.")
    fresh: bool | None = Field(description="Whether it would be skipped now; null unless it is attempted.")
    reason: str | None


class PlanView(BaseModel):
    datasets: list[str] = Field(description="Those that it will attempt, in build order.")
    jobs: list[str] = Field(description="The jobs that it will attempt, in build order.")
    unreachable: list[str] = Field(description="The targets that it cannot build. `nodes` says why.")
    only_on_main: list[str] = Field(description="Jobs that a connecting build needs on its own branch.")
    nodes: list[Node]
    forbidden: str | None = Field(description="Why you could not save or start this yourself.")


class Staleness(BaseModel):
    state: Literal["fresh", "out_of_date", "unknown"] = Field(description="Unknown: it may depend on more than data.")
    why: Why
    reason: str


def view_plan(
    user: User,
    project_id: int | None,
    graph: Graph,
    selection: Selection,
    now: datetime,
    *,
    force: bool = False,
    triggers: Collection[int] = (),
) -> PlanView:
    """`triggers` are the datasets that a trigger names."""
    planned = plan_for(user, project_id, graph, selection)
    specs = [graph.specs[job] for job in planned.parents]
    verdicts = dict.fromkeys(planned.parents, Reason(Why.FORCED)) if force else judge(specs, graph.branch, now)
    verdicts = _with_upstream(graph, verdicts, {job for job, verdict in verdicts.items() if verdict != FRESH})
    attempted = verdicts | {dataset: verdicts[spec.job] for spec in specs for dataset in spec.outputs}
    read = [dataset for spec in specs for dataset in spec.inputs]
    roles = _roles(selection, planned, [*read, *triggers])
    reasons = dict.fromkeys(read, Reason(Why.READ)) | attempted | planned.unreachable
    reasons |= {dataset: Reason(Why.SIBLING) for dataset in selection.excluded if dataset in attempted}
    onward = {*read, *selection.targets}
    for dataset in attempted.keys() & set(selection.inputs):
        reasons[dataset] = Reason(Why.BETWEEN if dataset in onward else Why.SIBLING)
    names = Names(user, project_id, [*roles, *planned.parents, *planned.only_on_main])
    target_jobs = set(selection.jobs)
    nodes = [
        Node(
            id=pk,
            kind="job" if pk in target_jobs else "dataset",
            name=names[pk],
            role=role,
            trigger=pk in triggers,
            attempted=pk in attempted,
            fresh=attempted[pk] == FRESH if pk in attempted else None,
            reason=names.explain(reasons[pk]) if pk in reasons else None,
        )
        for pk, role in roles.items()
        if pk in names
    ]
    return PlanView(
        datasets=names.of(planned.datasets),
        jobs=names.of(planned.parents),
        unreachable=names.of(planned.unreachable),
        only_on_main=names.of(planned.only_on_main),
        nodes=nodes,
        forbidden=_forbidden(user, project_id, planned),
    )


def staleness(user: User, project_id: int | None, graph: Graph, datasets: Collection[int]) -> dict[int, Staleness]:
    """By id, for those of the datasets that a job produces and that the user may see."""
    producers = {dataset: graph.producers[dataset][0] for dataset in datasets if graph.producers[dataset]}
    upstream = reach(producers.values(), lambda job: _beside(graph.specs[job].inputs, graph.producers))
    verdicts = judge([graph.specs[job] for job in upstream], graph.branch, None)
    stale = {job for job, verdict in verdicts.items() if verdict.why not in (Why.FRESH, Why.IMPURE)}
    verdicts = _with_upstream(graph, verdicts, stale)
    names = Names(user, project_id, [*producers, *(verdict.about for verdict in verdicts.values())])
    return {dataset: _staleness(verdicts[job], names) for dataset, job in producers.items() if dataset in names}


def _staleness(verdict: Reason, names: Names) -> Staleness:
    return Staleness(
        state="fresh" if verdict == FRESH else "unknown" if verdict.why == Why.IMPURE else "out_of_date",
        why=verdict.why,
        reason=names.explain(verdict),
    )


def _beside(datasets: list[int], jobs_of: dict[int, list[int]]) -> list[int]:
    return [job for dataset in datasets for job in jobs_of[dataset]]


def _with_upstream(graph: Graph, verdicts: dict[int, Reason], stale: set[int]) -> dict[int, Reason]:
    """The verdicts, with what lies below a stale job marked as well."""
    below = reach(stale, lambda job: verdicts.keys() & _beside(graph.specs[job].outputs, graph.readers))
    due = {dataset for job in below for dataset in graph.specs[job].outputs}
    return verdicts | {
        job: Reason(Why.UPSTREAM, next(dataset for dataset in graph.specs[job].inputs if dataset in due))
        for job in below - stale
    }


def _roles(selection: Selection, planned: Plan, others: list[int]) -> dict[int, NodeRole]:
    weakest_first: dict[NodeRole, list[int]] = {
        "not_in_schedule": others,
        "will_attempt": planned.datasets,
        "input": selection.inputs,
        "excluded": selection.excluded,
        "target": [*selection.targets, *selection.jobs],
    }
    return {pk: role for role, ids in weakest_first.items() for pk in ids}


def _forbidden(user: User, project_id: int | None, planned: Plan) -> str | None:
    try:
        require_right_to_run(user, project_id, planned.parents)
    except Forbidden as refusal:
        return str(refusal)
    return None
