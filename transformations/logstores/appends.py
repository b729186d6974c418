"""Appending events, in two steps: `stage` does the slow part outside a transaction, `commit` the quick part inside one.

This loads Arrow, so import it where it is used.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
from django.db import transaction

from jobsite.core import disk
from jobsite.core.faults import Conflict, NotFound, Refusal
from jobsite.core.workers.broker import UPKEEP_QUEUE, enqueue
from transformations.logstores import segments
from transformations.logstores.models import Logstore, Segment, Shard, appended
from transformations.logstores.segments import NANOSECONDS, TIME

# A file that no row names is swept after twice this time.
STAGING_TIME = timedelta(minutes=30)
COMPACTION_DELAY = timedelta(seconds=5)
# A compaction that is this late has failed, and is queued again.
_COMPACTION_LOST = timedelta(minutes=10)
# As seconds this is the year 5138, and as milliseconds 1973.
_MOST_SECONDS = 10**11
# The ORM would take longer to write these than the database takes to run them.
_PICK = """
    SELECT * FROM logstores_shard WHERE logstore_id = %s AND number BETWEEN %s AND %s
    ORDER BY received_at NULLS FIRST, number LIMIT 1
"""
_ADVANCE = """
    UPDATE logstores_shard
    SET next_position = next_position + %s, stored_size = stored_size + %s,
        received_at = greatest(received_at, clock_timestamp())
    WHERE id = %s RETURNING *
"""


@dataclass
class Staged:
    """Events that are on disk, and that no reader sees yet."""

    logstore: Logstore
    segments: list[Segment] = field(default_factory=list)
    began: float = field(default_factory=time.time)

    @property
    def event_count(self) -> int:
        return sum(segment.event_count for segment in self.segments)

    def add(self, batch: pa.Table) -> None:
        if not batch.num_rows:
            return
        batch = with_times(batch)
        step = math.ceil(batch.num_rows / max(round(batch.nbytes / segments.FULL_SIZE), 1))
        for start in range(0, batch.num_rows, step):
            disk.require_room()
            self.segments.append(segments.write(self.logstore.folder, batch.slice(start, step)))


def stage(logstore: Logstore, batch: pa.Table) -> Staged:
    staged = Staged(logstore)
    staged.add(batch)
    return staged


def discard(*stagings: Staged) -> None:
    """Only when it is certain that nothing was committed. After a lost connection, leave the files to the sweep."""
    for staged in stagings:
        for segment in staged.segments:
            if segment.file:
                (staged.logstore.folder / segment.file).unlink(missing_ok=True)


@contextmanager
def discarding_if_refused(stagings: Sequence[Staged]) -> Iterator[None]:
    """A refusal or a full disk means that nothing was committed."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Refusal) or disk.refusal_for(error):
            discard(*stagings)
        raise


def pick_shard(logstore: Logstore, key: int | None = None) -> Shard:
    """The shard that has waited longest for events, or the one that a key always leads to."""
    numbers = [0, logstore.shard_count - 1] if key is None else [key % logstore.shard_count] * 2
    for shard in Shard.objects.raw(_PICK, [logstore.pk, *numbers]):
        return shard
    raise _gone(logstore)


@transaction.atomic(savepoint=False)
def commit(staged: Staged, shard: Shard) -> None:
    """Give the events their positions and receiving time. It may be repeated after a rollback.

    The shard stays locked until the caller's transaction ends: commit to several in the order of their ids.
    """
    if not staged.segments:
        return
    if time.time() - staged.began > STAGING_TIME.total_seconds():
        raise Conflict("The events took too long to arrive, and were not stored.", hint="Send them in smaller parts.")
    size = sum(segment.stored_size for segment in staged.segments)
    locked = next(iter(Shard.objects.raw(_ADVANCE, [staged.event_count, size, shard.pk])), None)
    if locked is None:
        raise _gone(staged.logstore)
    position, now = locked.next_position - staged.event_count, locked.received_at
    assert now is not None
    for segment in staged.segments:
        segment.pk, segment.shard = None, locked
        segment.position, segment.end = position, position + segment.event_count
        segment.first_received_at = segment.last_received_at = now
        segment.arrivals = segments.arrival(position, now)
        position = segment.end
    Segment.objects.bulk_create(staged.segments)
    if locked.compaction_due_at is None or now - locked.compaction_due_at > _COMPACTION_LOST:
        Shard.objects.filter(pk=shard.pk).update(compaction_due_at=now + COMPACTION_DELAY)
        enqueue(UPKEEP_QUEUE, "transformations.logstores.compaction.compact", shard.pk, delay=COMPACTION_DELAY)
    appended.send(Shard, shard=locked)


def append(logstore: Logstore, batch: pa.Table) -> None:
    """Both steps at once."""
    commit(stage(logstore, batch), pick_shard(logstore))


def _gone(logstore: Logstore) -> NotFound:
    return NotFound(f"There is no Logstore `{logstore.name}`.")


def _in_seconds(times: pa.ChunkedArray, nanoseconds: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    per_second = pa.scalar(1)
    for finer in (10**3, 10**6, 10**9):
        per_second = pc.if_else(pc.greater_equal(times, _MOST_SECONDS * finer // 1000), finer, per_second)
    seconds = pc.divide(times, per_second)
    fraction = pc.multiply(pc.subtract(times, pc.multiply(seconds, per_second)), pc.divide(10**9, per_second))
    return seconds, pc.if_else(pc.fill_null(pc.greater(per_second, 1), False), fraction, nanoseconds)


def with_times(batch: pa.Table) -> pa.Table:
    """Events without a `__time__` get the present one. One in a finer unit becomes seconds and nanoseconds."""
    seconds, nanoseconds = (
        batch[name] if name in batch.column_names else pa.nulls(batch.num_rows, pa.int64())
        for name in (TIME, NANOSECONDS)
    )
    if (pc.max(seconds).as_py() or 0) >= _MOST_SECONDS:
        seconds, nanoseconds = _in_seconds(seconds, nanoseconds)
    if seconds.null_count or nanoseconds.null_count:
        now, part = divmod(time.time_ns(), 10**9)
        nanoseconds = pc.coalesce(nanoseconds, pc.if_else(pc.is_null(seconds), part, 0))
        seconds = pc.fill_null(seconds, now)
    rest = batch.drop_columns([name for name in (TIME, NANOSECONDS) if name in batch.column_names])
    return rest.add_column(0, NANOSECONDS, nanoseconds).add_column(0, TIME, seconds)
