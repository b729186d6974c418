"""A Logstore's events in the order of their arrival, across its shards."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import cast

import pyarrow as pa
from django.db.models import F, Sum, Window

from transformations import spl
from transformations.logstores import segments, shard_reads
from transformations.logstores.models import Logstore, Segment, Shard
from transformations.logstores.queries import Event

# A list ends early at this size.
MOST_BYTES = 8 * segments.FULL_SIZE


@dataclass(frozen=True, order=True)
class _Arrival:
    received: int
    shard: int
    position: int
    end: int


def to_events(batch: pa.Table) -> list[Event]:
    """Fields are text, except the two time fields."""
    events = cast(list[Event], spl.to_rows(batch))
    for name in {segments.TIME, segments.NANOSECONDS}.intersection(batch.column_names):
        for event in events:
            if name in event:
                event[name] = int(event[name])
    return events


def oldest_first(logstore: Logstore, offset: int, limit: int) -> tuple[int, list[Event]]:
    """The number of all events, and these of them."""
    shards = {shard.number: shard for shard in logstore.shards.all()}
    count = sum(shard.event_count for shard in shards.values())
    if offset >= count or not limit:
        return count, []
    time = _time_before(logstore, offset) if offset else None
    starts = {
        shard: shard_reads.position_at(shard, time) if time else shard.first_position for shard in shards.values()
    }
    skip = offset - sum(start - shard.first_position for shard, start in starts.items())
    wanted = list(_window(heapq.merge(*(_arrivals(*start) for start in starts.items())), max(skip, 0), limit))
    ends = {part.shard: part.end for part in wanted}
    readers: dict[int, Iterator[tuple[Event, float]]] = {}
    events, size = [], 0.0
    for part in wanted:
        reader = readers.setdefault(part.shard, _events(shards[part.shard], part.position, ends[part.shard]))
        for event, event_size in islice(reader, part.end - part.position):
            events.append(event)
            if (size := size + event_size) > MOST_BYTES:
                return count, events
    return count, events


def _time_before(logstore: Logstore, offset: int) -> datetime | None:
    """A late receiving time before which there are at most this many events."""
    size = F("end") - F("position")
    earlier = Window(Sum(size), order_by=["first_received_at", "pk"]) - size
    found = Segment.objects.filter(shard__logstore=logstore).annotate(earlier=earlier).filter(earlier__lte=offset)
    return found.order_by("-first_received_at").values_list("first_received_at", flat=True).first()


def _arrivals(shard: Shard, position: int) -> Iterator[_Arrival]:
    """Only those that the shard had when it was loaded, so that the list agrees with its count."""
    for segment in shard_reads.walk(shard.segments.only("shard", "position", "end", "arrivals"), position):
        positions, times = segments.arrivals_of(segment).T.tolist()
        for start, end, time in zip(positions, [*positions[1:], segment.end], times, strict=True):
            if start >= shard.next_position:
                return
            if (end := min(end, shard.next_position)) > position:
                yield _Arrival(time, shard.number, max(start, position), end)
                position = end


def _window(arrivals: Iterator[_Arrival], skip: int, limit: int) -> Iterator[_Arrival]:
    for part in arrivals:
        start = part.position + skip
        skip = max(start - part.end, 0)
        if (end := min(part.end, start + limit)) > start:
            yield _Arrival(part.received, part.shard, start, end)
            if not (limit := limit - (end - start)):
                return


def _events(shard: Shard, position: int, end: int) -> Iterator[tuple[Event, float]]:
    """Each with about its size."""
    while chunk := shard_reads.read(shard, position, segments.FULL_SIZE, end):
        size = chunk.batch.nbytes / chunk.batch.num_rows
        yield from ((event, size) for event in to_events(chunk.batch))
        position = chunk.end
