"""An expression with the type that Apache Spark gives it, and the SQL that makes Sail give the same."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from pyspark.sql import types as T

from transformations.pipelines.sql_text import quoted_text
from transformations.pipelines.stage import Unproven

BOOLEAN, STRING, DOUBLE, DATE, VOID = T.BooleanType(), T.StringType(), T.DoubleType(), T.DateType(), T.NullType()
INT, BIGINT, TIMESTAMP = T.IntegerType(), T.LongType(), T.TimestampType()
WHOLE_TYPES = {"tinyint": T.ByteType(), "smallint": T.ShortType(), "int": INT, "bigint": BIGINT}
BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
MOST_DIGITS = 38

# Kinds are the names of types, without their digits or members.
WHOLE = frozenset(WHOLE_TYPES)
EXACT = WHOLE | {"decimal"}
INEXACT = frozenset({"float", "double"})
NUMBERS = EXACT | INEXACT
INSTANTS = frozenset({"timestamp", "timestamp_ntz"})
TIMES = INSTANTS | {"date"}
ORDERED = NUMBERS | TIMES | {"string", "boolean"}
ANY = ORDERED | {"binary", "array", "map", "struct", "void"}

ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.DOTALL)
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "Z": "\x1a", "%": "\\%", "_": "\\_"}
ISO_TIME = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)([ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?(Z|[+-](?:0\d|1[0-7]):[0-5]\d)?)?", re.ASCII
)
LONGEST_SQL = 1_000_000


@dataclass(frozen=True)
class Value:
    sql: str
    type: T.DataType
    # What Apache Spark calls it in the name of a result, if that is known.
    name: str | None = None
    # Of a literal other than NULL.
    constant: Any = None
    # Made from a sum of doubles, whose last digits depend on the order of the rows.
    rough: bool = False

    def __post_init__(self) -> None:
        # A correction that repeats its argument doubles the text at each level.
        if len(self.sql) > LONGEST_SQL:
            raise Unproven("An expression that is nested so deeply")

    def __str__(self) -> str:
        return self.sql

    @property
    def kind(self) -> str:
        return kind_of(self.type)


def kind_of(type: T.DataType) -> str:
    name = type.typeName()
    return {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}.get(name, name)


def spelled(type: T.DataType) -> str:
    return type.simpleString()


def given_up(condition: str, type: T.DataType, otherwise: object) -> str:
    """For values whose answer is not proven. An error of Sail's hands the whole run to Apache Spark."""
    return f"if({condition}, cast(raise_error('A value that is not proven') as {spelled(type)}), {otherwise})"


def constant(value: Any, type: T.DataType, name: str | None = None) -> Value:
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    if type == STRING:
        sql = quoted_text(value)
    elif type == INT and value >= 0:
        sql = text
    else:
        sql = f"cast('{text}' as {spelled(type)})"
    return Value(sql, type, name, value)


def number(written: str) -> Value:
    digits, suffix = re.findall(r"(.*?)(bd|[dlsy]?)$", written.lower())[0]
    if suffix == "d" or ("e" in digits and not suffix):
        if 0 < abs(float(digits)) < float("inf") or re.fullmatch(r"[0.]+", digits):
            return constant(float(digits), DOUBLE)
    elif suffix != "bd" and "." not in digits and "e" not in digits and len(digits) <= 20:
        kinds = {"y": ["tinyint"], "s": ["smallint"], "l": ["bigint"], "": ["int", "bigint"]}[suffix]
        for kind in kinds:
            if -(2 ** (BITS[kind] - 1)) <= int(digits) < 2 ** (BITS[kind] - 1):
                return constant(int(digits), WHOLE_TYPES[kind], str(int(digits)))
    if suffix in ("", "bd") and "e" not in digits:
        value = Decimal(digits) or abs(Decimal(digits))
        scale = len(digits.partition(".")[2])
        if (precision := max(len(value.as_tuple().digits), scale)) <= MOST_DIGITS:
            return constant(value, T.DecimalType(precision, scale), str(value) if scale <= 6 else None)
    raise Unproven(f"The number `{written[:40]}`")


def text(written: str) -> Value:
    def unescaped(found: re.Match[str]) -> str:
        if found[2] and found[2] in "01U":
            raise Unproven(f"The escape `{found[0]}`")
        return chr(int(found[1], 16)) if found[1] else ESCAPES.get(found[2], found[2])

    value = written[2:-1] if written[0] in "rR" else ESCAPE.sub(unescaped, written[1:-1])
    if re.search("[\0\ud800-\udfff]", value) or "${" in written:
        raise Unproven("A text with such characters")
    return constant(value, STRING, value)


def time(written: str, type: T.DataType) -> Value | None:
    """A text that plainly spells a date or a time, as one."""
    found = ISO_TIME.fullmatch(written)
    if not found or (found[4] and type == DATE) or (found[5] and type != TIMESTAMP):
        return None
    with suppress(ValueError):
        value = datetime.fromisoformat(f"{found[1]}-{found[2]:0>2}-{found[3]:0>2}{found[4] or ''}")
        return constant(value.date() if type == DATE else value, type, written)
    return None
