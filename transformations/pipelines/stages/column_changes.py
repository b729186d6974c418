"""The stages that change columns, row by row."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from transformations.pipelines.columns import family, lowered, quoted
from transformations.pipelines.fields import ColumnName, ColumnNames, Config, Text, TypeName
from transformations.pipelines.sql_text import quoted_text
from transformations.pipelines.stage import Transform, Wanted
from transformations.pipelines.stages import casts
from transformations.reader.options import FIRST_SHORT_YEAR, SHORT_YEARS

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from transformations.pipelines.context import Context


class Selection(Config):
    column: ColumnName = Field(title="Column", description="A column of the input.")
    name: Text | None = Field(None, title="New name", description="It keeps its name unless this is set.")
    type: TypeName | None = Field(None, title="New type", description="It keeps its type unless this is set.")


class SelectConfig(Config):
    columns: list[Selection] = Field([], title="Columns", description="The columns to keep, rename or cast, in order.")
    keep_others: bool = Field(
        False, title="Keep the others", description="Keep the columns not listed too, all in the input's order."
    )
    drop: ColumnNames = Field([], title="Drop", description="Leave these out, and keep the others.")


class Select(Transform[SelectConfig]):
    """Picks, renames and casts columns. A row whose value is out of range or unreadable as the new type is rejected.

    A number cast to a whole type loses its fraction, so 2.99 becomes 2, and one cast to a `decimal` is rounded.
    """

    type_name = "select"
    label = "Select, rename, cast"
    has_error_output = True
    keeps_order = True

    def transform(self, context: Context) -> DataFrame:
        chosen, reasons = [], []
        for index, item in enumerate(self.config.columns):
            source = context.find(item.column, f"columns.{index}.column")
            result = context.column(source)
            with context.checking(f"columns.{index}.type"):
                target = context.type_named(item.type) if item.type else source.dataType
                if target != source.dataType and family(target) == "string":
                    result = casts.as_text(context, source)
                elif target != source.dataType:
                    result = context.sql(casts.tried(quoted(source.name), source.dataType, target, source.name))
                    reasons.append(casts.column_failure(context, source, result, f"a valid {item.type}"))
            chosen.append((source.name, result.alias(item.name or source.name)))
        dropped = {context.find(name, f"drop.{index}").name for index, name in enumerate(self.config.drop)}
        if self.config.keep_others or dropped:
            listed = dropped | {name for name, _ in chosen}
            chosen += [(name, context.column(name)) for name in context.column_names if name not in listed]
            places = {name: index for index, name in enumerate(context.column_names)}
            chosen.sort(key=lambda pair: places.get(pair[0], 0))
        if not chosen:
            context.fault("No column is left.", "columns", "Choose at least one.")
        return context.select(context.reject(context.input, reasons), [column for _, column in chosen])

    def columns_needed(self, wanted: Wanted) -> Wanted:
        keeps_others = self.config.keep_others or self.config.drop
        return None if keeps_others else lowered(*(item.column for item in self.config.columns))

    def depends_on_type(self, column: str) -> bool:
        return False

    def successors(self, column: str) -> list[str]:
        return self._successors.get(column, [column])

    @cached_property
    def _successors(self) -> dict[str, list[str]]:
        """Of the columns that are listed, or whose names are taken."""
        found: dict[str, list[str]] = {name: [] for name in lowered(*(item.name for item in self.config.columns))}
        for item in self.config.columns:
            names = found.setdefault(item.column.lower(), [])
            names += [] if item.type else [(item.name or item.column).lower()]
        return found


class DateFormatConfig(Config):
    column: ColumnName = Field(
        title="Column", description="Text or numbers to read as times, or times to write as text."
    )
    from_format: Text | None = Field(
        None,
        title="Written as",
        description=f"How the column's values are written, such as `dd/MM/yyyy HH:mm`. {SHORT_YEARS}",
    )
    to: Literal["date", "timestamp", "text"] = Field("date", title="Make it", description="The type of the result.")
    to_format: Text | None = Field(
        None, title="Write as", description="How to write the text, such as `MMM yyyy`. Setting it makes text."
    )
    name: Text | None = Field(None, title="New column", description="The column is replaced unless this is set.")


class DateFormat(Transform[DateFormatConfig]):
    """Reads dates and times from text, or writes them as text. A row whose value cannot be read is rejected."""

    type_name = "date_format"
    label = "Date format"
    has_error_output = True
    keeps_order = True

    def transform(self, context: Context) -> DataFrame:
        from pyspark.sql.types import StringType, TimestampType

        config = self.config
        source = context.find(config.column, "column")
        time, kind = quoted(source.name), family(source.dataType)
        self.check_formats(context, source.name, kind)
        reasons = []
        if kind != "time":
            text = f"trim(cast({time} as string))"
            if config.from_format:
                time = time_by_format(text, config.from_format)
            else:
                time = casts.tried(text, StringType(), TimestampType(), source.name)
            expected = f"written as `{config.from_format or 'yyyy-MM-dd'}`"
            reasons.append(casts.column_failure(context, source, context.sql(time), expected))
        if config.to_format:
            result = context.sql(f"date_format({time}, {quoted_text(config.to_format)})")
        else:
            result = context.sql(f"cast({time} as {config.to.replace('text', 'string')})")
        return context.reject(context.input, reasons).withColumn(config.name or source.name, result)

    def check_formats(self, context: Context, column: str, kind: str) -> None:
        from pyspark.sql import functions as F

        config = self.config
        if kind == "time" and config.from_format:
            context.fault(f"`{column}` holds times already.", "from_format", "Leave this empty.")
        if kind not in ("time", "string", "number", "void"):
            context.fault(f"`{column}` holds neither text, numbers nor times.", "column")
        if context.on_sail or context.computing:
            return
        # Apache Spark looks at a format only when it has a value to use it on.
        trials = {
            "from_format": config.from_format and F.try_to_timestamp(F.lit("1"), F.lit(config.from_format)),
            "to_format": config.to_format and F.date_format(F.current_timestamp(), config.to_format),
        }
        for field, trial in trials.items():
            with context.checking(field):
                if trial is not None:
                    context.spark.range(1).select(trial).collect()

    def columns_needed(self, wanted: Wanted) -> Wanted:
        return None if wanted is None else wanted | lowered(self.config.column)

    def depends_on_type(self, column: str) -> bool:
        return False

    def successors(self, column: str) -> list[str]:
        return [] if column == (self.config.name or self.config.column).lower() else [column]


def time_by_format(text: str, format: str) -> str:
    """Spark puts every two-digit year after 2000. Here it means what it does in a file."""
    time = f"try_to_timestamp({text}, {quoted_text(format)})"
    if "yy" not in re.findall("y+", re.sub("'[^']*'", "", format)):
        return time
    # An offset from UTC can move a time into the year before or after the one that is written.
    year, digits = FIRST_SHORT_YEAR + 100, FIRST_SHORT_YEAR % 100
    is_late = f"{time} >= if({text} like '%{digits}%', timestamp '{year - 1}-12-31', timestamp '{year}-01-02')"
    return f"if({is_late}, {time} - interval 100 years, {time})"
