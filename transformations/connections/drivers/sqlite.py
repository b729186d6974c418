"""A SQLite file. Its columns take any value, and its SQL can open other files, so both are checked here."""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from jobsite.core.faults import Invalid
from transformations.connections.drivers import Unreachable
from transformations.connections.drivers.alchemy import AnyDatabase
from transformations.connections.drivers.alchemy_types import TIME
from transformations.connections.drivers.database import Query, ResultColumn, Table, TableColumn, decimal_or_text
from transformations.reader.shapes import as_doubles

# How long another program's lock is waited for.
LOCK_SECONDS = 30
# By a word in a column's declared type, the first that matches.
_TYPES = {
    "bool": pa.bool_(),
    "int": pa.int64(),
    "datetime|timestamp": TIME,
    "date": pa.date32(),
    "char|clob|text|time|json|uuid": pa.string(),
    "real|floa|doub": pa.float64(),
}


class Sqlite(AnyDatabase):
    # Set while the file is read without locks.
    unlocked_at: tuple[int, int] | None = None

    @property
    def file(self) -> Path:
        return Path(self.settings.file)

    def new_engine(self) -> sa.Engine:
        return sa.create_engine("sqlite://", creator=self._open, poolclass=sa.NullPool, hide_parameters=True)

    def _open(self) -> sqlite3.Connection:
        if Path(os.path.realpath(self.file)) != self.file:
            message = f"`{self.file}` has become a link to another file."
            raise Unreachable(message, "connection", hint="A site admin can save the connection again.")
        mode = "ro" if not self.settings.writable else "rwc" if self.is_writing else "rw"
        if mode == "rw" and self.file.parent.is_dir() and not self.file.exists():
            mode = "memory"  # the first load creates it
        self.unlocked_at = None
        try:
            return self._opened(f"mode={mode}")
        except sqlite3.OperationalError as error:
            # A file in WAL mode that nobody has open cannot be locked without writing beside it.
            has_journal = any(Path(f"{self.file}-{ending}").exists() for ending in ("wal", "journal"))
            if (
                self.is_writing
                or has_journal
                or error.sqlite_errorname.startswith("SQLITE_BUSY")
                or not self.file.exists()
            ):
                raise
        self.unlocked_at = self._version()
        return self._opened("mode=ro&immutable=1")

    def _opened(self, options: str) -> sqlite3.Connection:
        opened = sqlite3.connect(f"{self.file.as_uri()}?{options}", LOCK_SECONDS, uri=True, isolation_level=None)
        opened.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        opened.execute("select count(*) from sqlite_master").fetchall()
        return opened

    def _version(self) -> tuple[int, int]:
        found = self.file.stat()
        return found.st_size, found.st_mtime_ns

    @contextmanager
    def session(self, *, writable: bool = False) -> Iterator[Self]:
        with super().session(writable=writable):
            yield self
        if self.unlocked_at and self.unlocked_at != self._version():
            raise Invalid(f"`{self.file}` changed while it was being read.", "connection", hint="Run the job again.")

    def start(self, writable: bool) -> None:
        self.execute("pragma foreign_keys = on")
        self.execute(f"pragma query_only = {not writable}")
        self.execute("begin immediate" if writable else "begin")

    def check_target(self) -> None:
        if not self.settings.writable:
            raise Invalid("This SQLite file is read-only.", "connection", hint="A site admin can make it writable.")

    def bound(self, value: Any, type: pa.DataType) -> str:
        """Times are text in any spelling and zone, so only their days compare right."""
        if not pa.types.is_temporal(type):
            return super().bound(value, type)
        day = max(date(value.year, value.month, value.day), date(1, 1, 2))
        return f"'{day - timedelta(days=1)}'"

    def query_of(self, table: Table) -> Query:
        return self.query(f"select * from {table.sql}", [])

    def describe(self, query: str, known: Mapping[str, pa.DataType | None] = {}) -> list[ResultColumn]:
        """Only a view tells the declared types of a query's columns."""
        self.execute("pragma query_only = false")
        try:
            self.execute(f"create temporary view jobsite_query as select * from ({query})")
            declared = self.execute("select name, type from pragma_table_info('jobsite_query', 'temp')").fetchall()
        finally:
            self.execute("drop view if exists temp.jobsite_query")
            self.execute(f"pragma query_only = {not self.is_writing}")
        return super().describe(query, {name: _declared_type(type.lower()) for name, type in declared})

    def _table_column(self, found: Mapping[str, Any], primary: list[str]) -> TableColumn:
        column = super()._table_column(found, primary)
        # SQLAlchemy calls a type that it does not know `numeric`, and SQLite's own has no fixed scale.
        return replace(column, family="fraction") if column.declared == "numeric" else column

    def sent_type(self, type: pa.DataType, column: TableColumn) -> sa.types.TypeEngine[Any]:
        return sa.types.NullType() if pa.types.is_decimal(type) else super().sent_type(type, column)

    def sent_values(self, values: pa.ChunkedArray, column: TableColumn) -> list[Any]:
        try:
            if pa.types.is_floating(values.type) and pc.any(pc.is_nan(values)).as_py():
                raise pa.ArrowInvalid("it has no NaN")
            if pa.types.is_decimal(values.type) and column.family == "text":
                values = values.cast(pa.string())
            elif pa.types.is_decimal(values.type):
                values = as_doubles(values.combine_chunks()) if values.type.scale else values.cast(pa.int64())
        except pa.ArrowInvalid as error:
            message = f"SQLite would change a value of `{column.name}` ({error})."
            raise Invalid(message, "table", hint="Round or replace such values, or store them as text.") from None
        return super().sent_values(values, column)


def _declared_type(declared: str) -> pa.DataType | None:
    if size := re.fullmatch(r"(?:decimal|numeric) *\( *(\d+) *(?:, *(\d+) *)?\)", declared):
        return decimal_or_text(int(size[1]), int(size[2] or 0))
    return next((type for words, type in _TYPES.items() if re.search(words, declared)), None)
