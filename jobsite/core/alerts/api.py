from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status
from pydantic import BaseModel

from jobsite.core.access.resources import load, load_project
from jobsite.core.alerts import channels
from jobsite.core.alerts.documents import ChannelDocument
from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.models import Channel, Delivery, Service, Tls
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request

router = Router(tags=["Channels"])
# Spelled out, as a run's status has taken the name in the OpenAPI document.
DeliveryStatus = Literal["pending", "delivered", "failed"]


class ChannelReply(Identity):
    kind: Service
    display_name: str
    description: str
    default_on_failure: bool
    to: list[str]
    sender: str
    tls: Tls | None
    has_url: bool
    has_signing_secret: bool
    last_delivered_at: datetime | None
    last_error: str
    last_error_at: datetime | None


class DeliveryReply(BaseModel):
    id: UUID
    event: Event
    title: str
    message: str
    run_id: int | None
    status: DeliveryStatus
    tries: int
    error: str
    created_at: datetime
    next_try_at: datetime | None
    finished_at: datetime | None


def _channel(channel: Channel) -> dict[str, Any]:
    state = {key: getattr(channel, key) for key in ("last_delivered_at", "last_error", "last_error_at")}
    secrets = {f"has_{key}": bool(getattr(channel, key)) for key in channels.SECRET_KEYS}
    return identity(channel) | channels.channel_document(channel) | secrets | state


def _delivery(delivery: Delivery) -> dict[str, Any]:
    message = delivery.message
    keys = ("event", "status", "tries", "error", "created_at", "next_try_at", "finished_at")
    state = {key: getattr(delivery, key) for key in keys}
    return {"id": delivery.uuid, "title": message.title, "message": message.text, "run_id": message.run_id, **state}


@router.get("/projects/{project}/channels", response=Listing[ChannelReply])
def list_channels(request: Request, project: str, window: Query[Window]) -> dict[str, Any]:
    """The project's alert channels, by name."""
    return listing(channels.channels_of(request.user, load_project(request.user, project)), window, _channel)


@router.get("/projects/{project}/channels/{name}", response=ChannelReply)
def get_channel(request: Request, project: str, name: str) -> dict[str, Any]:
    """A channel and its last error, without its URL or signing secret."""
    return _channel(load(Channel, request.user, project, name))


@router.put("/projects/{project}/channels/{name}", response=ChannelReply)
def put_channel(request: Request, project: str, name: str, document: ChannelDocument) -> dict[str, Any]:
    """Create or replace a channel (owners). Alerts that wait for a retry are tried at once."""
    return _channel(channels.put_channel(request.user, project, name, document))


@router.delete("/projects/{project}/channels/{name}", response={204: None})
def delete_channel(request: Request, project: str, name: str) -> Status[None]:
    """Delete a channel with its history (owners). Refused while something names it."""
    channels.delete_channel(request.user, project, name)
    return Status(204, None)


@router.post("/projects/{project}/channels/{name}/test", response=DeliveryReply)
def test_channel(request: Request, project: str, name: str) -> dict[str, Any]:
    """Queue a test message (owners). Read the delivery until it is no longer `pending`."""
    return _delivery(channels.send_test(request.user, project, name))


@router.get("/projects/{project}/channels/{name}/deliveries", response=Listing[DeliveryReply])
def list_deliveries(
    request: Request, project: str, name: str, window: Query[Window], status: DeliveryStatus | None = None
) -> dict[str, Any]:
    """The channel's history, newest first."""
    found = channels.deliveries_of(request.user, load(Channel, request.user, project, name))
    return listing(found.filter(status=status) if status else found, window, _delivery)


@router.get("/projects/{project}/channels/{name}/deliveries/{delivery}", response=DeliveryReply)
def get_delivery(request: Request, project: str, name: str, delivery: UUID) -> dict[str, Any]:
    """One delivery, by the id that a webhook also receives."""
    found = channels.deliveries_of(request.user, load(Channel, request.user, project, name))
    return _delivery(get_object_or_404(found, uuid=delivery))
