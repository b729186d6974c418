"""A dataset's periods, laid out as the days of some months."""

from calendar import monthrange
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from schedules.planning.periodic import Slice, State

MONTHS_SHOWN = 3


class Look(NamedTuple):
    """Each state has an icon of its own, so that none relies on its colour."""

    state: State
    tone: str
    icon: str


# The worst comes first, and is what a day of several periods shows.
LOOKS = (
    Look("failed", "danger", "x"),
    Look("missing", "neutral", "circle-dashed"),
    Look("stale", "warning", "clock-exclamation"),
    Look("fresh", "success", "check"),
)


class Tally(Counter[str]):
    @property
    def parts(self) -> list[tuple[Look, int]]:
        return [(look, self[look.state]) for look in LOOKS if self[look.state]]

    @property
    def worst(self) -> Look:
        return self.parts[0][0]

    @property
    def in_words(self) -> str:
        if self.total() == 1:
            return self.worst.state
        return ", ".join(f"{count:,} {look.state}" for look, count in self.parts)


class Day(NamedTuple):
    day: date
    look: Look | None = None
    words: str = "no period"
    share: str = ""
    """How many of its periods have that look, if it has several."""


class Month(NamedTuple):
    first: date
    weeks: list[list[Day | None]]


class Months:
    """So many months up to `until`, by default the last. A month is a number: its year times twelve, and so on."""

    def __init__(self, slices: Iterable[Slice], until: date | None) -> None:
        self._days: dict[date, Tally] = defaultdict(Tally)
        for each in slices:
            self._days[each.moment.period.day][each.state] += 1
        self._first, self._last = _number(min(self._days)), _number(max(self._days))
        earliest_end = min(self._first + MONTHS_SHOWN - 1, self._last)
        self._end = max(min(_number(until), self._last), earliest_end) if until else self._last
        self._start = max(self._end - MONTHS_SHOWN + 1, self._first)

    @property
    def shown(self) -> list[Month]:
        return [self._month(_first_day(number)) for number in range(self._start, self._end + 1)]

    @property
    def every(self) -> list[tuple[date, int]]:
        """The months that have periods, the latest first, each with how many are not fresh."""
        lacking: Counter[int] = Counter({self._end: 0})
        for day, tally in self._days.items():
            lacking[_number(day)] += tally.total() - tally["fresh"]
        return [(_first_day(number), count) for number, count in sorted(lacking.items(), reverse=True)]

    @property
    def until(self) -> date:
        return _first_day(self._end)

    @property
    def earlier(self) -> date | None:
        return _first_day(self._start - 1) if self._start > self._first else None

    @property
    def later(self) -> date | None:
        return _first_day(min(self._end + MONTHS_SHOWN, self._last)) if self._end < self._last else None

    def _month(self, first: date) -> Month:
        blanks, length = monthrange(first.year, first.month)
        cells = [None] * blanks + [self._day(first.replace(day=number + 1)) for number in range(length)]
        return Month(first, [cells[start : start + 7] for start in range(0, len(cells), 7)])

    def _day(self, day: date) -> Day:
        if not (tally := self._days.get(day)):
            return Day(day)
        share = f"{tally[tally.worst.state]}" if tally.total() > 1 else ""
        return Day(day, tally.worst, tally.in_words, share)


def _number(day: date) -> int:
    return day.year * 12 + day.month - 1


def _first_day(number: int) -> date:
    return date(number // 12, number % 12 + 1, 1)
