"""The casts that make arithmetic overflow, divide and round as on Apache Spark, however it is written."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql.types import DataType, DecimalType, LongType

WHOLE_DIGITS = {"byte": 3, "short": 5, "integer": 10, "long": 20}
MOST_DIGITS = 38
LEAST_SCALE = 6
# The embedded engine cuts a quotient or an average off, this many places after those of what it divides.
EXTRA_PLACES = 4
DIGITS_A_SUM_ADDS = 10


class Cast(NamedTuple):
    type: DataType
    # To a type that holds every value, so a `try_cast`. With a cast, each step of a chain doubles the time to plan it.
    safe: bool = False


class Casts(NamedTuple):
    operands: Sequence[Cast | None]
    result: Sequence[Cast]


def for_operator(sign: str, types: Sequence[DataType | None], literals: Sequence[int | None]) -> Casts | None:
    """For `+`, `-`, `*` and `/`. `literals` has the operands that are whole numbers written out."""
    exact = [type for type in types if type and type.typeName() in (*WHOLE_DIGITS, "decimal")]
    if len(exact) != 2:
        return None
    if any(isinstance(type, DecimalType) for type in exact):
        return for_decimals(sign, *map(as_decimal, exact, literals))
    if sign == "/":
        return None
    # Work in a type that holds any result. The cast back fails where the operator would wrap around.
    result = max(exact, key=lambda type: WHOLE_DIGITS[type.typeName()])
    return Casts([Cast(DecimalType(19, 0) if result == LongType() else LongType(), safe=True)] * 2, [Cast(result)])


def as_decimal(type: DataType, literal: int | None) -> DecimalType:
    if isinstance(type, DecimalType):
        return type
    return DecimalType(WHOLE_DIGITS[type.typeName()] if literal is None else len(str(abs(literal))), 0)


def for_decimals(sign: str, left: DecimalType, right: DecimalType) -> Casts | None:
    wholes = left.precision - left.scale, right.precision - right.scale
    if sign == "/":
        whole, full_scale = wholes[0] + right.scale, max(LEAST_SCALE, left.scale + right.precision + 1)
    elif sign == "*":
        whole, full_scale = sum(wholes) + 1, left.scale + right.scale
    else:
        whole, full_scale = max(wholes) + 1, max(left.scale, right.scale)
    scale = min(full_scale, max(MOST_DIGITS - whole, LEAST_SCALE))
    result = Cast(DecimalType(min(whole + scale, MOST_DIGITS), scale))
    rounded = [Cast(DecimalType(MOST_DIGITS, scale), safe=True), result]
    if sign == "/":
        # One place more than the result has, to round by.
        return Casts([Cast(DecimalType(MOST_DIGITS, max(left.scale, scale + 1 - EXTRA_PLACES))), Cast(right)], rounded)
    if scale < full_scale:
        return Casts([None, None], rounded)
    if whole + scale > MOST_DIGITS:
        # 128 bits hold a little more than 38 digits, and only a cast from another type notices.
        return Casts([None, None], [Cast(DecimalType(MOST_DIGITS + 1, scale), safe=True), result])
    return None


def for_aggregate(name: str, type: DataType | None) -> Casts | None:
    """For `sum`, and for `avg` under either of its names."""
    if name == "sum" and type == LongType():
        return Casts([Cast(DecimalType(MOST_DIGITS - DIGITS_A_SUM_ADDS, 0))], [Cast(LongType())])
    if not isinstance(type, DecimalType):
        return None
    if name != "sum":
        # The first leaves a place to round by.
        finer, result = (
            Cast(DecimalType(min(type.precision + more, MOST_DIGITS), min(type.scale + more, MOST_DIGITS)))
            for more in (1, EXTRA_PLACES)
        )
        return Casts([finer], [result])
    if type.precision + DIGITS_A_SUM_ADDS > MOST_DIGITS:
        return Casts([Cast(DecimalType(MOST_DIGITS + 1, type.scale))], [Cast(DecimalType(MOST_DIGITS, type.scale))])
    return None
