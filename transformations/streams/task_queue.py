"""Queueing work for checkpoints. Each has at most one task that counts, however many events arrive."""

from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import F, Q, QuerySet

from jobsite.core.workers.broker import enqueue
from transformations.logstores.models import Logstore, Shard
from transformations.streams.models import ACTIVE, Checkpoint, FailedBatch, Stream

_TASKS = "transformations.streams.turns"
_ANY_CAUGHT_UP = """
    SELECT 1 FROM streams_checkpoint WHERE shard_id = %s AND (state = %s OR state = %s AND behind_since IS NULL) LIMIT 1
"""


def queue_batch(checkpoint: Checkpoint, delay: timedelta = timedelta(), **changes: Any) -> None:
    """In the open transaction, in place of its present task; nothing happens if that was replaced meanwhile."""
    generation = checkpoint.generation + 1
    if checkpoint.if_current().update(generation=generation, state=Checkpoint.State.QUEUED, **changes):
        enqueue(checkpoint.stream.pool.stream_queue, f"{_TASKS}.work", checkpoint.pk, generation, delay=delay)


def queue_review(stream: Stream, delay: timedelta = timedelta()) -> None:
    enqueue(stream.pool.stream_queue, f"{_TASKS}.review", stream.pk, delay=delay)


def queue_resend(stream: Stream, delay: timedelta = timedelta(), faults: int = 0) -> None:
    enqueue(stream.pool.stream_queue, f"{_TASKS}.resend", stream.pk, stream.resend_round, faults, delay=delay)


def start_resend(stream: Stream, batches: QuerySet[FailedBatch]) -> None:
    """Of a stream that is held. No batch of an earlier round can commit after this."""
    if batches.update(resend_round=stream.resend_round + 1):
        stream.resend_round, stream.resend_error = stream.resend_round + 1, ""
        stream.save(update_fields=["resend_round", "resend_error"])
        queue_resend(stream)


def end_resend(stream: Stream, error: str = "") -> None:
    """Of a stream that is held. Failed events that were not sent yet stay."""
    resending(stream).update(resend_round=None)
    stream.resend_round, stream.resend_error = stream.resend_round + 1, error
    stream.save(update_fields=["resend_round", "resend_error"])


def resending(stream: Stream) -> QuerySet[FailedBatch]:
    return stream.failed_batches.exclude(resend_round=None)


def queue_reviews_at_limits(stream: Stream, now: datetime) -> None:
    """No event may arrive to wake it when its start or end time comes."""
    for limit in (stream.applied.from_time, stream.applied.to_time):
        if limit and limit > now:
            queue_review(stream, limit - now)


def hold_checkpoints(stream: Stream) -> list[Checkpoint]:
    """Waits for batches that are committing."""
    held = stream.checkpoints.select_for_update(of=["self"], no_key=True)
    return list(held.select_related("shard").order_by("shard"))


def switch_off(stream: Stream) -> None:
    """No batch that is under way can commit after this."""
    hold_checkpoints(stream)
    unfinished = stream.checkpoints.exclude(state=Checkpoint.State.FINISHED)
    unfinished.update(generation=F("generation") + 1, state=Checkpoint.State.OFF, faults=0, last_fault="")


def on_appended(shard: Shard, **_: object) -> None:
    """The shard is locked, and a checkpoint goes idle only under that lock, so no event is left waiting."""
    with connection.cursor() as cursor:
        # Under load none is idle, and the ORM takes longer to write the query below than this takes to run.
        cursor.execute(_ANY_CAUGHT_UP, [shard.pk, Checkpoint.State.IDLE, Checkpoint.State.QUEUED])
        if not cursor.fetchone():
            return
    # One that was started with nothing to read, and has had no worker since, falls behind now too.
    caught_up = Q(state=Checkpoint.State.IDLE) | Q(state=Checkpoint.State.QUEUED, behind_since=None)
    woken = shard.checkpoints.filter(caught_up, position__isnull=False)
    for checkpoint in woken.select_for_update(of=["self"], no_key=True).select_related("stream__pool"):
        queue_batch(checkpoint, behind_since=shard.received_at)


def on_logstore_saved(instance: Logstore, **_: object) -> None:
    """It may be getting more shards."""
    for stream in instance.readers.filter(status__in=ACTIVE).select_related("pool"):
        queue_review(stream)
