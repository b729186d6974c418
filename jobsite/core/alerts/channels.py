"""What users do with channels, from a page or the API."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from jobsite.core.access.models import Project, Resource, Role, User
from jobsite.core.access.resources import load, load_for_put
from jobsite.core.alerts.documents import ChannelDocument
from jobsite.core.alerts.kinds import KINDS
from jobsite.core.alerts.messages import Event, Message
from jobsite.core.alerts.models import Channel, Delivery
from jobsite.core.alerts.tasks import queue_delivery, retry_now
from jobsite.core.audit import entries as audit
from jobsite.core.database import database_now
from jobsite.core.documents import check_name
from jobsite.core.faults import Conflict, Fault, Forbidden, Invalid
from jobsite.core.teams.deletion import delete_resource

SECRET_KEYS = ("url", "signing_secret")
_KIND_KEYS = (*SECRET_KEYS, "to", "sender", "tls")
_PLAIN_KEYS = ("display_name", "description", "default_on_failure", "to", "sender")


def channels_of(user: User, project: Project, role: Role = Role.VIEWER) -> QuerySet[Channel]:
    return Channel.objects.permitted(user, role).filter(project=project).select_related("project").order_by("name")


def deliveries_of(user: User, channel: Channel) -> QuerySet[Delivery]:
    return Delivery.objects.permitted(user).filter(channel=channel).order_by("-created_at", "-pk")


def channel_document(channel: Channel) -> dict[str, Any]:
    """Everything but its secrets."""
    return {"kind": channel.service, "tls": channel.tls or None} | {key: getattr(channel, key) for key in _PLAIN_KEYS}


@audit.state_of.register
def _audited(channel: Channel) -> audit.State:
    return channel_document(channel) | {key: audit.Hidden(getattr(channel, key)) for key in SECRET_KEYS}


@transaction.atomic
def put_channel(
    user: User, project: str, name: str, document: ChannelDocument, *, new: bool = False, url_may_follow: bool = False
) -> Channel:
    check_name(name)
    channel = load_for_put(Channel, user, project, name, Role.OWNER)
    if new and channel.pk:
        raise Conflict(f"There is already a channel `{name}`.", "name")
    if channel.pk and document.default_on_failure and not channel.default_on_failure:
        _require_project_owner(user, channel)
    excused = ("url", "sender") if url_may_follow and not channel.url and document.url is None else ()
    before = audit.snapshot(channel)
    changed = _fill(channel, document)
    try:
        _check(channel)
    except Invalid as refusal:
        if faults := [fault for fault in refusal.faults if fault.field not in excused]:
            raise Invalid.of(faults) from None
    if channel.pk is None:
        channel.save()
        audit.saved(user, channel, before)
        return channel
    # Named fields, because a sender may be writing the channel's last error.
    channel.save(update_fields=changed and [*changed, "updated_at"])
    audit.saved(user, channel, before)
    retry_now(channel.pk)
    return channel


@transaction.atomic
def send_test(user: User, project: str, name: str) -> Delivery:
    """Queue a test. It is sent by a worker, as alerts are, but ahead of those that wait and with only one try."""
    channel = load(Channel, user, project, name, Role.OWNER)
    note = f"{user.username} sent this test from Jobsite."
    message = Message.about(channel, "is being tested", channel.get_absolute_url(), note)
    audit.record(user, audit.Action.TESTED, channel)
    return queue_delivery(channel.pk, channel, Event.TEST, message, database_now())


@transaction.atomic
def delete_channel(user: User, project: str, name: str) -> None:
    channel = load(Channel, user, project, name, Role.OWNER)
    # Waits for results that are adding deliveries, then for a sender that is recording one.
    for model in (Resource, Channel):
        model.objects.select_for_update().filter(pk=channel.pk).first()
    delete_resource(user, channel)


def _require_project_owner(user: User, channel: Channel) -> None:
    """A default channel hears of every job, which the owner of one channel may not be allowed to see."""
    if not Project.objects.permitted(user, Role.OWNER).filter(resources=channel.pk).exists():
        raise Forbidden("Only an owner of the project may make a channel its default.", "default_on_failure")


def _fill(channel: Channel, document: ChannelDocument) -> list[str]:
    """Returns the fields that changed."""
    values = {"service": document.kind} | {key: getattr(document, key) for key in _PLAIN_KEYS}
    for key in SECRET_KEYS:
        if (value := getattr(document, key)) is not None or channel.service != document.kind:
            values[key] = (value or "").strip()
    # It speaks of the URL, so it is kept as long as that is.
    if document.tls or values.get("url", channel.url) != channel.url or channel.service != document.kind:
        values["tls"] = document.tls or ""
    changed = [key for key, value in values.items() if getattr(channel, key) != value]
    for key in changed:
        setattr(channel, key, values[key])
    return changed


def _check(channel: Channel) -> None:
    kind = KINDS[channel.service]
    faults = [
        Fault(f"A channel of the kind `{channel.service}` takes no `{key}`.", key)
        for key in _KIND_KEYS
        if getattr(channel, key) and key not in kind.keys
    ]
    faults += [
        Fault("This is required.", name)
        for name, key in kind.keys.items()
        if key.required and not getattr(channel, name)
    ]
    if faults:
        raise Invalid.of(faults)
    kind.check(channel)
