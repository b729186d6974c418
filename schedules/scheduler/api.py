from datetime import datetime
from typing import Annotated, Any

from django.utils import timezone
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import derive_name, load, load_project
from jobsite.core.alerts.documents import AlertSettings
from jobsite.core.documents import MAIN, Name, Reference
from jobsite.core.faults import Invalid
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request
from schedules.builds.models import BuildStatus
from schedules.definitions.documents import ScheduleDocument, TriggerDocument
from schedules.definitions.models import Firing, Outcome, Schedule, ScheduleVersion
from schedules.definitions.triggers import next_instant
from schedules.planning.graph import load_graph
from schedules.planning.outlook import PlanView, Staleness, staleness
from schedules.scheduler import actions, summaries
from schedules.scheduler.firings import run_now
from schedules.scheduler.hidden_names import HIDDEN
from transformations.datasets.models import Dataset

router = Router(tags=["Schedules"])
SCHEDULE = "/projects/{project}/schedules/{name}"

Visible = Annotated[dict[str, Any], Field(description=f"As it was saved, with `{HIDDEN}` for what you may not see.")]


class ScheduleReply(Identity):
    display_name: str
    description: str
    branch: str
    build: Visible
    trigger: Visible | None
    alerts: AlertSettings
    version: int
    paused: bool
    next_tick: datetime | None
    saved_by: str | None = Field(description="Whose rights it has in other projects.")
    last_outcome: Outcome | None
    last_build_status: BuildStatus | None


class ScheduleFilter(Window):
    q: str = Field("", max_length=200, pattern=r"^[^\x00]*$", description="Words in its name or description.")
    dataset: Reference | None = Field(None, description="It builds or waits for this one: `name` or `project/name`.")
    user: str = Field("", max_length=150, pattern=r"^[^\x00]*$", description="The username of who last saved it.")
    paused: bool | None = None
    branch: Name | None = None
    last_outcome: Outcome | None = None
    last_build_status: BuildStatus | None = None


class SiteScheduleFilter(ScheduleFilter):
    project: Name | None = None


class ScheduleVersionReply(BaseModel):
    number: int
    note: str
    saved_by: str | None
    saved_at: datetime


class ScheduleVersionDetail(ScheduleVersionReply):
    document: Visible


class FiringReply(BaseModel):
    id: int
    outcome: Outcome
    message: str
    version: int
    by_hand: bool
    logical_time: datetime
    created_at: datetime
    started_by: str | None
    build_id: int | None
    build_status: BuildStatus | None


class TriggerWords(BaseModel):
    text: str
    next_tick: datetime | None


class DatasetState(BaseModel):
    dataset: str
    freshness: Staleness | None = Field(description="Null if no job produces it.")
    schedules: int = Field(description="How many schedules on the branch build it.")


def _describe_all(user: User, schedules: list[Schedule]) -> list[dict[str, Any]]:
    state = ("version", "paused", "next_tick", "last_outcome", "last_build_status")
    return [
        document
        | identity(schedule)
        | {key: getattr(schedule, key) for key in state}
        | {"saved_by": schedule.saved_by and schedule.saved_by.username}
        for schedule, document in zip(schedules, summaries.visible_documents(user, schedules), strict=True)
    ]


def _describe(user: User, schedule: Schedule) -> dict[str, Any]:
    return _describe_all(user, list(summaries.visible_schedules(user).filter(pk=schedule.pk)))[0]


def _list(user: User, query: ScheduleFilter, project: str | None) -> dict[str, Any]:
    wanted = query.model_dump(include={"paused", "branch", "last_outcome", "last_build_status"}, exclude_none=True)
    wanted |= {
        key: name for key, name in (("project__name", project), ("saved_by__username__iexact", query.user)) if name
    }
    schedules = summaries.visible_schedules(user, query.q).filter(**wanted)
    if query.dataset:
        schedules = summaries.of_dataset(user, schedules, query.dataset)
    page = listing(schedules, query, lambda row: row)
    return page | {"items": _describe_all(user, page["items"])}


def _describe_version(version: ScheduleVersion) -> dict[str, Any]:
    author = version.saved_by and version.saved_by.username
    return {"number": version.number, "note": version.note, "saved_at": version.saved_at, "saved_by": author}


def _describe_firing(firing: Firing) -> dict[str, Any]:
    build = getattr(firing, "build", None)
    plain = ("id", "outcome", "message", "version", "by_hand", "logical_time", "created_at")
    return {key: getattr(firing, key) for key in plain} | {
        "started_by": firing.started_by and firing.started_by.username,
        "build_id": build and build.pk,
        "build_status": build and build.status,
    }


@router.get("/projects/{project}/schedules", response=Listing[ScheduleReply])
def list_schedules(request: Request, project: str, query: Query[ScheduleFilter]) -> Any:
    """The project's schedules, by name."""
    return _list(request.user, query, load_project(request.user, project).name)


@router.get("/schedules", response=Listing[ScheduleReply])
def list_site_schedules(request: Request, query: Query[SiteScheduleFilter]) -> Any:
    """The schedules that you may see in all projects, by name."""
    return _list(request.user, query, query.project)


@router.post("/projects/{project}/schedules", response=ScheduleReply)
def create_schedule(request: Request, project: str, document: ScheduleDocument) -> Any:
    """Create a schedule, named after its `display_name`. It never replaces one."""
    if not document.display_name.strip():
        raise Invalid("Give the schedule a name.", "display_name")
    name = derive_name(document.display_name)
    return _describe(request.user, actions.save_schedule(request.user, project, name, document, new=True))


@router.post("/triggers/describe", response=TriggerWords)
def describe_trigger(request: Request, trigger: TriggerDocument) -> Any:
    """A trigger in words, and the next of its times."""
    return {"text": summaries.in_words(trigger.as_json()), "next_tick": next_instant(trigger, timezone.now())}


@router.post("/projects/{project}/plan", response=PlanView)
def plan_unsaved(request: Request, project: str, document: ScheduleDocument) -> Any:
    """What a schedule would build if it were saved, and why. It need not be complete, and nothing changes."""
    return summaries.dry_plan(request.user, load_project(request.user, project), document)


@router.get("/projects/{project}/freshness", response=Listing[DatasetState])
def list_freshness(request: Request, project: str, window: Query[Window], branch: Name = MAIN) -> Any:
    """The project's datasets by name: which are out of date and why, and how many schedules build each."""
    user, parent, graph = request.user, load_project(request.user, project), load_graph(branch)
    datasets = Dataset.objects.permitted(user).filter(project=parent).order_by("name")
    page = listing(datasets.only("name"), window, lambda dataset: (dataset.pk, dataset.name))
    names = dict(page["items"])
    states, schedules = staleness(user, parent.pk, graph, names), summaries.schedules_building(user, graph)
    items = [{"dataset": names[pk], "freshness": states.get(pk), "schedules": len(schedules[pk])} for pk in names]
    return page | {"items": items}


@router.get(SCHEDULE, response=ScheduleReply)
def get_schedule(request: Request, project: str, name: str) -> Any:
    """The schedule and its state."""
    return _describe(request.user, load(Schedule, request.user, project, name))


@router.put(SCHEDULE, response=ScheduleReply)
def put_schedule(request: Request, project: str, name: str, document: ScheduleDocument) -> Any:
    """Create or replace a schedule. It needs the operator role on the jobs that it builds."""
    return _describe(request.user, actions.save_schedule(request.user, project, name, document))


@router.delete(SCHEDULE, response={204: None})
def delete_schedule(request: Request, project: str, name: str) -> Any:
    """Delete the schedule with its history. Its builds stay."""
    actions.delete_schedule(request.user, load(Schedule, request.user, project, name))
    return Status(204, None)


@router.post(f"{SCHEDULE}/pause", response=ScheduleReply)
def pause_schedule(request: Request, project: str, name: str) -> Any:
    """Stop its trigger, and forget what was satisfied. Builds that are under way go on."""
    actions.set_paused(load(Schedule, request.user, project, name), True)
    return get_schedule(request, project, name)


@router.post(f"{SCHEDULE}/resume", response=ScheduleReply)
def resume_schedule(request: Request, project: str, name: str) -> Any:
    """Let its trigger fire it, from now on."""
    actions.set_paused(load(Schedule, request.user, project, name), False)
    return get_schedule(request, project, name)


@router.get(f"{SCHEDULE}/plan", response=PlanView)
def get_plan(request: Request, project: str, name: str) -> Any:
    """What it would build if it ran now, and why."""
    return summaries.saved_plan(request.user, load(Schedule, request.user, project, name))


@router.get(f"{SCHEDULE}/trigger", response=summaries.TriggerView)
def get_trigger(request: Request, project: str, name: str) -> Any:
    """Which of its conditions are satisfied, and what it is still waiting for."""
    return summaries.trigger_view(request.user, load(Schedule, request.user, project, name))


@router.post(f"{SCHEDULE}/runs", response=FiringReply)
def run_schedule(request: Request, project: str, name: str) -> Any:
    """Run it now, even if it is paused."""
    schedule = load(Schedule, request.user, project, name)
    return _describe_firing(run_now(request.user, schedule))


@router.get(f"{SCHEDULE}/runs", response=Listing[FiringReply])
def list_firings(
    request: Request, project: str, name: str, window: Query[Window], outcome: Outcome | None = None
) -> Any:
    """Each time that it ran, newest first."""
    firings = load(Schedule, request.user, project, name).firings.select_related("build", "started_by").order_by("-id")
    return listing(firings.filter(outcome=outcome) if outcome else firings, window, _describe_firing)


@router.get(f"{SCHEDULE}/versions", response=Listing[ScheduleVersionReply])
def list_schedule_versions(request: Request, project: str, name: str, window: Query[Window]) -> Any:
    """Every save, newest first."""
    versions = load(Schedule, request.user, project, name).versions.select_related("saved_by")
    return listing(versions.defer("document_json").order_by("-number"), window, _describe_version)


@router.get(SCHEDULE + "/versions/{int:number}", response=ScheduleVersionDetail)
def get_schedule_version(request: Request, project: str, name: str, number: int) -> Any:
    """One save."""
    schedule = load(Schedule, request.user, project, name)
    version = actions.version_numbered(schedule, number)
    document = summaries.visible_document(request.user, schedule, version.document_json)
    return _describe_version(version) | {"document": document}


@router.post(SCHEDULE + "/versions/{int:number}/restore", response=ScheduleReply)
def restore_schedule_version(request: Request, project: str, name: str, number: int) -> Any:
    """Save that version again as the newest."""
    schedule = load(Schedule, request.user, project, name, Role.EDITOR)
    return _describe(request.user, actions.restore(request.user, schedule, number))
