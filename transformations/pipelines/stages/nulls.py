from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from transformations.pipelines.columns import quoted
from transformations.pipelines.fields import ColumnName, ColumnNames, Config
from transformations.pipelines.stage import Transform
from transformations.pipelines.stages import casts

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from transformations.pipelines.context import Context


class Fill(Config):
    column: ColumnName = Field(title="Column", description="A column of the input.")
    value: str = Field(title="Value", description="It must fit the column's type, such as `0` or `2027-01-31`.")


class FillNullsConfig(Config):
    columns: list[Fill] = Field(min_length=1, title="Columns", description="What to put in place of each one's nulls.")


class FillNulls(Transform[FillNullsConfig]):
    """Replaces nulls with a value."""

    type_name = "fill_nulls"
    label = "Fill nulls"
    keeps_order = True

    def transform(self, context: Context) -> DataFrame:
        filled = {}
        for index, fill in enumerate(self.config.columns):
            column = context.find(fill.column, f"columns.{index}.column")
            with context.checking(f"columns.{index}.value"):
                value = casts.constant(context, fill.value, column.dataType)
                filled[column.name] = context.sql(f"coalesce({quoted(column.name)}, {value})")
        context.stop_if_faulty()
        return context.input.withColumns(filled)

    def depends_on_type(self, column: str) -> bool:
        return False


class DropNullsConfig(Config):
    columns: ColumnNames = Field([], title="Columns", description="The columns to look at; all unless set.")
    when: Literal["any", "all"] = Field("any", title="When", description="Drop a row if any of them is null, or all.")


class DropNulls(Transform[DropNullsConfig]):
    """Drops the rows that have nulls. To set them aside instead, use an expect stage."""

    type_name = "drop_nulls"
    label = "Drop nulls"
    keeps_order = True

    def transform(self, context: Context) -> DataFrame:
        from pyspark.sql import functions as F

        columns = context.columns(self.config.columns or context.column_names, "columns")
        nulls = F.array(*(column.isNull() for column in columns))
        kept = ~F.array_contains(nulls, True) if self.config.when == "any" else F.array_contains(nulls, False)
        return context.input.filter(kept)
