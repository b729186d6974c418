"""Going back through a shard's events in a range of `__time__`, in pieces, from where an earlier call stopped."""

import math
import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from jobsite.core.faults import Invalid
from transformations import spl
from transformations.logstores import segments, shard_reads
from transformations.logstores.models import Logstore, Segment, Shard
from transformations.spl.batches import REST

# No new piece is begun after this time. The cost of one piece is bounded by the rule's own budget.
SCAN_SECONDS = 1.5
# Of that time for a first call, so that something shows at once.
_FIRST_SHARE = 0.2
_MOST_SEGMENTS = 100
_EARLIEST, _LATEST = -(2**63), 2**63 - 1


class Place(NamedTuple):
    """What is left of a shard: the events before `position`, less the first `shown` results of the last of them.

    The last `counted` of those events have been scanned before, and are in an earlier reply's figures.
    """

    position: int
    shown: int = 0
    counted: int = 0


def deadline(is_first_call: bool) -> float:
    return time.monotonic() + SCAN_SECONDS * (_FIRST_SHARE if is_first_call else 1)


def write_cursor(places: dict[int, Place]) -> str | None:
    return ",".join(":".join(map(str, [number, *place])) for number, place in places.items()) or None


def read_cursor(text: str, field: str) -> dict[int, Place]:
    """By shard number."""
    parts = text.split(",")
    if not all(re.fullmatch(r"[0-9]{1,4}(:[0-9]{1,18}){2,3}", part) for part in parts):
        raise Invalid("This is not a cursor.", field, hint="Send one as an earlier reply gave it.")
    return {number: Place(*place) for number, *place in (map(int, part.split(":")) for part in parts)}


def places(logstore: Logstore, cursor: str | None) -> dict[Shard, Place]:
    shards = logstore.shards.order_by("number")
    if cursor is None:
        return {shard: Place(shard.next_position) for shard in shards}
    left = read_cursor(cursor, "cursor")
    return {shard: left[shard.number] for shard in shards if shard.number in left}


@dataclass(frozen=True)
class Span:
    """Unix seconds from `first` to `last`, both included."""

    first: int
    last: int

    @classmethod
    def between(cls, from_time: datetime | None, to_time: datetime | None) -> Self:
        first = math.floor(from_time.timestamp()) if from_time else _EARLIEST
        return cls(first, math.ceil(to_time.timestamp()) - 1 if to_time else _LATEST)

    def covers(self, segment: Segment) -> bool:
        return self.first <= segment.min_time and segment.max_time <= self.last


@dataclass(frozen=True)
class Piece:
    """Events in their order, each with its position and its receiving time in microseconds."""

    batch: pa.Table
    positions: np.ndarray
    received: np.ndarray

    def take(self, rows: np.ndarray) -> "Piece":
        return Piece(self.batch.take(rows), self.positions[rows], self.received[rows])


@dataclass(frozen=True)
class Part:
    """A segment's events from `position` up to `end`."""

    segment: Segment
    position: int
    end: int

    def load(self, span: Span, columns: Collection[str] | None = None) -> Piece:
        segment = self.segment
        batch = segments.load(segment.shard.logstore.folder, segment, columns)
        batch = batch.slice(self.position - segment.position, self.end - self.position)
        positions = np.arange(self.position, self.end)
        if not span.covers(segment):
            times = batch[segments.TIME].to_numpy()
            inside = (span.first <= times) & (times <= span.last)
            batch, positions = batch.filter(inside), positions[inside]
        return Piece(batch, positions, segments.received(segment, positions))


def groups(shard: Shard, span: Span, end: int, floor: int = 0) -> Iterator[list[Part]]:
    """The parts from `floor` up to `end` that can have events in the span: last group first, each in its order."""
    found = shard.segments.filter(max_time__gte=span.first, min_time__lte=span.last, end__gt=floor)
    group: list[Part] = []
    size = 0
    for segment in shard_reads.walk(found, end, backwards=True):
        if group and (size + segment.size > segments.FULL_SIZE or len(group) == _MOST_SEGMENTS):
            yield group[::-1]
            group, size = [], 0
        if (start := max(segment.position, floor)) < end:
            group.append(Part(segment, start, min(segment.end, end)))
            size, end = size + segment.size, start
    if group:
        yield group[::-1]


def load(group: list[Part], span: Span, fields: frozenset[str] | None = None) -> Piece:
    """With all their fields, or with at least these and `__time__`."""
    columns = None if fields is None else fields | {segments.TIME, REST}
    pieces = [part.load(span, columns) for part in group]
    return Piece(
        spl.concat([piece.batch for piece in pieces]),
        np.concatenate([piece.positions for piece in pieces]),
        np.concatenate([piece.received for piece in pieces]),
    )
