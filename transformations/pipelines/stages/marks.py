"""Reading a table on from a high-water mark.

Each run reads again from a floor, which is the mark less the look-back, and leaves out the rows that it has
fingerprints of. So rows that tie with the mark or turn up late are delivered, and none twice.
"""

import hashlib
import json
from collections import Counter
from datetime import timedelta
from decimal import localcontext
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet as pq

from jobsite.core.faults import Invalid
from transformations.connections.drivers.database import MOST_DIGITS, family_of
from transformations.pipelines.context import RunContext
from transformations.schema import rows_of, type_name

MOST_REMEMBERED = 250_000


def check_mark(name: str, type: pa.DataType) -> None:
    if family_of(type) not in ("whole", "fraction", "date", "time") or pa.types.is_floating(type):
        message = f"`{name}` is `{type_name(type)}`, so it cannot tell which rows are new."
        raise Invalid(message, "mark_column", hint="Choose a whole number, a decimal, a date or a time.")


class Mark:
    def __init__(
        self, context: RunContext, subject: Any, column: str, type: pa.DataType, keys: list[str], look_back: int
    ) -> None:
        self.context, self.column, self.type, self.keys, self.look_back = context, column, type, keys, look_back
        self.subject = fingerprint([subject, column, family_of(type)])
        saved: Any = context.position or {"subject": self.subject, "keys": keys, "seen": []}
        if saved.get("subject") != self.subject:
            context.start_over("its table, query or column has changed")
        # Fingerprints stay comparable when a table without a key gains a column.
        self.seen_keys, self.seen = saved["keys"], Counter(saved["seen"])
        if not set(self.seen_keys) <= set(keys):
            context.start_over("the columns that tell its rows apart have changed")
        self.mark, self.floor = (pa.scalar(saved.get(key), pa.string()).cast(type).as_py() for key in ("mark", "floor"))

    def condition(self, quoted_column: str) -> str:
        if self.floor is None:
            return ""
        # Sessions are in UTC. In quotes, MySQL would compare a large number as a float.
        is_time = pa.types.is_temporal(self.type)
        floor = f"'{str(self.floor).removesuffix('+00:00')}'" if is_time else self.text(self.floor)
        return f" where {quoted_column} >= {floor} or {quoted_column} is null"

    def take_new(self, file: Path) -> Path:
        """The rows of `file` that have not been delivered. Sets the stage's new position."""
        mark = self.highest(file)
        floor, seen = None, []
        if mark is not None:
            floor = max(value for value in (self.floor, self.lowered(mark)) if value is not None)
            seen = self.fingerprints_from(file, floor)
        self.context.new_position = {
            "subject": self.subject,
            "column": self.column,
            "mark": self.text(mark),
            "floor": self.text(floor),
            "keys": [*self.keys],
            "seen": [*seen],
        }
        return self.without_seen(file) if self.seen else file

    def highest(self, file: Path) -> Any:
        highest = self.mark
        for batch in pq.ParquetFile(file).iter_batches(columns=[self.column]):
            if batch[0].null_count:
                message = f"Some rows have no `{self.column}`, so there is no telling whether they are new."
                raise Invalid(message, "mark_column", hint="Read a query that fills it in, or leaves those rows out.")
            found = pc.max(batch[0]).as_py()
            highest = found if highest is None else max(highest, found)
        return highest

    def lowered(self, mark: Any) -> Any:
        unit = {"date": timedelta(days=1), "time": timedelta(seconds=1)}.get(family_of(self.type), 1)
        try:
            with localcontext(prec=MOST_DIGITS):
                return pa.scalar(mark - self.look_back * unit, self.type).as_py()
        except (OverflowError, pa.ArrowInvalid):
            raise Invalid(f"The look-back goes below what `{self.column}` can hold.", "look_back") from None

    def fingerprints_from(self, file: Path, floor: Any) -> list[int]:
        recent = pyarrow.dataset.dataset(file).filter(pc.field(self.column) >= pa.scalar(floor, self.type))
        if (count := recent.count_rows()) > MOST_REMEMBERED:
            raise Invalid(
                f"{count:,} rows are at the mark or within the look-back, and {MOST_REMEMBERED:,} can be remembered.",
                "mark_column",
                hint="Choose a finer column, or a shorter look-back.",
            )
        batches = recent.to_batches(columns=self.keys_of(self.keys))
        return [fingerprint(row) for batch in batches for row in rows_of(batch)]

    def without_seen(self, file: Path) -> Path:
        rows, kept = pq.ParquetFile(file), file.with_name("new.parquet")
        with pq.ParquetWriter(kept, rows.schema_arrow) as writer:
            for batch in rows.iter_batches():
                is_new = pc.greater(batch[self.column], pa.scalar(self.mark, self.type)).to_numpy(zero_copy_only=False)
                doubtful = (~is_new).nonzero()[0]
                keys = rows_of(batch.select(self.keys_of(self.seen_keys)).take(doubtful))
                for index, key in zip(doubtful, map(fingerprint, keys), strict=True):
                    self.seen[key] -= 1  # counted, as a table without a key may hold the same row twice
                    is_new[index] = self.seen[key] < 0
                writer.write_batch(batch.filter(is_new))
        return kept

    def keys_of(self, keys: list[str]) -> list[str]:
        """With the mark, as a row whose mark has moved on has changed, and is delivered again."""
        return sorted({self.column, *keys})

    def text(self, value: Any) -> str | None:
        return pa.scalar(value, self.type).cast(pa.string()).as_py()


def fingerprint(value: Any) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(value).encode(), digest_size=8).digest())
