"""What users write to say what is built, and the rights that it takes."""

from collections.abc import Collection, Iterable
from typing import TypeVar

from jobs.definitions.models import Job
from jobsite.core.access.models import Project, Resource, Role, User
from jobsite.core.access.resources import resolve
from jobsite.core.faults import Conflict, Forbidden, Invalid
from schedules.definitions.documents import BuildDocument, Selection
from schedules.planning.graph import Graph, among
from schedules.planning.planner import Clash, Plan, plan
from schedules.planning.reasons import Names
from transformations.datasets.models import Dataset

R = TypeVar("R", bound=Resource)

# The keys that hold names, and what those name.
SELECTED: dict[str, type[Resource]] = {"targets": Dataset, "jobs": Job, "inputs": Dataset, "excluded": Dataset}


def full_name(project: Project, reference: str) -> str:
    return reference if "/" in reference else f"{project.name}/{reference}"


def visible_by_name(model: type[R], user: User, full_names: Iterable[str]) -> dict[str, int]:
    """Ids by `project/name`, in one query. Others than those asked for may be among them."""
    found = model.objects.permitted(user).filter(name__in={name.partition("/")[2] for name in full_names})
    return {f"{project}/{name}": pk for project, name, pk in found.values_list("project__name", "name", "pk")}


def select(user: User, project: Project, build: BuildDocument) -> Selection:
    """Naming something takes the right to see it."""
    ids = {}
    for key, model in SELECTED.items():
        wanted = {full_name(project, reference): reference for reference in getattr(build, key)}
        known = visible_by_name(model, user, wanted)
        ids[key] = [
            known.get(name) or resolve(model, user, project, reference, Role.VIEWER, f"build.{key}").pk
            for name, reference in wanted.items()
        ]
    if both := sorted({*ids["excluded"]} & {*ids["targets"], *ids["inputs"]}):
        name = Names(user, project.pk, both)[both[0]]
        raise Invalid(f"`{name}` cannot be excluded, as it is also a target or an input.", "build.excluded")
    return Selection(build.type, **ids)


def plan_for(user: User, project_id: int | None, graph: Graph, selection: Selection) -> Plan:
    try:
        return plan(graph, selection)
    except Clash as clash:
        raise refusal_of(user, project_id, clash) from None


def refusal_of(user: User, project_id: int | None, clash: Clash) -> Conflict:
    return Conflict(Names(user, project_id, [clash.reason.about]).explain(clash.reason), "branch")


def lacking(user: User | None, ids: Collection[int], role: Role) -> list[int]:
    """Those of the resources on which the user does not hold the role."""
    held = Resource.objects.permitted(user, role).filter(pk__in=among(ids)) if user and ids else Resource.objects.none()
    return sorted(set(ids) - set(held.values_list("pk", flat=True)))


def require_right_to_run(user: User, project_id: int | None, jobs: Collection[int]) -> None:
    if refused := lacking(user, jobs, Role.OPERATOR):
        names = Names(user, project_id, refused).of(refused)
        job = f"the job `{names[0]}`" if names else "a job that you cannot see"
        hint = "Ask one of its owners, or exclude what it produces."
        raise Forbidden(f"This would run {job}, which needs the operator role on it.", "build", hint=hint)
