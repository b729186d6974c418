"""An Iceberg table, through `pyiceberg`."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
from pyiceberg import table as iceberg
from pyiceberg.expressions import AlwaysTrue, And, BooleanExpression, GreaterThanOrEqual, LessThanOrEqual
from pyiceberg.io.pyarrow import ArrowScan, schema_to_pyarrow
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.serializers import FromInputFile
from pyiceberg.table.metadata import TableMetadata, new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER

from jobsite.core.faults import Invalid
from transformations.connections.drivers.iceberg_folders import (
    CATALOGS_VERSION,
    OWN_VERSION,
    FolderCatalog,
    StoreFiles,
    numbered,
    spelled,
)
from transformations.connections.drivers.lake_loads import Changes
from transformations.connections.drivers.lake_looks import Workbench
from transformations.connections.drivers.lakes import BATCH_ROWS, LakeTable, NewTable
from transformations.duck import quoted

# The library holds all that one call gives it in memory.
PART_BYTES = 192 * 2**20
warnings.filterwarnings("ignore", "Delete operation did not match|Merge on read is not yet supported")


class Table(LakeTable):
    format = "iceberg"

    def __init__(self, store: Any, path: str, takes_newest: bool = False) -> None:
        super().__init__(store, path)
        self.takes_newest, self.files = takes_newest, StoreFiles(store)

    def load(self, signs: list[str]) -> pa.Schema:
        version, name = self._current(signs)
        file = f"{self.location}/metadata/{name}"
        metadata = FromInputFile.table_metadata(self.files.new_input(file))
        if spelled(metadata.location) != self.location:
            message = (
                f"`{self.path}` was copied or moved, and its metadata still names the files at `{metadata.location}`."
            )
            raise Invalid(message, "table", hint="Use it at that place.")
        self.table = self._table(metadata, file, version)
        stored = schema_to_pyarrow(metadata.schema(), include_field_ids=False)
        # DuckDB would turn a UUID into text.
        return pa.schema(field.with_type(getattr(field.type, "storage_type", field.type)) for field in stored)

    def _current(self, names: list[str]) -> tuple[int, str]:
        """Its number, and its metadata's file."""
        if not any(map(CATALOGS_VERSION.fullmatch, names)) and (own := numbered(OWN_VERSION, names)):
            return own[-1]
        message = f"`{self.path}` belongs to a catalog, and only that knows which of its versions are committed."
        if not self.takes_newest:
            hint = "Jobsite cannot write it. To read the newest version in its folder, set `newest_metadata`."
            raise Invalid(message, "table", hint=hint)
        *earlier, newest = numbered(CATALOGS_VERSION, names)
        if earlier and earlier[-1][0] == newest[0]:
            raise Invalid(f"{message} Two of them have the number {newest[0]}.", "table")
        return newest

    def _table(self, metadata: TableMetadata, file: str, version: int) -> iceberg.Table:
        return iceberg.Table(("jobsite", self.path), metadata, file, self.files, FolderCatalog(self, version))

    def scan(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        return self._batches(self.table.scan().plan_files(), names)

    def _batches(self, tasks: Iterable[iceberg.FileScanTask], names: list[str]) -> Iterator[pa.RecordBatch]:
        """File by file, as the library would read them all ahead."""
        scan = ArrowScan(self.table.metadata, self.files, self.table.schema().select(*names), AlwaysTrue())
        for task in tasks:
            yield from scan.to_record_batches([task])

    def stored_type(self, type: pa.DataType) -> pa.DataType:
        return pa.int32() if type in (pa.int8(), pa.int16()) else type

    def write(self, changes: Changes, new: NewTable | None) -> None:
        if new:
            empty = new_table_metadata(Schema(), UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, self._new_location)
            self.table = self._table(empty, "", 0)
        transaction = self.table.transaction()
        if new:
            transaction.update_schema(allow_incompatible_changes=True).union_by_name(new.schema).commit()
            with transaction.update_spec() as spec:
                for name in new.partition_by:
                    spec.add_identity(name)
        if changes.mode == "merge" and not new:
            self._merge(transaction, changes)
        else:
            if changes.mode == "overwrite" and not new:
                transaction.delete(AlwaysTrue())
            _append(transaction, changes.whole_rows())
        transaction.commit_transaction()

    @property
    def _new_location(self) -> str:
        return f"file://{self.location}" if self.location.startswith("/") else self.location

    def _merge(self, transaction: iceberg.Transaction, changes: Changes) -> None:
        """Writes anew the files that hold a changed key. The library's own merge tests each row against each key."""
        parts = filter(None, [changes.written, changes.gone])
        with Workbench.inside(changes.written.scratch) as bench:
            bench.lay_out("changed", (each.select(changes.keys) for part in parts for each in changes.tables(part)))
            tasks = self.table.scan(self._range_of(bench, changes)).plan_files()
            touched = [task for task in tasks if self._holds_a_key(bench, task, changes.keys)]
            target = changes.target
            old = (pa.table(batch).cast(target) for batch in self._batches(touched, target.names))
            bench.lay_out("old", chain([target.empty_table()], old))
            if touched:
                with transaction.update_snapshot().overwrite() as snapshot:
                    for task in touched:
                        snapshot.delete_data_file(task.file)
            # Changed rows get files of their own: they are the likeliest to change again.
            for query in changes.result(bench, "old"):
                rows = bench.engine.sql(query).to_arrow_reader(BATCH_ROWS)
                _append(transaction, (pa.table(batch).select(target.names).cast(target) for batch in rows))

    def _range_of(self, bench: Workbench, changes: Changes) -> BooleanExpression:
        """True at least for the changed keys, so that the files outside it are not read."""
        found: BooleanExpression = AlwaysTrue()
        for key in changes.keys:
            type = changes.target.field(key).type
            if pa.types.is_integer(type) or pa.types.is_date(type) or type in (pa.string(), pa.large_string()):
                [(low, high)] = bench.engine.sql(
                    f"select min({quoted(key)}), max({quoted(key)}) from changed"
                ).fetchall()
                found = found if low is None else And(found, GreaterThanOrEqual(key, low), LessThanOrEqual(key, high))
        return found

    def _holds_a_key(self, bench: Workbench, task: iceberg.FileScanTask, keys: list[str]) -> bool:
        if not (batches := list(self._batches([task], keys))):
            return False
        bench.engine.register("present", pa.concat_tables(map(pa.table, batches), promote_options="permissive"))
        same = ", ".join(map(quoted, keys))
        return bool(bench.engine.sql(f"select 1 from present semi join changed using ({same}) limit 1").fetchall())


def _append(transaction: iceberg.Transaction, tables: Iterable[pa.Table]) -> None:
    waiting: list[pa.Table] = []
    for part in filter(len, tables):
        waiting.append(part)
        if sum(each.nbytes for each in waiting) >= PART_BYTES:
            transaction.append(pa.concat_tables(waiting))
            waiting = []
    if waiting:
        transaction.append(pa.concat_tables(waiting))
