"""Casts that give the same value on both engines, or null on both."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from jobsite.core.faults import Invalid
from transformations.pipelines.columns import family

if TYPE_CHECKING:
    from pyspark.sql import Column, SparkSession
    from pyspark.sql.types import DataType

DAY = "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
CLOCK = r"[ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,9})?)?"
ZONE = "(Z|[+-][0-9]{2}:[0-9]{2})"
DIGITS = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)"
REAL = f"{DIGITS}([eE][+-]?[0-9]+)?|NaN|[+-]?Infinity"
# Each engine accepts some text of its own, such as `on` for true or `2024` for a date. We accept neither's.
SPELLINGS = {
    "boolean": "(?i)true|false|t|f|yes|no|y|n|1|0",
    "float": REAL,
    "double": REAL,
    "decimal": DIGITS,
    "date": f"{DAY}({CLOCK}{ZONE}?)?",
    "timestamp": f"{DAY}({CLOCK}{ZONE}?)?",
    "timestamp_ntz": f"{DAY}({CLOCK})?",
}
MIXING = [{"number", "boolean"}, {"time"}]


@lru_cache(64)
def type_named(spark: SparkSession, name: str) -> DataType:
    from pyspark.sql import functions as F

    return spark.range(0).select(F.lit(None).cast(name)).schema[0].dataType


def try_cast(value: Column, source: DataType, target: DataType, name: str) -> Column:
    """Null where a value does not fit. Raises Invalid if none of the column's could."""
    from pyspark.sql import functions as F

    pair = {family(source), family(target)}
    if not pair & {"string", "void"} and not any(pair <= group for group in MIXING):
        raise Invalid(f"`{name}` is of type `{source.simpleString()}`, which cannot become `{target.simpleString()}`.")
    if family(source) == "nested":
        return F.to_json(value)
    if source.typeName() in ("float", "double") and family(target) == "string":
        # One engine would write 1.0E7 and the other 10000000.0.
        spell = F.udf(lambda text: text and repr(float(text)).replace("nan", "NaN").replace("inf", "Infinity"))
        return spell(value.cast("string"))
    if pair == {"number", "boolean"}:
        return value != 0 if family(target) == "boolean" else value.cast("int").try_cast(target)
    if family(source) != "string":
        return value.try_cast(target)
    text = F.trim(value)
    if spelling := SPELLINGS.get(target.typeName()):
        text = F.when(text.rlike(rf"\A({spelling})\z"), text)
    if target.typeName() == "date":
        text = F.regexp_replace(text, "[ T].*", "")
    return text.try_cast(target)


def failure(value: Column, result: Column, name: str, expected: str) -> Column:
    """The reason to reject a row whose `value` became null."""
    from pyspark.sql import functions as F

    words = F.concat(F.lit(f"`{name}` holds `"), value.cast("string"), F.lit(f"`, which is not {expected}."))
    return F.when(value.isNotNull() & result.isNull(), words)


@lru_cache(1024)
def constant(spark: SparkSession, text: str, target: DataType) -> Column:
    """A setting's text as a value of a column's type. Raises Invalid if it is none."""
    from pyspark.sql import functions as F
    from pyspark.sql.types import StringType

    if family(target) in ("string", "void"):
        return F.lit(text)
    value = try_cast(F.lit(text), StringType(), target, text)
    if family(target) == "nested" or spark.range(1).select(value.isNull()).collect()[0][0]:
        raise Invalid(f"`{text}` does not fit the type of this column.")
    return value
