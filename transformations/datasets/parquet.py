"""Reading and rewriting a dataset's files, a few megabytes at a time."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from jobsite.core.faults import Invalid
from transformations.datasets.columns import bare, digest, spellings, type_spelled_like
from transformations.datasets.parts import Part, blob_path
from transformations.files.leftovers import adopt
from transformations.schema import type_name

BATCH_BYTES = 8 * 2**20
ROW_GROUP_BYTES = 32 * 2**20
# Dictionaries make a column far smaller in the file than in memory.
LEAST_CELL_BYTES = 16


def load_schema(serialized: bytes | memoryview) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(serialized))


def open_file(path: Path | pa.NativeFile) -> pq.ParquetFile:
    return pq.ParquetFile(
        path, coerce_int96_timestamp_unit="us", buffer_size=2**16, pre_buffer=False, page_checksum_verification=True
    )


def batches(path: Path, schema: pa.Schema, offset: int = 0, limit: int | None = None) -> Iterator[pa.RecordBatch]:
    """A file's rows in the columns and types of `schema`. Only the row groups that are needed are read."""
    with open_file(path) as file:
        end = file.metadata.num_rows if limit is None else offset + limit
        stored = set(file.schema_arrow.names)
        wanted = spellings(schema.names, stored)
        # The reader takes a dot in a name for a step into a struct.
        names = None if any("." in name for name in stored) else [name for name in wanted if name in stored]
        start = 0
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            if start + group.num_rows <= offset:
                start += group.num_rows
                continue
            row_bytes = max(group.total_byte_size // max(group.num_rows, 1), LEAST_CELL_BYTES * len(schema), 1)
            size = min(BATCH_BYTES // row_bytes + 1, end - start)
            for batch in file.iter_batches(size, [index], names, use_threads=False):
                if start + len(batch) > offset:
                    yield _conformed(batch[max(offset - start, 0) : end - start], schema)
                start += len(batch)
                if start >= end:
                    return


def batches_of(folder: Path, parts: Iterable[Part], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for part in parts:
        yield from batches(blob_path(folder, part.blob), schema, part.first_row or 0, part.rows)


def _conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    found = dict(zip(spellings(batch.schema.names, schema.names), batch.columns, strict=True))
    return pa.record_batch([_cast(found.get(field.name), field, len(batch)) for field in schema], schema=bare(schema))


def conformed_table(table: pa.Table, schema: pa.Schema) -> pa.Table:
    found = dict(zip(spellings(table.schema.names, schema.names), table.columns, strict=True))
    return pa.table([_cast(found.get(field.name), field, len(table)) for field in schema], schema=bare(schema))


def _cast(values: Any, field: pa.Field, length: int) -> Any:
    """An array, in chunks or not."""
    if values is None or values.null_count == length:
        return pa.nulls(length, field.type)
    try:
        return _viewed(values, type_spelled_like(values.type, field.type)).cast(field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        if pa.types.is_timestamp(values.type) and values.type.unit == "ns":
            raise Invalid(
                f"The column `{field.name}` has times with nanoseconds, and a dataset stores microseconds.",
                hint=f'Round them first; in pandas, `frame[{field.name!r}].dt.floor("us")`.',
            ) from None
        raise Invalid(
            f"The column `{field.name}` cannot be stored as `{type_name(field.type)}` unchanged: {error}.",
            hint="Cast it to the type that you want.",
        ) from None


def _viewed(values: Any, type: pa.DataType) -> Any:
    """A cast would make NULL of a struct's field whose name is in another letter case."""
    if values.type == type:
        return values
    if isinstance(values, pa.ChunkedArray):
        return pa.chunked_array([chunk.view(type) for chunk in values.chunks], type)
    return values.view(type)


def row_groups(rows: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in rows:
        held.append(batch)
        size += batch.nbytes
        if size >= ROW_GROUP_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def write(path: Path, schema: pa.Schema, rows: Iterable[pa.RecordBatch], dictionary_bytes: int | None = None) -> None:
    """The file appears whole or not at all."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        with pq.ParquetWriter(partial, bare(schema), dictionary_pagesize_limit=dictionary_bytes) as writer:
            for table in row_groups(rows):
                writer.write_table(table)
        adopt(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def uniform(folder: Path, parts: Sequence[Part], schema: pa.Schema) -> Iterator[Path]:
    """The parts as files of one schema, since readers of a folder take the schema from any one of its files.

    A part from before a change of columns, or one that is less than its file, is converted once,
    and the copy is kept beside it.
    """
    wanted = digest(schema)
    alike = len({part.layout_digest if part.first_row is None else wanted for part in parts}) == 1
    for part in parts:
        if part.first_row is None and wanted == (part.columns_digest if alike else part.layout_digest):
            yield blob_path(folder, part.blob)
            continue
        extent = "" if part.first_row is None else f"-{part.first_row}-{part.rows}"
        copy = blob_path(folder, f"{part.blob}.{wanted}{extent}")
        if not copy.exists():
            write(copy, schema, batches_of(folder, [part], schema))
        yield copy
