"""The stages that put rows in order, or choose among them by one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from transformations.pipelines.columns import POSITION, lowered
from transformations.pipelines.fields import ColumnName, ColumnNames, Config, WholeNumber
from transformations.pipelines.stage import Transform, Wanted

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

    from transformations.pipelines.context import Context

LARGEST_LIMIT = 2**31 - 1


class SortKey(Config):
    column: ColumnName = Field(title="Column", description="A column of the input.")
    descending: bool = Field(False, title="Descending", description="Largest first. Nulls come last either way.")


def sort_order(context: Context, keys: list[SortKey], field: str) -> list[Column]:
    """The keys, and then the order that the rows already have, if any."""
    from pyspark.sql import functions as F

    order = []
    for index, key in enumerate(keys):
        column = context.key(key.column, f"{field}.{index}.column")
        order.append(column.desc_nulls_last() if key.descending else column.asc_nulls_last())
    context.stop_if_faulty()
    return order + ([F.col(POSITION)] if POSITION in context.input.columns else [])


class SortConfig(Config):
    by: list[SortKey] = Field([], title="Sort by", description="Later columns settle ties.")
    limit: WholeNumber | None = Field(None, title="Limit", description="Keep only this many rows.")


class Sort(Transform[SortConfig]):
    """Sorts rows, keeps the first few, or both. The order lasts through row-by-row stages and into a sink."""

    type_name = "sort"
    label = "Sort and limit"
    keeps_order = True
    sorted = False

    def transform(self, context: Context) -> DataFrame:
        if not self.config.by and self.config.limit is None:
            context.fault("There is nothing to do.", "by", "Choose a column to sort by, or a limit.")
        if int(self.config.limit or 0) > LARGEST_LIMIT:
            context.fault(f"A limit can be at most {LARGEST_LIMIT:,}.", "limit")
        order = sort_order(context, self.config.by, "by")
        self.sorted = bool(order)
        frame = context.input.orderBy(order) if order else context.input
        return (frame if self.config.limit is None else frame.limit(int(self.config.limit))).drop(POSITION)

    def sorts(self) -> bool:
        return self.sorted

    def columns_needed(self, wanted: Wanted) -> Wanted:
        return None if wanted is None else wanted | lowered(*(key.column for key in self.config.by))

    def orders_by(self, column: str, texts: set[str]) -> bool:
        return column in lowered(*(key.column for key in self.config.by))


class DeduplicateConfig(Config):
    columns: ColumnNames = Field(
        [], title="Key", description="Rows that agree in these are duplicates; all unless set."
    )
    keep_first_by: list[SortKey] = Field(
        [],
        title="Keep the first by",
        description="Which duplicate stays. Any may, unless this or a sort above decides.",
    )


class Deduplicate(Transform[DeduplicateConfig]):
    """Keeps one row of each set of duplicates."""

    type_name = "deduplicate"
    label = "Deduplicate"
    keeps_order = True

    def transform(self, context: Context) -> DataFrame:
        from pyspark.sql import Window
        from pyspark.sql import functions as F

        key = context.keys(self.config.columns or context.column_names, "columns")
        order = sort_order(context, self.config.keep_first_by, "keep_first_by")
        if not order and not self.config.columns:
            return context.input.select(key).distinct()
        rank = F.row_number().over(Window.partitionBy(key).orderBy(order or key))
        return context.filter(rank == 1)

    def depends_on_type(self, column: str) -> bool:
        return not self.config.columns or super().depends_on_type(column)

    def orders_by(self, column: str, texts: set[str]) -> bool:
        return column in lowered(*(key.column for key in self.config.keep_first_by))
