"""Checking the Parquet files that a job wrote, and making them a dataset's."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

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
T = TypeVar("T")


@dataclass(frozen=True)
class _Footer:
    path: Path
    rows: int
    schema: pa.Schema
    """In the types that a dataset stores."""
    layout_digest: str
    is_storable: bool


def take_in(paths: Sequence[Path], folder: Path, go_on: Callable[[], None]) -> tuple[pa.Schema, tuple[Part, ...]]:
    """Move the files that have rows into a dataset's folder, all with the same columns."""
    footers = [_read_footer(path) for path in _watched(paths, go_on)]
    filled = [footer for footer in footers if footer.rows]
    schema = _common_schema(filled or footers[:1])
    make_folder(folder)
    blobs = [uuid.uuid4().hex for _ in filled]
    try:
        parts = tuple(_store(each, schema, folder, blob, go_on) for each, blob in zip(filled, blobs, strict=True))
        sync(folder)
    except BaseException:
        for blob in blobs:
            blob_path(folder, blob).unlink(missing_ok=True)
        raise
    return schema, parts


def check_fit(folder: Path, parts: Sequence[Part], before: pa.Schema, after: pa.Schema) -> None:
    """Refuse a wider type that would change a value, as `double` does to a very large integer."""
    widened = [after.field(field.name) for field in before if not columns.is_blank(field)]
    if changed := [field for field in widened if field.type != before.field(field.name).type]:
        for _ in parquet.batches_of(folder, parts, pa.schema(changed)):
            pass


def _common_schema(footers: Sequence[_Footer]) -> pa.Schema:
    schema, first = footers[0].schema, _named(footers[0].path)
    for footer in footers[1:]:
        # Both ways round, so that neither has a column that the other lacks.
        columns.merged(footer.schema, schema, _named(footer.path), first)
        schema = columns.merged(schema, footer.schema, first, _named(footer.path))
    return schema


def _watched(things: Iterable[T], go_on: Callable[[], None]) -> Iterator[T]:
    for thing in things:
        go_on()
        yield thing


def _store(footer: _Footer, schema: pa.Schema, folder: Path, blob: str, go_on: Callable[[], None]) -> Part:
    path, wanted, rows = blob_path(folder, blob), columns.digest(schema), _watched(_sound_rows(footer, schema), go_on)
    if as_it_is := footer.is_storable and columns.digest(footer.schema) == wanted:
        for _ in rows:
            pass
        adopt(footer.path, path)
    else:
        parquet.write(path, schema, rows)
    return Part(blob, footer.rows, path.stat().st_size, wanted, footer.layout_digest if as_it_is else wanted)


def _sound_rows(footer: _Footer, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Damage behind a valid footer shows only when every page is decoded."""
    count = 0
    with _reading(footer.path):
        for batch in parquet.batches(footer.path, schema):
            batch.validate(full=True)
            count += len(batch)
            yield batch
        if count != footer.rows:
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
        return _Footer(path, file.metadata.num_rows if schema else 0, schema, columns.digest(found), is_storable)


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
