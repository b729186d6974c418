"""Dates and times as people write them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from jobsite.core.faults import Invalid
from transformations.date_patterns import pieces_of
from transformations.reader.options import FIRST_SHORT_YEAR
from transformations.reader.readings import Reading, cast_or_null, only

TIMESTAMP = pa.timestamp("us", "UTC")
DAY_FIRST, MONTH_FIRST = "day first", "month first"
MONTHS = "january february march april may june july august september october november december"
MONTH_KEYS = pa.array([name[:3] for name in MONTHS.split()])
MONTH_NUMBERS = pa.array([str(number) for number in range(1, 13)])

YEAR = "(?P<year>[0-9]{4})"
MONTH = "(?P<month>1[0-2]|0?[1-9])"
NAME = f"(?P<name>(?i:{'|'.join(f'{name}|{name[:3]}' for name in MONTHS.split())}|sept))"
DAY = "(?P<day>3[01]|[12][0-9]|0?[1-9])"
HOUR = "(?P<hour>2[0-3]|[01]?[0-9])"
MINUTE = "(?P<minute>[0-5][0-9])"
SECOND = "(?P<second>[0-5][0-9])"
HALF = "(?P<half>[AaPp])[Mm]"
ZONE = "(?:Z|UTC|GMT|(?P<zone>[-+][0-9]{2}(?::?[0-9]{2})?))"
WEEKDAY = "(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*"

PLAIN_DATES = (
    f"{YEAR}[-/]{MONTH}[-/]{DAY}",
    rf"{YEAR}\.(?P<month>1[0-2]|0[1-9])\.(?P<day>[0-3][0-9])",
    # Nobody puts the month first between dots.
    rf"{DAY}\. ?{MONTH}\. ?{YEAR}",
    rf"(?:{WEEKDAY},? )?{DAY}(?:st|nd|rd|th|\.)?[-/ ]?{NAME}[.,]?[-/ ]?{YEAR}",
    rf"(?:{WEEKDAY},? )?{NAME}\.?[- ]{DAY}(?:st|nd|rd|th)?,?[- ]{YEAR}",
)
DATES = {
    None: PLAIN_DATES,
    DAY_FIRST: (*PLAIN_DATES, f"{DAY}[-/]{MONTH}[-/]{YEAR}"),
    MONTH_FIRST: (*PLAIN_DATES, f"{MONTH}[-/]{DAY}[-/]{YEAR}"),
}
LETTERS = {
    "yyyy": YEAR,
    "yy": "(?P<short_year>[0-9]{2})",
    **dict.fromkeys(["M", "MM"], MONTH),
    **dict.fromkeys(["MMM", "MMMM"], NAME),
    **dict.fromkeys(["d", "dd"], DAY),
    **dict.fromkeys(["H", "HH", "h", "hh"], HOUR),
    "mm": MINUTE,
    "ss": SECOND,
    **{"S" * count: "(?P<fraction>[0-9]{1,6})[0-9]{0,3}" for count in range(1, 10)},
    "a": HALF,
    **dict.fromkeys(["X", "XX", "XXX", "Z"], ZONE),
    **dict.fromkeys(["E", "EEE", "EEEE"], WEEKDAY),
}


@dataclass(frozen=True)
class Moment(Reading):
    """A date or a timestamp. One without a zone is in UTC."""

    spellings: tuple[str, ...] = ()

    @cached_property
    def pattern(self) -> str:
        return re.sub(r"\?P<\w+>", "?:", "|".join(self.spellings))

    def quickly(self, text: pa.Array) -> pa.Array | None:
        # A cast that fails is slow, so the first value says which one to try.
        first = text[pc.index(text.is_valid(), True).as_py()].as_py() if len(text) > text.null_count else ""
        # A format that was given has one spelling, and a cast would take others.
        if not re.match(r"\d{4}-\d\d-\d\d", first) or not self.spellings[1:]:
            return None
        zoneless = self.type == TIMESTAMP and not re.search("[-+Z]", first[10:])
        with suppress(pa.ArrowInvalid):
            return in_range((text.cast(pa.timestamp("us")) if zoneless else text).cast(self.type))
        return None

    def parse(self, text: pa.Array) -> pa.Array:
        values = pa.nulls(len(text), self.type)
        for spelling in self.spellings:
            parts = pc.extract_regex(only(text, values.is_null()), f"^{spelling}$")
            if parts.null_count < len(parts):
                values = pc.coalesce(values, self.assembled(parts))
            if values.null_count == text.null_count:
                break
        return values

    def assembled(self, found: pa.StructArray) -> pa.Array:
        parts = dict(zip(found.type.names, found.flatten(), strict=True))

        def part(name: str, default: str) -> pa.Array | str:
            return pc.if_else(pc.equal(parts[name], ""), default, parts[name]) if name in parts else default

        if "name" in parts:
            key = pc.utf8_lower(pc.utf8_slice_codeunits(parts["name"], 0, 3))
            parts["month"] = MONTH_NUMBERS.take(pc.index_in(key, MONTH_KEYS))
        if "short_year" in parts:
            is_recent = pc.less(parts["short_year"], str(FIRST_SHORT_YEAR)[2:])
            parts["year"] = joined(pc.if_else(is_recent, "20", "19"), parts["short_year"])
        iso = joined(parts["year"], "-", padded(parts["month"]), "-", padded(part("day", "1")))
        iso = only(iso, pc.not_equal(parts["year"], "0000"))
        if self.type == TIMESTAMP:
            hour = padded(on_24_hours(part("hour", "0"), parts["half"]) if "half" in parts else part("hour", "0"))
            clock = (hour, ":", part("minute", "00"), ":", part("second", "00"), ".", part("fraction", "0"))
            iso = joined(iso, "T", *clock, part("zone", "Z"))
        return cast_or_null(iso, self.type)


def in_range(values: pa.Array) -> pa.Array | None:
    """Arrow takes the year 0, which Python and the databases do not."""
    with suppress(OverflowError, ValueError):
        pc.min(values).as_py()
        return values
    return None


def joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def padded(number: pa.Array | str) -> pa.Array:
    return pc.utf8_lpad(number, 2, "0")


def on_24_hours(hour: pa.Array, half: pa.Array) -> pa.Array:
    hours, half = pc.cast(hour, pa.int64()), pc.utf8_lower(half)
    midnight = pc.and_(pc.equal(half, "a"), pc.equal(hours, 12))
    afternoon = pc.and_(pc.equal(half, "p"), pc.less(hours, 12))
    return pc.if_else(midnight, 0, pc.if_else(afternoon, pc.add(hours, 12), hours)).cast(pa.string())


def usual(type: pa.DataType, order: str | None, asked: bool) -> Moment:
    """The spellings that need no format. Digits past the microsecond are cut only if the type was `asked` for."""
    fraction = f"[.,](?P<fraction>[0-9]{{1,6}}){'[0-9]' if asked else '0'}*"
    clock = f"(?:(?:T|,? +){HOUR}:{MINUTE}(?::{SECOND}(?:{fraction})?)?(?:[ \u202f]?{HALF})?(?: ?{ZONE})?)?"
    midnight = r"(?:[T ]00:00(?::00(?:\.0+)?)?Z?)?" if asked else ""
    return Moment(type, order, tuple(date + (clock if type == TIMESTAMP else midnight) for date in DATES[order]))


def formatted(type: pa.DataType, format: str, option: str) -> Moment:
    """The spelling that a Spark pattern such as `dd/MM/yyyy` describes."""
    hint = "Write it like `dd/MM/yyyy`, `d MMM yy` or `yyyy-MM-dd'T'HH:mm:ss.SSSXXX`."
    spelling = ""
    for piece in pieces_of(format):
        if piece.text is None and piece.written not in LETTERS:
            raise Invalid(f"`{piece.written}` in `{format}` stands for no part of a date.", option, hint=hint)
        spelling += LETTERS[piece.written] if piece.text is None else re.escape(piece.text)
    parts = [{"name": "month", "short_year": "year"}.get(part, part) for part in re.findall(r"\?P<(\w+)>", spelling)]
    if not {"year", "month"} <= set(parts) or len(set(parts)) < len(parts):
        raise Invalid(f"`{format}` needs a year and a month (`MM`), and no part twice.", option, hint=hint)
    if "hour" in parts and type != TIMESTAMP:
        raise Invalid(f"`{format}` has a time of day.", option, hint="Put it in `timestamp_format`.")
    first = next(part for part in parts if part in ("year", "month", "day"))
    return Moment(type, f"{first} first", (spelling,))
