"""The types of the parts of some SQL, as the engine itself works them out."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, IntegerType, StructField
from sqlglot import exp

from transformations.pipelines.columns import quoted
from transformations.pipelines.engine_errors import ENGINE_ERRORS
from transformations.pipelines.parity.lambdas import variable_types
from transformations.pipelines.parity.spans import Text, placed_below, span
from transformations.pipelines.queries import visible_ctes


def null_of(type: DataType) -> str:
    return f"cast(null as {type.simpleString()})"


def is_call(node: exp.Expr | None, name: str) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() == name


def whole_literal(node: exp.Expr) -> int | None:
    node = node.unnest()
    if isinstance(node, exp.Neg) and (value := whole_literal(node.this)) is not None:
        return -value
    return int(node.name) if isinstance(node, exp.Literal) and node.is_number and node.name.isdigit() else None


class TypedText(Text):
    """A query, or an expression over `frame`. A type is None where it cannot be told."""

    def __init__(self, sql: str, ask: Callable[[str], DataFrame], frame: DataFrame | None) -> None:
        super().__init__(sql)
        self.ask, self.frame = ask, frame
        self.answers: dict[str, list[StructField]] = {}

    def fields(self, query: str) -> list[StructField]:
        if query not in self.answers:
            self.answers[query] = []
            with suppress(*ENGINE_ERRORS):
                self.answers[query] = self.ask(query).schema.fields
        return self.answers[query]

    def type_from(self, query: str) -> DataType | None:
        return next((field.dataType for field in self.fields(query)), None)

    def type_of(self, node: exp.Expr) -> DataType | None:
        if "type" not in node.meta:
            node.meta["type"] = self._find_type(node) if span(node) else None
        return node.meta["type"]

    def _find_type(self, node: exp.Expr) -> DataType | None:
        if isinstance(node, exp.Column):
            return self._column_type(node)
        if isinstance(node, exp.Subquery) and isinstance(inner := node.unnest(), exp.Select) and not inner.is_star:
            return self.type_of(inner.expressions[0].unalias())
        if isinstance(node, exp.Paren):
            return self.type_of(node.this)
        if (value := whole_literal(node)) is not None and abs(value) < 2**31:
            return IntegerType()
        # With NULLs for its columns, a part needs neither its tables nor its groups.
        windows = node.parent_select and node.find(exp.Window) and node.parent_select.args.get("windows")
        named = " window " + ", ".join(self.of(window, self._stand_in) for window in windows) if windows else ""
        return self.type_from(
            f"select {self.of(node, lambda part: None if part is node else self._stand_in(part))}{named}"
        )

    def _stand_in(self, node: exp.Expr) -> str | None:
        if isinstance(node, exp.In | exp.Exists) and node.find(exp.Select):
            return "true"
        is_known = isinstance(node, exp.Column | exp.Subquery) or ("type" in node.meta and not node.is_number)
        found = self.type_of(node) if is_known else None
        # A struct names its fields after its columns.
        is_field = isinstance(node, exp.Column) and is_call(node.parent, "struct")
        return null_of(found) + (f" as {quoted(node.name)}" if is_field else "") if found else None

    def _column_type(self, column: exp.Column) -> DataType | None:
        around: exp.Expr = column
        while function := around.find_ancestor(exp.Lambda):
            if column.parts[0].name.lower() in [variable.name.lower() for variable in function.expressions]:
                return self._variable_type(column, function)
            around = function
        if self.frame is not None:
            if plain := [field for field in self.frame.schema if field.name == column.name and not column.table]:
                return plain[0].dataType
            with suppress(*ENGINE_ERRORS):
                return self.frame.select(F.expr(self.written(column))).schema[0].dataType
        if isinstance(pivot := column.find_ancestor(exp.Pivot, exp.Select), exp.Pivot):
            return self.type_from(self.before(pivot, self.written(column)))
        for select in selects_around(column):
            # The name of a result wins in `order by` and `having`, and a table's column everywhere else.
            clause = column.find_ancestor(exp.Order, exp.Having, exp.Select, exp.Window)
            is_late = clause and clause.parent is select and not isinstance(column.parent, exp.Func)
            result = self._result_named(column, select)
            if result and is_late and isinstance(clause, exp.Order | exp.Having):
                return self.type_of(result)
            if found := self.type_from(self.over(select, self.written(column))) or (result and self.type_of(result)):
                return found
        return None

    def _variable_type(self, column: exp.Column, function: exp.Lambda) -> DataType | None:
        call = function.parent
        assert call is not None
        arguments = [self.type_of(each) for each in call.iter_expressions() if not isinstance(each, exp.Lambda)]
        name = "transform" if isinstance(call, exp.Transform) else call.name
        typed = zip(function.expressions, variable_types(name, arguments), strict=False)
        variables = ", ".join(f"{null_of(type)} as {quoted(variable.name)}" for variable, type in typed if type)
        return self.type_from(f"select {self.written(column)} from (select {variables})")

    def _result_named(self, column: exp.Column, select: exp.Select) -> exp.Expr | None:
        for item in select.expressions:
            if item.alias.lower() == column.name.lower() and not column.table and item.this.meta.get("done"):
                return item.this
        return None

    def written(self, node: exp.Expr) -> str:
        return self.sql[slice(*node.meta["span"])]

    def over(self, select: exp.Select, items: str) -> str:
        """A query for other items from the same tables."""
        tables = [select.args.get("from_"), *(select.args.get("joins") or []), *(select.args.get("laterals") or [])]
        placed = sorted((part for part in tables if part), key=lambda part: part.meta["span"])
        return self._at(select, f"select {items} {' '.join(map(self.of, placed))}")

    def before(self, pivot: exp.Pivot, items: str) -> str:
        """A query for items from the rows that go into a pivot."""
        table, end = pivot.parent, pivot.meta["span"][0]
        assert table is not None
        parts = [part for part in placed_below(table) if part.meta["span"][0] < end]
        return self._at(pivot, f"select {items} from {self.spliced((table.meta['beginning'], end), parts)}")

    def _at(self, node: exp.Expr, query: str) -> str:
        """The query with the `with` clauses that the node sees."""
        for clause, ctes in visible_ctes(node):
            query = f"with {'recursive ' * clause.recursive}{', '.join(map(self.of, ctes))} select * from ({query})"
        return query


def selects_around(node: exp.Expr) -> Iterator[exp.Select]:
    while select := node.parent_select:
        yield select
        node = select
