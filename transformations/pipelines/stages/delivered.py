"""Which rows at and above a floor have been delivered, in bounded room however many they are.

The newest are known by fingerprint. Older ones are known only by the stretches of marks that they cover, so a row
between two stretches is new. That is all it takes for a serial key, whose stretches end where a number is missing.
"""

import base64
import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet as pq

from transformations.connections.drivers.database import family_of
from transformations.duck import open_duckdb
from transformations.schema import rows_of

MOST_FINGERPRINTS = 250_000
MOST_STRETCHES = 250_000
# Each costs a term in the query.
MOST_SKIPPED = 100
NEWEST = """
    select low, high, count from (
        select *, sum(count) over (order by low desc) as rows from (from marks order by low desc limit $room)
    ) where rows <= $room order by low
"""
# Where there are too many, the oldest become one.
STRETCHES = """
    select min(low) as low, max(high) as high, sum(count) as count from (
        select *, least(sum(ends::int) over (order by low desc), $most) as number from (
            select *, {ends} as ends from (from marks anti join newest using (low) union all from skipped)
        )
    ) group by number order by 1
"""
BEFORE_A_GAP = "(lead(low) over (order by low))::hugeint is distinct from high::hugeint + 1"


class TooLate(Exception):
    """A stretch has gained a row, and nothing tells which of its rows that is."""


@dataclass(frozen=True)
class MarkedRows:
    """How a source's rows are ordered, and told apart."""

    column: str
    type: pa.DataType
    keys: list[str]
    has_key: bool
    """Otherwise `keys` are all its columns."""

    @property
    def is_serial(self) -> bool:
        return self.has_key and self.keys == [self.column] and family_of(self.type) == "whole"

    def since(self, file: Path, floor: Any) -> pyarrow.dataset.Dataset:
        rows = pyarrow.dataset.dataset(file)
        return rows if floor is None else rows.filter(pc.field(self.column) >= pa.scalar(floor, self.type))

    def fingerprints(self, batch: pa.RecordBatch, keys: list[str]) -> list[int]:
        """With the mark, as a row whose mark has moved on has changed, and is delivered again."""
        return [fingerprint(row) for row in rows_of(batch.select(sorted({self.column, *keys})))]


class Stretches:
    """Ranges of marks, in order and apart, each with its number of rows."""

    def __init__(self, table: pa.Table | None, type: pa.DataType) -> None:
        schema = pa.schema([("low", type), ("high", type), ("count", pa.int64())])
        self.table = schema.empty_table() if table is None else table.cast(schema)
        self.lows, self.highs, self.counts = (column.to_numpy() for column in self.table.columns)

    @classmethod
    def unpacked(cls, text: str | None, type: pa.DataType) -> "Stretches":
        return cls(pq.read_table(pa.BufferReader(base64.b64decode(text))) if text else None, type)

    def packed(self) -> str | None:
        if not self.table:
            return None
        steps = None if pa.types.is_decimal(self.table["low"].type) else "DELTA_BINARY_PACKED"
        options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False, "store_schema": False}
        pq.write_table(self.table, stream := pa.BufferOutputStream(), column_encoding=steps, **options)
        return base64.b64encode(stream.getvalue()).decode()

    def places(self, marks: pa.Array) -> np.ndarray:
        """For each mark, the index of its stretch, or -1."""
        if not self.table:
            return np.full(len(marks), -1)
        values = marks.to_numpy(zero_copy_only=False)
        found = np.searchsorted(self.lows, values, side="right") - 1
        return np.where(values <= self.highs[found], found, -1)

    def counts_in(self, rows: pyarrow.dataset.Dataset, column: str) -> np.ndarray:
        counts = np.zeros(len(self.table), np.int64)
        for batch in rows.to_batches(columns=[column]) if self.table else ():
            places = self.places(batch[0])
            counts += np.bincount(places[places >= 0], minlength=len(counts))
        return counts

    def only(self, indices: np.ndarray) -> "Stretches":
        return Stretches(self.table.take(np.sort(indices)), self.table["low"].type)

    def longest_full(self) -> "Stretches":
        """Those of a serial key that have no room for another row."""
        full = np.flatnonzero(self.highs.astype(object) - self.lows.astype(object) + 1 == self.counts)
        return self.only(full[np.argsort(self.counts[full])[-MOST_SKIPPED:]])


class Delivered:
    def __init__(self, rows: MarkedRows, saved: dict[str, Any]) -> None:
        self.rows = rows
        # Fingerprints stay comparable when a table without a key gains a column.
        self.keys, self.seen = saved.get("keys", rows.keys), saved.get("seen", [])
        self.stretches, self.ties = (Stretches.unpacked(saved.get(key), rows.type) for key in ("stretches", "ties"))

    def skippable(self) -> Stretches:
        """What need not be read again."""
        return self.stretches.longest_full() if self.rows.is_serial else Stretches(None, self.rows.type)

    def write_others(self, file: Path, floor: Any, mark: Any, target: Path) -> None:
        """The rows of `file` that are new. None above `mark` has been delivered, and all below `floor` have."""
        rows, column = self.rows, self.rows.column
        recent, seen = rows.since(file, floor), Counter(self.seen)
        if (self.stretches.counts_in(recent, column) > self.stretches.counts).any():
            raise TooLate
        unchanged = self.unchanged_ties(recent, mark)
        with pq.ParquetWriter(target, recent.schema) as writer:
            for batch in recent.to_batches(use_threads=False):
                marks = batch[column]
                is_new = (self.stretches.places(marks) < 0) & (unchanged.places(marks) < 0)
                is_low = pc.less_equal(marks, pa.scalar(mark, rows.type)).to_numpy(zero_copy_only=False)
                doubtful = np.flatnonzero(is_new & is_low)
                for index, key in zip(doubtful, rows.fingerprints(batch.take(doubtful), self.keys), strict=True):
                    seen[key] -= 1  # counted, as a table without a key may hold the same row twice
                    is_new[index] = seen[key] < 0
                if is_new.any():
                    writer.write_batch(batch.filter(is_new))

    def unchanged_ties(self, recent: pyarrow.dataset.Dataset, mark: Any) -> Stretches:
        """Without a key an updated row looks new, so a mark that has no more rows than before has no new one."""
        ties = self.ties
        is_same = ties.counts_in(recent, self.rows.column) <= ties.counts
        # Many rows may come and go under the latest day or batch number.
        if ties.table and (family_of(self.rows.type) == "date" or ties.counts[-1] > 1):
            is_same[-1] &= ties.table["low"][-1].as_py() != mark
        return ties.only(np.flatnonzero(is_same))


def remembered(rows: MarkedRows, file: Path, floor: Any, skipped: Stretches) -> dict[str, Any]:
    """What `Delivered` needs to know the rows of `file`, and those that were left out of it, from `floor` on."""
    with open_duckdb(256, file.with_name("spill")) as engine:
        engine.register("recent", rows.since(file, floor).scanner(columns={"low": pc.field(rows.column)}).to_reader())
        engine.execute("create table marks as select low, low as high, count(*) as count from recent group by low")
        newest = engine.sql(NEWEST, params={"room": 0 if rows.is_serial else MOST_FINGERPRINTS}).to_arrow_table()
        kept = skipped.table
        engine.register(
            "skipped", kept if floor is None else kept.filter(pc.field("high") >= pa.scalar(floor, rows.type))
        )
        engine.register("newest", newest)
        query = STRETCHES.format(ends=BEFORE_A_GAP if family_of(rows.type) == "whole" else "true")
        stretches = Stretches(engine.sql(query, params={"most": MOST_STRETCHES}).to_arrow_table(), rows.type)
    ties = Stretches(newest, rows.type)
    columns = sorted({rows.column, *rows.keys})
    batches = rows.since(file, ties.table["low"][0].as_py()).to_batches(columns=columns) if newest else ()
    return {
        "keys": rows.keys,
        "seen": [key for batch in batches for key in rows.fingerprints(batch, rows.keys)],
        "stretches": stretches.packed(),
        "ties": None if rows.has_key else ties.packed(),
    }


def fingerprint(value: Any) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(value).encode(), digest_size=8).digest())
