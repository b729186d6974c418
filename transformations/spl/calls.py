"""A call of a function or operator: choosing by types, and running the kernel under the rules for NULL."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import polars as pl
from lark import Token

from .budget import Budget
from .errors import Unusable, rule_error, shorten
from .functions import FUNCTIONS
from .functions.registry import Call, Function, Kernel, Lambda, Parameter
from .nodes import Node, Rows, cast_hint, converted
from .syntax import unquote
from .types import BIGINT, DATE, JSON, NULL, TIMESTAMP, VARCHAR, Type, common
from .vectors import assemble, filled, nulls, size, where


@dataclass(frozen=True)
class OpenLambda:
    """A lambda, which can be compiled once the types of its variables are known."""

    names: list[str]
    compile: Callable[[Sequence[Type]], Node]
    type: str = "lambda"


Argument = Node | OpenLambda
Bindings = dict[str, Type]

_ALSO_TAKES: dict[str, Callable[[Type], bool]] = {
    "bigint": lambda kind: kind.is_integer,
    "double": lambda kind: kind.is_number,
    "json": lambda kind: kind == VARCHAR,
    "varbinary": lambda kind: kind == VARCHAR,
    "timestamp": lambda kind: kind.is_integer or kind == DATE,
}


def _accepts(pattern: Type, actual: Type, bindings: Bindings) -> bool:
    if actual == NULL:
        return True
    if pattern.name.isupper():
        if (pattern.name == "N" and not actual.is_number) or (pattern.name == "O" and (actual.parts or actual == JSON)):
            return False
        wider = common(bindings.get(pattern.name, NULL), actual)
        bindings[pattern.name] = wider or NULL
        return wider is not None
    if pattern.name == actual.name:
        return all(_accepts(*pair, bindings) for pair in zip(pattern.parts, actual.parts, strict=True))
    return pattern.name in _ALSO_TAKES and _ALSO_TAKES[pattern.name](actual)


def _resolve(pattern: Type, bindings: Bindings) -> Type:
    if pattern.name.isupper():
        return bindings.get(pattern.name, BIGINT if pattern.name == "N" else NULL)
    return Type(pattern.name, tuple(_resolve(part, bindings) for part in pattern.parts))


def _passed(node: Node, wanted: Type, token: Token, budget: Budget) -> Node:
    if wanted == JSON and node.type == VARCHAR:
        return node
    if wanted == TIMESTAMP and node.type.is_integer:
        return call("from_unixtime", token, [node], budget)
    return converted(node, wanted)


def call(name: str, token: Token, arguments: Sequence[Argument], budget: Budget) -> Node:
    overloads = FUNCTIONS[name]
    fitting = [(each, taken) for each in overloads if (taken := each.parameters_for(len(arguments))) is not None]
    usage = " or ".join(f"`{each.signature}`" for each in overloads)
    if not fitting:
        count = f"{len(arguments)} argument" + "s" * (len(arguments) != 1)
        raise rule_error(token, f"`{name}` does not take {count}.", f"Write {usage}.")
    for function, parameters in fitting:
        if (bound := _bind(parameters, arguments)) is None:
            continue
        bindings, nodes = bound
        operands: list[Node | Lambda] = []
        for parameter, argument, node in zip(parameters, arguments, nodes, strict=True):
            node = _passed(node, _resolve(parameter.type, bindings), token, budget)
            operands.append(Lambda(argument.names, node) if isinstance(argument, OpenLambda) else node)
        return _build(function, token, parameters, operands, _resolve(function.result, bindings), budget)
    given = list(dict.fromkeys(str(argument.type) for argument in arguments))
    hint = cast_hint([argument.type for argument in arguments if isinstance(argument, Node)])
    hint = f"Write {usage}. {hint}" if overloads[0].summary else hint
    raise rule_error(token, f"`{token}` cannot take {' and '.join(given)} here.", hint)


def _bind(parameters: list[Parameter], arguments: Sequence[Argument]) -> tuple[Bindings, list[Node]] | None:
    bindings: Bindings = {}
    nodes = []
    for parameter, argument in zip(parameters, arguments, strict=True):
        if len(parameter.inputs) != (len(argument.names) if isinstance(argument, OpenLambda) else 0):
            return None
        inputs = None
        # A lambda's result may widen its own input, as in `reduce` from 0 over doubles.
        while inputs != (latest := [_resolve(kind, bindings) for kind in parameter.inputs]):
            inputs = latest
            node = argument.compile(inputs) if isinstance(argument, OpenLambda) else argument
            if not _accepts(parameter.type, node.type, bindings):
                return None
        nodes.append(node)
    return bindings, nodes


def _build(
    function: Function, token: Token, parameters: list[Parameter], operands: list[Any], result: Type, budget: Budget
) -> Node:
    marks = [parameter.mark for parameter in parameters]
    nodes = [operand.body if isinstance(operand, Lambda) else operand for operand in operands]
    kernel = function.kernel
    if any(parameter.mark == "!" for parameter in function.parameters):
        fixed = [node for node, mark in zip(nodes, marks, strict=True) if mark == "!"]
        for node in fixed:
            _check_quotes(node.token)
        if all(node.constant for node in fixed) and (values := _values_of(fixed, budget)) is not None:
            try:
                kernel = kernel(*values)
            except Unusable as error:
                raise rule_error(fixed[0].token, str(error)) from None
            operands = [operand for operand, mark in zip(operands, marks, strict=True) if mark != "!"]
            marks = [mark for mark in marks if mark != "!"]
        else:
            kernel = _for_each_setting(kernel, marks)
    types = [(operand.body if isinstance(operand, Lambda) else operand).type for operand in operands]

    def compute(rows: Rows) -> pl.Series:
        values = [operand if mark == "~" else operand(rows) for operand, mark in zip(operands, marks, strict=True)]
        needed = [value for value, mark in zip(values, marks, strict=True) if mark in ("", "!") and value.has_nulls()]
        if not needed:
            return run(rows, values)
        present = where(reduce(and_, (value.is_not_null() for value in needed)))
        if not len(present):
            return nulls(result.dtype, rows.height)
        values = [value if mark == "~" else value.gather(present) for value, mark in zip(values, marks, strict=True)]
        return assemble([(present, run(rows.take(present), values))], result.dtype, rows.height)

    def run(rows: Rows, values: list[Any]) -> pl.Series:
        rows.run.budget.allow(sum(size(value) for value in values if isinstance(value, pl.Series)))
        computed = kernel(Call(rows, token, types, result), *values).cast(result.dtype)
        if function.fails and computed.has_nulls():
            rows.fail(computed.is_null(), token, function.fails, values[0], types[0])
        return computed

    return Node(result, token, compute, not function.volatile and all(node.constant for node in nodes))


def _check_quotes(token: Token) -> None:
    """A pattern, path or format in double quotes would be read as a missing field, and so silently give NULL."""
    if token.type == "QUOTED" and re.search(r"[%$^*+?|\\(\[]", token):
        text = shorten(unquote(token)).replace("'", "''")
        raise rule_error(token, "Double quotes name a field.", f"For text, use single quotes: `'{text}'`.")


def _values_of(nodes: list[Node], budget: Budget) -> list[Any] | None:
    values = [node.alone(budget) for node in nodes]
    return None if any(failed or value.has_nulls() for value, failed in values) else [value[0] for value, _ in values]


def _for_each_setting(factory: Callable[..., Kernel], marks: list[str]) -> Kernel:
    """A kernel for when a regex, path or the like comes from the rows: one is made for each that occurs."""

    def kernel(call: Call, *values: pl.Series) -> pl.Series:
        fixed = {str(index): value for index, value in enumerate(values) if marks[index] == "!"}
        others = [value for value, mark in zip(values, marks, strict=True) if mark != "!"]
        groups = pl.DataFrame(fixed).with_row_index().group_by(*fixed, maintain_order=True).agg("index")
        parts = []
        for *setting, listed in groups.iter_rows():
            call.budget.allow()
            positions = np.array(listed)
            rows = call.rows.take(positions)
            try:
                part = factory(*setting)(replace(call, rows=rows), *(value.gather(positions) for value in others))
            except Unusable as error:
                everywhere = filled(True, pl.Boolean, rows.height)
                rows.fail(everywhere, call.token, str(error), filled(str(setting[0]), pl.String, rows.height))
                continue
            call.budget.hold(size(part))
            parts.append((positions, part.cast(call.result.dtype)))
        return assemble(parts, call.result.dtype, call.rows.height)

    return kernel
