"""Numbers that overflow, divide and round as on Apache Spark. Left alone, Sail wraps around and cuts digits off."""

from pyspark.sql import types as T

from transformations.pipelines.proven.casts import DIGITS_OF_A_DOUBLE, alike, as_decimal, cast, narrowed, sealed
from transformations.pipelines.proven.values import (
    BIGINT,
    DOUBLE,
    INEXACT,
    MOST_DIGITS,
    WHOLE,
    Value,
    constant,
    spelled,
)
from transformations.pipelines.stage import Unproven

LEAST_SCALE = 6
# Sail cuts a quotient or an average off, this many places after those of what it divides.
EXTRA_PLACES = 4
# With more places than these, 128 bits leave too few digits before the point.
PLACES_IN_128_BITS = 20
DIGITS_IN_256_BITS = 76
DIGITS_A_SUM_ADDS = 10
DIGITS_A_SIGN_KEEPS = 34
# Up to this precision, Apache Spark averages decimals as doubles.
AVERAGED_AS_DOUBLES = 11


def calculate(sign: str, left: Value, right: Value) -> Value:
    kinds = {left.kind, right.kind}
    right = _divisor(left, right) if sign in "/%" else right
    if kinds & INEXACT or (sign == "/" and kinds <= WHOLE):
        if kinds == {"float"} and sign != "/":
            raise Unproven("Calculating with two values of type `float`")
        return Value(f"({cast(left, DOUBLE)} {sign} {cast(right, DOUBLE)})", DOUBLE)
    if not kinds <= WHOLE:
        return _with_decimals(sign, cast(left, as_decimal(left)), cast(right, as_decimal(right)))
    left, right = alike([left, right])
    if sign == "%":
        return Value(f"({left} % {right})", left.type)
    # Work in a type that holds any result. The cast back fails where the operator would wrap around.
    wide = T.DecimalType(19, 0) if left.type == BIGINT else BIGINT
    operands = (f"try_cast({value} as {spelled(wide)})" for value in (left, right))
    return narrowed(f" {sign} ".join(operands), left.type)


def _with_decimals(sign: str, left: Value, right: Value) -> Value:
    one, other = as_decimal(left), as_decimal(right)
    wholes = one.precision - one.scale, other.precision - other.scale
    whole, full_scale = {
        "/": (wholes[0] + other.scale, max(LEAST_SCALE, one.scale + other.precision + 1)),
        "*": (sum(wholes) + 1, one.scale + other.scale),
        "%": (min(wholes), max(one.scale, other.scale)),
    }.get(sign, (max(wholes) + 1, max(one.scale, other.scale)))
    scale = min(full_scale, max(MOST_DIGITS - whole, LEAST_SCALE))
    type = T.DecimalType(min(whole + scale, MOST_DIGITS), scale)
    operands: list[object] = [left, right]
    if sign == "/":
        # One place more than the result has, to round by.
        places = max(one.scale, scale + 1 - EXTRA_PLACES)
        digits = MOST_DIGITS if places + EXTRA_PLACES + other.scale <= PLACES_IN_128_BITS else DIGITS_IN_256_BITS
        operands = [
            f"cast({left} as decimal({digits},{places}))",
            right if digits == MOST_DIGITS else _in_256_bits(right),
        ]
        full_scale = places + EXTRA_PLACES
    elif sign == "*" and scale < full_scale > PLACES_IN_128_BITS:
        operands = [_in_256_bits(left), _in_256_bits(right)]
    if sign == "%" and max(wholes) + full_scale > MOST_DIGITS:
        raise Unproven("`%` of decimals with so many digits")
    sql = "({} {sign} {})".format(*operands, sign=sign)
    if full_scale > scale:
        return narrowed(sql, type)
    if whole + scale > MOST_DIGITS:
        # 128 bits hold a little more than 38 digits, and only a cast to fewer notices.
        return cast(narrowed(sql, T.DecimalType(MOST_DIGITS - 1, scale)), type)
    return Value(sql, type)


def _in_256_bits(value: Value) -> str:
    return f"try_cast({value} as decimal({MOST_DIGITS + 1},{as_decimal(value).scale}))"


def whole_quotient(left: Value, right: Value) -> Value:
    return Value(f"({cast(left, BIGINT)} div {cast(_divisor(left, right), BIGINT)})", BIGINT)


def rounded(value: Value, places: int) -> Value:
    if value.kind in WHOLE:
        return Value(value.sql, value.type)
    if isinstance(value.type, T.DecimalType):
        scale = min(value.type.scale, places)
        type = T.DecimalType(min(value.type.precision - value.type.scale + 1 + scale, MOST_DIGITS), scale)
        return Value(cast(value, type).sql, type)
    quickly = cast(cast(value, T.DecimalType(DIGITS_OF_A_DOUBLE, places), trying=True), DOUBLE)
    slowly = cast(cast(value, T.DecimalType(MOST_DIGITS, places)), DOUBLE)
    # A larger one is whole already, or no number.
    return Value(f"if(abs({value}) < 1e16D, coalesce({quickly}, {slowly}), {value})", DOUBLE)


def signed(template: str, value: Value) -> Value:
    """For `abs` and the minus sign, with which Apache Spark rounds a decimal of more digits."""
    type = value.type
    if isinstance(type, T.DecimalType) and type.precision > DIGITS_A_SIGN_KEEPS:
        if type.scale > DIGITS_A_SIGN_KEEPS:
            raise Unproven("The sign of a decimal with so many places")
        value = cast(cast(value, T.DecimalType(DIGITS_A_SIGN_KEEPS, type.scale)), type)
    return Value(template.format(value), type)


def _divisor(left: Value, right: Value) -> Value:
    """To Apache Spark, NULL divided by zero is NULL."""
    if right.constant is not None or left.constant is not None:
        return right
    return Value(f"if({left} is null, cast(null as {spelled(right.type)}), {right})", right.type)


def to_whole(function: str, value: Value) -> Value:
    """For `floor` and `ceil`."""
    if value.kind in WHOLE:
        return Value(cast(value, BIGINT).sql, BIGINT)
    if not isinstance(value.type, T.DecimalType):
        return Value(sealed(f"{function}({value})", BIGINT), BIGINT)
    type = T.DecimalType(value.type.precision - value.type.scale + 1, 0)
    return Value(sealed(f"{function}({value})", type), type) if value.type.scale else Value(value.sql, value.type)


def total(call: str, value: Value) -> Value:
    """`call` is the aggregate with `{}` for its function and for its argument."""
    if value.kind in INEXACT:
        return Value(call.format("sum", cast(value, DOUBLE)), DOUBLE, rough=True)
    if value.kind in WHOLE - {"bigint"}:
        return Value(call.format("sum", cast(value, BIGINT)), BIGINT)
    given = as_decimal(Value("", value.type))
    summed = call.format("sum", cast(value, _summable(given.precision, given.scale)))
    if value.type == BIGINT:
        return narrowed(summed, BIGINT)
    return Value(summed, T.DecimalType(min(given.precision + DIGITS_A_SUM_ADDS, MOST_DIGITS), given.scale))


def average(call: str, value: Value) -> Value:
    if not isinstance(given := value.type, T.DecimalType):
        return Value(call.format("avg", cast(value, DOUBLE)), DOUBLE, rough=value.kind in INEXACT)
    type = T.DecimalType(min(given.precision + EXTRA_PLACES, MOST_DIGITS), min(given.scale + EXTRA_PLACES, MOST_DIGITS))
    if given.precision <= AVERAGED_AS_DOUBLES:
        unit = 10**given.scale
        unscaled = f"cast(cast({calculate('*', value, constant(unit, BIGINT))} as bigint) as double)"
        return Value(cast(Value(f"({call.format('avg', unscaled)} / {unit}D)", DOUBLE), type).sql, type)
    # One place more, to round by.
    finer = cast(value, _summable(given.precision + 1, given.scale + 1))
    return narrowed(call.format("avg", finer), type)


def _summable(precision: int, scale: int) -> T.DecimalType:
    """Sail's sums wrap around. A value too large for this type fails, and no number of smaller ones gets that far."""
    most = MOST_DIGITS - DIGITS_A_SUM_ADDS
    if scale > most:
        raise Unproven("Adding up decimals with so many places")
    return T.DecimalType(min(precision, most), scale)
