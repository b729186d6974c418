"""The stages that make one row of many."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from jobsite.core.faults import Invalid
from transformations.pipelines.columns import family, lowered, quoted
from transformations.pipelines.fields import ColumnName, ColumnNames, Config, Text
from transformations.pipelines.sql_text import quoted_text
from transformations.pipelines.stage import Postponed, Transform, Wanted
from transformations.pipelines.stages import casts

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame
    from pyspark.sql.types import StructField

    from transformations.pipelines.context import Context

Function = Literal["count", "count_distinct", "sum", "avg", "min", "max", "median", "stddev"]
NEED_NUMBERS = ("sum", "avg", "median", "stddev")
EXTREMES = ("min", "max")
MOST_PIVOT_VALUES = 1000


def aggregated(context: Context, function: Function, source: StructField | None, only: str = "") -> Column:
    """`function` over a column (or the rows), optionally over `only` some rows."""
    if source is None and function != "count":
        raise Invalid(f"`{function}` needs a column.")
    if source and function in NEED_NUMBERS and family(source.dataType) not in ("number", "void"):
        kind = source.dataType.simpleString()
        raise Invalid(f"`{function}` needs numbers, and `{source.name}` is of type `{kind}`.", hint="Cast it first.")
    value = quoted(source.name) if source else "1"
    value = f"if({only}, {value}, null)" if only else value
    if function in ("median", "stddev"):
        value = f"cast({value} as double)"
    call = f"count(distinct {value})" if function == "count_distinct" else f"{function}({value})"
    return context.sql(call, over_groups=True)


class Measure(Config):
    function: Function = Field(title="Function", description="Nulls are left out.")
    column: ColumnName | None = Field(None, title="Column", description="Without one, `count` counts rows.")
    name: Text | None = Field(None, title="Name", description="Such as `sum_price` unless set.")


class AggregateConfig(Config):
    group_by: ColumnNames = Field([], title="Group by", description="Without any, all rows are one group.")
    measures: list[Measure] = Field(min_length=1, title="Measures", description="What to work out for each group.")


class Aggregate(Transform[AggregateConfig]):
    """Gives one row for each group of rows."""

    type_name = "aggregate"
    label = "Aggregate"

    def transform(self, context: Context) -> DataFrame:
        keys, measures = context.keys(self.config.group_by, "group_by"), []
        for index, measure in enumerate(self.config.measures):
            field = f"measures.{index}.column"
            source = context.find(measure.column, field) if measure.column else None
            name = measure.name or (f"{measure.function}_{source.name}" if source else measure.function)
            with context.checking(field):
                measures.append(aggregated(context, measure.function, source).alias(name))
        context.stop_if_faulty()
        return context.input.groupBy(keys).agg(*measures)

    def columns_needed(self, wanted: Wanted) -> Wanted:
        return lowered(*self.config.group_by, *(measure.column for measure in self.config.measures))

    def orders_by(self, column: str, texts: set[str]) -> bool:
        return column in lowered(*(each.column for each in self.config.measures if each.function in EXTREMES))


class PivotConfig(Config):
    group_by: ColumnNames = Field([], title="Rows", description="The result has one row for each group.")
    column: ColumnName = Field(title="Columns from", description="Each of its values becomes a column.")
    function: Function = Field("sum", title="Function", description="What to work out for each cell.")
    value: ColumnName | None = Field(None, title="Of", description="The column to aggregate; `count` needs none.")
    values: list[Text] = Field(
        [],
        max_length=MOST_PIVOT_VALUES,
        title="Values",
        description="The columns to make; `null` stands for null. Unless set, they are known only when it runs.",
    )


class Pivot(Transform[PivotConfig]):
    """Turns the values of a column into columns. If the values are listed, a row with another is rejected."""

    type_name = "pivot"
    label = "Pivot"
    has_error_output = True

    def transform(self, context: Context) -> DataFrame:
        config = self.config
        keys = context.keys(config.group_by, "group_by")
        pivot = context.find(config.column, "column")
        source = context.find(config.value, "value") if config.value else None
        if pivot.dataType.typeName() in ("float", "double") or family(pivot.dataType) == "nested":
            context.fault(f"The values of `{pivot.name}` cannot name columns.", "column", "Cast it first.")
        with context.checking("value"):
            aggregated(context, config.function, source)
        text = f"coalesce(cast({quoted(pivot.name)} as string), 'null')"
        label = context.sql(text)
        if config.values:
            unlisted = ~label.isin(config.values)
            frame = context.reject(context.input, [casts.failure(label, unlisted, pivot.name, "a listed value")])
        else:
            frame = context.keep(context.reject(context.input, []))
        cells = [
            aggregated(context, config.function, source, f"{text} = {quoted_text(name)}").alias(name or "empty")
            for name in config.values or self.values_in(context, frame, label)
        ]
        return frame.groupBy(keys).agg(*cells) if cells else frame.select(keys)

    def values_in(self, context: Context, frame: DataFrame, label: Column) -> list[str]:
        if not context.computing:
            raise Postponed("Its columns depend on the data. List the values to have them known now.")
        found = frame.select(label.alias("label")).distinct().limit(MOST_PIVOT_VALUES + 1).collect()
        if len(found) > MOST_PIVOT_VALUES:
            raise Invalid(f"`{self.config.column}` has more than {MOST_PIVOT_VALUES:,} values.", "column")
        return sorted(row[0] for row in found)

    def columns_needed(self, wanted: Wanted) -> Wanted:
        return lowered(*self.config.group_by, self.config.column, self.config.value)

    def orders_by(self, column: str, texts: set[str]) -> bool:
        return self.config.function in EXTREMES and column in lowered(self.config.value)
