"""The stages' casts, as SQL. They give null where a value does not fit."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from jobsite.core.faults import Invalid
from transformations.pipelines.columns import family, quoted
from transformations.pipelines.sql_text import quoted_text

if TYPE_CHECKING:
    from pyspark.sql import Column, SparkSession
    from pyspark.sql.types import DataType, StructField

    from transformations.pipelines.context import Context

DAY = "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
CLOCK = r"[ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,9})?)?"
ZONE = "(Z|[+-][0-9]{2}:[0-9]{2})"
DIGITS = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)"
REAL = f"{DIGITS}([eE][+-]?[0-9]+)?|NaN|[+-]?Infinity"
# Spark alone would take more, such as `2024` for a date or `1f` for a number.
SPELLINGS = {
    "float": REAL,
    "double": REAL,
    "decimal": DIGITS,
    "date": f"{DAY}({CLOCK}{ZONE}?)?",
    "timestamp": f"{DAY}({CLOCK}{ZONE}?)?",
    "timestamp_ntz": f"{DAY}({CLOCK})?",
}
START, END = r"\A", r"\z"
MIXING = [{"number", "boolean"}, {"time"}]


def tried(value: str, source: DataType, target: DataType, name: str) -> str:
    """To any type but text. Raises Invalid if none of the column's values could fit."""
    pair, type = {family(source), family(target)}, target.simpleString()
    if not pair & {"string", "void"} and not any(pair <= group for group in MIXING):
        raise Invalid(f"`{name}` is of type `{source.simpleString()}`, which cannot become `{type}`.")
    if family(source) == "string":
        value = f"trim({value})"
        if spelling := SPELLINGS.get(target.typeName()):
            value = f"if({value} rlike {quoted_text(f'{START}({spelling}){END}')}, {value}, null)"
        if target.typeName() == "date":
            value = f"regexp_replace({value}, '[ T].*', '')"
    return f"try_cast({value} as {type})"


def as_text(context: Context, source: StructField, only: Column | None = None) -> Column:
    """A double is written as Python does, without Java's `1.0E7`. With `only`, other rows' values may be null."""
    from pyspark.sql import functions as F

    from transformations.pipelines.stages.arrow_functions import double_speller

    if family(source.dataType) == "nested":
        return context.sql(f"to_json({quoted(source.name)})")
    if source.dataType.typeName() not in ("float", "double"):
        return context.sql(f"cast({quoted(source.name)} as string)")
    value = context.column(source) if only is None else F.when(only, context.column(source))
    return F.arrow_udf(double_speller(), "string")(value.cast("string"))  # type: ignore[call-overload]


def failure(text: Column, failed: Column, name: str, expected: str) -> Column:
    """The reason to reject a row."""
    from pyspark.sql import functions as F

    return F.when(failed, F.concat(F.lit(f"`{name}` holds `"), text, F.lit(f"`, which is not {expected}.")))


def column_failure(context: Context, source: StructField, result: Column, expected: str) -> Column:
    """For a row whose value in `source` became a null `result`."""
    failed = context.column(source).isNotNull() & result.isNull()
    return failure(as_text(context, source, failed), failed, source.name, expected)


def constant(context: Context, text: str, target: DataType) -> str:
    """A setting's text as a value of a column's type. Raises Invalid if it is none."""
    from pyspark.sql.types import StringType

    if family(target) in ("string", "void"):
        return quoted_text(text)
    value = tried(quoted_text(text), StringType(), target, text)
    if family(target) == "nested" or is_null(context.spark, context.translated(value)):
        raise Invalid(f"`{text}` does not fit the type of this column.")
    return value


@lru_cache(1024)
def is_null(spark: SparkSession, sql: str) -> bool:
    from pyspark.sql import functions as F

    return bool(spark.range(1).select(F.expr(sql).isNull()).collect()[0][0])
