"""Reading a shard by position, and finding the position for a receiving time.

This loads Arrow, so import it where it is used.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
from django.db import transaction
from django.db.models import QuerySet

from jobsite.core.database import database_now
from transformations import spl
from transformations.logstores import segments
from transformations.logstores.models import Segment, Shard

MOST_SEGMENTS = 1000
_FIRST_PAGE, _LARGEST_PAGE = 4, 128


@dataclass(frozen=True)
class Chunk:
    """The events from `position` up to `end`, and when the first and the last of them were received."""

    batch: pa.Table
    position: int
    end: int
    first_received_at: datetime
    last_received_at: datetime


def walk(found: QuerySet[Segment], position: int, backwards: bool = False) -> Iterator[Segment]:
    """Of one shard's segments, those with events from a position on, or before it, fetched as they are needed.

    Compaction may run meanwhile, so each is the next one in order, but may overlap the one before.
    """
    page = _FIRST_PAGE
    while True:
        if backwards:
            rows = list(found.filter(position__lt=position).order_by("-end")[:page])
        else:
            rows = list(found.filter(end__gt=position).order_by("end")[:page])
        yield from rows
        if len(rows) < page:
            return
        position = rows[-1].position if backwards else rows[-1].end
        page = min(page * 4, _LARGEST_PAGE)


def read(shard: Shard, position: int, max_bytes: int, end: int | None = None) -> Chunk | None:
    """The next events, stopping before `end`: at least one, and at most about this much in memory. None if none.

    The chunk starts after `position` if retention has removed the events between.
    """
    batches: list[pa.Table] = []
    for segment in walk(shard.segments.all(), position):
        start = max(position, segment.position)
        stop = segment.end if end is None else min(end, segment.end)
        event_size = segment.size / segment.event_count
        if stop <= start or (batches and (start > position or (stop - start) * event_size > max_bytes)):
            break
        if not batches:
            first, first_received_at = start, _received_at(segment, start)
            stop = min(stop, start + max(int(max_bytes / event_size), 1))
        batches.append(segments.load(shard.logstore.folder, segment).slice(start - segment.position, stop - start))
        position, last = stop, segment
        max_bytes -= int((stop - start) * event_size)
        if stop < segment.end or len(batches) == MOST_SEGMENTS:
            break
    if not batches:
        return None
    return Chunk(spl.concat(batches), first, position, first_received_at, _received_at(last, position - 1))


def position_at(shard: Shard, time: datetime) -> int:
    """The position of the first event kept that was received at this time or later; if there is none, the next one."""
    # Read first, so that an event which arrives between the two queries is not passed over.
    shard.refresh_from_db(fields=["first_position", "next_position"])
    later = shard.segments.filter(last_received_at__gte=time).order_by("last_received_at", "end")
    if not (segment := later.only("shard", "arrivals").first()):
        return shard.next_position
    positions, times = segments.arrivals_of(segment).T
    return int(positions[times.searchsorted(segments.to_microseconds(time))])


def final_position_at(shard: Shard, time: datetime) -> int | None:
    """As `position_at`, once no event can be received before this time any more; None until then."""
    if time > database_now():
        return None
    with transaction.atomic():
        # Waits for appends that have their time and have not committed, and holds even if the clock is set back.
        locked = Shard.objects.select_for_update(no_key=True).get(pk=shard.pk)
        if locked.received_at is None or locked.received_at < time:
            Shard.objects.filter(pk=shard.pk).update(received_at=time)
    return position_at(shard, time)


def received_at(shard: Shard, position: int) -> datetime | None:
    """When the first event kept from this position on was received. None if there is none."""
    segment = shard.segments.filter(end__gt=position).order_by("end").only("shard", "position", "arrivals").first()
    return _received_at(segment, max(position, segment.position)) if segment else None


def _received_at(segment: Segment, position: int) -> datetime:
    return segments.from_microseconds(segments.received(segment, position))
