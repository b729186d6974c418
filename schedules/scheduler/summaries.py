"""Schedules as one user may see them, for the API and the pages."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Any, cast

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils.text import capfirst
from pydantic import BaseModel, Field

from jobsite.core.access.models import Project, User
from jobsite.core.cron import describe
from jobsite.core.database import database_now
from jobsite.core.events.models import Kind
from jobsite.core.periods import Moment, period_at
from schedules.builds.models import Build, BuildStatus
from schedules.definitions import triggers
from schedules.definitions.documents import ScheduleDocument, Selection, TriggerDocument
from schedules.definitions.models import Firing, FolderWatch, Schedule
from schedules.planning.graph import Graph, load_graph
from schedules.planning.outlook import PlanView, view_plan
from schedules.planning.planner import Clash, plan
from schedules.planning.selections import full_name, select, visible_by_name
from schedules.scheduler.hidden_names import Sight, with_parts
from schedules.scheduler.subscriptions import resolve_trigger
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset

_WORDS = {
    Kind.DATASET_UPDATED: "The dataset `{}` is updated",
    Kind.JOB_SUCCEEDED: "The job `{}` succeeds",
    Kind.JOB_FAILED: "The job `{}` fails",
    Kind.LOGIC_CHANGED: "The logic of the job `{}` changes",
    Kind.SCHEDULE_SUCCEEDED: "The schedule `{}` succeeds",
    Kind.SCHEDULE_FAILED: "The schedule `{}` fails",
    Kind.FILE_ARRIVED: "A file `{}` arrives",
}


class Condition(BaseModel):
    kind: str = Field(description="`all`, `any`, `cron`, or the kind of event.")
    text: str
    satisfied: bool
    since: datetime | None
    parts: list["Condition"]


class TriggerView(BaseModel):
    trigger: Condition | None
    waiting_for: list[str] = Field(description="The conditions that could still bring it closer to firing.")
    due: bool = Field(description="It has fired, and runs as soon as its build has ended.")
    building: int | None = Field(description="Its latest build that is still running.")
    next_tick: datetime | None
    problems: list[str] = Field([], description="Why a connection's files cannot be listed.")


def visible_schedules(user: User, search: str = "") -> QuerySet[Schedule]:
    """By name, each with `last_outcome` and `last_build_status`."""
    schedules = Schedule.objects.permitted(user)
    for word in search.split()[:10]:
        schedules = schedules.filter(
            Q(name__icontains=word) | Q(display_name__icontains=word) | Q(description__icontains=word)
        )
    latest = {
        name: Subquery(model.objects.filter(schedule=OuterRef("pk")).order_by("-id").values(column)[:1])
        for name, model, column in (("last_outcome", Firing, "outcome"), ("last_build_status", Build, "status"))
    }
    return schedules.annotate(**latest).select_related("project", "saved_by").order_by("name", "project_id")


def of_dataset(user: User, schedules: QuerySet[Schedule], reference: str) -> QuerySet[Schedule]:
    """Those that build or wait for `project/name`, or for any dataset of that name, if the user may see it."""
    project, _, name = reference.rpartition("/")
    datasets = Dataset.objects.permitted(user).filter(Q(project__name=project) if project else Q(), name=name)
    building, waiting = building_and_waiting(user, list(datasets.values_list("pk", flat=True)))
    return schedules.filter(pk__in=building | waiting)


def building_and_waiting(user: User, datasets: list[int]) -> tuple[set[int], set[int]]:
    """The ids of the visible schedules, on any branch, that build one of these, and of those that wait for one."""
    building: set[int] = set()
    waiting: set[int] = set()
    for branch in set(Schedule.objects.permitted(user).values_list("branch", flat=True)):
        builders, waiters = schedules_building(user, load_graph(branch)), schedules_waiting(user, branch)
        for dataset in datasets:
            building.update(builders[dataset])
            waiting.update(waiters[dataset])
    return building, waiting


def visible_documents(user: User, schedules: list[Schedule]) -> list[dict[str, Any]]:
    documents = [(cast(Project, schedule.project), schedule.document_json) for schedule in schedules]
    sight = Sight(user, documents)
    return [sight.document(*each) for each in documents]


def visible_document(user: User, schedule: Schedule, document: dict[str, Any] | None = None) -> dict[str, Any]:
    """Its own document, or that of one of its versions."""
    assert schedule.project is not None
    document = document or schedule.document_json
    return Sight(user, [(schedule.project, document)]).document(schedule.project, document)


def saved_plan(user: User, schedule: Schedule) -> PlanView:
    assert schedule.project is not None
    return _plan(user, schedule.project, schedule.document, schedule.selection)


def dry_plan(user: User, project: Project, document: ScheduleDocument) -> PlanView:
    """For a document that is not saved, and may not be complete."""
    resolve_trigger(user, project, document)
    return _plan(user, project, document, select(user, project, document.build))


def _plan(user: User, project: Project, document: ScheduleDocument, selection: Selection) -> PlanView:
    watched = {full_name(project, each.subject) for _, each in document.conditions if each.dataset_updated}
    ids = {pk for name, pk in visible_by_name(Dataset, user, watched).items() if name in watched}
    graph = load_graph(document.branch)
    now, zone = database_now(), triggers.zone_of(document.trigger)
    moment = Moment(now, period_at(now, zone), zone)
    return view_plan(user, project.pk, graph, selection, moment, force=document.build.force, triggers=ids)


def schedules_building(user: User, graph: Graph) -> dict[int, list[int]]:
    """By dataset or job, the ids of the schedules on the graph's branch that build it and that the user may see."""
    found = defaultdict(list)
    schedules = Schedule.objects.permitted(user).filter(branch=graph.branch).order_by("pk")
    for pk, selection in schedules.values_list("pk", "selection_json"):
        with suppress(Clash):
            planned = plan(graph, Selection(**selection))
            for built in (*planned.datasets, *planned.parents):
                found[built].append(pk)
    return found


def schedules_waiting(user: User, branch: str) -> dict[int, list[int]]:
    """Likewise by dataset, those whose triggers name it. One that is paused has no subscription to tell by."""
    schedules = Schedule.objects.permitted(user).filter(branch=branch).order_by("pk")
    watched = [
        (full_name(Project(name=project), part[Kind.DATASET_UPDATED]), pk)
        for pk, project, trigger in schedules.values_list("pk", "project__name", "document_json__trigger")
        for part in with_parts(trigger)
        if Kind.DATASET_UPDATED in part
    ]
    datasets, found = visible_by_name(Dataset, user, (name for name, _ in watched)), defaultdict(list)
    for name, pk in dict.fromkeys(watched):
        if name in datasets:
            found[datasets[name]].append(pk)
    return found


def trigger_view(user: User, schedule: Schedule) -> TriggerView:
    trigger, marks = schedule.document.trigger, schedule.state.marks
    building = schedule.builds.filter(status=BuildStatus.RUNNING).order_by("-id").values_list("pk", flat=True).first()
    view = TriggerView(
        trigger=None, waiting_for=[], due=schedule.is_due, building=building, next_tick=schedule.next_tick
    )
    if trigger:
        texts: dict[str, str] = {}
        view.trigger = _condition(trigger, visible_document(user, schedule)["trigger"], marks, texts)
        view.waiting_for = list({each.key: texts[each.key] for each in triggers.missing(trigger, marks)}.values())
        failing = FolderWatch.objects.filter(subscription__listener=schedule, failures__gt=0)
        connections = Connection.objects.permitted(user).values("pk")
        visible = failing.filter(subscription__resource__in=connections)
        view.problems = [
            f"Looking for `{watch.pattern}` fails. {watch.error}" for watch in visible.only("pattern", "error")
        ]
    return view


def in_words(trigger: dict[str, Any]) -> str:
    """A trigger from a visible document, in one line."""
    for form, word in (("all", " and "), ("any", " or ")):
        if form in trigger:
            return capfirst(word.join(_clause(part) for part in trigger[form]))
    if "cron" in trigger:
        patience = ", waiting for late events" if trigger.get("wait_for_late_events") else ""
        return f"{describe(trigger['cron'])} ({trigger['timezone']}{patience})"
    place = f" in `{trigger['connection']}`" if "connection" in trigger else ""
    return next(words.format(trigger[kind]) for kind, words in _WORDS.items() if kind in trigger) + place


def _clause(trigger: dict[str, Any]) -> str:
    words = in_words(trigger)
    words = words[0].lower() + words[1:]
    return f"({words})" if trigger.keys() & {"all", "any"} else words


def _condition(
    trigger: TriggerDocument, visible: dict[str, Any], marks: dict[str, triggers.Mark], texts: dict[str, str]
) -> Condition:
    """It also collects each condition's words in `texts`."""
    met = triggers.satisfying(trigger, marks)
    texts[trigger.key] = in_words(visible)
    return Condition(
        kind=trigger.form,
        text=texts[trigger.key],
        satisfied=bool(met),
        since=max((mark.at for mark in met), default=None),
        parts=[_condition(part, visible[trigger.form][i], marks, texts) for i, part in enumerate(trigger.parts)],
    )
