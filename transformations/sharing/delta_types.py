"""A dataset's columns as the protocol has them. It lacks a few of their types."""

import json
from typing import Any

import pyarrow as pa
from pyarrow import types

from transformations.datasets.columns import bare, with_leaves
from transformations.datasets.parquet import load_schema
from transformations.schema import type_name

# A time without a zone keeps its digits. Clients that need a zone take it for UTC.
_NAMES = {"tinyint": "byte", "smallint": "short", "int": "integer", "bigint": "long", "timestamp_ntz": "timestamp"}


def shared_schema(stored: bytes | memoryview) -> pa.Schema:
    """A column of nothing but NULLs is text, and a duration is a count of its unit."""
    schema = bare(load_schema(stored))
    return pa.schema((field.name, with_leaves(field.type, _shared_leaf)) for field in schema)


def _shared_leaf(type: pa.DataType) -> pa.DataType:
    return pa.string() if types.is_null(type) else pa.int64() if types.is_duration(type) else type


def schema_text(schema: pa.Schema) -> str:
    return json.dumps(_described(pa.struct(schema)))


def _described(type: pa.DataType) -> Any:
    if types.is_struct(type):
        fields = [{"name": f.name, "type": _described(f.type), "nullable": True, "metadata": {}} for f in type]
        return {"type": "struct", "fields": fields}
    if types.is_map(type):
        key, value = _described(type.key_type), _described(type.item_type)
        return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}
    if types.is_list(type):
        return {"type": "array", "elementType": _described(type.value_type), "containsNull": True}
    return _NAMES.get(name := type_name(type), name)
