"""What a run is for: a day, or the stretch from one tick to the next if there are several a day."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from heapq import merge
from itertools import pairwise, takewhile
from typing import Generic, NamedTuple, Self, TypeVar

from cronsim import CronSim

from jobsite.core.cron import expanded, next_tick, previous_tick, ticks_after, zone_named

# Cron expressions, each with its time zone.
Timetable = Sequence[tuple[str, str]]
DAILY = "0 0 * * *"
DAY = re.compile(r"\d{4}-\d\d-\d\d")
_INSTANT = timedelta(microseconds=1)
T = TypeVar("T")


@dataclass(frozen=True)
class Period:
    """A day is the same day in every time zone, so that a schedule can be moved without its days being made again."""

    day: date
    start: datetime | None = None
    end: datetime | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(date.fromisoformat(text[:10]), *map(datetime.fromisoformat, text.split("/") if "/" in text else ()))

    def __str__(self) -> str:
        """As it is stored."""
        return f"{self.start.isoformat()}/{self.end.isoformat()}" if self.start and self.end else self.key

    @property
    def key(self) -> str:
        """As users see it."""
        if self.start is None:
            return self.day.isoformat()
        return self.start.isoformat(timespec="seconds" if self.start.second else "minutes").replace("+00:00", "Z")

    @property
    def ends_by(self) -> datetime:
        """In whichever time zone."""
        return self.end or datetime.combine(self.day, time(), UTC) + timedelta(days=2)

    def overlaps(self, other: "Period") -> bool:
        return not (self.precedes(other) or other.precedes(self))

    def precedes(self, other: "Period") -> bool:
        return self.end <= other.start if self.end and other.start else self.day < other.day


class Moment(NamedTuple):
    """A logical time, with its period and the zone of its date."""

    time: datetime
    period: Period
    zone: str


class ByPeriod(Generic[T]):
    """Finds something whose period overlaps a given one, quickly however many there are."""

    def __init__(self, things: Iterable[tuple[Period, T]]) -> None:
        pairs = list(things)
        self._within_day = {period.day: thing for period, thing in pairs}
        self._whole_days = {period.day: thing for period, thing in pairs if period.start is None}
        stretches = [(period.end, period.start, thing) for period, thing in pairs if period.start and period.end]
        self._stretches = sorted(stretches, key=lambda each: each[0])
        self._longest = max((end - start for end, start, _ in stretches), default=timedelta())

    def overlapping(self, period: Period) -> T | None:
        if period.start is None or period.end is None:
            return self._within_day.get(period.day)
        first = bisect_right(self._stretches, period.start, key=lambda each: each[0])
        last = bisect_right(self._stretches, period.end + self._longest, key=lambda each: each[0])
        found = (thing for _, start, thing in self._stretches[first:last] if start < period.end)
        return next(found, self._whole_days.get(period.day))


@lru_cache(maxsize=1024)
def _times_of_day(expression: str) -> frozenset[tuple[int, int, int]]:
    """Two are enough to tell."""
    cron = CronSim(expanded(expression), datetime.now(UTC))
    return frozenset((pick(cron.hours), pick(cron.minutes), pick(cron.seconds)) for pick in (min, max))


def splits_days(timetable: Timetable) -> bool:
    return len({(zone, each) for expression, zone in timetable for each in _times_of_day(expression)}) > 1


def period_at(moment: datetime, zone: str, timetable: Timetable = ()) -> Period:
    if splits_days(timetable):
        start = max(filter(None, (previous_tick(*each, moment + _INSTANT) for each in timetable)), default=None)
        end = min(filter(None, (next_tick(*each, moment) for each in timetable)), default=None)
        if start and end:
            return _stretch(start, end, timetable[0][1])
    return Period(moment.astimezone(zone_named(zone)).date())


def stored_moment(logical_time: datetime, period_text: str, zone: str) -> Moment:
    return Moment(logical_time, Period.parse(period_text) if period_text else period_at(logical_time, zone), zone)


def moment_for(timetable: Timetable, given: Moment) -> Moment:
    """What a job with that timetable of its own makes of a moment that is handed on to it."""
    if not timetable:
        return given
    zone = timetable[0][1]
    is_kept = given.period.start and not splits_days(timetable)
    return Moment(given.time, given.period if is_kept else period_at(given.time, zone, timetable), zone)


def moments_from(start: datetime, timetable: Timetable) -> Iterator[Moment]:
    """Each tick from `start` on."""
    zone = timetable[0][1]
    ticks = merge(*(ticks_after(*each, start - _INSTANT) for each in timetable))
    if splits_days(timetable):
        return (Moment(tick, _stretch(tick, after, zone), zone) for tick, after in pairwise(ticks) if tick < after)
    return (Moment(tick, period_at(tick, zone), zone) for tick in ticks)


def moments_between(known: Iterable[Moment], start: datetime, end: datetime, timetable: Timetable) -> Iterator[Moment]:
    """The ticks from the first known moment on, within those times. Between two whose periods adjoin, every tick is
    for one of the two, so those are left out, and a year without a gap costs no look at the timetable."""
    ordered, zone, splits = sorted(known, key=lambda each: each.time), timetable[0][1], splits_days(timetable)
    gaps = [
        (one.time, other.time)
        for one, other in pairwise(ordered)
        if not (one.zone == other.zone == zone and _adjoin(one, other, splits))
    ]
    for after, before in [*gaps, (ordered[-1].time, end)]:
        if (first := max(after, start)) < (last := min(before, end)):
            yield from takewhile(lambda moment, last=last: moment.time < last, moments_from(first, timetable))  # type: ignore[misc]


def _adjoin(one: Moment, other: Moment, splits: bool) -> bool:
    earlier, later = one.period, other.period
    if earlier.start and later.end:
        return splits and earlier.end == later.start and earlier.start <= one.time and other.time < later.end
    zone = zone_named(one.zone)
    are_own = (one.time.astimezone(zone).date(), other.time.astimezone(zone).date()) == (earlier.day, later.day)
    return are_own and not (earlier.start or later.start) and (later.day - earlier.day).days <= 1


def start_before(moment: Moment, timetable: Timetable, known_tick: datetime | None) -> datetime:
    """Where the period of the tick before starts. With no such tick, that period is as long as the moment's own."""
    period, zone = moment.period, moment.zone
    start = period.start or midnight(period.day, zone)
    ticks = [previous_tick(*each, start) for each in timetable] or [known_tick]
    tick = max((each for each in ticks if each and each < start), default=None)
    if period.start and period.end:
        return (tick or start - (period.end - start)).astimezone(zone_named(zone))
    day = tick.astimezone(zone_named(zone)).date() if tick else period.day - timedelta(days=1)
    return midnight(day, zone).astimezone(zone_named(zone))


def midnight(day: date, zone: str) -> datetime:
    return datetime.combine(day, time(), zone_named(zone)).astimezone(UTC)


def _stretch(start: datetime, end: datetime, zone: str) -> Period:
    # With fixed offsets, as Python compares two times of one zone by their wall clocks.
    return Period.parse("/".join(each.astimezone(zone_named(zone)).isoformat() for each in (start, end)))
