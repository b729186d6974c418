"""Turning the names and the SQL in a stage's settings into columns of its inputs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, DataType, NullType, StructField

from jobsite.core.faults import Fault, Invalid, Refusal
from transformations.pipelines import engine_errors, mistakes, proven
from transformations.pipelines.columns import quoted
from transformations.pipelines.stage import Postponed, SailFailed
from transformations.pipelines.tables import Table


class Typed(NamedTuple):
    sql: str
    type: DataType


class Expressions:
    """A check records its fault and lets the stage go on to find more."""

    sees_all_columns = False

    def __init__(self, on_sail: bool) -> None:
        self.on_sail = on_sail
        # The inputs by name, in the order they were connected. None stands for one whose columns are not known yet.
        self.tables: dict[str, Table | None] = {}
        self.faults: list[Fault] = []
        self._by_frames: dict[tuple[DataFrame, ...], Table] = {}

    @property
    def known_tables(self) -> dict[str, Table]:
        """All of them. Raises Postponed if the columns of one are not known yet."""
        for name, table in self.tables.items():
            if table is None:
                raise Postponed(f"The columns of `{name}` are not known yet.")
        return {name: table for name, table in self.tables.items() if table}

    def table(self, *frames: DataFrame) -> Table:
        """The first input, or the columns of these frames together."""
        if not frames:
            return next(iter(self.known_tables.values()))
        if frames not in self._by_frames:
            together = [field for frame in frames for field in self.table(frame).fields] if frames[1:] else None
            self._by_frames[frames] = Table.of(frames[0], together)
        return self._by_frames[frames]

    @property
    def inputs(self) -> dict[str, DataFrame]:
        return {name: self._frame_of(table) for name, table in self.known_tables.items()}

    @property
    def input(self) -> DataFrame:
        return self._frame_of(self.table())

    def _frame_of(self, table: Table) -> DataFrame:
        self._by_frames[table.frame,] = table
        return table.frame

    def renamed(self, table: Table, names: Iterable[str]) -> DataFrame:
        """Like `frame.toDF`, without losing what is known of the columns."""
        fields = [StructField(name, field.dataType) for name, field in zip(names, table.fields, strict=True)]
        return self._frame_of(Table.of(table.frame.toDF(*(field.name for field in fields)), fields))

    @property
    def column_names(self) -> list[str]:
        return list(self.table().names)

    def fault(self, message: str, field: str | None = None, hint: str | None = None) -> None:
        self.faults.append(Fault(message, field, hint=hint))

    def stop_if_faulty(self) -> None:
        if self.faults:
            raise Invalid.of([])

    @contextmanager
    def checking(self, field: str | None, table: Table | None = None) -> Iterator[None]:
        """Record a refusal or an engine's error from the block as a fault of `field`."""
        try:
            yield
        except Refusal as error:
            self.faults += [replace(fault, field=fault.field or field) for fault in error.faults]
        except engine_errors.ENGINE_ERRORS as error:
            self.engine_failed(error, field, table)

    def engine_failed(self, error: Exception, field: str | None, table: Table | None) -> None:
        if self.on_sail:
            # Only Apache Spark's errors count: Sail also fails on what it merely lacks.
            raise SailFailed(engine_errors.gist(str(error))) from error
        columns = [name for each in ([table] if table else self.tables.values()) if each for name in each.names]
        self.faults.append(engine_errors.explain(error, columns, field, self.sees_all_columns))

    def find(self, name: str, field: str, among: DataFrame | Table | None = None) -> StructField:
        """The column that a setting names, in any letter case. A missing one is a fault, and has the type void."""
        table = self._table_of(among)
        if name.lower() in table.by_name:
            return table.by_name[name.lower()]
        self.faults.append(engine_errors.no_column(name, table.names, field, self.sees_all_columns))
        return StructField(name, NullType())

    def _table_of(self, among: DataFrame | Table | None) -> Table:
        return self.table() if among is None else among if isinstance(among, Table) else self.table(among)

    def column(self, name: str | StructField, field: str = "") -> Column:
        found = self.find(name, field) if isinstance(name, str) else name
        return F.lit(None) if found.dataType == NullType() else F.col(quoted(found.name))

    def columns(self, names: list[str], field: str) -> list[Column]:
        return [self.column(name, f"{field}.{index}") for index, name in enumerate(names)]

    def key(self, name: str | StructField, field: str = "") -> Column:
        """A column to sort, group or tell rows apart by."""
        found = self.find(name, field) if isinstance(name, str) else name
        if not self.on_sail or found.dataType == NullType():
            return self.column(found)
        value = proven.Value(quoted(found.name), found.dataType)
        return self.column(found) if (key := proven.comparable(value)) is value else F.expr(key.sql)

    def keys(self, names: list[str], field: str) -> list[Column]:
        found = [self.find(name, f"{field}.{index}") for index, name in enumerate(names)]
        return [self.key(column).alias(column.name) for column in found]

    def cast(self, source: StructField, type: DataType) -> Column:
        if self.on_sail and not self.faults and source.dataType.simpleString() not in ("void", type.simpleString()):
            return F.expr(proven.cast(proven.Value(quoted(source.name), source.dataType), type).sql)
        return self.column(source).cast(type)

    def sql(self, text: str, *frames: DataFrame, over_groups: bool = False) -> Column:
        """An expression that a stage has written itself, over its input or these frames."""
        return F.lit(None) if self.faults else F.expr(self.translated(text, *frames, over_groups=over_groups))

    def translated(self, text: str, *frames: DataFrame, over_groups: bool = False) -> str:
        if not self.on_sail:
            return text
        return proven.expression(text, self.table(*frames).scope(self.sees_all_columns), over_groups).sql

    def expression(self, sql: str, field: str, frame: DataFrame | None = None, condition: bool = False) -> Column:
        """A user's SQL expression over the input (or `frame`), checked."""
        column = F.expr(self.checked(sql, field, self._table_of(frame), condition).sql)
        return column.cast("boolean") if condition else column

    def checked(self, sql: str, field: str, table: Table, condition: bool = False) -> Typed:
        """The expression as the engine is to get it, with its type. Sail is not asked."""
        with self.checking(field, table):
            mistakes.check_expression(sql, table.names, sure_of_functions=self.on_sail)
            with mistakes.needing_backticks(sql, table.names):
                if self.on_sail:
                    value = proven.expression(sql, table.scope(self.sees_all_columns))
                    sql, found = value.sql, value.type
                else:
                    found = self.type_on_spark(sql, table.frame)
            if condition and found not in (BooleanType(), NullType()):
                message = f"A condition must be true or false, and this is `{found.simpleString()}`."
                raise Invalid(message, hint="Compare it with something, as in `amount > 0`.")
            return Typed(sql, found)
        return Typed("null", NullType())

    def type_on_spark(self, sql: str, frame: DataFrame) -> DataType:
        try:
            # In brackets, `a b` is no longer `a` under another name. Beside a column, an aggregate cannot stand.
            frame.select(F.expr(sql))
            return frame.select(F.expr(f"({sql}\n)"), quoted(frame.columns[0])).schema[0].dataType
        except engine_errors.ENGINE_ERRORS as error:
            if engine_errors.UNGROUPED.search(str(error)):
                raise Invalid.of([engine_errors.many_rows("A function in this")]) from None
            if "PARSE_SYNTAX_ERROR" in str(error):
                raise Invalid.of([engine_errors.explain(error)]) from None
            raise
