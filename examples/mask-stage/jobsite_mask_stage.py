from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from transformations.pipelines.fields import ColumnName, Config
from transformations.pipelines.stage import Transform

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from transformations.pipelines.context import Context


class MaskConfig(Config):
    column: ColumnName = Field(title="Column", description="The text to hide.")
    shown: int = Field(4, ge=0, title="Shown", description="How many characters stay readable at the end.")


class Mask(Transform[MaskConfig]):
    """Hides all but the end of a text. A row whose text is too short to hide is rejected."""

    type_name = "mask"
    label = "Mask"
    has_error_output = True
    keeps_order = True

    def transform(self, context: Context) -> DataFrame:
        from pyspark.sql import functions as F

        column = context.find(self.config.column, "column")
        text = context.column(column).cast("string")
        too_short = F.when(F.length(text) <= self.config.shown, F.lit(f"`{column.name}` is too short to hide."))
        masked = F.concat(F.lit("****"), F.right(text, F.lit(self.config.shown)))
        return context.reject(context.input, [too_short]).withColumn(column.name, masked)
