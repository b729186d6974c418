from collections.abc import Callable

import polars as pl

from .. import casts
from ..vectors import Items, filled, pairs, pick, spread, where
from .arrays import chained, for_each
from .registry import Call, Family, Kernel, Lambda

family = Family()
_BAD_KEY = "A key is NULL or repeated"


def look_up(call: Call, maps: pl.Series, wanted: pl.Series, required: bool = False) -> pl.Series:
    entries = Items.of(maps)
    keys, values = entries.values.struct.unnest()
    is_wanted = keys == wanted.gather(entries.owner)
    if required:
        call.rows.fail(~entries.any(is_wanted), call.token, "The map has no such key.", wanted, call.types[1])
    return spread(values.filter(is_wanted), entries.owner[where(is_wanted)], len(maps))


def _checked(entries: Items, keys: pl.Series, values: pl.Series) -> pl.Series:
    faulty = entries.any(keys.is_null() | ~casts.is_first(entries.owner, keys))
    return pick(~faulty, entries.lists(pairs(keys, values)))


family.add("map() -> map(K,V)", "An empty map", lambda call: filled([], call.result.dtype, call.rows.height))


@family.define(
    "map(keys array(K), values array(V)) -> map(K,V)",
    "The keys paired with the values",
    f"{_BAD_KEY}, or the arrays differ in length.",
)
def make_map(_: Call, keys: pl.Series, values: pl.Series) -> pl.Series:
    even = keys.list.len() == values.list.len()
    entries = Items.of(pick(even, keys))
    return pick(even, _checked(entries, entries.values, Items.of(pick(even, values)).values))


def _part(name: str) -> Kernel:
    return lambda _, maps: (entries := Items.of(maps)).lists(entries.values.struct.field(name))


family.add("element_at(m map(K,V), key K) -> V", "The key's value, or NULL", look_up)
family.add("cardinality(m map(K,V)) -> bigint", "The number of keys", lambda _, m: m.list.len())
family.add("map_keys(m map(K,V)) -> array(K)", "The keys", _part("key"))
family.add("map_values(m map(K,V)) -> array(V)", "The values", _part("value"))
family.add(
    "map_concat(m map(K,V), ...) -> map(K,V)",
    "All their entries; of a repeated key the later value counts",
    lambda _, *maps: casts.last_of_each_key(Items.of(chained(*maps))).lists(),
)


def _with_lambda(finish: Callable[[Items, pl.Series, pl.Series, pl.Series], pl.Series]) -> Kernel:
    def kernel(call: Call, maps: pl.Series, function: Lambda) -> pl.Series:
        entries = Items.of(maps)
        keys, values = entries.values.struct.unnest()
        return finish(entries, keys, values, for_each(call, entries, function, keys, values))

    return kernel


family.add(
    "map_filter(m map(K,V), f (K,V)->boolean) -> map(K,V)",
    "The entries for which `f` is true",
    _with_lambda(lambda entries, _keys, _values, kept: entries.filter(kept).lists()),
)
family.add(
    "transform_keys(m map(K,V), f (K,V)->U) -> map(U,V)",
    "With each key replaced by `f`",
    _with_lambda(lambda entries, _keys, values, keys: _checked(entries, keys, values)),
    f"{_BAD_KEY}.",
)
family.add(
    "transform_values(m map(K,V), f (K,V)->U) -> map(K,U)",
    "With each value replaced by `f`",
    _with_lambda(lambda entries, keys, _values, values: entries.lists(pairs(keys, values))),
)
