from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from .. import casts
from ..types import JSON, VARCHAR
from ..vectors import (
    FAR,
    SLOT,
    Items,
    assemble,
    computed,
    integers,
    lists_of,
    narrow,
    offsets_of,
    pick,
    places_in,
    size,
    sizes,
    spread,
    total_size,
    where,
    wide,
)
from .registry import Call, Family, Kernel, Lambda

family = Family()
LONGEST_MADE = 10_000


def element(lists: pl.Series, index: pl.Series) -> pl.Series:
    index = index.clip(-FAR, FAR)
    return lists.list.get(pick(index > 0, index - 1, index), null_on_oob=True)


def chained(*lists: pl.Series) -> pl.Series:
    """Each row's lists end to end."""
    return computed(pl.concat_list(map(pl.lit, lists)))


def for_each(call: Call, items: Items, function: Lambda, *values: pl.Series) -> pl.Series:
    return function(call.rows.take(items.owner), *values)


family.add("cardinality(a array(T)) -> bigint", "The number of elements", lambda _, a: a.list.len())


@family.define("element_at(a array(T), i bigint) -> T", "The element, from the end if `i` is negative; NULL outside")
def element_at(call: Call, lists: pl.Series, index: pl.Series) -> pl.Series:
    call.rows.fail(index == 0, call.token, "Arrays count from 1.", lists, call.types[0])
    return pick(index != 0, element(lists, index))


def _is_wanted(call: Call, items: Items, wanted: pl.Series) -> pl.Series:
    kind = call.types[1]
    return casts.comparable(items.values, kind) == casts.comparable(wanted, kind).gather(items.owner)


def _any(items: Items, truths: pl.Series) -> pl.Series:
    found = items.any(truths)
    return pick(found | ~items.any(truths.is_null()), found)


@family.define("contains(a array(T), value T) -> boolean", "Whether the value is an element")
def contains(call: Call, lists: pl.Series, wanted: pl.Series) -> pl.Series:
    items = Items.of(lists)
    return _any(items, _is_wanted(call, items, wanted))


@family.define("array_position(a array(T), value T) -> bigint", "Where the value first is; 0 if it is not")
def array_position(call: Call, lists: pl.Series, wanted: pl.Series) -> pl.Series:
    items = Items.of(lists)
    found = where(_is_wanted(call, items, wanted))[::-1]
    return spread(pl.Series(places_in(items.counts)[found] + 1), items.owner[found], len(lists)).fill_null(0)


@family.define("array_remove(a array(T), value T) -> array(T)", "Without the elements that equal the value")
def array_remove(call: Call, lists: pl.Series, unwanted: pl.Series) -> pl.Series:
    items = Items.of(lists)
    return items.filter(~_is_wanted(call, items, unwanted).fill_null(False)).lists()


@family.define(
    "array_join(a array(T), delimiter varchar, [for_null varchar]) -> varchar",
    "The elements as one text; NULLs are skipped, or written as `for_null`",
)
def array_join(call: Call, lists: pl.Series, delimiter: pl.Series, for_null: pl.Series | None = None) -> pl.Series:
    items = Items.of(lists)
    texts = casts.cast(items.values, call.types[0].parts[0], VARCHAR)
    if for_null is not None:
        texts = pick(texts.is_null(), for_null.gather(items.owner), texts)
    call.budget.allow(sizes(texts).sum() + total_size(items.counts, integers(delimiter.str.len_bytes())))
    return items.lists(texts).list.join(delimiter)


def _keys(call: Call, items: Items) -> pl.Series:
    return casts.comparable(items.values, call.types[0].parts[0])


def _distinct(call: Call, items: Items) -> Items:
    return items.filter(casts.is_first(items.owner, _keys(call, items)))


def _shared(call: Call, first: pl.Series, second: pl.Series) -> tuple[Items, pl.Series]:
    """The first array's distinct elements, and whether the second has each."""
    ours, theirs = _distinct(call, Items.of(first)), Items.of(second)
    both = Items.of(chained(*(items.lists(_keys(call, items)) for items in (theirs, ours))))
    of_ours = np.arange(len(ours.owner)) + np.cumsum(theirs.counts)[ours.owner]
    return ours, ~casts.is_first(both.owner, both.values).gather(of_ours)


def _selection(shared: bool) -> Kernel:
    def kernel(call: Call, first: pl.Series, second: pl.Series) -> pl.Series:
        items, in_both = _shared(call, first, second)
        return items.filter(in_both == shared).lists()

    return kernel


family.add(
    "array_distinct(a array(T)) -> array(T)", "Without repeats", lambda call, a: _distinct(call, Items.of(a)).lists()
)
family.add(
    "array_union(a array(T), b array(T)) -> array(T)",
    "What is in either, without repeats",
    lambda call, a, b: _distinct(call, Items.of(chained(a, b))).lists(),
)
family.add("array_intersect(a array(T), b array(T)) -> array(T)", "What is in both, without repeats", _selection(True))
family.add(
    "array_except(a array(T), b array(T)) -> array(T)", "What is only in `a`, without repeats", _selection(False)
)


@family.define("arrays_overlap(a array(T), b array(T)) -> boolean", "Whether they share an element")
def arrays_overlap(call: Call, first: pl.Series, second: pl.Series) -> pl.Series:
    items, in_both = _shared(call, first, second)
    found = items.any(in_both & items.values.is_not_null())
    unknown = (_has_null(first) | _has_null(second)) & (first.list.len() > 0) & (second.list.len() > 0)
    return pick(found | ~unknown, found)


def _has_null(lists: pl.Series) -> pl.Series:
    items = Items.of(lists)
    return items.any(items.values.is_null())


def _sorted(lists: pl.Series) -> pl.Series:
    items = Items.of(lists)  # Polars' own sort of lists is ten times slower on text.
    return items.lists(
        pl.DataFrame({"owner": items.owner, "value": items.values}).sort("owner", "value", nulls_last=True)["value"]
    )


def _extreme(choice: pl.Expr) -> Kernel:
    def kernel(_: Call, lists: pl.Series) -> pl.Series:
        items = Items.of(lists)
        table = pl.DataFrame({"owner": items.owner, "value": items.values}).set_sorted("owner")
        owner, found = table.group_by("owner").agg(choice)
        return pick(~items.any(items.values.is_null()), spread(found, owner.to_numpy(), len(lists)))

    return kernel


family.add("array_sort(a array(O)) -> array(O)", "In rising order, NULLs last", lambda _, a: _sorted(a))
family.add("array_min(a array(O)) -> O", "The smallest element; NULL if any is", _extreme(pl.col("value").min()))
family.add("array_max(a array(O)) -> O", "The largest element; NULL if any is", _extreme(pl.col("value").nan_max()))


@family.define("array_sum(a array(bigint)) -> bigint", "The total, skipping NULLs", "The result is out of range.")
def array_sum(_: Call, lists: pl.Series) -> pl.Series:
    items = Items.of(lists)
    running = pl.concat([wide(0), wide(items.values.fill_null(0))]).cum_sum()
    return narrow(running.gather(offsets_of(items.counts)).diff().slice(1))


def _double_sum(lists: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each total, added from left to right, and the number of values in it."""
    items = Items.of(lists)
    items = items.filter(items.values.is_not_null())
    return pl.Series(np.bincount(items.owner, items.values.to_numpy(), len(lists))), pl.Series(items.counts)


family.add("array_sum(a array(double)) -> double", "The total, skipping NULLs", lambda _, a: _double_sum(a)[0])


@family.define("array_average(a array(double)) -> double", "The mean, skipping NULLs")
def array_average(_: Call, lists: pl.Series) -> pl.Series:
    totals, counts = _double_sum(lists)
    return pick(counts > 0, totals / counts)


@family.define("reverse(a array(T)) -> array(T)", "Back to front")
def reverse(_: Call, lists: pl.Series) -> pl.Series:
    items = Items.of(lists)
    return items.take(offsets_of(items.counts)[items.owner + 1] - 1 - places_in(items.counts)).lists()


family.add(
    "concat(a array(T), b array(T), ...) -> array(T)",
    "The arrays end to end",
    lambda _, *lists: chained(*lists),
)


@family.define(
    "slice(a array(T), start bigint, length bigint) -> array(T)",
    "The elements from `start`, which counts from the end if negative",
    "The start is 0, or the length is negative.",
)
def slice_of(_: Call, lists: pl.Series, start: pl.Series, length: pl.Series) -> pl.Series:
    start = start.clip(-FAR, FAR)
    offset = pick(start > 0, start - 1, start + lists.list.len())
    part = lists.list.slice(pl.lit(offset.clip(0)), pl.lit(pick(offset >= 0, length.clip(0, FAR), 0)))
    return pick((start != 0) & (length >= 0), part)


def _made(call: Call, counts: pl.Series, room: np.ndarray | int, fill: Callable[[Items], pl.Series]) -> pl.Series:
    sound = counts.is_between(0, LONGEST_MADE)
    lengths = integers(pick(sound, counts))
    call.budget.allow((lengths * (room + 32)).sum())
    places = Items(pl.Series(places_in(lengths)), np.arange(len(counts)).repeat(lengths), len(counts))
    return pick(sound, places.lists(fill(places)))


@family.define(
    "sequence(first bigint, last bigint, [step bigint]) -> array(bigint)",
    f"The integers from `first` to `last`; at most {LONGEST_MADE:,}",
    f"The step leads away from the end, or there are more than {LONGEST_MADE:,} elements.",
)
def sequence(call: Call, first: pl.Series, last: pl.Series, step: pl.Series | None = None) -> pl.Series:
    step = pick(first <= last, 1, -1).cast(pl.Int64) if step is None else step
    steps = narrow((wide(last) - first) // step)
    counts = pick(steps >= 0, steps + 1)
    return _made(call, counts, 8, lambda at: first.gather(at.owner) + at.values * step.gather(at.owner))


family.add(
    "repeat(value? T, n bigint) -> array(T)",
    f"The value `n` times; at most {LONGEST_MADE:,}",
    lambda call, value, n: _made(call, n, sizes(value), lambda at: value.gather(at.owner)),
    f"`n` must be from 0 to {LONGEST_MADE:,}.",
)


def _with_lambda(finish: Callable[[Items, pl.Series], pl.Series]) -> Kernel:
    def kernel(call: Call, lists: pl.Series, function: Lambda) -> pl.Series:
        items = Items.of(lists)
        return finish(items, for_each(call, items, function, items.values))

    return kernel


family.add(
    "filter(a array(T), f T->boolean) -> array(T)",
    "The elements for which `f` is true",
    _with_lambda(lambda items, kept: items.filter(kept).lists()),
)
family.add("transform(a array(T), f T->U) -> array(U)", "`f` of each element", _with_lambda(Items.lists))
family.add("any_match(a array(T), f T->boolean) -> boolean", "Whether `f` is true of any element", _with_lambda(_any))
family.add(
    "all_match(a array(T), f T->boolean) -> boolean",
    "Whether `f` is true of every element",
    _with_lambda(lambda items, truths: ~_any(items, ~truths)),
)


def _side_by_side(call: Call, arrays: tuple[pl.Series, ...]) -> tuple[Items, list[pl.Series]]:
    """The places of each row's longest array, and each array's elements at them, with NULL past its end."""
    parts = list(map(Items.of, arrays))
    counts = np.max([part.counts for part in parts], axis=0)
    call.budget.allow(int(counts.sum()) * len(parts) * 2 * SLOT)
    starts, owner = offsets_of(counts), np.arange(len(counts)).repeat(counts)
    columns = [
        part.values
        if len(part.values) == len(owner)
        else spread(part.values, starts[part.owner] + places_in(part.counts), len(owner))
        for part in parts
    ]
    return Items(columns[0], owner, len(counts)), columns


def across(columns: Sequence[pl.Series]) -> pl.Series:
    """For each row, an array of its values in these columns."""
    height, width = len(columns[0]), len(columns)
    by_row = np.arange(height * width, dtype=np.uint32).reshape(width, height).T.ravel()
    return lists_of(pl.concat(columns, rechunk=True).gather(by_row), np.arange(height + 1) * width)


@family.define(
    "zip(a array(T), b array(T), ...) -> array(array(T))",
    "The first elements together, then the second, and so on; NULL fills up the shorter arrays",
)
def zipped(call: Call, *arrays: pl.Series) -> pl.Series:
    places, columns = _side_by_side(call, arrays)
    return places.lists(across(columns))


@family.define(
    "zip(a array(T), b array(U), [c array(V)], [d array(W)], [e array(X)]) -> array(array(json))",
    "The same for arrays of different types, whose elements become JSON",
)
def zipped_as_json(call: Call, *arrays: pl.Series) -> pl.Series:
    places, columns = _side_by_side(call, arrays)
    typed = zip(columns, call.types, strict=True)
    return places.lists(across([casts.cast(column, kind.parts[0], JSON) for column, kind in typed]))


@family.define(
    "zip_with(a array(T), b array(U), f (T,U)->V) -> array(V)",
    "`f` of the first elements, then of the second, and so on; NULL fills up the shorter array",
)
def zip_with(call: Call, first: pl.Series, second: pl.Series, function: Lambda) -> pl.Series:
    places, columns = _side_by_side(call, (first, second))
    return places.lists(for_each(call, places, function, *columns))


@family.define(
    "reduce(a array(T), initial? S, step (S,T)->S, finish S->U) -> U",
    "Folds the elements into a state from left to right, and gives `finish` of it",
)
def fold(call: Call, lists: pl.Series, state: pl.Series, step: Lambda, finish: Lambda) -> pl.Series:
    items, held = Items.of(lists), call.budget.held
    starts, rows, done = offsets_of(items.counts), np.arange(len(lists)), []
    for place in range(items.counts.max() + 1):
        going = items.counts[rows] > place
        if not going.all():
            done.append((rows[~going], state.filter(~going)))
            held += size(done[-1][1])
            rows, state = rows[going], state.filter(going)
        call.budget.held = held + size(state)
        state = step(call.rows.subset(rows), state, items.values.gather(starts[rows] + place))
    return finish(call.rows, assemble(done, state.dtype, len(lists)))
