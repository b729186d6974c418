"""A delivery's life: queued, claimed, sent, and recorded or tried again.

A channel's alerts go one at a time, oldest first, so they arrive in order and a dead channel holds at most one slot.
Whoever finishes a delivery wakes the next. Both that and a claim happen under the channel's lock, so no waking is lost.
"""

from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet

from jobsite.core.access.models import Resource
from jobsite.core.alerts.kinds.base import SendError
from jobsite.core.alerts.messages import Event, Message
from jobsite.core.alerts.models import Channel, Delivery
from jobsite.core.alerts.one_try import SEND_SECONDS, send
from jobsite.core.database import database_now, persevere
from jobsite.core.workers.broker import ALERTS_QUEUE, enqueue

LEASE = timedelta(seconds=SEND_SECONDS + 4)
FIRST_RETRY = timedelta(seconds=2)
LONGEST_RETRY = timedelta(minutes=15)
GIVE_UP_AFTER = timedelta(hours=24)


def queue_delivery(channel_id: int, subject: Resource, event: Event, message: Message, now: datetime) -> Delivery:
    """Part of the caller's transaction."""
    delivery = Delivery.objects.create(
        channel_id=channel_id, subject_id=subject.pk, event=event, content=asdict(message), created_at=now
    )
    _enqueue(delivery)
    return delivery


def deliver(channel_id: int, delivery_id: int, clock: Callable[[], datetime] = database_now) -> None:
    """The task. It may be handed out at any time and any number of times."""
    delivery = persevere(lambda: _claim(channel_id, delivery_id, clock()))
    if delivery is None:
        return
    error = send(delivery)
    persevere(lambda: _record(delivery, error, clock()))


def retry_now(channel_id: int) -> None:
    """After a repair: do not sit out the back-off. Part of the caller's transaction."""
    _lock(channel_id)
    # A try clears the error when it starts, so one that is under way is left alone.
    if (first := _backlog(channel_id).first()) and first.error:
        Delivery.objects.filter(pk=first.pk).update(next_try_at=None)
        _enqueue(first)


def _backlog(channel_id: int) -> QuerySet[Delivery]:
    pending = Delivery.objects.filter(channel=channel_id, status=Delivery.Status.PENDING)
    return pending.exclude(event=Event.TEST).order_by("pk")


def _enqueue(delivery: Delivery, delay: timedelta = timedelta()) -> None:
    enqueue(ALERTS_QUEUE, deliver, delivery.channel_id, delivery.pk, delay=delay)


def _wake_first(channel_id: int) -> None:
    if first := _backlog(channel_id).first():
        _enqueue(first)


def _lock(channel_id: int) -> Channel | None:
    """Runs can go on adding deliveries to it."""
    return Channel.objects.select_for_update(no_key=True, of=["self"]).filter(pk=channel_id).first()


def _hold(channel_id: int, delivery_id: int) -> Delivery | None:
    """The delivery if it is still pending, with its channel locked."""
    channel = _lock(channel_id)
    delivery = channel and channel.deliveries.select_related("subject").filter(pk=delivery_id).first()
    if delivery is None:
        # It was deleted with its subject, and others may be waiting behind it.
        _wake_first(channel_id)
    return delivery if delivery and delivery.status == Delivery.Status.PENDING else None


@transaction.atomic
def _claim(channel_id: int, delivery_id: int, now: datetime) -> Delivery | None:
    delivery = _hold(channel_id, delivery_id)
    if delivery is None:
        return None
    if delivery.event != Event.TEST and _backlog(delivery.channel_id).filter(pk__lt=delivery.pk).exists():
        return None
    if delivery.next_try_at and delivery.next_try_at > now:
        # This may be the only task left, if the last sender was killed.
        _enqueue(delivery, delivery.next_try_at - now)
        return None
    delivery.tries, delivery.next_try_at, delivery.error = delivery.tries + 1, now + LEASE, ""
    row = Delivery.objects.filter(pk=delivery.pk)
    return delivery if row.update(tries=delivery.tries, next_try_at=delivery.next_try_at, error="") else None


@transaction.atomic
def _record(sent: Delivery, error: SendError | None, now: datetime) -> None:
    delivery = _hold(sent.channel_id, sent.pk)
    # A success counts even from a sender that was given up for dead.
    if delivery is None or (error and delivery.tries != sent.tries):
        return
    row, channel = Delivery.objects.filter(pk=delivery.pk), Channel.objects.filter(pk=delivery.channel_id)
    if error is None:
        channel.update(last_delivered_at=now)
        row.update(status=Delivery.Status.DELIVERED, error="", next_try_at=None, finished_at=now)
        _go_on(delivery)
        return
    channel.update(last_error=error.reason, last_error_at=now)
    if error.permanent or delivery.event == Event.TEST:
        _give_up(row, error, now)
    elif now - delivery.created_at >= GIVE_UP_AFTER:
        _give_up(_backlog(delivery.channel_id).filter(created_at__lte=now - GIVE_UP_AFTER), error, now)
    else:
        back_off = FIRST_RETRY * 2 ** min(delivery.tries - 1, 20)
        delay = min(max(back_off, timedelta(seconds=error.retry_after_seconds)), LONGEST_RETRY)
        row.update(error=error.reason, next_try_at=now + delay)
        _enqueue(delivery, delay)
        return
    if delivery.event != Event.TEST:
        _go_on(delivery)


def _give_up(deliveries: QuerySet[Delivery], error: SendError, now: datetime) -> None:
    deliveries.update(status=Delivery.Status.FAILED, error=error.reason, next_try_at=None, finished_at=now)


def _go_on(finished: Delivery) -> None:
    if finished.event == Event.TEST:
        retry_now(finished.channel_id)
    else:
        _wake_first(finished.channel_id)
