"""Arrow's types and values as users see them: Spark SQL's type names, and cells that JSON can hold."""

import math
from base64 import b64encode
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from transformations.reader.shapes import EXACT_IN_DOUBLE, LISTS, portable

LONGEST_PREVIEW = 1000
_NAMES = {
    pa.bool_(): "boolean",
    pa.int8(): "tinyint",
    pa.int16(): "smallint",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.date32(): "date",
    pa.binary(): "binary",
    pa.string(): "string",
}


def type_name(type: pa.DataType) -> str:
    if types.is_null(type):
        return "void"
    if types.is_timestamp(type):
        return "timestamp" if type.tz else "timestamp_ntz"
    if types.is_duration(type):
        return "interval day to second"
    if types.is_decimal(type):
        return f"decimal({type.precision},{type.scale})"
    if types.is_struct(type):
        return f"struct<{','.join(f'{field.name}:{type_name(field.type)}' for field in type)}>"
    if types.is_map(type):
        return f"map<{type_name(type.key_type)},{type_name(type.item_type)}>"
    if isinstance(type, LISTS):
        return f"array<{type_name(type.value_type)}>"
    return _NAMES.get(type) or type_name(portable(type))


def columns_of(schema: pa.Schema) -> list[dict[str, str]]:
    return [{"name": field.name, "type": type_name(field.type)} for field in schema]


def rows_of(table: pa.Table | pa.RecordBatch) -> list[list[Any]]:
    return [list(row) for row in zip(*map(cells, table.columns), strict=True)]


def previewed(table: pa.Table) -> list[dict[str, Any]]:
    return [dict(zip(table.column_names, map(_shortened, row), strict=True)) for row in rows_of(table)]


def _shortened(cell: Any) -> Any:
    """Long values are cut, and a whole number that JavaScript would change is text."""
    match cell:
        case dict():
            return {key: _shortened(item) for key, item in cell.items()}
        case list():
            return list(map(_shortened, cell[:LONGEST_PREVIEW]))
        case str() if len(cell) > LONGEST_PREVIEW:
            return cell[:LONGEST_PREVIEW] + "…"
        case int() if abs(cell) > EXACT_IN_DOUBLE:
            return str(cell)
    return cell


def cells(values: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Times are ISO 8601, bytes are Base64, and a number that JSON would change is text."""
    type = values.type
    if isinstance(values, pa.ChunkedArray):
        return [cell for chunk in values.chunks for cell in cells(chunk)]
    if types.is_dictionary(type):
        return cells(values.dictionary_decode())
    if types.is_nested(type):
        return _nested_cells(values)
    if types.is_temporal(type) and not types.is_interval(type):
        return temporal_text(values).to_pylist()
    if types.is_float32(type):
        # By way of text, or 0.1 would become 0.10000000149011612.
        values = values.cast(pa.string()).cast(pa.float64())
    return [cell_of(value) for value in values.to_pylist()]


def temporal_text(values: pa.Array) -> pa.Array:
    """Made by Arrow, as Python's dates stop at the year 9999."""
    if types.is_duration(values.type):
        digits = {"s": 0, "ms": 3, "us": 6, "ns": 9}[values.type.unit]
        counts = values.cast(pa.int64()).to_pylist()
        spans = [count if count is None else f"PT{Decimal(count).scaleb(-digits).normalize():f}S" for count in counts]
        return pa.array(spans, pa.string())
    if not types.is_timestamp(values.type):
        return values.cast(pa.string())
    text = pc.replace_substring(values.cast(pa.timestamp(values.type.unit)).cast(pa.string()), " ", "T")
    return pc.binary_join_element_wise(text, "Z", "") if values.type.tz else text


def _nested_cells(values: pa.Array) -> list[Any]:
    type = values.type
    if types.is_struct(type):
        children = [cells(child) for child in values.flatten()]
        return [
            {name: child[index] for name, child in zip(type.names, children, strict=True)} if valid else None
            for index, valid in enumerate(values.is_valid().to_pylist())
        ]
    if types.is_map(type):
        entries = cells(values.cast(pa.list_(pa.struct([type.key_field, type.item_field]))))
        return [
            None if pairs is None else {str(key): value for key, value in map(dict.values, pairs)} for pairs in entries
        ]
    if isinstance(type, LISTS):
        items = iter(cells(values.flatten()))
        lengths = pc.list_value_length(values).to_pylist()
        return [None if length is None else [next(items) for _ in range(length)] for length in lengths]
    return [cell_of(value) for value in values.to_pylist()]


def cell_of(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else {"inf": "Infinity", "-inf": "-Infinity"}.get(str(value), "NaN")
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Decimal) and value.is_finite():
        number = int(value) if value.as_tuple().exponent == 0 else float(value)
        return number if Decimal(repr(number)) == value else f"{value:f}"
    if isinstance(value, pa.MonthDayNano):
        return _interval_text(value)
    return b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _interval_text(span: pa.MonthDayNano) -> str:
    """As SQL writes it: `1 month 2 days 03:04:05.5`."""
    counts = {"month": span.months, "day": span.days}
    parts = [f"{count} {unit}{'' if abs(count) == 1 else 's'}" for unit, count in counts.items() if count]
    if span.nanoseconds or not parts:
        seconds, fraction = divmod(abs(span.nanoseconds), 10**9)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + f".{fraction:09}".rstrip(".0")
        parts.append(f"-{clock}" if span.nanoseconds < 0 else clock)
    return " ".join(parts)
