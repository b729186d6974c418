"""Casts, and the type in which Apache Spark lets several values meet."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import reduce

from pyspark.sql import types as T

from transformations.pipelines.proven import values
from transformations.pipelines.proven.values import (
    BIGINT,
    BITS,
    DOUBLE,
    EXACT,
    INEXACT,
    INSTANTS,
    MOST_DIGITS,
    NUMBERS,
    ORDERED,
    STRING,
    TIMES,
    TIMESTAMP,
    VOID,
    WHOLE,
    Value,
    given_up,
    kind_of,
    spelled,
)
from transformations.pipelines.sql_text import quoted_text
from transformations.pipelines.stage import Unproven

# By the kind to cast to, those that may be cast to it.
CASTS = {
    **dict.fromkeys(EXACT | {"double"}, NUMBERS | {"string", "boolean"}),
    "float": WHOLE | INEXACT | {"string"},
    "boolean": NUMBERS | {"string", "boolean"},
    "string": ORDERED - INEXACT,
    **dict.fromkeys(TIMES, TIMES | {"string"}),
}
WHOLE_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}
# Up to this many digits, dividing by a power of ten gives the nearest double.
DIGITS_OF_A_DOUBLE = 15

_DIGITS = r"[+-]?(?:[0-9]{1,38}(?:\.[0-9]{0,38})?|\.[0-9]{1,38})"
_DAY = "[1-9][0-9]{3}-[0-9]{1,2}-[0-9]{1,2}"
_CLOCK = r"[ T](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)?"
_SECONDS = r"[ T](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?"
_ZONE = "(?:Z|[+-](?:0[0-9]|1[0-7]):[0-5][0-9])"
_BLANK = r"[\x00-\x20\x7f]*"
_REAL = (
    rf"{_DIGITS}(?:[eE][+-]?[0-9]{{1,3}})?|NaN|-?Infinity",
    r"(?i:[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?[df]?|0x.*|inf|infinity|nan))",
)
_ANY_TIME = r"[+-]?[0-9]{4,}(?:-[0-9]+(?:-[0-9]+(?:[ T](?s:.*))?)?)?"
# By kind: the texts that both engines read alike, and all that Apache Spark may read. Any other is NULL or an error.
SPELLINGS = {
    **dict.fromkeys(WHOLE, ("[+-]?[0-9]+", "[+-]?[0-9]+")),
    **dict.fromkeys(INEXACT, _REAL),
    "decimal": (_DIGITS, r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"),
    "boolean": ("(?i-u:true|false|t|f|yes|no|y|n|1|0)", "(?i:true|false|t|f|yes|no|y|n|1|0)"),
    "date": (_DAY, _ANY_TIME),
    "timestamp": (f"{_DAY}(?:{_CLOCK}|{_SECONDS}{_ZONE})?", f"{_ANY_TIME}|T(?s:.*)|[+-]?[0-9]*:(?s:.*)"),
    "timestamp_ntz": (f"{_DAY}(?:{_CLOCK})?", _ANY_TIME),
}


def cast(value: Value, type: T.DataType, trying: bool = False) -> Value:
    if value.type == type:
        return value
    if value.type != VOID and value.kind not in CASTS.get(kind_of(type), ()):
        raise Unproven(f"A cast from `{spelled(value.type)}` to `{spelled(type)}`")
    return replace(_folded(value, type) or Value(_sql(value, type, trying), type), name=value.name, rough=value.rough)


def _folded(value: Value, type: T.DataType) -> Value | None:
    """Literals stay literals, which Sail plans sooner and can skip files by."""
    kind, given = kind_of(type), value.constant
    if given is None:
        return None
    if value.kind == "string" and kind in TIMES:
        return values.time(given, type)
    if value.kind in EXACT and type == DOUBLE:
        return values.constant(float(given), type)
    if value.kind in WHOLE and kind in WHOLE and BITS[kind] > BITS[value.kind]:
        return values.constant(given, type)
    if value.kind in EXACT and isinstance(type, T.DecimalType) and holds(type, as_decimal(value)):
        return values.constant(Decimal(given), type)
    return None


def _sql(value: Value, type: T.DataType, trying: bool) -> str:
    source, target, word = value.kind, kind_of(type), "try_cast" if trying else "cast"
    if source == "string":
        return from_text(value, type, *SPELLINGS[target], trying=trying)
    if source == "boolean" and target != "string":
        return f"{word}(cast({value} as int) as {spelled(type)})"
    if target == "boolean" and source != "void":
        return f"({comparable(value)} != {cast(values.constant(0, T.ByteType()), value.type)})"
    if source in INEXACT and isinstance(type, T.DecimalType):
        return _from_digits(cast(value, DOUBLE), type, trying)
    plain = f"{word}({value} as {spelled(type)})"
    if _widens(value, type):
        # It cannot fail. With `cast`, each step of a chain would double the time to plan it.
        return f"try_cast({value} as {spelled(type)})"
    if target in EXACT | TIMES and source != "void":
        plain = sealed(plain, type)
    if source in INEXACT and type == BIGINT:
        return given_up(f"abs(cast({value} as double)) = {2.0**63}D", type, plain)
    if isinstance(value.type, T.DecimalType) and value.type.precision > DIGITS_OF_A_DOUBLE:
        as_double = f"cast(cast({value} as string) as double)"
        if type == DOUBLE:
            return as_double
        if target in WHOLE - {"bigint"} and value.type.scale:
            # Apache Spark may go by way of a double, which makes 100 of 99.999999999999999999.
            return given_up(f"not (try_cast({as_double} as {target}) <=> try_cast({value} as {target}))", type, plain)
    return plain


def _widens(value: Value, type: T.DataType) -> bool:
    if isinstance(type, T.DecimalType):
        return value.kind in EXACT and holds(type, as_decimal(value))
    return value.kind in WHOLE and BITS.get(kind_of(type), 0) > BITS[value.kind]


def sealed(sql: str, type: T.DataType) -> str:
    """For what loses digits or can fail. Sail's optimiser would make `x = 1` of `cast(x as int) = 1`."""
    return f"greatest({sql}, cast(null as {spelled(type)}))"


def narrowed(sql: str, type: T.DataType) -> Value:
    return Value(sealed(f"cast({sql} as {spelled(type)})", type), type)


def _from_digits(value: Value, type: T.DecimalType, trying: bool) -> str:
    """Apache Spark rounds the digits that a double is written with, so 0.285 gives 0.29. Sail reads no exponent."""
    digits = f"cast(if(abs({value}) < 4e-{type.scale + 1}D, 0D, {value}) as string)"
    if not trying:
        return f"cast({digits} as {spelled(type)})"
    has_exponent = f"contains({digits}, 'e') and abs({value}) < 1e{type.precision - type.scale}D"
    return given_up(has_exponent, type, f"try_cast({digits} as {spelled(type)})")


def from_text(value: Value, type: T.DataType, plain: str, possible: str, trying: bool, reading: str = "") -> str:
    """`reading` is how Sail reads a plain text, if not by a cast. Blanks around the text count only for a cast."""
    text, blank = (value.sql, "") if reading else (f"trim({value})", _BLANK)
    is_plain = f"({text} rlike {quoted_text(f'^(?:{plain})$')})"
    reading = reading or f"{'try_' * trying}cast({{}} as {spelled(type)})"
    doubtful = f" and ({value} rlike {quoted_text(f'^{blank}(?:{possible}){blank}$')})" if trying else ""
    read = reading.replace("{}", f"if({is_plain}, {text}, cast(null as string))", 1)
    return given_up(f"(not {is_plain}){doubtful}", type, read)


def as_decimal(value: Value) -> T.DecimalType:
    """A whole number that is written out has only the digits that it needs."""
    if isinstance(value.type, T.DecimalType):
        return value.type
    return T.DecimalType(WHOLE_DIGITS[value.kind] if value.constant is None else len(str(abs(value.constant))), 0)


def holds(wide: T.DecimalType, narrow: T.DecimalType) -> bool:
    return wide.scale >= narrow.scale and wide.precision - wide.scale >= narrow.precision - narrow.scale


def comparable(value: Value) -> Value:
    """To Apache Spark there is one zero, and one NaN above every number. Sail tells them apart by their signs."""
    if value.kind not in ORDERED | {"void"}:
        raise Unproven(f"Comparing values of type `{value.kind}`")
    if value.kind not in INEXACT or value.constant is not None:
        return value
    return replace(value, sql=f"nanvl({value} + cast(0 as {value.kind}), cast('NaN' as {value.kind}))")


def alike(given: Sequence[Value]) -> list[Value]:
    """The values in their common type."""
    typed = [value.type for value in given if value.type not in (VOID, STRING)]
    texts = [value for value in given if value.type == STRING]
    if texts and typed:
        type = _for_texts(texts, typed)
    else:
        type = reduce(_wider, typed) if typed else STRING if texts else VOID
    return [cast(value, type) for value in given]


def _wider(one: T.DataType, other: T.DataType) -> T.DataType:
    kinds = {kind_of(one), kind_of(other)}
    if one == other and kinds <= ORDERED:
        return one
    if kinds <= WHOLE:
        return max(one, other, key=lambda type: BITS[kind_of(type)])
    if kinds <= EXACT:
        decimals = [as_decimal(Value("", type)) for type in (one, other)]
        whole, scale = max(type.precision - type.scale for type in decimals), max(type.scale for type in decimals)
        return T.DecimalType(min(whole + scale, MOST_DIGITS), min(scale, MOST_DIGITS - whole))
    if kinds <= NUMBERS:
        return DOUBLE
    if kinds <= TIMES:
        return TIMESTAMP if "timestamp" in kinds else one if kind_of(one) in INSTANTS else other
    raise Unproven(f"Mixing `{spelled(one)}` and `{spelled(other)}`")


def _for_texts(texts: Sequence[Value], others: Sequence[T.DataType]) -> T.DataType:
    """Only literals that plainly spell a value of the other type, as in `day >= '2027-01-01'`."""
    type, kind, literals = others[0], kind_of(others[0]), [value.constant for value in texts]
    # A parameter with no default is empty while it is checked. Both engines fail on that when they run.
    literals = [text for text in literals if text != ""]
    if len(set(others)) == 1 and None not in literals:
        if kind in TIMES and all(values.time(text, type) for text in literals):
            return type
        if kind in NUMBERS and all(re.fullmatch("-?[0-9]{1,15}", text) for text in literals):
            return BIGINT if kind in WHOLE else DOUBLE
    raise Unproven(f"Mixing `string` and `{spelled(type)}`")
