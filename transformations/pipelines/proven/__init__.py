"""Decides whether SQL is proven to give Apache Spark's answer on Sail, and writes it in the form that was proven.

Sail never sees users' own text. What is not proven raises Unproven, and a mistake that is certain raises Invalid.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from pyspark.sql.types import DataType, StructField

from transformations.pipelines.columns import quoted
from transformations.pipelines.proven.casts import cast, comparable
from transformations.pipelines.proven.entries import AGGREGATES, FUNCTIONS, WINDOW_FUNCTIONS
from transformations.pipelines.proven.expressions import Expressions, type_of
from transformations.pipelines.proven.scopes import Field, Relation, Scope
from transformations.pipelines.proven.selects import Query
from transformations.pipelines.proven.syntax import Node, parse
from transformations.pipelines.proven.values import ANY, Value
from transformations.pipelines.stage import Unproven

__all__ = [
    "Relation",
    "Scope",
    "Unproven",
    "Value",
    "cast",
    "comparable",
    "expression",
    "query",
    "scope_of",
    "screen",
    "table",
    "type_named",
]


def scope_of(columns: list[StructField], complete: bool) -> Scope:
    return Scope((Field(None, Value(quoted(each.name), each.dataType, each.name)) for each in columns), None, complete)


def table(view: str, columns: list[StructField], ordered: bool = False) -> Relation:
    """The view must call its columns `c0`, `c1` and so on."""
    return Relation(view, [Value("", each.dataType, each.name) for each in columns], ordered)


def type_named(name: str) -> DataType | None:
    """If it is one that a proven cast can give."""
    with suppress(Unproven):
        if found := re.fullmatch(r"(\w+)(?:\((\d\d?),(\d\d?)\))?", name, re.ASCII):
            return type_of(*found.groups())
    return None


class Measures(Expressions):
    """For the stages that group rows by themselves."""

    def aggregate(self, name: str, distinct: Node | None, arguments: Node | None, only: Node | None) -> Value:
        return Expressions(self.scope).aggregated(name, distinct, arguments, only)


def expression(sql: str, scope: Scope, over_groups: bool = False) -> Value:
    with _shallow():
        value = (Measures(scope) if over_groups else Expressions(scope, {})).value(parse(sql, "value"))
    if value.kind not in ANY:
        raise Unproven("An interval as a result")
    return value


def query(sql: str, tables: Mapping[str, Relation], complete: bool = True) -> Relation:
    """`tables` has each one that the query reads, by its name in lower case."""
    with _shallow():
        return Query(complete).translate(parse(sql, "query"), tables)


def screen(sql: str, start: str) -> None:
    """Raise Unproven if that shows without knowing any column."""
    for call in parse(sql, start).find("call"):
        name = call.children[0].lower()
        if name != "grouping" and not any(name in entries for entries in (FUNCTIONS, AGGREGATES, WINDOW_FUNCTIONS)):
            raise Unproven(f"`{name}`")


@contextmanager
def _shallow() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise Unproven("SQL that is nested so deeply") from None
