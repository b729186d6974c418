"""Noticing that a source numbers its rows from the start again, so that its new rows lie below the mark.

A highest number below the mark does not show that, as the newest rows may have been deleted, as from a queue.
"""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from pydantic import BaseModel

from transformations.connections.drivers.database import Database, Query, ResultColumn
from transformations.pipelines.stages.delivered import fingerprint
from transformations.schema import rows_of

MOST_FIRST_ROWS = 20


class Extent(BaseModel):
    """The numbers that a source had when it was read."""

    subject: int
    """Of the query and the columns. With others, nothing can be compared."""
    lowest: int | None
    highest: int | None
    start: int | None = None
    """The lowest that it has ever had."""
    first_rows: list[int] = []
    """Fingerprints."""
    is_steady: bool = True
    """Some of those rows were the same at the read before."""

    @classmethod
    def of(cls, database: Database, query: Query, columns: list[ResultColumn], mark: str) -> "Extent":
        name = database.quote(mark)
        ends = database.execute(f"select min({name}), max({name}) from ({query.sql}) q").fetchone()
        lowest, highest = (None if each is None else int(each) for each in ends)
        rows: list[Any] = []
        if lowest is not None:
            where = f" where {name} < {lowest + MOST_FIRST_ROWS}"
            with closing(database.fetch(query, columns, where, MOST_FIRST_ROWS + 1, lambda _: None)) as tables:
                rows = [row for table in tables for batch in table.to_batches() for row in rows_of(batch)]
        # Of more rows, each read may get others.
        first_rows = [*map(fingerprint, rows)] if len(rows) <= MOST_FIRST_ROWS else []
        subject = fingerprint([query.sql, [column.name for column in columns]])
        return cls(subject=subject, lowest=lowest, highest=highest, start=lowest, first_rows=first_rows)

    def after(self, before: "Extent | None") -> "Extent":
        """As the position keeps it."""
        if not before or before.subject != self.subject:
            return self
        start = min((each for each in (before.start, self.lowest) if each is not None), default=None)
        return self.model_copy(update={"start": start, "is_steady": not self._has_other_first_rows(before)})

    def has_restarted(
        self, before: "Extent | None", mark: int, floor: int | None, is_table: bool, counter: Callable[[], int | None]
    ) -> bool:
        """`counter` gives the last number that the database has handed out, if it tells."""
        if self.lowest is None or self.highest is None:
            return False
        if self.highest < mark and (last := counter()) is not None:
            return last < mark
        if not before or before.subject != self.subject or before.start is None:
            return False
        has_shrunk = before.highest is not None and self.highest < before.highest
        if has_shrunk and self.lowest <= before.start and before.is_steady and self._has_other_first_rows(before):
            return True
        # A query's rows may leave it and come back.
        if not is_table:
            return False
        is_first_back = self.lowest == before.start != before.lowest
        has_grown = before.highest is None or self.highest > before.highest or self.lowest < before.start
        return is_first_back or (has_grown and floor is not None and self.highest < floor)

    def _has_other_first_rows(self, before: "Extent") -> bool:
        return bool(self.first_rows and before.first_rows) and set(self.first_rows).isdisjoint(before.first_rows)
