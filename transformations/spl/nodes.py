"""A compiled expression, and the rows that it is computed for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from lark import Token

from . import casts, jsontext
from .budget import SAMPLES, Budget, Run
from .errors import rule_error
from .frame import Frame
from .types import DEEPEST_TYPE, NULL, VARCHAR, Type, common
from .vectors import SLOT, filled, nulls, size, sizes, where


@dataclass
class Rows:
    run: Run
    origin: np.ndarray
    fetch: Callable[[str, pl.DataType], pl.Series]
    known: dict[str, pl.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: Frame, run: Run) -> "Rows":
        def fetch(name: str, dtype: pl.DataType) -> pl.Series:
            values = frame.get(name, dtype)
            if frame.height:
                run.named[name] = run.named.get(name) or values.count() > 0
            return values

        return cls(run, frame.origin, fetch)

    @property
    def height(self) -> int:
        return len(self.origin)

    def read(self, name: str, dtype: pl.DataType) -> pl.Series:
        if name not in self.known:
            self.known[name] = self.fetch(name, dtype)
        return self.known[name]

    def take(self, positions: np.ndarray) -> "Rows":
        """Some of the rows, or one for each element of their arrays. Fields are copied only when read."""

        def fetch(name: str, dtype: pl.DataType) -> pl.Series:
            values = self.read(name, dtype)
            if values.dtype == pl.List:
                self.run.budget.hold(sizes(values)[positions].sum())
            return values.gather(positions)

        return Rows(self.run, self.origin[positions], fetch)

    def subset(self, positions: np.ndarray) -> "Rows":
        return self if len(positions) == self.height else self.take(positions)

    def binding(self, variables: Mapping[str, pl.Series]) -> "Rows":
        return Rows(self.run, self.origin, self.read, dict(variables))

    def fail(self, failed: pl.Series, token: Token, message: str, values: pl.Series, kind: Type = VARCHAR) -> None:
        if failed.any():
            rows = where(failed)
            self.run.fail(self.origin[rows], casts.output_text(values.gather(rows[:SAMPLES]), kind), token, message)

    def json_members(self, texts: pl.Series, token: Token) -> jsontext.Members:
        """Scan JSON, of which a fault is a row error. Rules often read one field many times in a row."""
        if self.run.last_scan is None or not self.run.last_scan[0].equals(texts):
            self.run.last_scan = texts, jsontext.scan(texts)
        members = self.run.last_scan[1]
        self.fail(texts.is_not_null() & pl.Series(~members.valid), token, "This is not valid JSON.", texts)
        return members


@dataclass(frozen=True)
class Node:
    type: Type
    token: Token
    compute: Callable[[Rows], pl.Series]
    constant: bool = False

    def __post_init__(self) -> None:
        if self.type.depth > DEEPEST_TYPE:
            raise rule_error(self.token, f"Arrays and maps may nest at most {DEEPEST_TYPE} levels deep.")
        _check_keys(self.type, self.token)

    def __call__(self, rows: Rows) -> pl.Series:
        if not rows.height:
            return nulls(self.type.dtype, 0)
        budget = rows.run.budget
        held = budget.held
        values = self.compute(rows)
        budget.held = held  # What the operands took is free again.
        budget.hold(size(values))
        return values

    def alone(self, budget: Budget) -> tuple[pl.Series, bool]:
        """A constant's one value, and whether it met a row error."""
        run = Run(1, budget)
        return self(Rows.of(Frame.blank(1), run)), bool(run.failed)


def _check_keys(kind: Type, token: Token) -> None:
    if kind.name == "map" and kind.parts[0].parts:
        raise rule_error(token, "The keys of a map cannot be arrays or maps.")
    for part in kind.parts:
        _check_keys(part, token)


def constant(value: Any, kind: Type, token: Token) -> Node:
    def compute(rows: Rows) -> pl.Series:
        rows.run.budget.allow(rows.height * SLOT)
        return filled(value, kind.dtype, rows.height)

    return Node(kind, token, compute, constant=True)


def variable(name: str, kind: Type, token: Token) -> Node:
    return Node(kind, token, lambda rows: rows.read(name, kind.dtype))


def converted(node: Node, target: Type, token: Token | None = None) -> Node:
    if node.type == target:
        return node

    def compute(rows: Rows) -> pl.Series:
        values = node(rows)
        result = casts.cast(values, node.type, target)
        if result.null_count() > values.null_count():
            lost = casts.lost(values, node.type, result)
            rows.fail(lost, token or node.token, f"Cannot be cast to {target}.", values, node.type)
        return result

    return Node(target, node.token, compute, node.constant)


def unified(nodes: list[Node], token: Token) -> list[Node]:
    """The nodes, widened to one type."""
    kind = NULL
    for node in nodes:
        wider = common(kind, node.type)
        if wider is None:
            raise rule_error(token, f"This mixes {kind} and {node.type}.", cast_hint([kind, node.type]))
        kind = wider
    return [converted(node, kind) for node in nodes]


def cast_hint(kinds: list[Type]) -> str:
    other = next((kind for kind in kinds if kind not in (VARCHAR, NULL)), "bigint")
    return f"Convert with `cast`, as in `cast(x as {other if VARCHAR in kinds else VARCHAR})`."
