"""Arrow types: the ones that both engines have, the one that holds two others, and the way from one to another."""

import json
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from transformations.reader.readings import DIGITS_OF_A_DOUBLE, longer
from transformations.reader.source import check_width, unique_names
from transformations.reader.times import TIMESTAMP

EXACT_IN_DOUBLE = 2**53
# An object with more keys than this is a lookup table, not a record, and is kept as JSON text. So is one this deep.
MOST_KEYS = 1000
DEEPEST = 20
SIGNED = {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20, 0)}
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
BINARIES = (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary)


def portable(type: pa.DataType) -> pa.DataType:
    """The nearest type that Parquet, Sail and Apache Spark all have."""
    if types.is_dictionary(type):
        return portable(type.value_type)
    if isinstance(type, pa.BaseExtensionType):
        return portable(type.storage_type)
    if types.is_struct(type) and type.num_fields:
        return pa.struct(zip(unique_names(type.names), [portable(field.type) for field in type], strict=True))
    if types.is_map(type):
        return pa.map_(portable(type.key_type), portable(type.item_type))
    if isinstance(type, LISTS):
        return pa.list_(portable(type.value_type))
    if types.is_unsigned_integer(type):
        return SIGNED[type.bit_width]
    if types.is_decimal(type) and type.precision <= 38:
        return pa.decimal128(type.precision, type.scale)
    if types.is_signed_integer(type) or types.is_floating(type) or types.is_boolean(type):
        return pa.float32() if types.is_float16(type) else type
    if types.is_timestamp(type) or types.is_date(type):
        return TIMESTAMP if types.is_timestamp(type) else pa.date32()
    if types.is_duration(type):
        return pa.int64()
    return pa.binary() if any(test(type) for test in BINARIES) else pa.string()


def wider(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    """The type that holds the values of both; text if there is no other."""
    if one == other or types.is_null(other):
        return one
    if types.is_null(one):
        return other
    if types.is_struct(one) and types.is_struct(other):
        fields = {field.name: field.type for field in one}
        return pa.struct(fields | {field.name: wider(fields.get(field.name, pa.null()), field.type) for field in other})
    if isinstance(one, LISTS) and isinstance(other, LISTS):
        return pa.list_(wider(one.value_type, other.value_type))
    both = (portable(one), portable(other))
    if set(both) == {pa.date32(), TIMESTAMP}:
        return TIMESTAMP
    if any(map(types.is_floating, both)):
        return pa.float64() if all(map(is_number, both)) else pa.string()
    if any(map(types.is_decimal, both)) and all(map(is_number, both)):
        decimals = [pa.decimal128(19, 0) if types.is_integer(each) else each for each in both]
        scale = max(each.scale for each in decimals)
        # Past 38 digits, the cast refuses a value that needs them all.
        return pa.decimal128(min(38, max(each.precision - each.scale for each in decimals) + scale), scale)
    with suppress(pa.ArrowException):
        schemas = [pa.schema([("", each)]) for each in both]
        return portable(pa.unify_schemas(schemas, promote_options="permissive").types[0])
    return pa.string()


def is_number(type: pa.DataType) -> bool:
    return bool(types.is_integer(type) or types.is_floating(type) or types.is_decimal(type))


def as_doubles(decimals: pa.Array) -> pa.Array:
    """Each the double that is written with the same digits, which Arrow's own cast may miss. Raises `ArrowInvalid`."""
    digits = decimals.cast(pa.string())
    for each in digits.filter(longer(digits, DIGITS_OF_A_DOUBLE)).to_pylist():
        if Decimal(repr(float(each))) != Decimal(each):
            raise pa.ArrowInvalid(f"{each} has too many digits")
    return digits.cast(pa.float64())


def conform(values: pa.Array, type: pa.DataType) -> pa.Array:
    """The same values in a wider, portable type. Raises `ArrowInvalid` if one would change."""
    if values.type == type:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), type)
    if isinstance(values, pa.ExtensionArray):
        return conform(values.storage, type)
    if types.is_dictionary(values.type):
        return conform(values.dictionary_decode(), type)
    if types.is_struct(type):
        children = dict(zip(unique_names(values.type.names), values.flatten(), strict=True))
        arrays = [conform(children.get(field.name, pa.nulls(len(values))), field.type) for field in type]
        return pa.StructArray.from_arrays(arrays, fields=list(type), mask=values.is_null())
    if types.is_list(type):
        return lists(pc.list_value_length(values).to_pylist(), conform(values.flatten(), type.value_type))
    if type == pa.string() and types.is_nested(values.type):
        return as_json(values.to_pylist())
    if type == pa.float64() and types.is_floating(values.type):
        return values.cast(type)
    if type == pa.float64() and types.is_decimal(values.type):
        return as_doubles(values)
    return pc.cast(values, options=pc.CastOptions(type, allow_time_truncate=True))


def lists(lengths: Sequence[int | None], items: pa.Array) -> pa.Array:
    offsets = pa.array(accumulate((length or 0 for length in lengths), initial=0), pa.int32())
    return pa.ListArray.from_arrays(offsets, items, mask=pa.array([each is None for each in lengths], pa.bool_()))


def as_json(values: Sequence[Any]) -> pa.Array:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode
    return pa.array([each if each is None or isinstance(each, str) else encode(each) for each in values], pa.string())


def from_json(values: Sequence[Any], known: pa.DataType, depth: int = 0) -> pa.Array:
    """Parsed JSON values as an array of the `known` type, or of a wider one if they need it."""
    kinds = set(map(type, values)) - {type(None)}
    unknown = types.is_null(known)
    if not kinds:
        return pa.nulls(len(values), known)
    if kinds == {dict} and (unknown or types.is_struct(known)) and depth < DEEPEST:
        fields = {} if unknown else {field.name: field.type for field in known}
        keys = list(dict.fromkeys(chain(fields, *filter(None, values))))
        if not depth:
            check_width(len(keys))
        if len(keys) <= MOST_KEYS or not depth:
            children = ([each.get(key) if each else None for each in values] for key in keys)
            arrays = [
                from_json(child, fields.get(key, pa.null()), depth + 1)
                for key, child in zip(keys, children, strict=True)
            ]
            if not arrays:
                return pa.array(values, pa.struct([]))
            return pa.StructArray.from_arrays(arrays, keys, mask=pa.array([each is None for each in values]))
    if kinds == {list} and (unknown or types.is_list(known)) and depth < DEEPEST:
        items = list(chain.from_iterable(filter(None, values)))
        lengths = [None if each is None else len(each) for each in values]
        return lists(lengths, from_json(items, known if unknown else known.value_type, depth + 1))
    if kinds == {bool} or kinds <= {int, float}:
        needed = wider(known, pa.bool_() if bool in kinds else pa.float64() if float in kinds else pa.int64())
        # Arrow refuses an integer that the type cannot hold exactly.
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values, needed)
    return as_json(values)


def has_rounded_integers(values: pa.Array) -> bool:
    """Whether any double is so large that it may have been an integer with more digits."""
    if types.is_struct(values.type):
        return any(map(has_rounded_integers, values.flatten()))
    if types.is_list(values.type):
        return has_rounded_integers(values.flatten())
    return types.is_floating(values.type) and (pc.max(pc.abs(values)).as_py() or 0) >= EXACT_IN_DOUBLE
