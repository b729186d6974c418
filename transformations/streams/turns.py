"""The django-q2 tasks of streams. A task may be handed out twice, or cut short anywhere and handed out again.

This loads Arrow and Polars, so others name these tasks by their paths. A module called `tasks` would be imported at
start-up, into every process.
"""

import logging
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import connection, transaction
from django.db.models import F

from jobsite.core import disk
from jobsite.core.database import OUTAGES, drop_connection, persevere, storable
from jobsite.core.faults import Forbidden, Invalid
from transformations.logstores import shard_reads
from transformations.streams import batch, lifecycle, task_queue
from transformations.streams.models import Checkpoint, Status, Stream

logger = logging.getLogger(__name__)

FIRST_RETRY, LONGEST_RETRY = timedelta(seconds=0.25), timedelta(seconds=30)
# About five minutes of them.
MOST_FAULTS = 16
# So that it looks for room every 8 s.
FAULTS_WHEN_FULL = 5


def work(checkpoint_id: int, generation: int) -> None:
    """One batch, and then to the back of the queue, so that every shard of every job gets its turn."""
    rows = Checkpoint.objects.filter(pk=checkpoint_id, generation=generation)
    loaded = rows.select_related("shard__logstore", "stream__project", "stream__source", "stream__pool")
    if not (checkpoint := loaded.first()):
        return None
    fail, wait = partial(_fail, checkpoint), partial(_wait, checkpoint)
    return _try(partial(_take_turn, checkpoint), checkpoint.stream, checkpoint.faults, fail, wait)


def resend(stream_id: int, number: int, faults: int) -> None:
    """One batch of the failed events that wait in this round, whatever the stream's status."""
    rows = Stream.objects.filter(pk=stream_id, resend_round=number).select_related("project", "source", "pool")
    if not (stream := rows.first()):
        return

    def fail(cause: str) -> None:
        _change_in_round(stream, partial(lifecycle.give_up_resend, cause=cause))

    def wait(cause: str, delay: timedelta, faults: int) -> None:
        rows.update(resend_error=cause)
        task_queue.queue_resend(stream, delay, faults)

    _try(partial(_resend_next, stream), stream, faults, fail, wait)


def _try(
    turn: Callable[[], None],
    stream: Stream,
    faults: int,
    fail: Callable[[str], None],
    wait: Callable[[str, timedelta, int], None],
) -> None:
    """`faults` came in a row before this turn. `wait` gets a cause, the time until the next try, and their number."""
    delay = min(FIRST_RETRY * 2**faults, LONGEST_RETRY)
    try:
        return turn()
    except (Invalid, Forbidden) as refusal:
        return persevere(partial(fail, storable(str(refusal))))
    except Exception as error:
        if full := disk.refusal_for(error):
            # However long it takes to make room, the job goes on by itself afterwards.
            return persevere(partial(wait, str(full), delay, min(faults + 1, FAULTS_WHEN_FULL)))
        if isinstance(error, OUTAGES):
            drop_connection()
        else:
            logger.exception("A batch of `%s` failed.", stream.name)
        cause = storable(f"{type(error).__name__}: {error}")
    if faults + 1 >= MOST_FAULTS:
        return persevere(partial(fail, f"A batch failed {faults + 1} times in a row. {cause}"))
    return persevere(partial(wait, cause, delay, faults + 1))


@transaction.atomic
def review(stream_id: int) -> None:
    if (stream := lifecycle.hold(stream_id)) and stream.is_active:
        lifecycle.review(stream)


def _take_turn(checkpoint: Checkpoint) -> None:
    settings, shard = checkpoint.stream.applied, checkpoint.shard
    if checkpoint.stream.status != Status.RUNNING:
        _change_stream(checkpoint, _set_running)
    if checkpoint.position is None:
        assert settings.from_time is not None
        start = shard_reads.final_position_at(shard, settings.from_time)
        checkpoint.if_current().filter(position=None).update(position=start)
        return _pass_on(checkpoint, has_more=start is not None)
    if lifecycle.expired_unread(checkpoint):
        _change_stream(checkpoint, lifecycle.skip_expired)
        return _pass_on(checkpoint, has_more=True)
    # If the end time has yet to come, all that the shard held when it was loaded is before it.
    final = shard_reads.final_position_at(shard, settings.to_time) if settings.to_time else None
    end = shard.next_position if final is None else final
    if checkpoint.position < end:
        batch.transform(checkpoint, settings, end)
    elif final is not None:
        return _change_stream(checkpoint, partial(lifecycle.finish_shard, checkpoint=checkpoint))
    return _pass_on(checkpoint, has_more=final is not None)


@transaction.atomic
def _pass_on(checkpoint: Checkpoint, has_more: bool) -> None:
    """Queue the next task, or go idle. Even a task that lost its batch does this, as it takes the queue's row along."""
    with connection.cursor() as cursor:
        # Waits for appends that saw the checkpoint queued; later ones see it idle. If a crash loses this commit, the
        # task is still in the queue, so it does not wait for the disk.
        cursor.execute(
            "SELECT next_position, set_config('synchronous_commit', 'off', true) "
            "FROM logstores_shard WHERE id = %s FOR SHARE",
            [checkpoint.shard_id],
        )
        row = cursor.fetchone()
    checkpoint.position = checkpoint.if_current().values_list("position", flat=True).first()
    sound: dict[str, Any] = {"faults": 0, "last_fault": ""}
    if checkpoint.position is not None and (has_more or checkpoint.position < row[0]):
        task_queue.queue_batch(checkpoint, behind_since=lifecycle.behind_since(checkpoint), **sound)
    else:
        idle = Checkpoint.State.IDLE
        checkpoint.if_current().update(state=idle, generation=F("generation") + 1, behind_since=None, **sound)


@transaction.atomic
def _change_stream(checkpoint: Checkpoint, change: Callable[[Stream], None]) -> None:
    """Unless the stream was stopped or restarted since this task began."""
    if (stream := lifecycle.hold(checkpoint.stream_id)) and checkpoint.if_current().exists():
        change(stream)


def _set_running(stream: Stream) -> None:
    if stream.status != Status.RUNNING:
        lifecycle.set_status(stream, Status.RUNNING)


def _fail(checkpoint: Checkpoint, cause: str) -> None:
    _change_stream(checkpoint, partial(lifecycle.fail, cause=cause))


@transaction.atomic
def _wait(checkpoint: Checkpoint, cause: str, delay: timedelta, faults: int) -> None:
    task_queue.queue_batch(checkpoint, delay, faults=faults, last_fault=cause)


def _resend_next(stream: Stream) -> None:
    waiting = stream.failed_batches.filter(resend_round=stream.resend_round).select_related("shard__logstore")
    if not (kept := waiting.order_by("shard", "position").first()):
        return _change_in_round(stream, lifecycle.finish_resend)
    batch.resend(kept, stream.applied)
    if stream.resend_error:
        Stream.objects.filter(pk=stream.pk, resend_round=stream.resend_round).update(resend_error="")
    return task_queue.queue_resend(stream)


@transaction.atomic
def _change_in_round(loaded: Stream, change: Callable[[Stream], None]) -> None:
    """Unless that round of sending has ended, or another has begun."""
    if (stream := lifecycle.hold(loaded.pk)) and stream.resend_round == loaded.resend_round:
        change(stream)
