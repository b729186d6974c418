"""What users do with streams. `lifecycle` is imported where it is used, as it loads Arrow."""

from django.db import transaction

from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import load, load_for_put, resolve
from jobsite.core.alerts.documents import AlertSettings
from jobsite.core.alerts.policies import set_alerts
from jobsite.core.audit import entries as audit
from jobsite.core.documents import check_name
from jobsite.core.faults import Conflict, Fault, Invalid, NotFound, did_you_mean
from jobsite.core.teams.deletion import delete_resource
from jobsite.core.workers.pools import granted_pool
from transformations import spl
from transformations.logstores.models import Logstore
from transformations.streams import figures, links, task_queue
from transformations.streams.documents import Settings, StreamDocument
from transformations.streams.models import Link, Status, Stream


@transaction.atomic
def put_stream(user: User, project: str, name: str, document: StreamDocument, new: bool = False) -> Stream:
    """A new job starts at once. Any other keeps its settings until it is restarted."""
    from transformations.streams import lifecycle

    check_name(name)
    stream = load_for_put(Stream, user, project, name)
    created, parent = not stream.pk, stream.project
    assert parent is not None
    if not created:
        if new:
            raise Conflict(f"There is already a data transformation job `{name}`.", "name")
        stream = _hold(stream)
        if document.version not in (None, stream.version):
            raise Conflict(f"`{name}` was changed after you loaded it.", "version", hint="Load it again.")
    _check_result_sets(document)
    pool = granted_pool(parent, document.node_pool)
    source = resolve(Logstore, user, parent, document.source, Role.VIEWER, "source")
    destinations = _destinations(user, parent, stream, source, document)

    settings = document.model_dump(mode="json", include=set(Settings.model_fields))
    # One spelling, so that another of the same Logstore does not count as a new source.
    settings["source"] = source.reference_from(parent.pk)
    # A copy of the job in another project must not write into this one.
    for destination in settings["destinations"]:
        if destination["project"] == parent.name:
            destination["project"] = None
    before = None if created else stream.document
    audited = audit.snapshot(stream)
    stream.saved_json, stream.saved_by, stream.lag_limit_seconds = settings, user, document.alerts.lag_seconds
    stream.display_name, stream.description = document.display_name, document.description
    if created:
        stream.applied_json, stream.source, stream.pool = settings, source, pool
        stream.save()
    channels = set_alerts(user, stream, AlertSettings(success=document.alerts.success, failure=document.alerts.failure))
    # Nobody's rights serve a rule that they have not saved.
    if not stream.pending:
        stream.runs_as = user
    if stream.document == before:
        stream.save(update_fields=["saved_by", "runs_as"])
    else:
        stream.version += 1
        stream.save()
    links.set_links(stream, Link.Kind.SAVED, source, destinations)
    links.note_uses(stream, channels)
    audit.saved(user, stream, audited)
    if created:
        lifecycle.begin(stream, Status.STARTING, "Created.", user, afresh=True)
    return stream


@audit.state_of.register
def _audited(stream: Stream) -> audit.State:
    return stream.document | {"saved_by": stream.saved_by and stream.saved_by.username}


def _check_result_sets(settings: Settings) -> None:
    known = spl.compile_rule(settings.rule).result_sets
    listed = ", ".join(f"`{name}`" for name in known)
    faults = [
        Fault(
            f"The rule has no result set `{name}`.",
            f"destinations.{index}.result_sets",
            hint=did_you_mean(name, known) or f"It has {listed}.",
        )
        for index, destination in enumerate(settings.destinations)
        for name in destination.result_sets
        if name not in known
    ]
    if faults:
        raise Invalid.of(faults)


def _destinations(user: User, project: Project, stream: Stream, source: Logstore, settings: Settings) -> list[Logstore]:
    found = []
    for index, destination in enumerate(settings.destinations):
        field = f"destinations.{index}.logstore"
        found.append(resolve(Logstore, user, project, destination.reference, Role.EDITOR, field))
        links.refuse_loop(stream, user, source, found[-1], field)
    return found


@transaction.atomic
def stop_stream(user: User, project: str, name: str) -> Stream:
    from transformations.streams import lifecycle

    stream = _hold(load(Stream, user, project, name, Role.OPERATOR))
    if not stream.is_active:
        raise Conflict(f"`{name}` cannot be stopped, as its status is {stream.get_status_display()}.")
    lifecycle.stop(stream, user)
    audit.record(user, audit.Action.STOPPED, stream)
    return stream


@transaction.atomic
def start_stream(user: User, project: str, name: str) -> Stream:
    from transformations.streams import lifecycle

    stream = _hold_to_resume(user, project, name)
    if not stream.can_start:
        hint = "Only a stopped or failed job can be started. Restart or re-run it."
        raise Conflict(f"`{name}` cannot be started, as its status is {stream.get_status_display()}.", hint=hint)
    lifecycle.begin(stream, Status.STARTING, "Started from its checkpoint.", user)
    audit.record(user, audit.Action.STARTED, stream)
    return stream


@transaction.atomic
def restart_stream(user: User, project: str, name: str) -> Stream:
    from transformations.streams import lifecycle

    stream = _hold_to_resume(user, project, name)
    lifecycle.begin(stream, Status.RESTARTING, "Restarted from its checkpoint.", user)
    audit.record(user, audit.Action.RESTARTED, stream)
    return stream


@transaction.atomic
def rerun_stream(user: User, project: str, name: str) -> Stream:
    from transformations.streams import lifecycle

    stream = _hold(load(Stream, user, project, name, Role.OPERATOR))
    lifecycle.begin(stream, Status.STARTING, "Re-run from the beginning.", user, afresh=True)
    audit.record(user, audit.Action.RERUN, stream)
    return stream


@transaction.atomic
def put_in_effect(user: User, project: str, name: str) -> Stream:
    """After a save in the editor. A failed job tries again; one that needs a re-run waits for it."""
    from transformations.streams import lifecycle

    stream = _hold(load(Stream, user, project, name, Role.OPERATOR))
    if stream.status == Status.FAILED and stream.can_start:
        return start_stream(user, project, name)
    if stream.pending == "restart":
        lifecycle.take_up_saved(stream, user)
        if stream.is_active:
            audit.record(user, audit.Action.RESTARTED, stream)
    return stream


@transaction.atomic
def resend_failed(user: User, project: str, name: str) -> Stream:
    """With the saved settings, which take effect for the whole job."""
    from transformations.streams import lifecycle

    stream = _hold_to_resume(user, project, name)
    lifecycle.take_up_saved(stream, user)
    task_queue.start_resend(stream, stream.failed_batches.all())
    audit.record(user, audit.Action.RETRIED, stream, f"Sent {_failed_events(stream)} again.")
    return stream


@transaction.atomic
def discard_failed(user: User, project: str, name: str) -> Stream:
    from transformations.streams import lifecycle

    stream = _hold(load(Stream, user, project, name, Role.EDITOR))
    task_queue.end_resend(stream)
    note = f"Discarded {_failed_events(stream)}."
    if stream.failed_batches.all().delete()[0]:
        lifecycle.add_note(stream, note, user)
    audit.record(user, audit.Action.CHANGED, stream, note)
    return stream


def _failed_events(stream: Stream) -> str:
    return figures.events(figures.kept_count(stream), "failed event")


@transaction.atomic
def delete_stream(user: User, project: str, name: str) -> None:
    stream = _hold(load(Stream, user, project, name, Role.EDITOR))
    task_queue.switch_off(stream)
    task_queue.end_resend(stream)
    delete_resource(user, stream)


def _hold_to_resume(user: User, project: str, name: str) -> Stream:
    stream = _hold(load(Stream, user, project, name, Role.OPERATOR))
    if stream.pending == "rerun":
        raise Conflict(
            f"`{name}` has {stream.misfit}, which its checkpoint does not fit.",
            hint="Re-run it, or change that back.",
        )
    return stream


def _hold(loaded: Stream) -> Stream:
    from transformations.streams import lifecycle

    if not (stream := lifecycle.hold(loaded.pk)):
        raise NotFound(f"There is no data transformation job `{loaded.name}`.")
    stream.user_role = loaded.user_role
    return stream
