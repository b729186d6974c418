"""Counting a Logstore's events, or those that a rule keeps, by their `__time__`."""

import math
import time
from datetime import UTC, datetime

import numpy as np
from django.db.models import Max, Min

from transformations import spl
from transformations.logstores import scanning
from transformations.logstores.models import Logstore, Segment
from transformations.logstores.queries import Histogram, Scan
from transformations.logstores.scanning import Part, Place, Span
from transformations.logstores.segments import TIME
from transformations.spl.rule import Rule

MOST_STEPS = 120
_DAY = 86_400
_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200]
_LAST_SECOND = int(datetime(9000, 1, 1, tzinfo=UTC).timestamp())


class _Counts:
    """Steps begin at multiples of their length, so the first and the last may be partly outside the span."""

    def __init__(self, span: Span) -> None:
        shortest = (span.last - span.first + 1) / MOST_STEPS
        self.span, self.scanned = span, 0
        self.step = next((step for step in _STEPS if step >= shortest), math.ceil(shortest / _DAY) * _DAY)
        self._first = span.first // self.step
        self.values = np.zeros(span.last // self.step - self._first + 1, np.int64)

    def add_all(self, part: Part) -> None:
        segment = part.segment
        if self.span.covers(segment) and segment.min_time // self.step == segment.max_time // self.step:
            self.values[segment.min_time // self.step - self._first] += part.end - part.position
            self.scanned += part.end - part.position
            return
        times = part.load(self.span, [TIME]).batch[TIME].to_numpy()
        self._add(times, len(times))

    def add_matches(self, group: list[Part], rule: Rule) -> None:
        batch = scanning.load(group, self.span, rule.deciding).batch
        self._add(batch[TIME].to_numpy()[rule.apply(batch).matching], batch.num_rows)

    def _add(self, times: np.ndarray, scanned: int) -> None:
        self.values += np.bincount(times // self.step - self._first, minlength=len(self.values))
        self.scanned += scanned


def histogram(logstore: Logstore, query: Scan) -> Histogram:
    is_narrowed = query.filters or query.rule.strip() not in ("", "*")
    rule = spl.compile_search(query.rule, query.filters) if is_narrowed else None
    counts = _Counts(span := _span(logstore, query))
    starts = scanning.places(logstore, query.cursor)
    left = {shard.number: place for shard, place in starts.items()}
    scans = {shard.number: scanning.groups(shard, span, place.position) for shard, place in starts.items()}
    deadline = scanning.deadline(is_first_call=not query.cursor)
    while left:
        # The shards take turns.
        del left[number := next(iter(left))]
        if not (group := next(scans[number], None)):
            continue
        if rule:
            counts.add_matches(group, rule)
        else:
            for part in group:
                counts.add_all(part)
        left[number] = Place(group[0].position)
        if time.monotonic() > deadline:
            break
    return Histogram(
        from_time=datetime.fromtimestamp(span.first, UTC),
        to_time=datetime.fromtimestamp(span.last + 1, UTC),
        step_seconds=counts.step,
        counts=counts.values.tolist(),
        scanned=counts.scanned,
        cursor=scanning.write_cursor(left),
    )


def _span(logstore: Logstore, query: Scan) -> Span:
    """With no start it is that of the events; with a start alone it reaches to the present."""
    asked, now = Span.between(query.from_time, query.to_time), int(time.time())
    first, last = asked.first, asked.last if query.to_time else now
    if not query.from_time:
        held = Segment.objects.filter(shard__logstore=logstore).aggregate(first=Min("min_time"), last=Max("max_time"))
        first = now if held["first"] is None else held["first"]
        if not query.to_time and held["last"] is not None:
            last = held["last"]
    first = min(max(first, 0), _LAST_SECOND)
    return Span(first, min(max(last, first), _LAST_SECOND))
