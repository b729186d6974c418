"""What a trigger names, and listening for it."""

from datetime import datetime

from jobs.definitions.models import Job
from jobsite.core.access.models import Project, Resource, Role, User
from jobsite.core.access.resources import load_project, resolve
from jobsite.core.alerts.policies import set_watching
from jobsite.core.database import notify
from jobsite.core.documents import MAIN
from jobsite.core.events.delivery import EVENTS_CHANNEL
from jobsite.core.events.models import Kind, Subscription
from jobsite.core.faults import Invalid
from schedules.definitions.documents import ScheduleDocument, TriggerDocument
from schedules.definitions.models import Schedule
from schedules.definitions.triggers import State, next_instant
from schedules.planning.selections import full_name
from schedules.scheduler.file_watches import begin_watch
from transformations.connections.drivers.settings import STORES
from transformations.connections.drivers.stores import fixed_start
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset

# What each kind of condition names.
NAMED: dict[str, type[Resource]] = {
    Kind.DATASET_UPDATED: Dataset,
    Kind.JOB_SUCCEEDED: Job,
    Kind.JOB_FAILED: Job,
    Kind.LOGIC_CHANGED: Job,
    Kind.SCHEDULE_SUCCEEDED: Schedule,
    Kind.SCHEDULE_FAILED: Schedule,
}


def resolve_trigger(user: User, project: Project, document: ScheduleDocument) -> dict[str, Resource]:
    """What the conditions name, by their places in the document."""
    named: dict[str, Resource] = {}
    for field, condition in document.conditions:
        if condition.connection:
            named[field] = _place_of_files(user, project, condition.connection, field)
        elif condition.file_arrived:
            load_project(user, project.name, Role.VIEWER)
        elif model := NAMED.get(condition.form):
            named[field] = resolve(model, user, project, condition.subject, Role.VIEWER, field)
    return named


def _place_of_files(user: User, project: Project, name: str, field: str) -> Connection:
    """It takes the same role as in a job, since watching uses its credentials."""
    connection = resolve(Connection, user, project, name, Role.EDITOR, field)
    if connection.service not in STORES:
        raise Invalid(f"`{name}` has no files to watch.", field, hint="Choose a server folder, S3 or SFTP connection.")
    return connection


def rearm(schedule: Schedule, now: datetime) -> None:
    """With its row locked: forget what was satisfied, and listen from now on unless it is paused."""
    trigger = None if schedule.paused else schedule.document.trigger
    schedule.subscriptions.all().delete()
    schedule.next_tick = next_instant(trigger, _present(schedule, now)) if trigger else None
    schedule.keep(State())
    set_watching(schedule, not schedule.paused, now)
    if trigger:
        events = {condition.key: condition for _, condition in trigger.conditions() if not condition.cron}
        for condition in events.values():
            subscriptions = Subscription.objects.bulk_create(_subscriptions(schedule, condition))
            if condition.connection:
                begin_watch(subscriptions[0], condition.subject, now)
        notify(EVENTS_CHANNEL)


def _present(schedule: Schedule, now: datetime) -> datetime:
    """Never before its last firing, even if the database's clock has been set back."""
    return max(now, schedule.firings.order_by("-id").values_list("created_at", flat=True).first() or now)


def _subscriptions(schedule: Schedule, condition: TriggerDocument) -> list[Subscription]:
    assert schedule.project is not None
    kind, prefix = condition.form, ""
    # A branch sees main's data, logic and schedules, but a run on main is not one of its runs.
    branches = {schedule.branch} if kind in (Kind.JOB_SUCCEEDED, Kind.JOB_FAILED) else {schedule.branch, MAIN}
    resource: Resource = schedule.project
    if condition.file_arrived:
        branches, prefix = {MAIN}, fixed_start(condition.file_arrived).rstrip("/")
        if condition.connection:
            resource = Connection.objects.get(project=schedule.project, name=condition.connection)
    else:
        project, _, name = full_name(schedule.project, condition.subject).partition("/")
        resource = NAMED[kind].objects.get(project__name=project, name=name)
    return [
        Subscription(listener=schedule, key=condition.key, kind=kind, resource=resource, branch=branch, prefix=prefix)
        for branch in branches
    ]
