"""Arithmetic that overflows, divides and rounds as on Apache Spark."""

from pyspark.sql.types import DataType, DecimalType, DoubleType, LongType
from sqlglot import exp

from transformations.pipelines.parity.spans import IT
from transformations.pipelines.parity.typed import TypedText, whole_literal

WHOLE_DIGITS = {"byte": 3, "short": 5, "integer": 10, "long": 20}
MOST_DIGITS = 38
LEAST_SCALE = 6
DOUBLE_DIGITS = 15
# The embedded engine cuts a quotient or an average off, this many places after those of what it divides.
EXTRA_PLACES = 4


def cast(text: TypedText, node: exp.Expr, type: DataType) -> None:
    text.wrap(node, f"cast({IT} as {type.simpleString()})")


def safe_cast(text: TypedText, node: exp.Expr, type: DataType) -> None:
    """To a type that holds every value. With a plain cast, each step of a chain would double the time to plan it."""
    text.wrap(node, f"try_cast({IT} as {type.simpleString()})")


def settle(text: TypedText, node: exp.Expr, type: DataType) -> None:
    cast(text, node, type)
    node.meta["type"] = type


def arithmetic(text: TypedText, node: exp.Binary) -> None:
    operands = [node.left, node.right]
    types = [type for type in map(text.type_of, operands) if type]
    whole = [type for type in types if type.typeName() in WHOLE_DIGITS]
    if len(whole) == 2 and not isinstance(node, exp.Div):
        check_overflow(text, node, max(whole, key=lambda type: WHOLE_DIGITS[type.typeName()]))
    elif isinstance(node, exp.Mul | exp.Div) and 0 < sum(isinstance(t, DecimalType) for t in types) == 2 - len(whole):
        size_decimal(text, node, *map(as_decimal, operands, types))


def check_overflow(text: TypedText, node: exp.Binary, result: DataType) -> None:
    """Work in a type that holds any result. The cast back fails where the operator would wrap around."""
    for operand in (node.left, node.right):
        safe_cast(text, operand, DecimalType(19, 0) if result == LongType() else LongType())
    settle(text, node, result)


def as_decimal(node: exp.Expr, type: DataType) -> DecimalType:
    if isinstance(type, DecimalType):
        return type
    value = whole_literal(node)
    return DecimalType(WHOLE_DIGITS[type.typeName()] if value is None else len(str(abs(value))), 0)


def size_decimal(text: TypedText, node: exp.Binary, left: DecimalType, right: DecimalType) -> None:
    left_whole = left.precision - left.scale
    if divides := isinstance(node, exp.Div):
        whole, full_scale = left_whole + right.scale, max(LEAST_SCALE, left.scale + right.precision + 1)
    else:
        whole, full_scale = left_whole + right.precision - right.scale + 1, left.scale + right.scale
    scale = min(full_scale, max(MOST_DIGITS - whole, LEAST_SCALE))
    if divides:
        # One place more than the result has, to round by.
        cast(text, node.left, DecimalType(MOST_DIGITS, max(left.scale, scale + 1 - EXTRA_PLACES)))
        cast(text, node.right, right)
    if divides or scale < full_scale:
        safe_cast(text, node, DecimalType(MOST_DIGITS, scale))
        settle(text, node, DecimalType(min(whole + scale, MOST_DIGITS), scale))


def aggregate_parts(call: exp.Anonymous) -> tuple[exp.Expr, exp.Expr]:
    """What is aggregated, and the call with its `filter` and `over`."""
    value, whole = call.expressions[0], call
    while isinstance(whole.parent, exp.Filter | exp.Window) and whole.arg_key == "this":
        whole = whole.parent  # type: ignore[assignment]
    return value.expressions[0] if isinstance(value, exp.Distinct) else value, whole


def total(text: TypedText, call: exp.Anonymous) -> None:
    value, whole = aggregate_parts(call)
    if text.type_of(value) == LongType():
        cast(text, value, DecimalType(28, 0))
        settle(text, whole, LongType())


def average(text: TypedText, call: exp.Anonymous) -> None:
    value, whole = aggregate_parts(call)
    if isinstance(type := text.type_of(value), DecimalType):
        finer, result = average_types(type)
        cast(text, value, finer)
        settle(text, whole, result)


def average_types(type: DecimalType) -> tuple[DecimalType, DecimalType]:
    """The type to average in, which leaves a place to round by, and that of the result."""
    finer, result = (
        DecimalType(min(type.precision + more, MOST_DIGITS), min(type.scale + more, MOST_DIGITS))
        for more in (1, EXTRA_PLACES)
    )
    return finer, result


def round_as_written(text: TypedText, value: exp.Expr, places: int | None) -> None:
    """Apache Spark rounds the digits that a double is written with, so 0.285 gives 0.29, and not 0.28."""
    if places is not None and 0 < places < DOUBLE_DIGITS and text.type_of(value) == DoubleType():
        digits = f"try_cast(cast({IT} as string) as decimal({DOUBLE_DIGITS},{places}))"
        text.wrap(value, f"coalesce(cast({digits} as double), {IT})")


def rounding(text: TypedText, call: exp.Anonymous) -> None:
    if len(call.expressions) == 2:
        round_as_written(text, call.expressions[0], whole_literal(call.expressions[1]))


def decimal_cast(text: TypedText, node: exp.Cast) -> None:
    if node.to.is_type("decimal") and len(node.to.expressions) == 2:
        round_as_written(text, node.this, int(node.to.expressions[1].name))
        if isinstance(node.parent, exp.Select) and node.arg_key == "expressions" and isinstance(node.this, exp.Column):
            node.meta["name"] = node.this.name
