"""Plans and freshness as one user may see them, for the API and the lineage graph."""

from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, Field

from jobs.definitions.models import Version
from jobs.runs.parts import Parts
from jobsite.core.access.models import User
from jobsite.core.faults import Forbidden
from jobsite.core.periods import Moment
from schedules.definitions.documents import Selection
from schedules.planning.freshness import FRESH, UNCHANGED
from schedules.planning.graph import Graph
from schedules.planning.planner import Plan, reach
from schedules.planning.reasons import Names, Reason, Why
from schedules.planning.selections import plan_for, require_right_to_run
from schedules.planning.verdicts import Gaps, Standing, judge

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
    stale_upstream: list[str] = Field([], description="What a single build reads although it is out of date.")
    nodes: list[Node]
    forbidden: str | None = Field(description="Why you could not save or start this yourself.")


class Staleness(BaseModel):
    state: Literal["fresh", "out_of_date", "unknown"] = Field(description="Unknown: it may depend on more than data.")
    why: Why
    reason: str
    periods: str | None = Field(None, description="Such as `3 days stale`.")


def view_plan(
    user: User,
    project_id: int | None,
    graph: Graph,
    selection: Selection,
    now: Moment,
    *,
    force: bool = False,
    triggers: Collection[int] = (),
) -> PlanView:
    """`triggers` are the datasets that a trigger names."""
    planned = plan_for(user, project_id, graph, selection)
    specs = [graph.specs[job] for job in planned.parents]
    verdicts = dict.fromkeys(planned.parents, Reason(Why.FORCED)) if force else judge(specs, graph.branch, now)
    verdicts = _with_upstream(graph, verdicts, {job for job, verdict in verdicts.items() if verdict != FRESH})
    attempted = verdicts | {
        dataset: verdicts[spec.job] for spec in specs for dataset in planned.only.get(spec.job, spec.outputs)
    }
    read = [dataset for spec in specs for dataset in spec.inputs]
    roles = _roles(selection, planned, [*read, *triggers])
    reasons = dict.fromkeys(read, Reason(Why.READ)) | attempted | planned.unreachable
    reasons |= {dataset: Reason(Why.SIBLING) for dataset in selection.excluded if dataset in attempted}
    onward = {*read, *selection.targets}
    for dataset in attempted.keys() & set(selection.inputs):
        reasons[dataset] = Reason(Why.BETWEEN if dataset in onward else Why.SIBLING)
    behind = stale_upstream(graph, planned) if selection.type == "single" else []
    reasons |= dict.fromkeys(behind, Reason(Why.LEFT_STALE))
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
        stale_upstream=names.of(behind),
        nodes=nodes,
        forbidden=_forbidden(user, project_id, planned),
    )


def staleness(user: User, project_id: int | None, graph: Graph, datasets: Collection[int]) -> dict[int, Staleness]:
    """By id, for those of the datasets that a job produces and that the user may see."""
    standing = Standing(graph, datasets)
    verdicts = {dataset: standing.verdicts[dataset] for dataset in datasets if dataset in standing.verdicts}
    names = Names(user, project_id, [*verdicts, *(verdict.about for verdict in verdicts.values())])
    return {
        dataset: _staleness(verdict, standing.gaps.get(dataset), names)
        for dataset, verdict in verdicts.items()
        if dataset in names
    }


def _staleness(verdict: Reason, gaps: Gaps | None, names: Names) -> Staleness:
    periods = gaps.summary if gaps else None
    return Staleness(
        state="fresh" if verdict == FRESH else "unknown" if verdict.why in UNCHANGED else "out_of_date",
        why=verdict.why,
        reason=f"{periods}. The latest: {names.explain(verdict)}" if periods else names.explain(verdict),
        periods=periods,
    )


def stale_upstream(graph: Graph, planned: Plan) -> list[int]:
    """What it reads and does not build, although that is out of date."""
    read = {dataset for job in planned.parents for dataset in graph.specs[job].inputs} - set(planned.datasets)
    standing = Standing(graph, planned.datasets)
    own = [standing.verdicts[made] for made in planned.datasets]
    # Of a dataset that goes by period, only some may be read.
    spoiling = {verdict.about for verdict in own if verdict.why == Why.UPSTREAM}
    stale = {each for each in read & standing.verdicts.keys() if standing.verdicts[each].why not in UNCHANGED}
    doubtful = stale & standing.gaps.keys() - spoiling
    readers = [graph.specs[job].version for job in planned.parents if doubtful.intersection(graph.specs[job].inputs)]
    return sorted(stale - (doubtful - _read_whole(readers)))


def _read_whole(versions: list[int]) -> set[int]:
    whole = set()
    for version in Version.objects.filter(pk__in=versions).prefetch_related("ports"):
        names = {read.name for read in Parts(version).wiring.reads if not read.keys}
        whole |= {port.dataset_id for port in version.ports.all() if port.reference in names}
    return whole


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
