"""Looking at a Delta Lake or Iceberg table, and asking DuckDB about its rows."""

import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from transformations.checks import CannotAsk, Examination, Finding, Look
from transformations.connections.drivers.lake_formats import open_table
from transformations.connections.drivers.lakes import LakeTable
from transformations.duck import cause_of, lock_in, open_duckdb
from transformations.schema import columns_of, rows_of


class Workbench:
    """DuckDB, with a folder for the rows that it is asked about."""

    def __init__(self, engine: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self.engine, self.folder = engine, folder

    @classmethod
    @contextmanager
    def inside(cls, scratch: Path) -> Iterator[Self]:
        with tempfile.TemporaryDirectory(dir=scratch) as folder, open_duckdb(512, Path(folder, "spill")) as engine:
            yield cls(engine, Path(folder))

    def lay_out(self, name: str, tables: Iterable[pa.Table]) -> None:
        """There has to be at least one."""
        file, parts = self.folder / f"{uuid.uuid4().hex}.parquet", iter(tables)
        first = next(parts)
        with pq.ParquetWriter(file, first.schema, use_dictionary=False, write_statistics=False) as writer:
            for part in filter(len, chain([first], parts)):
                writer.write_table(part)
        self.engine.read_parquet(str(file), hive_partitioning=False).create_view(name)

    def findings(self, table: LakeTable, rows: str, examination: Examination) -> list[Finding]:
        """Of the rows that this SQL gives. The tables that the checks refer to are beside `table`."""
        others = {}
        for number, (dataset, name) in enumerate(examination.others.items()):
            if (other := _opened(table.store, name)).stored:
                others[dataset] = f"other_{number}"
                self.lay_out(others[dataset], other.tables(other.schema.names))
        self.engine.execute(f"create view dataset as {rows}")
        lock_in(self.engine, self.folder)
        return examination.model_copy(update={"others": others}).findings(self._ask)

    def _ask(self, query: str) -> tuple[list[str], list[Any]]:
        try:
            found = self.engine.sql(query).to_arrow_table()
        except duckdb.Error as error:
            raise CannotAsk(cause_of(error)) from None
        return found.column_names, rows_of(found)


def look(store: Any, name: str, examination: Examination, rows: list[int] | None) -> Look:
    """`rows` is an offset and a limit, if any rows are wanted."""
    table = _opened(store, name)
    if table.stored is None:
        return Look(findings=examination.findings(_ask_nothing))
    found, names = Look(columns=columns_of(table.schema)), table.schema.names
    if rows:
        skipped = rows[0]
        for part in table.tables(names, sum(rows)):
            found.rows += rows_of(part.slice(skipped))
            skipped = max(0, skipped - len(part))
    if examination.checks or examination.fresh_within:
        with Workbench.inside(Path.cwd()) as bench:
            bench.lay_out("present", table.tables(names))
            found.findings = bench.findings(table, "from present", examination)
    return found


def _opened(store: Any, name: str) -> LakeTable:
    format, _, path = name.partition(":")
    table = open_table(format, store, path, **({"takes_newest": True} if format == "iceberg" else {}))
    table.refresh()
    return table


def _ask_nothing(query: str) -> tuple[list[str], list[Any]]:
    raise CannotAsk("The table is not there.")
