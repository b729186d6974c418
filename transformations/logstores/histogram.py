"""Counting a Logstore's events, or those that a rule keeps, by their `__time__`."""

import math
import time
from datetime import UTC, datetime

import numpy as np
from django.db.models import Max, Min

from transformations import spl
from transformations.logstores import time_scans, word_index
from transformations.logstores.models import Logstore, Segment
from transformations.logstores.queries import Count, Histogram
from transformations.logstores.segments import TIME
from transformations.logstores.time_scans import Part, Place, Span
from transformations.spl.rule import Rule

MOST_STEPS = 120
_DAY = 86_400
_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200]
_LAST_SECOND = int(datetime(9000, 1, 1, tzinfo=UTC).timestamp())


class _Counts:
    """Steps begin at multiples of their length, so the first and the last may be partly outside what is shown.

    Those two also take the events of the span that are before or after all that is shown.
    """

    def __init__(self, span: Span, shown: Span) -> None:
        shortest = (shown.last - shown.first + 1) / MOST_STEPS
        self.span, self.shown = span, shown
        self.scanned = self.failed = self.earlier = self.later = 0
        self.row_errors: list[str] = []
        self.step = next((step for step in _STEPS if step >= shortest), math.ceil(shortest / _DAY) * _DAY)
        self._first = shown.first // self.step
        self.values = np.zeros(shown.last // self.step - self._first + 1, np.int64)

    def add_all(self, part: Part) -> None:
        segment = part.segment
        is_inside = self.span.covers(segment) and self.shown.covers(segment)
        if is_inside and segment.min_time // self.step == segment.max_time // self.step:
            self.values[segment.min_time // self.step - self._first] += part.end - part.position
            self.scanned += part.end - part.position
            return
        times = part.load(self.span, [TIME]).batch[TIME].to_numpy()
        self._add(times, len(times))

    def add_matches(self, group: list[Part], rule: Rule) -> None:
        if word_index.rule_out(group, self.span, rule) is not None:
            self.scanned += sum(part.end - part.position for part in group)
            return
        batch = time_scans.load(group, self.span, rule.deciding).batch
        result = rule.apply(batch)
        self._add(batch[TIME].to_numpy()[result.matching], batch.num_rows)
        self.failed += result.failed
        self.row_errors = self.row_errors or list(map(str, result.errors[:1]))

    def _add(self, times: np.ndarray, scanned: int) -> None:
        self.earlier += int((times < self.shown.first).sum())
        self.later += int((times > self.shown.last).sum())
        times = times.clip(self.shown.first, self.shown.last)
        self.values += np.bincount(times // self.step - self._first, minlength=len(self.values))
        self.scanned += scanned


def histogram(logstore: Logstore, query: Count) -> Histogram:
    is_narrowed = query.filters or query.rule.strip() not in ("", "*")
    rule = spl.compile_search(query.rule, query.filters) if is_narrowed else None
    span, shown = Span.between(query.from_time, query.to_time), _shown(logstore, query)
    counts = _Counts(span, shown)
    starts = time_scans.places(logstore, query.cursor)
    left = {shard.number: place for shard, place in starts.items()}
    scans = {shard.number: time_scans.groups(shard, span, place.position) for shard, place in starts.items()}
    deadline = time_scans.deadline(is_first_call=not query.cursor)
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
        from_time=datetime.fromtimestamp(shown.first, UTC),
        to_time=datetime.fromtimestamp(shown.last + 1, UTC),
        step_seconds=counts.step,
        counts=counts.values.tolist(),
        earlier=counts.earlier,
        later=counts.later,
        scanned=counts.scanned,
        failed=counts.failed,
        row_errors=counts.row_errors,
        cursor=time_scans.write_cursor(left),
    )


def _shown(logstore: Logstore, query: Count) -> Span:
    """An open end is that of the events, but one wrongly dated event must not squeeze all others into one step."""
    from_time, to_time = query.steps or (query.from_time, query.to_time)
    asked, now = Span.between(from_time, to_time), int(time.time())
    first, last = asked.first, asked.last if to_time else now
    if not from_time or (not to_time and first >= now):
        held = Segment.objects.filter(shard__logstore=logstore).aggregate(first=Min("min_time"), last=Max("max_time"))
        if not from_time:
            first = now if held["first"] is None else held["first"]
        if not to_time and held["last"] is not None:
            last = held["last"] if first >= now else min(held["last"], now)
    first = min(max(first, 0), _LAST_SECOND)
    return Span(first, min(max(last, first), _LAST_SECOND))
