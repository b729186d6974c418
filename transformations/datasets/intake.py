"""Checking the Parquet files that a job wrote, and making them a dataset's."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from jobsite.core.faults import Invalid
from jobsite.core.storage import make_folder, sync
from transformations.datasets import columns, parquet
from transformations.datasets.parts import Part, blob_path
from transformations.files.leftovers import adopt
from transformations.pipelines.paths import shown

# What pandas stores of a filtered or sorted frame: the numbers that its rows once had.
ROW_NUMBERS = "__index_level_0__"
# Each file of a dataset costs a sync and a row now, and a link and a footer whenever it is read. So if an output has
# this many, its small ones are joined.
MANY_FILES = 50
SMALL_BYTES = 2**20
# Of one joined file, which is held in memory. A column of one small file takes some room however few its rows.
JOINED_BYTES = 16 * 2**20
LEAST_COLUMN_BYTES = 1024


@dataclass(frozen=True)
class _Footer:
    path: Path
    name: str
    """In messages. A joined file has that of its first part."""
    rows: int
    schema: pa.Schema
    """In the types that a dataset stores."""
    layout_digest: str
    is_storable: bool


def take_in(
    paths: Sequence[Path], folder: Path, go_on: Callable[[], None], reach: Callable[[str], None] = lambda _: None
) -> tuple[pa.Schema, tuple[Part, ...]]:
    """Move the files that have rows into a dataset's folder, all with the same columns. Rows keep their order."""
    make_folder(folder)
    joiner, parts, blobs = _Joiner(folder), [], []
    try:
        for count, path in enumerate(paths):
            go_on()
            reach(f"{count:,} of {len(paths):,} files read")
            if len(paths) < MANY_FILES or not joiner.add(path):
                joiner.add_whole(_read_footer(path))
        joiner.flush()
        filled = [footer for footer in joiner.footers if footer.rows]
        schema, stored = _common_schema(filled or joiner.footers[:1]), 0
        rows = sum(footer.rows for footer in filled)

        def advance(more: int) -> None:
            nonlocal stored
            stored += more
            reach(f"{stored:,} of {rows:,} rows checked and stored")
            go_on()

        for footer in filled:
            blobs.append(uuid.uuid4().hex)
            parts.append(_store(footer, schema, folder, blobs[-1], advance))
        sync(folder)
    except BaseException:
        for blob in blobs:
            blob_path(folder, blob).unlink(missing_ok=True)
        raise
    finally:
        for path in joiner.made:
            path.unlink(missing_ok=True)
    return schema, tuple(parts)


@dataclass
class _Alike:
    """Small files that follow each other and have the same columns, so that only the first has to be studied."""

    footer: _Footer
    layout: tuple[pq.ParquetSchema, pa.Schema, list[str]]
    batches: list[pa.RecordBatch]


class _Joiner:
    """Gathers the footers of an output's files, with one for each stretch of small files that it has joined."""

    def __init__(self, folder: Path) -> None:
        self.footers: list[_Footer] = []
        self.made: list[Path] = []
        self._folder, self._size = folder, 0
        self._held: list[_Alike] = []

    def add(self, path: Path) -> bool:
        """False if it is too large to be joined, or has nothing to join."""
        with pa.OSFile(bytes(path)) as source:
            if source.size() > SMALL_BYTES:
                return False
            content = pa.BufferReader(source.read_buffer())
        with _reading(path):
            file = parquet.open_file(content)
            rows, width = file.metadata.num_rows, file.metadata.num_columns
            if not 0 < rows * width <= parquet.BATCH_BYTES // parquet.LEAST_CELL_BYTES:
                return False
            found = file.schema_arrow
            layout = file.schema, found, _pandas_index(found, path)
            if not (self._held and self._held[-1].layout == layout):
                if not (footer := _read_footer(path)).rows:
                    return False
                self._held.append(_Alike(footer, layout, []))
            for batch in _sound(file.iter_batches(rows, use_threads=False), rows):
                self._held[-1].batches.append(batch)
                self._size += batch.get_total_buffer_size() + width * LEAST_COLUMN_BYTES
        if self._size >= JOINED_BYTES:
            self.flush()
        return True

    def add_whole(self, footer: _Footer) -> None:
        if footer.rows:
            self.flush()
        self.footers.append(footer)

    def flush(self) -> None:
        if not self._held:
            return
        first, tables = self._held[0].footer, [pa.Table.from_batches(each.batches) for each in self._held]
        footers = [_with_blanks(each.footer, table) for each, table in zip(self._held, tables, strict=True)]
        schema = _common_schema(footers)
        joined = pa.concat_tables(parquet.conformed_table(table, schema) for table in tables)
        if len(tables) == 1 and first.is_storable:
            # By this, pandas gives integers with NULLs back as integers.
            joined = joined.replace_schema_metadata(tables[0].schema.metadata)
        self.made.append(path := self._folder / f"{uuid.uuid4().hex}.partial")
        pq.write_table(joined.combine_chunks(), path)
        self.footers.append(replace(_read_footer(path), name=first.name))
        self._held, self._size = [], 0


def _with_blanks(footer: _Footer, table: pa.Table) -> _Footer:
    """For all those rows, and not only its own file's."""

    def is_blank(field: pa.Field) -> bool:
        return not pa.types.is_nested(field.type) and table[field.name].null_count == len(table)

    fields = (
        pa.field(each.name, each.type, metadata=columns.BLANK if is_blank(each) else None) for each in footer.schema
    )
    return replace(footer, schema=pa.schema(fields))


def check_fit(folder: Path, parts: Sequence[Part], before: pa.Schema, after: pa.Schema) -> None:
    """Refuse a wider type that would change a value, as `double` does to a very large integer."""
    widened = [after.field(field.name) for field in before if not columns.is_blank(field)]
    if changed := [field for field in widened if field.type != before.field(field.name).type]:
        for _ in parquet.batches_of(folder, parts, pa.schema(changed)):
            pass


def _common_schema(footers: Sequence[_Footer]) -> pa.Schema:
    schema, first = footers[0].schema, footers[0].name
    for footer in footers[1:]:
        # Both ways round, so that neither has a column that the other lacks.
        columns.merged(footer.schema, schema, footer.name, first)
        schema = columns.merged(schema, footer.schema, first, footer.name)
    return schema


def _store(footer: _Footer, schema: pa.Schema, folder: Path, blob: str, advance: Callable[[int], None]) -> Part:
    path, wanted, rows = blob_path(folder, blob), columns.digest(schema), _sound_rows(footer, schema, advance)
    if as_it_is := footer.is_storable and columns.digest(footer.schema) == wanted:
        for _ in rows:
            pass
        adopt(footer.path, path)
    else:
        parquet.write(path, schema, rows)
    return Part(blob, footer.rows, path.stat().st_size, wanted, footer.layout_digest if as_it_is else wanted)


def _sound_rows(footer: _Footer, schema: pa.Schema, advance: Callable[[int], None]) -> Iterator[pa.RecordBatch]:
    with _reading(footer.path):
        for batch in _sound(parquet.batches(footer.path, schema), footer.rows):
            advance(len(batch))
            yield batch


def _sound(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Damage behind a valid footer shows only when every page is decoded."""
    for batch in batches:
        batch.validate(full=True)
        if (rows := rows - len(batch)) < 0:
            raise ValueError("its row counts disagree")
        yield batch
    if rows:
        raise ValueError("a part of its data is missing")


def _read_footer(path: Path) -> _Footer:
    with _reading(path), parquet.open_file(path) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        _check_extent(file.metadata, groups, path.stat().st_size)
        found = file.schema_arrow
        columns.check_names(found.names, _named(path))
        index_names = _pandas_index(found, path)
        old_times = [column.physical_type == "INT96" for column in file.schema]
        schema = pa.schema(_stored_fields(found, groups, old_times))
        plain = [columns.with_leaves(type, columns.parquet_leaf) for type in found.types]
        is_storable = plain == schema.types and not index_names and not any(old_times)
        if index_names == [ROW_NUMBERS] and pa.types.is_integer(found.field(ROW_NUMBERS).type):
            schema = schema.remove(schema.get_field_index(ROW_NUMBERS))
        rows = file.metadata.num_rows if schema else 0
        return _Footer(path, _named(path), rows, schema, columns.digest(found), is_storable)


def _check_extent(metadata: pq.FileMetaData, groups: Sequence[pq.RowGroupMetaData], size: int) -> None:
    if metadata.num_rows != sum(group.num_rows for group in groups) or any(group.num_rows < 0 for group in groups):
        raise ValueError("its row counts disagree")
    for group in groups:
        for chunk in map(group.column, range(group.num_columns)):
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            if chunk.file_path or start + chunk.total_compressed_size > size - metadata.serialized_size:
                raise ValueError("a part of its data is missing")


def _stored_fields(
    found: pa.Schema, groups: Sequence[pq.RowGroupMetaData], old_times: Sequence[bool]
) -> Iterator[pa.Field]:
    leaf = -1

    def stored(type: pa.DataType) -> pa.DataType:
        nonlocal leaf
        leaf += 1
        # Spark's old format names no zone, but holds instants.
        return pa.timestamp("us", "UTC") if old_times[leaf] else columns.stored_leaf(type)

    for field in found:
        type = columns.with_leaves(field.type, stored)
        blank = pa.types.is_null(type) or all(_only_nulls(group, leaf, type) for group in groups)
        yield pa.field(field.name, type, metadata=columns.BLANK if blank else None)


def _only_nulls(group: pq.RowGroupMetaData, leaf: int, type: pa.DataType) -> bool:
    statistics = None if pa.types.is_nested(type) else group.column(leaf).statistics
    return not group.num_rows or (statistics is not None and statistics.null_count == group.num_rows)


def _pandas_index(schema: pa.Schema, path: Path) -> list[str]:
    """The columns that pandas would turn into an index, while other readers would not."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    for level in index:
        if isinstance(level, dict) and level["name"] is not None:
            message = f"The index `{level['name']}` of {_named(path)} is not stored as a column."
            raise Invalid(message, hint="Call `reset_index()` before writing.")
    return [level for level in index if isinstance(level, str)]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        # Arrow's complaints about content have no error number; a full disk has.
        if isinstance(error, OSError) and error.errno:
            raise
        raise Invalid(
            f"{_named(path)} is not a valid Parquet file: {shown(str(error)).strip().rstrip('.')}.",
            hint="Make sure that the job writes Parquet and closes the file.",
        ) from None


def _named(path: Path) -> str:
    return f"`{shown(path.name)}`"
