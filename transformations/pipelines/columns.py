"""Column names and types, as stages compare and show them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from transformations.pipelines.protocol import Column

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql.types import DataType, StructType

# How the names of our own working columns start.
HIDDEN = "__jobsite_"
# Carries a row's place in a sorted result through the stages that work row by row.
POSITION = HIDDEN + "position"
WHOLE = ("byte", "short", "integer", "long")
FAMILIES = {
    **dict.fromkeys([*WHOLE, "float", "double", "decimal"], "number"),
    **dict.fromkeys(["date", "timestamp", "timestamp_ntz"], "time"),
    **dict.fromkeys(["array", "map", "struct"], "nested"),
}


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def table_name(input_name: str) -> str:
    """What SQL calls an input."""
    return input_name.replace(".", "_")


def family(type: DataType) -> str:
    """Types of one family mix in the same way on both engines."""
    return FAMILIES.get(type.typeName(), type.typeName())


def lowered(*names: str | None) -> frozenset[str]:
    return frozenset(name.lower() for name in names if name)


def described(schema: StructType) -> list[Column]:
    return [Column(name=field.name, type=field.dataType.simpleString()) for field in schema]


def spark_schema(schema: pa.Schema) -> StructType:
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(schema, prefer_timestamp_ntz=True).toNullable()
