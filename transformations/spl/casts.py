"""From one type to another, output text included."""

from itertools import pairwise

import numpy as np
import polars as pl

from . import clock, jsontext
from .types import BOOLEAN, DATE, DOUBLE, JSON, NULL, TIMESTAMP, VARBINARY, VARCHAR, Type
from .vectors import Items, each, encode, integers, joined, nulls, on_present, pairs, patch, pick, sizes, spans

_BYTES_AT_ONCE, _BYTES_BESIDE_A_KEY = 2**20, 40
NUMBER = r"^ *[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? *$"
_NARROW = {"tinyint": pl.Int8, "smallint": pl.Int16, "integer": pl.Int32, "bigint": pl.Int64}
_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def can_cast(source: Type, target: Type) -> bool:
    if source in (target, NULL, JSON) or target in (VARCHAR, JSON):
        return True
    if source.parts or target.parts:
        return source.name == target.name and all(map(can_cast, source.parts, target.parts))
    numeric = all(kind.is_number or kind == BOOLEAN for kind in (source, target))
    return source == VARCHAR or numeric or {source, target} == {DATE, TIMESTAMP}


def cast(values: pl.Series, source: Type, target: Type) -> pl.Series:
    """The values as the target type; NULL for those that cannot be."""
    if source == target:
        return values
    return on_present(values, target.dtype, lambda present: _convert(present, source, target))


def lost(values: pl.Series, source: Type, result: pl.Series) -> pl.Series:
    """Which values a cast failed on."""
    return result.is_null() & (values != "null" if source == JSON else values.is_not_null())


def _convert(values: pl.Series, source: Type, target: Type) -> pl.Series:
    if target == JSON:
        return _to_json(values, source)
    if source == JSON:
        return _from_json(values, target)
    if target == VARCHAR:
        return from_utf8(values) if source == VARBINARY else output_text(values, source)
    if source == VARCHAR:
        return _from_text(values, target)
    if source.parts:
        return _members(Items.of(values), source.parts, target)
    if target == TIMESTAMP:
        return clock.scaled(values, clock.DAY)
    if target == DATE:
        return values // clock.DAY
    if target.is_integer:
        return fit(round_half_away(values) if source == DOUBLE else values, target)
    return values != 0 if target == BOOLEAN else values.cast(pl.Float64)


def fit(values: pl.Series, target: Type) -> pl.Series:
    """Whole numbers, or NULL for those outside the type's range."""
    return values.cast(_NARROW[target.name], strict=False).cast(pl.Int64)


def round_half_away(values: pl.Series) -> pl.Series:
    return values.round(0, mode="half_away_from_zero")


def from_utf8(data: pl.Series) -> pl.Series:
    try:
        return data.cast(pl.String)
    except pl.exceptions.PolarsError:
        return each(lambda value: value.decode(errors="replace"), pl.String, data)


def _from_text(text: pl.Series, target: Type) -> pl.Series:
    if target.is_integer:
        return fit(text.str.strip_chars(" "), target)
    if target == DOUBLE:
        numbers = text.str.strip_chars(" ").cast(pl.Float64, strict=False)
        return pick(numbers.is_finite(), numbers)
    if target == BOOLEAN:
        return text.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    if target == VARBINARY:
        return text.cast(pl.Binary)
    return clock.read_date(text) if target == DATE else clock.read_timestamp(text)


def _from_json(values: pl.Series, target: Type) -> pl.Series:
    if target.parts:
        members = jsontext.scan(values)
        right_kind = members.is_array if target.name == "array" else members.is_object
        items = Items(members.values, members.owner, len(values))
        if target.name == "array":
            return pick(pl.Series(right_kind), _members(items, (JSON,), target))
        items.values = pairs(members.keys.gather(members.codes).fill_null(""), members.values)
        return pick(pl.Series(right_kind), _members(last_of_each_key(items), (VARCHAR, JSON), target))
    result = cast(jsontext.as_text(values), VARCHAR, target)
    if not (result.has_nulls() and (target.is_number or target == BOOLEAN)):
        return result
    # What is not a string converts as the number or boolean that it is.
    numbers = values.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False)
    return pick(result.is_null(), cast(pick(numbers.is_finite(), numbers), DOUBLE, target), result)


def _members(items: Items, sources: tuple[Type, ...], target: Type) -> pl.Series:
    """Arrays or maps, member by member. One member that fails makes the whole NULL."""
    old = items.values.struct.unnest().get_columns() if target.name == "map" else [items.values]
    new = list(map(cast, old, sources, target.parts))
    failed = lost(old[-1], sources[-1], new[-1])
    if target.name == "map" and sources[0] != target.parts[0]:
        failed |= new[0].is_null() | ~is_first(items.owner, new[0])
    return pick(~items.any(failed), items.lists(pairs(*new) if target.name == "map" else new[0]))


def is_first(owner: np.ndarray, keys: pl.Series) -> pl.Series:
    """Whether each key is the first of its kind in its list. `owner` is in rising order."""
    # A few lists at a time, so that the table of keys stays in the processor's cache.
    ends = [span.stop for span in spans(sizes(keys) + _BYTES_BESIDE_A_KEY, _BYTES_AT_ONCE)]
    cuts = np.unique(np.searchsorted(owner, owner[ends[:-1]])).tolist()
    parts = [_firsts(owner[start:end], keys[start:end]) for start, end in pairwise([0, *cuts, len(keys)])]
    return pl.Series(np.concatenate(parts))


def _firsts(owner: np.ndarray, keys: pl.Series) -> np.ndarray:
    # Sorting numbers is several times quicker than Polars' search for distinct pairs. Arrow would tell -0.0 from 0.0.
    codes = integers(keys.rank("dense")) if keys.dtype == pl.Float64 else encode(keys)[0]
    numbers = owner.astype(np.int64, copy=False) * (len(keys) + 1) + codes
    order, first = np.argsort(numbers), np.zeros(len(keys), bool)
    first[np.minimum.reduceat(order, np.flatnonzero(np.diff(numbers[order], prepend=-1)))] = True
    return first


def last_of_each_key(entries: Items) -> Items:
    """Map entries with the last value of a repeated key, in the place of the first."""
    keys = entries.values.struct.field("key")
    if is_first(entries.owner, keys).all():
        return entries
    table = pl.DataFrame({"owner": entries.owner, "key": keys}).with_row_index()
    last = table.group_by("owner", "key", maintain_order=True).agg(pl.last("index"))
    return entries.take(last["index"].to_numpy())


def _to_json(values: pl.Series, source: Type) -> pl.Series:
    if source.parts:
        items = Items.of(values)
        if source.name == "array":
            return joined("[", items.lists(_json_or_null(items.values, source.parts[0])).list.join(","), "]")
        keys, members = items.values.struct.unnest()
        texts = joined(jsontext.quote(output_text(keys, source.parts[0])), ":", _json_or_null(members, source.parts[1]))
        return joined("{", items.lists(texts).list.join(","), "}")
    text = output_text(values, source)
    if source == DOUBLE:
        return patch(text, ~values.is_finite(), jsontext.quote)
    return text if source.is_integer or source == BOOLEAN else jsontext.quote(text)


def _json_or_null(values: pl.Series, source: Type) -> pl.Series:
    return cast(values, source, JSON).fill_null("null")


def output_text(values: pl.Series, source: Type) -> pl.Series:
    if source == NULL:
        return nulls(pl.String, len(values))
    if source.parts:
        return cast(values, source, JSON)
    if source == VARBINARY:
        return values.bin.encode("hex")
    if source == TIMESTAMP:
        return (values // 10**6).cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.3f")
    text = (values.cast(pl.Date) if source == DATE else values).cast(pl.String)
    if source == DOUBLE:
        return patch(text, text.str.contains("e|inf"), lambda rare: each(_spell_double, pl.String, rare))
    return text


def _spell_double(text: str) -> str:
    number = float(text)
    if 1e-6 <= abs(number) < 1e21:
        return np.format_float_positional(number, trim="0")
    return np.format_float_scientific(number, trim="-", exp_digits=1).replace("inf", "Infinity")


def comparable(values: pl.Series, kind: Type) -> pl.Series:
    """Values that are equal when these are: arrays and maps are compared as their text, maps in the order of keys."""
    if kind.name == "map":
        values = values.list.eval(pl.element().sort_by(pl.element().struct.field("key")))
    return output_text(values, kind) if kind.parts else values


def equal(first: pl.Series, second: pl.Series, kind: Type) -> pl.Series:
    return comparable(first, kind) == comparable(second, kind)
