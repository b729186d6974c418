"""Arithmetic in SQL that overflows, divides and rounds as on Apache Spark."""

from collections.abc import Sequence

from pyspark.sql.types import DataType, DoubleType
from sqlglot import exp

from transformations.pipelines.parity import sizing
from transformations.pipelines.parity.spans import IT
from transformations.pipelines.parity.typed import TypedText, whole_literal

DOUBLE_DIGITS = 15
SIGNS: dict[type[exp.Expr], str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}


def cast(text: TypedText, node: exp.Expr, type: DataType, safe: bool = False) -> None:
    text.wrap(node, f"{'try_' * safe}cast({IT} as {type.simpleString()})")


def apply(text: TypedText, casts: sizing.Casts, operands: Sequence[exp.Expr], result: exp.Expr) -> None:
    for operand, step in zip(operands, casts.operands, strict=True):
        if step:
            cast(text, operand, *step)
    for step in casts.result:
        cast(text, result, *step)
        result.meta["type"] = step.type


def arithmetic(text: TypedText, node: exp.Binary) -> None:
    operands = [node.left, node.right]
    types, literals = list(map(text.type_of, operands)), list(map(whole_literal, operands))
    if casts := sizing.for_operator(SIGNS[type(node)], types, literals):
        apply(text, casts, operands, node)


def aggregate(text: TypedText, call: exp.Anonymous) -> None:
    value, whole = call.expressions[0], call
    value = value.expressions[0] if isinstance(value, exp.Distinct) else value
    while isinstance(whole.parent, exp.Filter | exp.Window) and whole.arg_key == "this":
        whole = whole.parent  # type: ignore[assignment]
    if casts := sizing.for_aggregate(call.name.lower(), text.type_of(value)):
        apply(text, casts, [value], whole)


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
