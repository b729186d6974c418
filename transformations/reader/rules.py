"""Which reading a column of text gets. These rules serve every format."""

import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jobsite.core.faults import Invalid
from transformations.reader import amounts
from transformations.reader.options import ReadOptions
from transformations.reader.readings import (
    DIGITS_OF_A_DOUBLE,
    EXACT,
    MISSING,
    Blank,
    Number,
    Reading,
    Truth,
    Undecided,
    lengths,
    longer,
    tidied,
)
from transformations.reader.source import shown
from transformations.reader.times import DAY_FIRST, MONTH_FIRST, TIMESTAMP, formatted, usual

TEXT = Reading(pa.string())
BLANK = Blank(pa.null())
TYPES = {
    "string": pa.string(),
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": TIMESTAMP,
}
MOMENTS = (pa.date32(), TIMESTAMP)
GUESSED = (pa.bool_(), pa.int64(), pa.float64(), *MOMENTS)
# Money has up to this many places, and now and then a price with more. Measurements with more stay doubles.
PLACES_OF_MONEY, MOST_PLACES_OF_MONEY = 4, 9
# Few sizes, and cents even where a file has none, so that next month's file gets the same type.
PRECISIONS, LEAST_PLACES = (18, 28, 38), 2
PRINTED_DIGITS = 17
SHORT_YEAR = re.compile(r"\d\d?([-/.])(\d\d?|[A-Za-z]{3})\1\d\d( .*)?")


def arrow_type(name: str) -> pa.DataType:
    return TYPES.get(name) or pa.decimal128(*map(int, re.findall(r"\d+", name)))


@cache
def readings_of(type: pa.DataType, decimal: str | None = None, asked: bool = False) -> tuple[Reading, ...]:
    """The usual readings that give a type, starting with the one that takes nothing for granted."""
    if type == pa.string():
        return (TEXT,)
    if type == pa.bool_():
        return (Truth(type, asked=asked),)
    if type in MOMENTS:
        return tuple(usual(type, order, asked) for order in (None, DAY_FIRST, MONTH_FIRST))
    return tuple(
        Number(type, mark, asked, "" if asked else None) for mark in ([decimal] if decimal else [None, ".", ","])
    )


def kind_of(cell: str) -> str | None:
    """What one cell looks like, for telling a row of names from a row of values."""
    for kind, type in (("number", pa.float64()), ("time", TIMESTAMP), ("truth", pa.bool_())):
        if any(reading.admits(cell) for reading in readings_of(type, asked=kind == "number")):
            return kind
    return None


def unit_of(reading: Reading) -> str | None:
    return reading.unit if isinstance(reading, Number) else None


def sized(reading: Number, text: pa.Array) -> Number | None:
    """The reading of fractions, with the type that loses no digit of these. None if they are better left as text."""
    is_plain = reading.quickly(text) is not None
    digits = (text if is_plain else reading.digits(text)).drop_null()
    long = digits.filter(longer(digits, DIGITS_OF_A_DOUBLE))
    double = replace(reading, most_digits=PRINTED_DIGITS if len(long) else DIGITS_OF_A_DOUBLE)
    is_printed = all(Decimal(repr(float(each))) == Decimal(each) for each in long.to_pylist())
    if pc.any(pc.match_substring_regex(digits, "[eEnN]")).as_py():
        fits = is_printed or all("." in each for each in long.to_pylist())
        return double if fits and not longer(long, PRINTED_DIGITS).any() else None
    points, length = pc.find_substring(digits, ".").to_numpy(), lengths(digits)
    places = np.where(points < 0, 0, length - points - 1)
    whole = (np.where(points < 0, length, points) - pc.starts_with(digits, "-").to_numpy(False)).max()
    if not reading.unit:
        if not places.any():
            return None  # Integers past 64 bits are codes.
        is_money = np.median(places) <= PLACES_OF_MONEY and places.max() <= MOST_PLACES_OF_MONEY
        if is_printed and not is_money and whole <= DIGITS_OF_A_DOUBLE:
            return double
    scale = max(int(places.max()) + 2 * (reading.unit == amounts.PERCENT), LEAST_PLACES)
    precision = next((each for each in PRECISIONS if each >= whole + scale), None)
    return replace(reading, type=pa.decimal128(precision, scale)) if precision else None


@dataclass
class Evidence:
    """What has been seen of one column: a sample, and every later value that overturned a guess."""

    values: pa.Array
    asked: pa.DataType | None
    overturned: bool = False
    fitting: Sequence[Reading] | None = field(default=None, repr=False)

    def add(self, witnesses: pa.Array) -> None:
        self.values, self.overturned, self.fitting = pa.concat_arrays([self.values, witnesses]), True, None


class Rules:
    def __init__(self, options: ReadOptions) -> None:
        self.decimal = options.decimal
        self.no_values = {"", *(MISSING if options.null_values is None else options.null_values)}
        self.missing = pa.array(self.no_values)
        formats = {"date_format": pa.date32(), "timestamp_format": TIMESTAMP}
        self.given = [
            formatted(type, format, option) for option, type in formats.items() if (format := getattr(options, option))
        ]
        self.guessed = {untyped: self.candidates(GUESSED if untyped else MOMENTS, False) for untyped in (True, False)}

    def candidates(self, types: Sequence[pa.DataType], asked: bool) -> list[Reading]:
        """The readings to try, in order."""
        usual = [reading for type in types for reading in readings_of(type, self.decimal, asked)]
        given = [reading for reading in self.given if reading.type in types]
        if orders := {reading.convention for reading in given} & {DAY_FIRST, MONTH_FIRST}:
            usual = [reading for reading in usual if reading.convention not in {DAY_FIRST, MONTH_FIRST} - orders]
        return [*given, *sorted(usual, key=lambda reading: reading.convention is not None)]

    def asked_candidates(self, type: pa.DataType, unit: str | None) -> list[Reading]:
        # The decimal mark is judged as for doubles. Otherwise `1.500` would become 1500 to fit a column of integers.
        if type in (pa.string(), pa.bool_(), *MOMENTS):
            return self.candidates([type], True)
        return self.with_unit(self.candidates([pa.float64()], True), unit or "")

    def with_unit(self, readings: Sequence[Reading], unit: str) -> list[Reading]:
        return [replace(each, unit=unit) for each in readings if isinstance(each, Number)]

    def guesses(self, evidence: Evidence, untyped: bool, first: str) -> Iterator[Reading]:
        """The readings that fit, best first."""
        if not (yield from self.those_that_fit(self.guessed[untyped], evidence, first)) and untyped:
            text = tidied(evidence.values, self.missing) if kind_of(first) == "number" else None
            if text is not None and amounts.are_amounts(text, unit := amounts.main_unit(text)):
                readings = self.candidates([pa.float64()] if unit else [pa.int64(), pa.float64()], False)
                yield from self.those_that_fit(self.with_unit(readings, unit), evidence, first)

    def those_that_fit(self, readings: list[Reading], evidence: Evidence, first: str) -> Generator[Reading, None, bool]:
        found = False
        for reading in (each for each in readings if each.admits(first) and self.fits(each, evidence)):
            if isinstance(reading, Number) and reading.type == pa.float64():
                exact = sized(reading, tidied(evidence.values, self.missing))
                if exact is None or (evidence.overturned and not self.fits(exact, evidence)):
                    continue
                reading = exact
            found = True
            yield reading
        return found

    def choose(self, columns: Mapping[str, Evidence], untyped: bool, points: bool) -> dict[str, Reading]:
        """A reading for each column of a file. Where two fit, the habits shown by the other columns decide."""
        fitting = {}
        for name, evidence in columns.items():
            fitting[name] = evidence.fitting = evidence.fitting or self.fitting(evidence, untyped)
        habits = {reading.convention for reading in self.given}
        habits |= {readings[0].convention for readings in fitting.values() if len(readings) == 1}
        chosen = {name: self.decide(name, columns[name], fitting[name], habits, points) for name in columns}
        return {
            name: replace(each, type=type) if (type := columns[name].asked) else each for name, each in chosen.items()
        }

    def fitting(self, evidence: Evidence, untyped: bool) -> Sequence[Reading]:
        """The first reading that fits, and its rival with the opposite convention if that fits too."""
        first = self.first_value(evidence.values)
        fits: Iterator[Reading]
        if evidence.asked:
            text = tidied(evidence.values, self.missing).unique()
            candidates = self.asked_candidates(evidence.asked, amounts.main_unit(text))
            if first is None:
                return candidates[:1]
            misfits = [reading.parse(text).null_count for reading in candidates]
            fits = (reading for reading, count in zip(candidates, misfits, strict=True) if count == min(misfits))
        elif first is None:
            return [BLANK]
        else:
            fits = self.guesses(evidence, untyped, first)
        best = next(fits, TEXT)
        if best.convention is None or best in self.given:
            return [best]
        rival = next((reading for reading in fits if reading.convention not in (None, best.convention)), None)
        return [best, rival] if rival else [best]

    def fits(self, reading: Reading, evidence: Evidence) -> bool:
        if evidence.overturned:
            # A witness failed `parse`, so only `parse` is sure not to bring the same guess back.
            text = tidied(evidence.values, self.missing).unique()
            return reading.parse(text).null_count == text.null_count
        # A look at a few values spares most readings the whole sample.
        glance = islice(self.present(evidence.values), 1, 4)
        return all(map(reading.admits, glance)) and reading.read(evidence.values, self.missing)[1] is None

    def witnesses(self, reading: Reading, asked: pa.DataType | None, misfits: pa.Array) -> pa.Array:
        """The misfits that call for another reading. Under a type that was asked for, the rest are rejected."""
        if not asked:
            return misfits
        text, unit = tidied(misfits, self.missing), unit_of(reading)
        if unit == "" and (currency := amounts.main_unit(text)) not in ("", amounts.PERCENT):
            return text.filter(pc.match_substring(amounts.narrowed(text), currency))
        if reading.convention is not None:
            return misfits[:0]
        own, *others = (each for each in self.asked_candidates(asked, unit) if each not in self.given)
        text = text.filter(own.parse(text).is_null())
        return pa.concat_arrays([text[:0], *(text.filter(other.parse(text).is_valid()) for other in others)])

    def first_value(self, values: pa.Array) -> str | None:
        return next(self.present(values), None)

    def present(self, values: pa.Array) -> Iterator[str]:
        trimmed = (value.as_py().strip() for value in (values.drop_null() if values.null_count else values))
        return (value for value in trimmed if value not in self.no_values)

    def decide(
        self, name: str, evidence: Evidence, fitting: Sequence[Reading], habits: set[str | None], points: bool
    ) -> Reading:
        usual = [reading for reading in fitting if len(fitting) == 1 or reading.convention in habits]
        if len(usual) == 1:
            return usual[0]
        # Where `points` are the rule, as between commas, `1.234` is a fraction unless the file shows otherwise.
        pointed = points and fitting[0].convention in (".", ",") and "," not in habits
        if unit := unit_of(fitting[0]):
            pointed &= unit in (*amounts.WITH_POINTS, amounts.PERCENT)
        has_comma = pc.any(pc.match_substring_regex(evidence.values, "[,，]")).as_py()
        if (unit in amounts.WITH_POINTS and "," not in habits) if has_comma else pointed:
            return next(reading for reading in fitting if reading.convention == ".")
        undecided = Undecided(pa.string(), rivals=tuple(fitting))
        if evidence.asked:
            cause, option = self.doubt(undecided, evidence.values)
            raise Invalid(f"In column `{name}`, {cause}.", option, hint=f"Set `{option}`.")
        return undecided

    def doubt(self, reading: Undecided, values: pa.Array) -> tuple[str, str]:
        """Why a column is undecided, and the option that would settle it."""
        text = tidied(values, self.missing)
        doubtful = text.filter(pc.match_substring_regex(text, rf"^\d\d?[-/]\d\d?[-/]|^[^{EXACT}]*\d[.,]\d{{3}}\D*$"))
        example = shown((doubtful if len(doubtful) else text.drop_null())[0])
        if reading.rivals[0].type not in MOMENTS:
            return f"the mark in {example} could start a fraction or group thousands", "decimal"
        option = "timestamp_format" if reading.rivals[0].type == TIMESTAMP else "date_format"
        return f"{example} could have the day or the month first", option

    def why_text(self, name: str, reading: Reading, values: pa.Array, untyped: bool) -> str | None:
        """A note for a column that stays text although it looks like something else."""
        if isinstance(reading, Undecided):
            cause, option = self.doubt(reading, values)
            return f"Column `{name}` stays text: {cause}. Set `{option}`."
        if reading != TEXT or (first := self.first_value(values)) is None:
            return None
        if SHORT_YEAR.fullmatch(first):
            return (
                f"Column `{name}` stays text: {shown(first)} has no four-digit year. Set `date_format` if it is a date."
            )
        glance = list(islice(self.present(values), 3))
        if untyped and all(kind_of(each) == "number" for each in glance):
            units = amounts.units_in(tidied(values, self.missing))
            if len(signs := [unit for unit in dict.fromkeys(units) if unit]) > 1:
                return f"Column `{name}` stays text: it has both `{signs[0]}` and `{signs[1]}`."
        readings = self.guessed[untyped]
        if untyped and (unit := amounts.main_unit(tidied(values, self.missing))):
            readings = self.with_unit(readings, unit)
        likely = (each for each in readings if any(map(each.admits, glance)))
        tried = (each.read(values, self.missing)[1] for each in likely)
        misfits = min((values.filter(mask) for mask in tried if mask is not None), key=len, default=None)
        # Codes with leading zeros are text for a reason that needs no telling.
        if misfits is None or len(misfits) * 2 > len(values) or misfits[0].as_py().isdigit():
            return None
        value = shown(misfits[0].as_py().lstrip(EXACT))
        return (
            f"Column `{name}` is text because of values such as {value}. Set `null_values` or `types` to change that."
        )
