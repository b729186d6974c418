"""Saving, pausing and deleting a schedule. The forms and the API both end here."""

from django.db import transaction

from jobs.runs.models import Status
from jobsite.core.access.models import Project, Resource, Role, User
from jobsite.core.access.resources import load_for_put, require, set_uses
from jobsite.core.alerts.policies import set_alerts
from jobsite.core.audit import entries as audit
from jobsite.core.database import database_now
from jobsite.core.documents import check_name
from jobsite.core.faults import Conflict, Invalid, NotFound
from jobsite.core.teams.deletion import delete_resource
from schedules.definitions.documents import ScheduleDocument, Selection
from schedules.definitions.models import Schedule, ScheduleVersion, hold
from schedules.planning.graph import load_graph
from schedules.planning.selections import SELECTED, plan_for, require_right_to_run, select
from schedules.scheduler.hidden_names import Sight
from schedules.scheduler.subscriptions import rearm, resolve_trigger


@transaction.atomic
def save_schedule(
    user: User,
    project: str,
    name: str,
    document: ScheduleDocument,
    *,
    note: str = "",
    new: bool = False,
    action: audit.Action | None = None,
) -> Schedule:
    """Create or replace a schedule. With `new`, a name that is taken is a fault."""
    check_name(name)
    schedule = load_for_put(Schedule, user, project, name)
    parent = schedule.project
    assert parent is not None
    if schedule.pk:
        _hold_for_replacing(schedule, document, new)
    selection, named = _check(user, parent, schedule, document)
    before, after = schedule.document_json or {}, document.as_json()
    audited = audit.snapshot(schedule)
    # Even a save that changes nothing passes the schedule to someone who has the rights that it needs.
    if after == before:
        schedule.saved_by = user
        schedule.save(update_fields=["saved_by"])
        audit.saved(user, schedule, audited)
        return schedule
    schedule.display_name, schedule.description = document.display_name, document.description
    schedule.branch, schedule.document_json, schedule.selection_json = document.branch, after, selection._asdict()
    schedule.version, schedule.saved_by = schedule.version + 1, user
    schedule.save()
    schedule.versions.create(number=schedule.version, document_json=after, note=note, saved_by=user)
    selected = [Resource(pk=pk) for key in SELECTED for pk in getattr(selection, key)]
    set_uses(schedule, [*selected, *named, *set_alerts(user, schedule, document.alerts)])
    if any(before.get(key) != after[key] for key in ("trigger", "branch")):
        rearm(schedule, database_now())
    audit.saved(user, schedule, audited, note, action=action)
    return schedule


@audit.state_of.register
def _audited(schedule: Schedule) -> audit.State:
    author = schedule.saved_by and schedule.saved_by.username
    return schedule.document_json | {"version": schedule.version, "saved_by": author}


def _hold_for_replacing(schedule: Schedule, document: ScheduleDocument, new: bool) -> None:
    if new:
        raise Invalid(
            f"This project already has a schedule named `{schedule.name}`.", "name", hint="Choose another name."
        )
    hold(schedule)
    if document.version not in (None, schedule.version):
        raise Conflict(
            f"Version {schedule.version} was saved after you opened version {document.version}.",
            "version",
            hint="Look at the changes in the schedule's history, then save again.",
        )


def _check(
    user: User, project: Project, schedule: Schedule, document: ScheduleDocument
) -> tuple[Selection, list[Resource]]:
    """What it builds, and what its trigger names."""
    document.build.require_complete()
    selection = select(user, project, document.build)
    planned = plan_for(user, project.pk, load_graph(document.branch), selection)
    require_right_to_run(user, project.pk, {*planned.parents, *selection.jobs})
    named = resolve_trigger(user, project, document)
    for field, resource in named.items():
        if resource.pk == schedule.pk:
            raise Invalid("A schedule cannot be triggered by its own result.", field)
    return selection, list(named.values())


@transaction.atomic
def set_paused(schedule: Schedule, paused: bool) -> None:
    """Builds that are under way go on."""
    require(schedule, Role.OPERATOR)
    hold(schedule)
    if paused != schedule.paused:
        schedule.paused = paused
        audit.record(audit.caller(), audit.Action.PAUSED if paused else audit.Action.RESUMED, schedule)
        rearm(schedule, database_now())


def version_numbered(schedule: Schedule, number: int) -> ScheduleVersion:
    if version := schedule.versions.filter(number=number).select_related("saved_by").first():
        return version
    raise NotFound(f"The schedule `{schedule.name}` has no version {number}.")


@transaction.atomic
def delete_schedule(user: User, schedule: Schedule) -> None:
    """With its history. Its builds and their runs stay."""
    require(schedule, Role.EDITOR)
    hold(schedule)
    if running := schedule.builds.filter(status=Status.RUNNING).first():
        raise Conflict(f"{running} of `{schedule.name}` is still running.", hint="Cancel it, or let it end.")
    delete_resource(user, schedule)


def restore(user: User, schedule: Schedule, number: int) -> Schedule:
    """Save an earlier version again, as the newest."""
    assert schedule.project is not None
    require(schedule, Role.EDITOR)
    old = version_numbered(schedule, number).document_json
    # The faults of a save would spell out the names.
    if Sight(user, [(schedule.project, old)]).document(schedule.project, old) != old:
        raise Conflict(f"Version {number} names something that was deleted, or that you cannot see.")
    document = ScheduleDocument.checked(old)
    return save_schedule(
        user,
        schedule.project.name,
        schedule.name,
        document,
        note=f"Restored version {number}",
        action=audit.Action.RESTORED,
    )
