"""Rows while a rule works on them.

A field that many rows have, or that the rule names, is a column. Any other is a loose entry (row, rank, key, value), so
rows with ever new keys take no more room than their text. No name is both. Ranks order the fields within each row.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from .vectors import SLOT, encode, filled, flags, nulls, offsets_of, pick, places_in, size, sizes, spread, where

TIME, NANOSECONDS = TIME_FIELDS = ("__time__", "__time_ns_part__")
MOST_COLUMNS = 256
RAREST_COLUMN = 8  # A field gets a column if one row in this many has it.

NO_ENTRIES = pl.DataFrame(schema={"row": pl.Int64, "rank": pl.Int64, "key": pl.String, "value": pl.String})


@dataclass(frozen=True)
class Column:
    values: pl.Series
    rank: np.ndarray | int  # One number if it is the same in every row.

    def take(self, rows: np.ndarray) -> "Column":
        return Column(self.values.gather(rows), self.rank if isinstance(self.rank, int) else self.rank[rows])

    def ranks(self) -> np.ndarray:
        return np.broadcast_to(self.rank, len(self.values))

    def entries(self, name: str, rows: np.ndarray) -> pl.DataFrame:
        rows = rows[flags(self.values.is_not_null())[rows]]
        keys = filled(name, pl.String, len(rows))
        return pl.DataFrame({"row": rows, "rank": self.ranks()[rows], "key": keys, "value": self.values.gather(rows)})


@dataclass
class Pairs:
    """Keys and values found in rows, in order. A pair's key is `keys[code]`; one with a NULL in it is skipped."""

    rows: np.ndarray
    codes: np.ndarray
    keys: pl.Series
    values: pl.Series

    @classmethod
    def of(cls, rows: np.ndarray, keys: pl.Series, values: pl.Series) -> "Pairs":
        return cls(rows, *encode(keys), values)


@dataclass(frozen=True)
class Trail:
    """What row errors have done to a frame. Each is its index in `Run.reasons`."""

    by_field: dict[str, frozenset[int]] = field(default_factory=dict)
    # After a failed parse, nobody knows which fields are missing.
    any_field: frozenset[int] = frozenset()
    # Pairs of an error and the source rows that it has cost a row.
    lost: tuple[tuple[int, np.ndarray], ...] = ()

    def behind(self, names: frozenset[str] | None) -> frozenset[int]:
        """The errors that may have spoiled these fields; None stands for all."""
        return self.any_field.union(
            *(errors for name, errors in self.by_field.items() if names is None or name in names)
        )


@dataclass
class Frame:
    origin: np.ndarray  # The source row that each row comes from.
    columns: dict[str, Column] = field(default_factory=dict)
    loose: pl.DataFrame = field(default_factory=NO_ENTRIES.clone)
    next_rank: int = 0
    open_ended: bool = False  # Whether the data, and not only the rule, decides which fields there are.
    trail: Trail = field(default_factory=Trail)

    @classmethod
    def blank(cls, height: int) -> "Frame":
        return cls(np.arange(height))

    @property
    def height(self) -> int:
        return len(self.origin)

    def copy(self) -> "Frame":
        return replace(self, columns=dict(self.columns))

    def size(self) -> int:
        """The bytes of every name and value, as when the rows are written out."""
        dense = sum(size(column.values) + len(name) * column.values.count() for name, column in self.columns.items())
        return dense + int(self.loose.estimated_size())

    def row_sizes(self) -> np.ndarray:
        loose = np.bincount(self.loose["row"], sizes(self.loose["key"]) + sizes(self.loose["value"]), self.height)
        return sum((sizes(column.values) for column in self.columns.values()), loose + SLOT)

    def column(self, name: str) -> Column | None:
        """The field as a column, which a loose field becomes from here on."""
        if name not in self.columns and self.loose.height and (found := self.loose["key"] == name).any():
            entries, self.loose = self.loose.filter(found), self.loose.filter(~found)
            self.columns[name] = self._column_of(entries)
        return self.columns.get(name)

    def narrow_to(self, names: Collection[str]) -> None:
        """Keep only these fields, each as a column. `column` would go through the loose entries once for each."""
        self.keep(lambda keys: keys.is_in(list(names)))
        by_key, self.loose = self.loose.partition_by("key", as_dict=True), NO_ENTRIES.clone()
        self.columns |= {name: self._column_of(entries) for (name,), entries in by_key.items()}

    def _column_of(self, entries: pl.DataFrame) -> Column:
        rows, rank = entries["row"].to_numpy(), np.zeros(self.height, np.int64)
        rank[rows] = entries["rank"].to_numpy()
        return Column(spread(entries["value"], rows, self.height), rank)

    def get(self, name: str, dtype: pl.DataType | type[pl.DataType] = pl.String) -> pl.Series:
        column = self.column(name)
        return column.values if column else nulls(dtype, self.height)

    def pop(self, name: str) -> Column | None:
        self.column(name)
        return self.columns.pop(name, None)

    def put(self, name: str, values: pl.Series, rank: np.ndarray | int | None = None) -> None:
        """Set a field. It stays in its place in rows that have it; in others it goes to `rank`, or else last."""
        if rank is None:
            rank, self.next_rank = self.next_rank, self.next_rank + 1
        if old := self.column(name):
            rank = np.where(flags(old.values.is_null()), rank, old.rank) if old.values.has_nulls() else old.rank
        self.columns[name] = Column(values, rank)

    def fill(self, name: str, values: pl.Series, rank: np.ndarray | int | None = None, overwrite: bool = True) -> None:
        """Like `put`, but a NULL leaves the old value."""
        if old := self.column(name):
            first, second = (values, old.values) if overwrite else (old.values, values)
            values = pick(first.is_null(), second, first) if first.has_nulls() else first
        self.put(name, values, rank)

    def keep(self, wanted: Callable[[pl.Series], pl.Series]) -> None:
        """Keep the fields whose names pass a test."""
        kept = wanted(pl.Series(list(self.columns), dtype=pl.String))
        self.columns = {name: self.columns[name] for name, keep in zip(self.columns, kept, strict=True) if keep}
        if self.loose.height:
            self.loose = self.loose.filter(wanted(self.loose["key"]))

    def close(self, names: Collection[str]) -> None:
        """Note that only these fields are left. A frame without rows, which stands for a schema, gets them all."""
        self.open_ended = False
        for name in () if self.height else names:
            if name not in self.columns and name not in TIME_FIELDS:
                self.put(name, nulls(pl.String, 0))

    def take(self, rows: np.ndarray) -> "Frame":
        """These rows, given in rising order and perhaps more than once."""
        loose = self.loose
        if loose.height:
            copies = np.bincount(rows, minlength=self.height)
            owner = loose["row"].to_numpy()
            new_rows = np.repeat(offsets_of(copies)[owner], copies[owner]) + places_in(copies[owner])
            loose = loose[np.repeat(np.arange(loose.height), copies[owner])].with_columns(row=new_rows)
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, origin=self.origin[rows], columns=columns, loose=loose)

    def entries(self) -> pl.DataFrame:
        """Every field of a frame of text as an entry, in order."""
        rows = np.arange(self.height)
        parts = [column.entries(name, rows) for name, column in self.columns.items()]
        return in_order(pl.concat([self.loose, *parts]))

    def merge(self, pairs: Pairs, overwrite: bool = True, protected: Collection[str] = ()) -> None:
        """Add pairs as fields. Of a key repeated in a row the last value counts, in the place of the first."""
        recoded, keys = encode(pairs.keys)
        rows, codes, values = pairs.rows, recoded[pairs.codes], pairs.values
        usable = flags(keys.is_not_null() & ~keys.is_in(list(protected)))
        if values.has_nulls() or not usable.all():
            kept = np.flatnonzero(usable[codes] & flags(values.is_not_null()))
            rows, codes, values = rows[kept], codes[kept], values.gather(kept)
        ranks = places_in(np.bincount(rows, minlength=self.height)) + self.next_rank
        self.next_rank = int(ranks.max(initial=self.next_rank)) + 1

        dense = self._column_keys(keys, np.bincount(codes, minlength=len(keys)))
        slots = np.full(len(keys), len(dense), np.min_scalar_type(len(dense)))
        slots[dense] = np.arange(len(dense))
        slot = slots[codes]
        *groups, rest = np.split(
            np.argsort(slot, kind="stable"), np.cumsum(np.bincount(slot, minlength=len(dense) + 1))[:-1]
        )
        for name, group in zip(keys.gather(dense), groups, strict=True):
            self.fill(name, *self._as_column(rows[group], ranks[group], values.gather(group)), overwrite)
        if len(rest):
            found = {"row": rows[rest], "rank": ranks[rest], "key": keys.gather(codes[rest]), "value": values[rest]}
            repeats = not np.diff(np.sort(rows[rest] * len(keys) + codes[rest])).all()
            self._add_loose(without_repeats(pl.DataFrame(found)) if repeats else pl.DataFrame(found), overwrite)

    def _column_keys(self, keys: pl.Series, counts: np.ndarray) -> np.ndarray:
        known = flags(keys.is_in(list(self.columns)))
        common = np.flatnonzero(~known & (counts > 0) & (counts * RAREST_COLUMN >= self.height))
        common = common[: max(0, MOST_COLUMNS - len(self.columns))]
        if self.loose.height and len(common):
            names = keys.gather(common)
            taken = self.loose["key"].filter(self.loose["key"].is_in(names.implode()))
            common = common[where(~names.is_in(taken.implode()))]
        return np.concatenate([np.flatnonzero(known & (counts > 0)), common])

    def _as_column(self, rows: np.ndarray, ranks: np.ndarray, values: pl.Series) -> tuple[pl.Series, np.ndarray | int]:
        if len(rows) != self.height or not np.diff(rows).all():
            values = spread(values, rows, self.height)
        if ranks.min() == ranks.max():
            return values, int(ranks[0])
        rank = np.zeros(self.height, np.int64)
        rank[rows[::-1]] = ranks[::-1]
        return values, rank

    def _add_loose(self, entries: pl.DataFrame, overwrite: bool) -> None:
        clash = self.loose.height and entries["key"].is_in(self.loose["key"].implode()).any()
        self.loose = pl.concat([self.loose, entries])
        if clash:
            self.loose = without_repeats(self.loose, last=overwrite)


def without_repeats(entries: pl.DataFrame, last: bool = True) -> pl.DataFrame:
    value = pl.col("value").last() if last else pl.col("value").first()
    return entries.group_by("row", "key", maintain_order=True).agg(pl.min("rank"), value).select(NO_ENTRIES.columns)


def in_order(entries: pl.DataFrame) -> pl.DataFrame:
    ranks = entries["rank"].to_numpy()
    position = entries["row"].to_numpy() * (ranks.max(initial=0) + 1) + ranks
    return entries if (np.diff(position) >= 0).all() else entries[np.argsort(position, kind="stable")]
