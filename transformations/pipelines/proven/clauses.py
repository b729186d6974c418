"""Expressions as they stand in a query: beside subqueries, over groups, and with columns of the query around."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

from pyspark.sql import types as T

from jobsite.core.faults import Invalid
from transformations.pipelines.engine_errors import NOT_GROUPED
from transformations.pipelines.proven import values
from transformations.pipelines.proven.casts import alike, comparable
from transformations.pipelines.proven.expressions import Expressions, is_aggregate, operate
from transformations.pipelines.proven.scopes import Relation, Scope
from transformations.pipelines.proven.syntax import Node, columns_in, joined_by, parts_of, unwrapped, within
from transformations.pipelines.proven.values import BOOLEAN, Value
from transformations.pipelines.stage import Unproven


class Subqueries(Protocol):
    def __call__(self, node: Node, outer: Scope, correlation: str) -> Relation:
        """With a `correlation`, `any` or `equal`, such conditions in its `where` may use the columns of `outer`."""


class Rows(Expressions):
    """Expressions over the rows of a `select`, where subqueries may stand."""

    def __init__(self, scope: Scope, subqueries: Subqueries, may_correlate: bool = False) -> None:
        super().__init__(scope)
        self.subqueries, self.may_correlate = subqueries, may_correlate

    def subquery(self, node: Node, correlation: str) -> Relation:
        return self.subqueries(node.children[0], self.scope, correlation if self.may_correlate else "")

    def _scalar(self, node: Node) -> Value:
        found = self.subquery(node, "equal")
        if len(found.columns) != 1 or found.columns[0].kind not in values.ORDERED:
            raise Unproven("Such a subquery")
        return Value(found.sql, found.columns[0].type, rough=found.columns[0].rough)

    def condition(self, node: Node) -> Value:
        """One of those that `where` joins with `and`. Sail has `exists` and `in` only where NULL counts as false."""
        negated = node.data == "opposite"
        inner = unwrapped(node.children[0]) if negated else node
        if inner.data in ("exists", "in_query"):
            return self.membership(inner, negated)
        if node.data != "either":
            return self.truth(node)
        found, *others = (
            self.membership(part, False) if _is_positive_membership(part) else self.truth(part)
            for part in joined_by("either", node)
        )
        for other in others:
            found = operate("or", found, other)
        return found

    def membership(self, node: Node, negated: bool) -> Value:
        if node.data == "exists":
            return Value(f"({'not ' * negated}exists {self.subquery(node.children[0], 'any').sql})", BOOLEAN)
        operand, negated_inside, subquery = node.children
        value = self.value(operand)
        source, columns = self.subquery(subquery, "").opened("members")
        if len(columns) != 1 or not any(columns_in(operand)) or any(operand.find("subquery")):
            raise Unproven("Such a subquery")
        operate("in", value, *columns)
        value, member = map(comparable, alike([value, *columns]))
        word = "not in" if negated != bool(negated_inside) else "in"
        return Value(f"({value} {word} (select {member} as c0 from {source}))", BOOLEAN)


def _is_positive_membership(node: Node) -> bool:
    return node.data == "exists" or (node.data == "in_query" and not node.children[1])


class Correlated(Expressions):
    """A condition of a subquery that also uses a column of the query around it."""

    def resolve(self, parts: list[str]) -> tuple[Value, list[str]]:
        return self.outside(parts) or super().resolve(parts)

    def outside(self, parts: list[str]) -> tuple[Value, list[str]] | None:
        return self.scope.outer.find(parts) if self.scope.outer and not self.scope.find(parts) else None

    def sides(self, node: Node) -> set[bool]:
        """Whether each of its columns is an outer one."""
        return {bool(self.outside(parts_of(column))) for column in columns_in(node)}


class Groups(Rows):
    """Expressions over groups. Keys and aggregates become the columns of a query of their own."""

    def __init__(self, rows: Rows, keys: Sequence[Value], form: str, alias: str | None) -> None:
        """`form` is `rollup`, `cube` or empty. Without an `alias` for that query, they stay where they are written."""
        super().__init__(rows.scope, rows.subqueries)
        self.rows, self.form, self.alias = Expressions(rows.scope), form, alias
        self.keys = {key.sql: comparable(key).sql for key in keys}
        self.by_columns = self.keys.keys() <= {field.value.sql for field in rows.scope.fields}
        self.computed: dict[str, str] = {}

    def column_for(self, value: Value) -> Value:
        if not self.alias:
            return value
        name = self.computed.setdefault(value.sql, f"{self.alias}.c{len(self.computed)}")
        return Value(name, value.type, value.name, rough=value.rough)

    def grouped(self, value: Value) -> Value:
        if value.sql in self.keys:
            return self.column_for(replace(value, sql=self.keys[value.sql]))
        if self.by_columns:
            raise Invalid.of([NOT_GROUPED])
        raise Unproven("A result that is not written as its `group by` is")

    def value(self, node: Node) -> Value:
        columns = [] if self.by_columns or any(map(is_late, within(node))) else list(columns_in(node))
        may_be_key = columns and all(self.scope.find(parts_of(column)) for column in columns)
        if may_be_key and (plain := self.rows.value(node)).sql in self.keys:
            return self.grouped(plain)
        return super().value(node)

    def resolve(self, parts: list[str]) -> tuple[Value, list[str]]:
        value, members = super().resolve(parts)
        return self.grouped(value) if self.scope.find(parts) else value, members

    def aggregate(self, name: str, distinct: Node | None, arguments: Node | None, only: Node | None) -> Value:
        return self.column_for(self.rows.aggregated(name, distinct, arguments, only))

    def _call(self, word: str, distinct: Any, arguments: Any, only: Any, over: Node | None) -> Value:
        if word.lower() == "grouping" and self.form and arguments and not (distinct or only or over):
            key = self.rows.value(arguments.children[0]) if len(arguments.children) == 1 else None
            if key and self.keys.get(key.sql) == key.sql:
                name = key.name and f"grouping({key.name})"
                return self.column_for(Value(f"cast(grouping({key}) as tinyint)", T.ByteType(), name))
        return super()._call(word, distinct, arguments, only, over)

    def source(self, rows: str) -> str:
        """`rows` is the `from` and the `where` of the rows to group."""
        if not self.alias:
            return rows
        keys = ", ".join(self.keys.values())
        # Without rows, Sail would still give the grand total.
        clause = f" group by {self.form}({keys}) having count(1) > 0" if self.form else f" group by {keys}" * bool(keys)
        columns = ", ".join(f"{sql} as c{index}" for index, sql in enumerate(self.computed or ["count(1)"]))
        return f" from (select {columns}{rows}{clause}) as {self.alias}"


def is_late(node: Node) -> bool:
    """Whether it is worked out only after the grouping, or not from the rows at all."""
    if node.data == "call":
        return is_aggregate(node) or bool(node.children[-1]) or node.children[0].lower() == "grouping"
    return node.data == "subquery"
