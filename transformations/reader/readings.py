"""The ways in which a column of text can be read as values. Dates and times are in `times`."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transformations.reader import amounts

DIGITS_OF_A_DOUBLE = 15
MISSING = ("NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NULL", "Null", "null", "None", "NaN", "nan", "NaT", "\\N")
# Put before a number that the file holds as a number, so that no rule about spelling applies to it.
EXACT = "\ufdd0"
NO_TEXT = pa.scalar(None, pa.string())
SPACES = "[ \u00a0\u202f\u2009'’]"


@dataclass(frozen=True)
class Reading:
    """Reads text as it stands."""

    type: pa.DataType
    # What it takes for granted, where habits differ: a decimal mark, or which of day and month comes first.
    convention: str | None = None

    @cached_property
    def pattern(self) -> str:
        """What a value must look like, in the syntax that Python and Arrow share."""
        return "(?s:.*)"

    def admits(self, value: str) -> bool:
        return re.fullmatch(self.pattern, value) is not None

    def quickly(self, text: pa.Array) -> pa.Array | None:
        """The values, if all are spelled so plainly that a cast is enough."""
        return text

    def parse(self, text: pa.Array) -> pa.Array:
        """The values of trimmed text, with NULL for each that does not fit."""
        return text

    def matching(self, text: pa.Array) -> pa.Array:
        return only(text, pc.match_substring_regex(text, f"^(?:{self.pattern})$"))

    def read(self, text: pa.Array, missing: pa.Array) -> tuple[pa.Array, pa.Array | None]:
        """The values, and a mask of those that do not fit, if there are any."""
        if (values := self.quickly(text)) is not None:
            return values, None
        text = tidied(text, missing)
        if (values := self.quickly(text)) is not None:
            return values, None
        distinct = text.dictionary_encode()
        values = self.parse(distinct.dictionary).take(distinct.indices)
        return values, pc.and_(text.is_valid(), values.is_null()) if values.null_count > text.null_count else None


@dataclass(frozen=True)
class Blank(Reading):
    """A column in which no value has been seen yet."""

    def quickly(self, text: pa.Array) -> pa.Array | None:
        return pa.nulls(len(text)) if text.null_count == len(text) else None

    def parse(self, text: pa.Array) -> pa.Array:
        return pa.nulls(len(text))


@dataclass(frozen=True)
class Undecided(Reading):
    """Text that fits each of several readings. A value that does not may settle the matter."""

    rivals: tuple[Reading, ...] = ()

    def quickly(self, text: pa.Array) -> None:
        return None

    def parse(self, text: pa.Array) -> pa.Array:
        for rival in self.rivals:
            text = only(text, rival.parse(text).is_valid())
        return text


@dataclass(frozen=True)
class Truth(Reading):
    asked: bool = False

    @cached_property
    def pattern(self) -> str:
        return "(?i:true|false|t|f|yes|no|y|n|1|0)" if self.asked else "(?i:true|false)"

    def quickly(self, text: pa.Array) -> None:
        return None

    def parse(self, text: pa.Array) -> pa.Array:
        return pc.match_substring_regex(self.matching(text), "^[tTyY1]")


@dataclass(frozen=True)
class Number(Reading):
    """Unless the type was `asked` for, what would not survive as a number does not fit: `007`, `+4930123456`."""

    asked: bool = False
    # What is taken off each amount. Empty for amounts with no unit, and None for plain numbers.
    unit: str | None = None
    # For a double, how many digits a value may have.
    most_digits: int | None = None

    @cached_property
    def grouping(self) -> str:
        return {".": f"(?:,|{SPACES})", ",": rf"(?:\.|{SPACES})", None: SPACES}[self.convention]

    @cached_property
    def pattern(self) -> str:
        integer = pa.types.is_integer(self.type)
        plain = "[0-9]+" if self.asked else "0|[1-9][0-9]*"
        groups = "{1,4}" if integer and not self.asked else "+"
        whole = f"(?:{plain}|[1-9][0-9]{{0,2}}(?:{self.grouping}[0-9]{{3}}){groups}"
        whole += "|[1-9][0-9]?(?:,[0-9]{2}){1,5},[0-9]{3})" if self.convention == "." else ")"
        mark = re.escape(self.convention or "")
        if integer:
            return f"[-−+]?{whole}" + (f"(?:{mark}0*)?" if mark and self.asked else "")
        digits = f"(?:{whole}(?:{mark}[0-9]+)?|{mark}[0-9]+)" if mark else whole
        if self.unit:
            return f"[-−+]?{digits}|{EXACT}.+"
        return f"[-−+]?(?:{digits}(?:[eE][-+]?[0-9]{{1,3}})?|(?i:inf|infinity))|{EXACT}.+"

    def admits(self, value: str) -> bool:
        return super().admits(value if self.unit is None else amounts.undressed_cell(value))

    def quickly(self, text: pa.Array) -> pa.Array | None:
        integer = pa.types.is_integer(self.type)
        if self.unit == amounts.PERCENT or not (integer or self.convention == ".") or not starts_plainly(text):
            return None
        with suppress(pa.ArrowInvalid):
            if integer:
                return text.cast(self.type)
            if pa.types.is_decimal(self.type):
                return short_decimals(text, self.type)
            values = text.cast(self.type)
            if pc.all(pc.is_finite(values)).as_py() and not (self.most_digits and longer(text, self.most_digits).any()):
                return values
        return None

    def digits(self, text: pa.Array) -> pa.Array:
        """Trimmed text as programs write numbers, with NULL for each that does not fit."""
        text = self.matching(text if self.unit is None else amounts.undressed(text, self.unit))
        if not self.asked:
            phone_or_address = r"^\+(?:[0-9] ?){7,}$|^[0-9]{1,3}(?:\.[0-9]{3}){3}$"
            text = text if self.unit else only(text, pc.invert(pc.match_substring_regex(text, phone_or_address)))
        digits = pc.replace_substring_regex(text, rf"^\+|{self.grouping}", "")
        digits = pc.replace_substring(pc.replace_substring(digits, "−", "-"), ",", ".")
        return pc.if_else(pc.starts_with(text, EXACT), unmarked(text), digits)

    def parse(self, text: pa.Array) -> pa.Array:
        digits = self.digits(text)
        if self.unit == amounts.PERCENT:
            digits = pc.binary_join_element_wise(digits, "e-2", "")
        if pa.types.is_integer(self.type):
            digits = pc.replace_substring_regex(digits, r"\.0*$", "")
        if pa.types.is_decimal(self.type):
            digits = within(digits, self.type)
        elif self.most_digits:
            digits = only(digits, pa.array(~longer(digits, self.most_digits)))
        values = cast_or_null(digits, self.type)
        if pa.types.is_floating(self.type):
            return only(values, pc.or_(pc.is_finite(values), pc.match_substring(digits, "inf", ignore_case=True)))
        return values


def lengths(text: pa.Array) -> np.ndarray:
    return np.diff(np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, text.offset * 4))


def longer(digits: pa.Array, most: int) -> np.ndarray:
    """Which have more significant digits. One with an exponent was printed from a double, so it has not."""
    found: np.ndarray = lengths(digits) > most
    if found.any():
        core = pc.ascii_trim(digits, "-0.")
        found = lengths(core) > most
        suspects = core.filter(found)
        over = lengths(suspects) - (pc.find_substring(suspects, ".").fill_null(-1).to_numpy() >= 0) > most
        over[over] = pc.match_substring_regex(suspects.filter(over), "^[^eE]*$").fill_null(False).to_numpy(False)
        found[found] = over
    return found


def short_decimals(text: pa.Array, type: pa.DataType) -> pa.Array | None:
    """By way of doubles, which hold 15 digits exactly and which Arrow reads several times faster."""
    if lengths(text).max(initial=0) > DIGITS_OF_A_DOUBLE or type.scale > DIGITS_OF_A_DOUBLE:
        return None
    doubles = text.cast(pa.float64())
    values = (doubles.fill_null(0) if text.null_count else doubles).to_numpy()
    if np.abs(values).max(initial=0) >= 10.0 ** (min(type.precision, DIGITS_OF_A_DOUBLE) - type.scale):
        return None
    units = np.rint(values * 10.0**type.scale)
    if not np.array_equal(units / 10.0**type.scale, values):
        return None
    halves = np.empty((len(text), 2), np.int64)
    halves[:, 0] = units
    np.right_shift(halves[:, 0], 63, out=halves[:, 1])
    present = text.is_valid().buffers()[1] if text.null_count else None
    return pa.Array.from_buffers(type, len(text), [present, pa.py_buffer(halves)])


def within(digits: pa.Array, type: pa.DataType) -> pa.Array:
    """NULL for what plainly overflows a decimal, which Arrow may let wrap around and is slow to refuse."""
    digits = pc.replace_substring_regex(digits, r"(\.[0-9]+?)0+$", r"\1")
    fraction = rf"(?:\.[0-9]{{0,{max(type.scale, 1)}}})?"
    plain = f"0*[0-9]{{0,{type.precision - type.scale}}}{fraction}"
    scaled = r"[0-9.]{1,39}e-2|[0-9.]{1,18}[eE](?:-0?[12]?[0-9]|\+?0?1?[0-9])"
    return only(digits, pc.match_substring_regex(digits, f"^-?(?:{plain}|{scaled})$"))


def starts_plainly(text: pa.Array) -> bool:
    """Whether every value starts, after any minus, with a digit that is not a leading zero."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4)
    starts, ends = bounds[:-1], bounds[1:]
    if text.null_count:
        present = ends > starts
        starts, ends = starts[present], ends[present]
    if not len(starts) or not data:
        return True
    letters = np.frombuffer(data, np.uint8)
    first = letters.take(starts, mode="clip")
    if first.min() < ord("0"):
        starts = starts + (first == ord("-"))
        first = letters.take(starts, mode="clip")
    if first.min() < ord("0") or first.max() > ord("9"):
        return False
    zeros = starts[(first == ord("0")) & (ends - starts > 1)]
    return bool((letters.take(zeros + 1) == ord(".")).all())


def cast_or_null(text: pa.Array, type: pa.DataType) -> pa.Array:
    """Arrow's cast is all or nothing, so the few values that pass a pattern and still fail are found by halving."""
    with suppress(pa.ArrowInvalid):
        return text.cast(type)
    if len(text) == 1:
        return pa.nulls(1, type)
    half = len(text) // 2
    return pa.concat_arrays([cast_or_null(text[:half], type), cast_or_null(text[half:], type)])


def only(values: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, values, pa.scalar(None, values.type))


def without(text: pa.Array, missing: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(text, missing), NO_TEXT, text)


def tidied(text: pa.Array, missing: pa.Array) -> pa.Array:
    return without(pc.utf8_trim_whitespace(text), missing)


def unmarked(text: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(text, EXACT)
