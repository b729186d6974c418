"""The types that a dataset stores, and how its columns may change when rows are added."""

import hashlib
from collections.abc import Callable, Iterable

import pyarrow as pa
from pyarrow import types

from jobsite.core.faults import Invalid
from transformations.reader.shapes import LISTS, is_number, portable, wider
from transformations.schema import type_name

# On a field that holds only NULLs so far, and so can still take any type.
BLANK = {b"blank": b""}
REPLACE_HINT = "To change the dataset's columns, write a snapshot."
_LIST_MAKERS = {
    pa.ListType: pa.list_,
    pa.LargeListType: pa.large_list,
    pa.ListViewType: pa.list_view,
    pa.LargeListViewType: pa.large_list_view,
}


def with_leaves(type: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """The type with plain, nullable containers, and each leaf changed, in the order of Parquet's columns."""
    if isinstance(type, pa.BaseExtensionType):
        return with_leaves(type.storage_type, change)
    if types.is_struct(type):
        return pa.struct([(field.name, with_leaves(field.type, change)) for field in type])
    if types.is_map(type):
        return pa.map_(with_leaves(type.key_type, change), with_leaves(type.item_type, change))
    if isinstance(type, LISTS):
        return pa.list_(with_leaves(type.value_type, change))
    return change(type)


def stored_leaf(type: pa.DataType) -> pa.DataType:
    """The nearest type that pandas, DuckDB and both engines read."""
    if types.is_dictionary(type):
        return stored_leaf(type.value_type)
    if types.is_timestamp(type):
        return pa.timestamp("us", "UTC" if type.tz else None)
    return type if types.is_null(type) or types.is_duration(type) else portable(type)


def parquet_leaf(type: pa.DataType) -> pa.DataType:
    """One of the Arrow types that are the same thing in a Parquet file."""
    if types.is_timestamp(type) and type.tz:
        return pa.timestamp(type.unit, "UTC")
    same = (pa.large_string(), pa.string_view(), pa.large_binary(), pa.binary_view())
    return portable(type) if type in same else type


def is_blank(field: pa.Field) -> bool:
    return field.metadata == BLANK


def bare(schema: pa.Schema) -> pa.Schema:
    return pa.schema(zip(schema.names, schema.types, strict=True))


def digest(schema: pa.Schema) -> str:
    described = repr([(field.name, str(field.type), field.nullable) for field in schema])
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def check_names(names: list[str], place: str) -> None:
    seen = set()
    for name in names:
        if not name or "\0" in name:
            raise Invalid(f"A column of {place} has no usable name.", hint="Name every column.")
        # SQL ignores case.
        if name.lower() in seen:
            raise Invalid(f"There are two columns called `{name}` in {place}.", hint="Rename one of them.")
        seen.add(name.lower())


def spellings(names: Iterable[str], model: Iterable[str]) -> list[str]:
    """The names in the letter case of `model`. Those of a struct may differ in nothing else, and then stay apart."""
    names, model = list(names), list(model)
    own, known = set(names), set(model)
    free = {name.lower(): name for name in model if name not in own}
    return [name if name in known else free.pop(name.lower(), name) for name in names]


def spelled_like(fields: Iterable[pa.Field], model: Iterable[pa.Field]) -> list[pa.Field]:
    fields, known = list(fields), {field.name: field.type for field in model}
    return [
        field.with_name(name).with_type(type_spelled_like(field.type, known.get(name, field.type)))
        for field, name in zip(fields, spellings((field.name for field in fields), known), strict=True)
    ]


def type_spelled_like(type: pa.DataType, model: pa.DataType) -> pa.DataType:
    if type == model:
        return type
    if types.is_struct(type) and types.is_struct(model):
        return pa.struct(spelled_like(type, model))
    if types.is_map(type) and types.is_map(model):
        item = type.item_field.with_type(type_spelled_like(type.item_type, model.item_type))
        return pa.map_(type.key_field, item, type.keys_sorted)
    if isinstance(type, LISTS) and isinstance(model, LISTS):
        item = type.value_field.with_type(type_spelled_like(type.value_type, model.value_type))
        if types.is_fixed_size_list(type):
            return pa.list_(item, type.list_size)
        return _LIST_MAKERS[type.__class__](item)
    return type


def merged(old: pa.Schema, new: pa.Schema, old_place: str, new_place: str, hint: str = "") -> pa.Schema:
    """The schema that holds the rows of both, spelled as `old`. `new` may add, reorder and widen, but lack nothing."""
    arriving = {field.name: field for field in spelled_like(new, old)}
    fields = []
    for field in old:
        if (other := arriving.pop(field.name, None)) is None:
            raise Invalid(
                f"The column `{field.name}` of {old_place} is missing from {new_place}.",
                hint=f"Add it, if only with NULLs. {hint}".strip(),
            )
        if (common := _common_field(field, other)) is None:
            raise Invalid(
                f"The column `{field.name}` is `{type_name(field.type)}` in {old_place}, "
                f"but `{type_name(other.type)}` in {new_place}.",
                hint=f"Cast it to one type, or set a file's `types`. {hint}".strip(),
            )
        fields.append(common)
    return pa.schema([*fields, *arriving.values()])


def _common_field(old: pa.Field, new: pa.Field) -> pa.Field | None:
    if is_blank(new) and not types.is_null(old.type):
        return old
    if is_blank(old):
        return new
    common = _common_type(old.type, new.type)
    return None if common is None else pa.field(old.name, common)


def _common_type(old: pa.DataType, new: pa.DataType) -> pa.DataType | None:
    if old == new or types.is_null(old) or types.is_null(new):
        return new if types.is_null(old) else old
    if is_number(old) and is_number(new):
        common = wider(old, new)
        return None if common == pa.string() else common
    if types.is_list(old) and types.is_list(new):
        item = _common_type(old.value_type, new.value_type)
        return None if item is None else pa.list_(item)
    if types.is_map(old) and types.is_map(new) and old.key_type == new.key_type:
        item = _common_type(old.item_type, new.item_type)
        return None if item is None else pa.map_(old.key_type, item)
    if types.is_struct(old) and types.is_struct(new):
        fields = {field.name: field.type for field in old}
        fields |= {field.name: _common_type(fields.get(field.name, pa.null()), field.type) for field in new}
        return None if any(type is None for type in fields.values()) else pa.struct(fields)
    return None
