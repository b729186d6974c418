"""Reading a table on from a high-water mark.

Each run reads again from a floor, and leaves out the rows that were delivered. So rows that tie with the mark or commit
late are delivered, and none twice. The floor trails the mark by time, whatever the column counts: a transaction that
was open during a read took its values after any read that ended long enough before.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import localcontext
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jobsite.core.faults import Invalid
from transformations.connections.drivers.database import MOST_DIGITS, family_of, plain_literal
from transformations.pipelines.context import RunContext
from transformations.pipelines.stages.delivered import Delivered, MarkedRows, Stretches, TooLate, remembered
from transformations.pipelines.stages.restarts import Extent
from transformations.schema import type_name

LONGEST_TRANSACTION = timedelta(minutes=15)


def can_mark(type: pa.DataType) -> bool:
    return family_of(type) in ("whole", "fraction", "date", "time") and not pa.types.is_floating(type)


def check_mark(name: str, type: pa.DataType) -> None:
    if not can_mark(type):
        message = f"`{name}` is `{type_name(type)}`, so it cannot tell which rows are new."
        raise Invalid(message, "mark_column", hint="Choose a whole number, a decimal, a date or a time.")


@dataclass(frozen=True)
class Fetched:
    """The times are the source's own, in seconds, as workers' clocks may differ."""

    file: Path
    began: float
    ended: float
    extent: Extent | None = None
    """Of a mark that is a whole number."""


class Mark:
    def __init__(self, context: RunContext, rows: MarkedRows, look_back: int | None) -> None:
        self.context, self.rows, self.type, self.look_back = context, rows, rows.type, look_back
        self.family = family_of(rows.type)
        saved: Any = context.position or {}
        try:
            if saved.get("family", self.family) != self.family:
                raise pa.ArrowInvalid
            self.mark, self.floor = self.value(saved.get("mark")), self.value(saved.get("floor"))
            self.reads = [(ended, self.value(mark)) for ended, mark in saved.get("reads", [])]
            self.delivered = Delivered(rows, saved)
        except pa.ArrowInvalid:
            context.start_over(f"the type of `{rows.column}` has changed")
        if not set(self.delivered.keys) <= set(rows.keys):
            context.start_over("the columns that tell its rows apart have changed")
        self.skipped = Stretches(None, self.type)
        self.extent = Extent.model_validate(saved["extent"]) if saved.get("extent") else None

    def narrow(self, quoted_column: str, bound: Callable[[Any, pa.DataType], str] = plain_literal) -> str:
        """A `where` that leaves out what is known to be delivered."""
        self.skipped = self.delivered.skippable()
        ranges = [[] if self.floor is None else [f">= {bound(self.floor, self.type)}"]]
        for stretch in self.skipped.table.to_pylist():
            ranges[-1].append(f"< {bound(stretch['low'], self.type)}")
            ranges.append([f"> {bound(stretch['high'], self.type)}"])
        terms = [" and ".join(f"{quoted_column} {end}" for end in ends) for ends in ranges]
        return f" where {' or '.join(terms)} or {quoted_column} is null" if ranges[0] else ""

    def refuse_restart(self, fetched: Fetched, is_table: bool, counter: Callable[[], int | None]) -> None:
        # Without a look-back, rows below the floor may merely be late.
        floor = None if self.look_back == 0 else self.floor
        if (
            fetched.extent
            and self.mark is not None
            and fetched.extent.has_restarted(self.extent, self.mark, floor, is_table, counter)
        ):
            self.context.start_over(f"`{self.rows.column}` had reached {self.mark}, and its numbers have started again")

    def take_new(self, fetched: Fetched) -> Path:
        """The rows that have not been delivered. Sets the stage's new position."""
        mark, new = self.highest(fetched.file), fetched.file
        if self.mark is not None:
            new = self.context.new_folder() / "new.parquet"
            try:
                self.delivered.write_others(fetched.file, self.floor, self.mark, new)
            except TooLate:
                self.context.start_over(f"a row has committed late among too many like it in `{self.rows.column}`")
        reads = self.reads_after(fetched, mark)
        floor = None if mark is None else self.floor_below(mark, reads, fetched)
        self.context.new_position = {
            "column": self.rows.column,
            "family": self.family,
            "mark": self.text(mark),
            "floor": self.text(floor),
            "reads": [[ended, self.text(reached)] for ended, reached in reads],
            "extent": fetched.extent.after(self.extent).model_dump() if fetched.extent else None,
            **remembered(self.rows, fetched.file, floor, self.skipped),
        }
        return new

    def highest(self, file: Path) -> Any:
        highest, column = self.mark, self.rows.column
        for batch in pq.ParquetFile(file).iter_batches(columns=[column]):
            if batch[0].null_count:
                message = f"Some rows have no `{column}`, so there is no telling whether they are new."
                raise Invalid(message, "mark_column", hint="Read a query that fills it in, or leaves those rows out.")
            found = pc.max(batch[0]).as_py()
            highest = found if highest is None else max(highest, found)
        return highest

    def reads_after(self, fetched: Fetched, mark: Any) -> list[tuple[float, Any]]:
        """When each mark was first read, from the last that is settled on."""
        reads = self.reads
        if mark is not None and (not reads or reads[-1][1] != mark):
            reads = [*reads, (fetched.ended, mark)]
        return reads[max(0, len(settled(reads, fetched)) - 1) :]

    def floor_below(self, mark: Any, reads: list[tuple[float, Any]], fetched: Fetched) -> Any:
        """None while a late row may have any value."""
        if self.look_back == 0:
            return mark
        safe = settled(reads, fetched)
        with suppress(OverflowError):
            if self.family in ("date", "time"):
                safe.append(mark - (timedelta(days=1) if self.family == "date" else LONGEST_TRANSACTION))
        asked = self.lowered(mark)
        floors = [self.floor, min(max(safe), asked) if safe else None]
        return max((floor for floor in floors if floor is not None), default=None)

    def lowered(self, mark: Any) -> Any:
        unit = {"date": timedelta(days=1), "time": timedelta(seconds=1)}.get(self.family, 1)
        try:
            with localcontext(prec=MOST_DIGITS):
                return pa.scalar(mark - (self.look_back or 0) * unit, self.type).as_py()
        except (OverflowError, pa.ArrowInvalid):
            raise Invalid(f"The look-back goes below what `{self.rows.column}` can hold.", "look_back") from None

    def text(self, value: Any) -> str | None:
        return pa.scalar(value, self.type).cast(pa.string()).as_py()

    def value(self, text: str | None) -> Any:
        return pa.scalar(text, pa.string()).cast(self.type).as_py()


def settled(reads: list[tuple[float, Any]], fetched: Fetched) -> list[Any]:
    """The marks below which no transaction that was open during this read has a row."""
    return [mark for ended, mark in reads if ended <= fetched.began - LONGEST_TRANSACTION.total_seconds()]
