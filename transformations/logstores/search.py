"""Searching a Logstore with a rule, from the last event received backwards, for a bounded time."""

import time
from collections import Counter, deque
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from transformations import spl
from transformations.logstores import segments, time_scans, word_index
from transformations.logstores.arrival_order import to_events
from transformations.logstores.models import Logstore, Shard
from transformations.logstores.queries import Found, Hit, Search
from transformations.logstores.time_scans import Part, Piece, Place, Span
from transformations.spl.rule import Result, Rule

PAGE_BYTES = 4 << 20
LARGEST_RESULT = 32 << 20
MOST_FIELDS, MOST_ROW_ERRORS = 200, 5


@dataclass(frozen=True)
class _Match:
    hit: Hit
    received: int
    size: int
    # The place from which it would be found again.
    place: Place


class _Reader:
    """One shard. `place` is where scanning goes on, after the matches that are `waiting`."""

    def __init__(self, shard: Shard, place: Place, floor: int, span: Span) -> None:
        self.number, self.place = shard.number, place
        self.waiting: deque[_Match] = deque()
        # Nothing unscanned was received later.
        self.bound = segments.to_microseconds(shard.received_at) if shard.received_at else 0
        self._groups = time_scans.groups(shard, span, place.position, floor)
        self._next = next(self._groups, None)
        self.is_cut_short = False
        # The events from here on are in the figures of this reply or an earlier one.
        self.counted_from = place.position - place.counted

    @property
    def next_place(self) -> Place:
        place = self.waiting[0].place if self.waiting else self.place
        return place._replace(counted=max(place.position - self.counted_from, 0))

    @property
    def is_done(self) -> bool:
        return not self.waiting and not self._next and not self.is_cut_short

    @property
    def newest(self) -> int:
        return self.waiting[0].received if self.waiting else self.bound

    def take_group(self) -> list[Part]:
        assert self._next is not None
        group, self._next = self._next, next(self._groups, None)
        self.place = Place(group[0].position)
        self.bound = segments.to_microseconds(group[0].segment.first_received_at)
        return group

    def keep(self, piece: Piece, result: Result, start: Place, limit: int) -> None:
        """Hold the newest results that could fit on the page."""
        names, tables = list(result.sets), list(result.sets.values())
        origins = np.concatenate(list(result.origins.values()))
        sets = np.repeat(np.arange(len(tables)), [table.num_rows for table in tables])
        rows = np.concatenate([np.arange(table.num_rows) for table in tables])
        order = np.argsort(-origins, kind="stable")
        origins, sets, rows = origins[order], sets[order], rows[order]
        positions, received = piece.positions[origins], piece.received[origins]
        # Each result's number among those of its event.
        numbers = np.arange(len(order)) - np.searchsorted(-origins, -origins)
        first = int(((positions == start.position - 1) & (numbers < start.shown)).sum())
        if (end := min(first + limit, len(order))) == first:
            return
        parts = _fitting(tables, sets[first:end], rows[first:end])
        end = first + sum(part.num_rows for part in parts)
        size = sum(part.nbytes for part in parts) // (end - first)
        events = [iter(to_events(part)) for part in parts]
        for index in range(first, end):
            when = segments.from_microseconds(received[index])
            hit = Hit(received_at=when, result_set=names[sets[index]], event=next(events[sets[index]]))
            place = Place(int(positions[index]) + 1, int(numbers[index]))
            self.waiting.append(_Match(hit, int(received[index]), size, place))
        if end < len(order):
            self.place, self.bound = Place(int(positions[end]) + 1, int(numbers[end])), int(received[end])
            self.is_cut_short = True


def _fitting(tables: list[pa.Table], sets: np.ndarray, rows: np.ndarray) -> list[pa.Table]:
    """As many of the first of these rows as fit on a page, by result set."""
    count = len(rows)
    while True:
        parts = [table.take(rows[:count][sets[:count] == index]) for index, table in enumerate(tables)]
        size = sum(part.nbytes for part in parts)
        if count == 1 and size > LARGEST_RESULT:
            raise spl.TooCostly(f"more than {LARGEST_RESULT >> 20} MB for one result")
        if count == 1 or size <= PAGE_BYTES:
            return parts
        count //= 2


def search(logstore: Logstore, query: Search) -> Found:
    rule, span = spl.compile_search(query.rule, query.filters), Span.between(query.from_time, query.to_time)
    floors = time_scans.read_cursor(query.after, "after") if query.after else {}
    starts = time_scans.places(logstore, query.cursor)
    found = Found(latest=time_scans.write_cursor({shard.number: Place(shard.next_position) for shard in starts}))
    start_of = {shard.number: place for shard, place in starts.items()}
    readers = [
        _Reader(shard, place, floors.get(shard.number, Place(0)).position, span) for shard, place in starts.items()
    ]
    fields: Counter[str] = Counter()
    deadline, size, has_scanned = time_scans.deadline(is_first_call=not (query.cursor or query.after)), 0, False
    while len(found.items) < query.limit and size < PAGE_BYTES:
        if not (left := [reader for reader in readers if not reader.is_done]):
            break
        reader = max(left, key=lambda reader: reader.newest)
        if not reader.waiting and (reader.is_cut_short or (has_scanned and time.monotonic() > deadline)):
            # The page ends here, unless it is empty while another shard has a match: every call must get on.
            if found.items or not (ready := [reader for reader in left if reader.waiting]):
                break
            reader = ready[0]
        if reader.waiting:
            match = reader.waiting.popleft()
            found.items.append(match.hit)
            size += match.size
            continue
        has_scanned = True
        group, counted_from = reader.take_group(), reader.counted_from
        reader.counted_from = min(counted_from, group[0].position)
        if not (scanned := _scan(group, span, rule, found, counted_from)):
            continue
        piece, result = scanned
        reader.keep(piece, result, start_of[reader.number], query.limit - len(found.items))
        for name, table in result.sets.items():
            is_new = piece.positions[result.origins[name]] < counted_from
            found.matched += int(is_new.sum())
            fields.update(spl.field_counts(table if is_new.all() else table.filter(is_new)))
    found.fields = dict(fields.most_common(MOST_FIELDS))
    if left := [reader for reader in readers if not reader.is_done]:
        found.cursor = time_scans.write_cursor({reader.number: reader.next_place for reader in left})
        found.scanned_to = segments.from_microseconds(max(reader.newest for reader in left))
    return found


def _scan(group: list[Part], span: Span, rule: Rule, found: Found, counted_from: int) -> tuple[Piece, Result] | None:
    """The results, if there are any. Fields that do not decide what matches are read only where something does."""
    if (named := word_index.rule_out(group, span, rule)) is not None:
        found.scanned += sum(max(min(part.end, counted_from) - part.position, 0) for part in group)
        _note_fields(found, named)
        return None
    piece = time_scans.load(group, span, rule.deciding or None)
    result = rule.apply(piece.batch)
    new = int(piece.positions.searchsorted(counted_from))
    found.scanned += new
    found.failed += new - result.reasons[:new].null_count if result.failed else 0
    found.row_errors = list(dict.fromkeys([*found.row_errors, *map(str, result.errors)]))[:MOST_ROW_ERRORS]
    _note_fields(found, result.named)
    if result.dropped == result.read:
        return None
    if rule.deciding:
        piece = time_scans.load(group, span).take(result.matching)
        result = rule.apply(piece.batch)
    return piece, result


def _note_fields(found: Found, named: dict[str, bool]) -> None:
    found.named_fields |= {name: had for name, had in named.items() if not found.named_fields.get(name)}
