"""How a function is defined: by a signature, which drives type checks and the reference alike, and a kernel.

A signature reads `name|alias(a type, [optional type], ...) -> type`. Capital letters are type variables: N is a number
and O anything ordered. `(K,V)->U` is a lambda. A mark after a parameter's name says how the kernel gets it:

- none: as a series without NULLs. Rows with a NULL there give NULL, and the kernel does not see them.
- `?`: as a series that may have NULLs.
- `~`: as a node, for the kernel to compute where it is needed. Lambdas always come so.
- `!`: as one value. The function is then a factory, which takes these values, checks them and returns the kernel.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl
from lark import Token

from ..budget import Budget
from ..nodes import Node, Rows
from ..types import Type

Kernel = Callable[..., pl.Series]


@dataclass(frozen=True)
class Call:
    rows: Rows
    token: Token
    types: list[Type]
    result: Type

    @property
    def budget(self) -> Budget:
        return self.rows.run.budget


@dataclass(frozen=True)
class Lambda:
    names: list[str]
    body: Node

    def __call__(self, rows: Rows, *values: pl.Series) -> pl.Series:
        return self.body(rows.binding(dict(zip(self.names, values, strict=True))))


@dataclass(frozen=True)
class Parameter:
    type: Type  # For a lambda, its result.
    inputs: tuple[Type, ...]
    mark: str
    optional: bool


@dataclass(frozen=True)
class Function:
    names: list[str]
    signature: str
    summary: str
    parameters: list[Parameter]
    variadic: bool
    result: Type
    kernel: Callable[..., Any]
    fails: str | None  # If set, a NULL from the kernel is a row error with this message.
    volatile: bool

    def parameters_for(self, count: int) -> list[Parameter] | None:
        if count < sum(not parameter.optional for parameter in self.parameters):
            return None
        if count > len(self.parameters) and not self.variadic:
            return None
        return self.parameters[:count] + self.parameters[-1:] * (count - len(self.parameters))


FUNCTIONS: dict[str, list[Function]] = defaultdict(list)


def _type(text: str) -> Type:
    name, _, parts = text.removesuffix(")").partition("(")
    return Type(name, tuple(map(_type, parts.split(","))) if parts else ())


def _parameter(text: str) -> Parameter:
    name, kind = text.strip("[]").split(" ")
    inputs, _, result = kind.rpartition("->")
    input_types = tuple(map(_type, inputs.strip("()").split(","))) if inputs else ()
    return Parameter(_type(result), input_types, "~" if inputs else name.lstrip(name.rstrip("!?~")), text[0] == "[")


class Family(list[Function]):
    """The functions of one module, in the order of the reference."""

    def add(
        self, signature: str, summary: str, kernel: Callable[..., Any], fails: str | None = None, volatile: bool = False
    ) -> None:
        head, _, result = signature.rpartition(") -> ")
        spelled, _, listed = head.partition("(")
        names, parts = spelled.split("|"), list(filter(None, listed.split(", ")))
        parameters = [_parameter(part) for part in parts if part != "..."]
        shown = f"{names[0]}({re.sub('[!?~]', '', listed)}) -> {result}"
        self.append(Function(names, shown, summary, parameters, "..." in parts, _type(result), kernel, fails, volatile))
        for name in names:
            FUNCTIONS[name].append(self[-1])

    def define(self, signature: str, summary: str, fails: str | None = None) -> Callable[[Callable], Callable]:
        def register(kernel: Callable) -> Callable:
            self.add(signature, summary, kernel, fails)
            return kernel

        return register
