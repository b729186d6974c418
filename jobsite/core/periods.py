"""What a run is for: a day, or the stretch from one tick to the next if there are several a day."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from heapq import merge
from itertools import pairwise
from typing import Self

from cronsim import CronSim

from jobsite.core.cron import expanded, next_tick, previous_tick, ticks_after, zone_named

# Cron expressions, each with its time zone.
Timetable = Sequence[tuple[str, str]]
DAY = re.compile(r"\d{4}-\d\d-\d\d")
_INSTANT = timedelta(microseconds=1)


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


def periods_from(start: datetime, timetable: Timetable) -> Iterator[tuple[datetime, Period]]:
    """Each tick from `start` on, with its period."""
    zone = timetable[0][1]
    ticks = merge(*(ticks_after(*each, start - _INSTANT) for each in timetable))
    if splits_days(timetable):
        return ((tick, _stretch(tick, following, zone)) for tick, following in pairwise(ticks) if tick < following)
    return ((tick, period_at(tick, zone)) for tick in ticks)


def midnight(day: date, zone: str) -> datetime:
    return datetime.combine(day, time(), zone_named(zone)).astimezone(UTC)


def _stretch(start: datetime, end: datetime, zone: str) -> Period:
    # With fixed offsets, as Python compares two times of one zone by their wall clocks.
    return Period.parse("/".join(each.astimezone(zone_named(zone)).isoformat() for each in (start, end)))
