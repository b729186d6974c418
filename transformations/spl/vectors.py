"""Small operations on whole series that Polars has no single call for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
SLOT = 16  # Bytes that a value takes besides its text.
FAR = 2**31  # Past the end of any text or array.


def nulls(dtype: pl.DataType | type[pl.DataType], height: int) -> pl.Series:
    return pl.Series(dtype=dtype).clear(height)


def filled(value: Any, dtype: pl.DataType | type[pl.DataType], height: int) -> pl.Series:
    return pl.Series([value], dtype=dtype).new_from_index(0, height)


def computed(expression: pl.Expr) -> pl.Series:
    return pl.select(expression).to_series()


def pick(condition: pl.Series, then: Any, otherwise: Any = None) -> pl.Series:
    """`then` where the condition is true, else `otherwise`; each is a series or one value."""
    return computed(pl.when(condition).then(pl.lit(then)).otherwise(pl.lit(otherwise)))


def joined(*parts: pl.Series | str, skip_nulls: bool = False, separator: str = "") -> pl.Series:
    return computed(pl.concat_str(map(pl.lit, parts), separator=separator, ignore_nulls=skip_nulls))


def flags(condition: pl.Series) -> np.ndarray:
    return (condition.fill_null(False) if condition.has_nulls() else condition).to_numpy()


def where(condition: pl.Series) -> np.ndarray:
    return np.flatnonzero(flags(condition))


def integers(values: pl.Series) -> np.ndarray:
    return values.fill_null(0).to_numpy().astype(np.int64, copy=False)


def spread(values: pl.Series, positions: np.ndarray, height: int) -> pl.Series:
    """Put each value at its position, the last one where positions repeat, and NULL everywhere else."""
    index = np.full(height, len(values), np.uint32)
    index[positions] = np.arange(len(values), dtype=np.uint32)
    return values.gather(index, null_on_oob=True) if len(values) else nulls(values.dtype, height)


def assemble(parts: Sequence[tuple[np.ndarray, pl.Series]], dtype: pl.DataType, height: int) -> pl.Series:
    """One series from parts that were computed for some of the rows each."""
    if not parts:
        return nulls(dtype, height)
    if len(parts) == 1 and len(parts[0][0]) == height:
        return parts[0][1]
    positions, values = zip(*parts, strict=True)
    return spread(pl.concat(values, rechunk=True), np.concatenate(positions), height)


def patch(values: pl.Series, condition: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a costly change only to the values that need it."""
    if not condition.any():
        return values
    if not condition.has_nulls() and condition.all():
        return change(values)
    return pick(condition, spread(change(values.filter(condition)), where(condition), len(values)), values)


def on_present(values: pl.Series, dtype: pl.DataType, compute: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Compute from the values that are not NULL; `compute` never sees an empty series."""
    if values.null_count() == len(values):
        return nulls(dtype, len(values))
    if not values.has_nulls():
        return compute(values)
    return spread(compute(values.drop_nulls()), where(values.is_not_null()), len(values))


def each(compute: Callable[..., Any], dtype: Any, *arguments: pl.Series) -> pl.Series:
    """Call Python for every value: for what the engine lacks. A ValueError gives NULL."""

    def attempt(*values: Any) -> Any:
        try:
            return compute(*values)
        except (ValueError, OverflowError):
            return None

    return pl.Series(list(map(attempt, *(argument.to_list() for argument in arguments))), dtype=dtype)


def wide(numbers: pl.Series | int) -> pl.Series:
    """As 128-bit integers, in which arithmetic on 64-bit ones cannot overflow."""
    return pl.Series([numbers], dtype=pl.Int128) if isinstance(numbers, int) else numbers.cast(pl.Int128)


def narrow(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.Int64, strict=False)


def offsets_of(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def places_in(counts: np.ndarray) -> np.ndarray:
    """0, 1, 2, … starting again for each count."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], counts)


def spans(costs: np.ndarray, most: float) -> Iterator[slice]:
    """Cut rows into runs that cost about `most` each."""
    cuts = np.flatnonzero(np.diff(np.cumsum(costs, dtype=np.float64) // most)) + 1
    return (slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(costs)]))


@dataclass
class Items:
    """The elements of many lists, end to end. `owner` is the list that each belongs to, in rising order."""

    values: pl.Series
    owner: np.ndarray
    height: int

    @classmethod
    def of(cls, lists: pl.Series) -> "Items":
        owner = np.repeat(np.arange(len(lists)), integers(lists.list.len()))
        return cls(lists.explode(empty_as_null=False, keep_nulls=False), owner, len(lists))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.owner, minlength=self.height)

    def take(self, positions: np.ndarray) -> "Items":
        return Items(self.values.gather(positions), self.owner[positions], self.height)

    def filter(self, condition: pl.Series) -> "Items":
        return self if flags(condition).all() else self.take(where(condition))

    def any(self, condition: pl.Series) -> pl.Series:
        found = np.zeros(self.height, bool)
        found[self.owner[flags(condition)]] = True
        return pl.Series(found)

    def lists(self, values: pl.Series | None = None) -> pl.Series:
        """Back to lists, of these values or of others that stand for them one to one."""
        return lists_of(self.values if values is None else values, offsets_of(self.counts))


def lists_of(values: pl.Series, offsets: np.ndarray) -> pl.Series:
    flat = values.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    return pl.Series(pa.LargeListArray.from_arrays(to_arrow(offsets), flat))


def pairs(keys: pl.Series, values: pl.Series) -> pl.Series:
    return pl.DataFrame({"key": keys, "value": values}).to_struct()


def sizes(values: pl.Series) -> np.ndarray:
    """The bytes that each value would take as a copy of its own."""
    if values.dtype == pl.String:
        return integers(values.str.len_bytes()) + SLOT
    if values.dtype == pl.Binary:
        return integers(values.bin.size()) + SLOT
    if values.dtype == pl.Struct:
        return sum(map(sizes, values.struct.unnest()), np.zeros(len(values), np.int64))
    if values.dtype == pl.List:
        items = Items.of(values)
        return np.bincount(items.owner, sizes(items.values), len(values)).astype(np.int64) + SLOT
    return np.full(len(values), 8)


def total_size(counts: np.ndarray, each: np.ndarray) -> float:
    """Of so many copies of each. `@` would set BLAS's threads spinning."""
    return float(np.multiply(counts, each, dtype=float).sum())


def size(values: pl.Series) -> int:
    """The sum of `sizes`, roughly, without looking at each value."""
    return int(values.estimated_size()) + SLOT * len(values)


def to_arrow(values: pl.Series | np.ndarray) -> pa.Array:
    """Always by way of Polars: PyArrow's own conversions import pandas, which slows every start."""
    return pl.Series(values).rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def encode(keys: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """The distinct keys in order of appearance, after each key's place among them."""
    encoded = pc.dictionary_encode(to_arrow(keys), null_encoding="encode")
    return pl.Series(encoded.indices).to_numpy(), pl.Series(encoded.dictionary)


def unpack(texts: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of the texts end to end, and the offsets at which each starts and the last ends."""
    _, offset_buffer, buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(buffer or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def pack(data: np.ndarray, offsets: np.ndarray, kind: pa.DataType = TEXT) -> pa.Array:
    """The reverse of `unpack`. Nothing is copied or checked."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers)


def without_bytes(data: np.ndarray, offsets: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unpacked texts less the bytes at these positions, which are in rising order."""
    return np.delete(data, positions), offsets - np.searchsorted(positions, offsets)
