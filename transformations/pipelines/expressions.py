"""Turning the names and the SQL in a stage's settings into columns of its inputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, DataType, NullType, StructField

from jobsite.core.faults import Fault, Invalid, Refusal
from transformations.pipelines import engine_errors, mistakes, proven
from transformations.pipelines.columns import POSITION, quoted
from transformations.pipelines.stage import Postponed, SailFailed


class Expressions:
    """A check records its fault and lets the stage go on to find more."""

    sees_all_columns = False

    def __init__(self, on_sail: bool) -> None:
        self.on_sail = on_sail
        self.frames: dict[str, DataFrame | None] = {}
        self.faults: list[Fault] = []

    @property
    def inputs(self) -> dict[str, DataFrame]:
        """By name, in the order they were connected. Raises Postponed if the columns of one are not known yet."""
        for name, frame in self.frames.items():
            if frame is None:
                raise Postponed(f"The columns of `{name}` are not known yet.")
        return {name: frame for name, frame in self.frames.items() if frame is not None}

    @property
    def input(self) -> DataFrame:
        return next(iter(self.inputs.values()))

    @property
    def column_names(self) -> list[str]:
        return [name for name in self.input.columns if name != POSITION]

    def fault(self, message: str, field: str | None = None, hint: str | None = None) -> None:
        self.faults.append(Fault(message, field, hint=hint))

    def stop_if_faulty(self) -> None:
        if self.faults:
            raise Invalid.of([])

    @contextmanager
    def checking(self, field: str | None, frame: DataFrame | None = None) -> Iterator[None]:
        """Record a refusal or an engine's error from the block as a fault of `field`."""
        try:
            yield
        except Refusal as error:
            self.faults += [replace(fault, field=fault.field or field) for fault in error.faults]
        except engine_errors.ENGINE_ERRORS as error:
            self.engine_failed(error, field, frame)

    def engine_failed(self, error: Exception, field: str | None, frame: DataFrame | None) -> None:
        if self.on_sail:
            # Only Apache Spark's errors count: Sail also fails on what it merely lacks.
            raise SailFailed(engine_errors.gist(str(error))) from error
        frames = self.frames.values() if frame is None else [frame]
        columns = [name for each in frames if each is not None for name in each.columns if name != POSITION]
        self.faults.append(engine_errors.explain(error, columns, field, self.sees_all_columns))

    def find(self, name: str, field: str, frame: DataFrame | None = None) -> StructField:
        """The column that a setting names, in any letter case. A missing one is a fault, and has the type void."""
        columns = fields_of(self.input if frame is None else frame)
        if name.lower() in columns:
            return columns[name.lower()]
        names = [column.name for column in columns.values()]
        self.faults.append(engine_errors.no_column(name, names, field, self.sees_all_columns))
        return StructField(name, NullType())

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
        return proven.expression(text, scope_of(frames or (self.input,), self.sees_all_columns), over_groups).sql

    def expression(self, sql: str, field: str, frame: DataFrame | None = None, condition: bool = False) -> Column:
        """A user's SQL expression over the input (or `frame`), checked."""
        frame = self.input if frame is None else frame
        with self.checking(field, frame):
            names = [column.name for column in fields_of(frame).values()]
            mistakes.check_expression(sql, names, sure_of_functions=self.on_sail)
            with mistakes.needing_backticks(sql, names):
                if self.on_sail:
                    value = proven.expression(sql, scope_of((frame,), self.sees_all_columns))
                    sql, found = value.sql, value.type
                else:
                    found = self.type_on_spark(sql, frame)
            if condition and found not in (BooleanType(), NullType()):
                hint = "Compare it with something, as in `amount > 0`."
                raise Invalid(f"A condition must be true or false, and this is `{found.simpleString()}`.", hint=hint)
            return F.expr(sql).cast("boolean") if condition else F.expr(sql)
        return F.lit(None).cast("boolean") if condition else F.lit(None)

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


@lru_cache(16)
def fields_of(frame: DataFrame) -> dict[str, StructField]:
    """By name in lower case. PySpark makes a copy of the whole schema each time that it is asked for."""
    return {field.name.lower(): field for field in frame.schema if field.name != POSITION}


@lru_cache(16)
def scope_of(frames: tuple[DataFrame, ...], complete: bool) -> proven.Scope:
    return proven.scope_of([field for frame in frames for field in fields_of(frame).values()], complete)
