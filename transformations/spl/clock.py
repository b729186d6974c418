"""Timestamps (nanoseconds, UTC) and dates (days): their text formats and their calendar."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from transformations.date_patterns import pieces_of

from .errors import Unusable
from .regexes import literal
from .vectors import flags, integers, narrow, pick, wide

SECOND = 10**9
DAY = 86_400 * SECOND
LONGEST_FORMAT = 200
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_TWO_DIGITS = "[0-9]{1,2}"
ZONE = "Z|[-+][0-9]{2}(?::?[0-9]{2})?"


@dataclass(frozen=True)
class Part:
    written: str  # In strftime's letters.
    name: str | None
    read: str


_PERCENT = {
    "%Y": Part("%Y", "year", "[0-9]{4}"),
    "%y": Part("%y", "short_year", "[0-9]{2}"),
    "%m": Part("%m", "month", _TWO_DIGITS),
    "%c": Part("%-m", "month", _TWO_DIGITS),
    "%d": Part("%d", "day", _TWO_DIGITS),
    "%e": Part("%-d", "day", _TWO_DIGITS),
    "%H": Part("%H", "hour", _TWO_DIGITS),
    "%k": Part("%-H", "hour", _TWO_DIGITS),
    "%h": Part("%I", "clock_hour", "1[0-2]|0?[1-9]"),
    "%i": Part("%M", "minute", _TWO_DIGITS),
    "%s": Part("%S", "second", _TWO_DIGITS),
    "%S": Part("%S", "second", _TWO_DIGITS),
    "%f": Part("%6f", "fraction", "[0-9]{1,9}"),
    "%p": Part("%p", "half", "(?i-u:am|pm)"),
    "%b": Part("%b", "month_name", f"(?i-u:{'|'.join(name[:3] for name in _MONTHS)})"),
    "%M": Part("%B", "month_name", f"(?i-u:{'|'.join(_MONTHS)})"),
    "%a": Part("%a", None, f"(?i-u:{'|'.join(name[:3] for name in _WEEKDAYS)})"),
    "%W": Part("%A", None, f"(?i-u:{'|'.join(_WEEKDAYS)})"),
    "%j": Part("%j", "day_of_year", "[0-9]{1,3}"),
    "%%": Part("%%", None, "%"),
}
_SAME = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "MMM": "%b", "dd": "%d", "HH": "%H", "mm": "%i", "ss": "%s"}
_JODA = {letters: _PERCENT[code] for letters, code in _SAME.items()} | {
    "SSS": Part("%3f", "fraction", "[0-9]{1,3}"),
    "Z": Part("+0000", "zone", ZONE),
    "ZZ": Part("+00:00", "zone", ZONE),
}

_DATE = "(?P<year>[0-9]{4})-(?P<month>[0-9]{1,2})-(?P<day>[0-9]{1,2})"
_TIME = r"[ T](?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{1,2})(?::(?P<second>[0-9]{1,2})(?:\.(?P<fraction>[0-9]+))?)?"


def _plain(text: str) -> Part:
    return Part(text.replace("%", "%%"), None, literal(text))


def _look_up(code: str, known: dict[str, Part]) -> Part:
    if code not in known:
        raise Unusable(f"`{code}` is not part of this kind of format, which has {' '.join(known)}.")
    return known[code]


class Format:
    def __init__(self, parts: list[Part]):
        if sum(len(part.written) for part in parts) > LONGEST_FORMAT:
            raise Unusable(f"A time format may have at most {LONGEST_FORMAT} characters.")
        self._written = "".join(part.written for part in parts)
        last = {part.name: index for index, part in enumerate(parts) if part.name}
        groups = {index: f"P<{name}>" for name, index in last.items()}
        self._read = "".join(f"(?{groups.get(index, ':')}{part.read})" for index, part in enumerate(parts))

    @classmethod
    def percent(cls, text: str) -> "Format":
        codes = re.findall("%.?|[^%]+", text, re.DOTALL)
        codes = [piece for code in codes for piece in (["%H", ":", "%i", ":", "%s"] if code == "%T" else [code])]
        return cls([_look_up(code, _PERCENT) if code[0] == "%" else _plain(code) for code in codes])

    @classmethod
    def joda(cls, text: str) -> "Format":
        return cls(
            [_look_up(each.written, _JODA) if each.text is None else _plain(each.text) for each in pieces_of(text)]
        )

    def write(self, stamps: pl.Series) -> pl.Series:
        # Polars reads an empty format, and `iso`, as names of its own formats.
        return as_datetime(stamps).dt.to_string(" " + self._written).str.slice(1)

    def read(self, text: pl.Series) -> pl.Series:
        return _Reading(text, self._read).timestamps()


class _Reading:
    """The parts of a time, as named groups found them in each text."""

    def __init__(self, text: pl.Series, pattern: str):
        self.found = text.str.extract_groups(f"^(?P<matched>){pattern}$").struct.unnest()

    def number(self, name: str, default: int = 0) -> np.ndarray:
        if name not in self.found:
            return np.full(self.found.height, default)
        return self.found[name].cast(pl.Int64).fill_null(default).to_numpy()

    def days(self) -> pl.Series:
        year, month, day = self.number("year", 1970), self.number("month", 1), self.number("day", 1)
        if "short_year" in self.found:
            year = (self.number("short_year") + 30) % 100 + 1970
        if "month_name" in self.found:
            numbers = {name[:3]: number for number, name in enumerate(_MONTHS, 1)}
            month = integers(self.found["month_name"].str.head(3).str.to_lowercase().replace_strict(numbers))
        valid, span = flags(self.found["matched"].is_not_null()) & (month >= 1) & (month <= 12), 1
        if "day_of_year" in self.found:
            month, day, span = np.ones_like(month), self.number("day_of_year"), 12
        months = (year - 1970) * 12 + month - 1
        days = first_day(months) + day - 1
        return pick(pl.Series(valid & (day >= 1) & (days < first_day(months + span))), pl.Series(days))

    def timestamps(self) -> pl.Series:
        hour, minute, second = self.number("hour"), self.number("minute"), self.number("second")
        if "clock_hour" in self.found:
            afternoon = flags(self.found["half"].str.to_lowercase() == "pm") if "half" in self.found else 0
            hour = self.number("clock_hour") % 12 + 12 * afternoon
        seconds = self.days() * 86_400 + pl.Series(hour * 3600 + minute * 60 + second)
        if "zone" in self.found and self.found["zone"].count():
            seconds -= zone_seconds(self.found["zone"].fill_null("Z"))
        stamps = pick(pl.Series((hour < 24) & (minute < 60) & (second < 60)), seconds)
        stamps = wide(stamps) * wide(SECOND)
        if "fraction" in self.found:
            stamps += self.found["fraction"].str.head(9).str.pad_end(9, "0").cast(pl.Int64).fill_null(0)
        return narrow(stamps)


def zone_seconds(zones: pl.Series) -> pl.Series:
    """The offsets of texts that match ZONE; NULL for one that no clock has."""
    digits = zones.str.slice(1).str.replace(":", "", literal=True).str.pad_end(4, "0").cast(pl.Int64)
    seconds = pick((digits < 2400) & (digits % 100 < 60), digits // 100 * 3600 + digits % 100 * 60)
    return pick(zones.str.starts_with("-"), -seconds, seconds)


def read_date(text: pl.Series) -> pl.Series:
    return _Reading(text, f" *{_DATE} *").days()


def read_timestamp(text: pl.Series) -> pl.Series:
    return _Reading(text, f" *{_DATE}(?:{_TIME})? ?(?P<zone>{ZONE})? *").timestamps()


def as_datetime(stamps: pl.Series) -> pl.Series:
    return stamps.cast(pl.Datetime("ns"))


def scaled(counts: pl.Series, unit: int) -> pl.Series:
    """Timestamps from whole seconds or days; NULL outside the years that a timestamp can hold."""
    return narrow(wide(counts) * wide(unit))


def first_day(months: np.ndarray) -> np.ndarray:
    """Months since 1970 to days since 1970."""
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def month_of(stamps: pl.Series) -> np.ndarray:
    return (stamps.to_numpy() // DAY).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
