"""Column names and types, as stages compare and show them."""

from __future__ import annotations

import base64
import datetime
import decimal
import math
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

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
LONGEST_PREVIEW = 1000
LARGEST_EXACT = 2**53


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


def json_rows(table: pa.Table) -> list[dict[str, JsonValue]]:
    columns = [[json_value(python_value(cell)) for cell in column] for column in table.columns]
    return [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]


def python_value(cell: pa.Scalar) -> Any:
    try:
        return cell.as_py()
    except (OverflowError, ValueError):
        return "(out of range)"


def json_value(value: Any) -> JsonValue:
    """A value for a preview: whatever JSON or JavaScript would spoil becomes text, and long values are cut."""
    match value:
        case None | bool():
            return value
        case int():
            return value if abs(value) <= LARGEST_EXACT else str(value)
        case float():
            return value if math.isfinite(value) else str(value)
        case decimal.Decimal():
            return format(value, "f")
        case datetime.date():
            return value.isoformat()
        case bytes():
            return json_value(base64.b64encode(value).decode())
        case dict():
            return {str(key): json_value(item) for key, item in value.items()}
        case list() | tuple():
            return [json_value(item) for item in value[:LONGEST_PREVIEW]]
    text = str(value)
    return text if len(text) <= LONGEST_PREVIEW else text[:LONGEST_PREVIEW] + "…"
