"""What a Parquet file that a job wrote says of itself, and whether that is true."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from jobsite.core.faults import Invalid
from transformations.datasets import columns, parquet
from transformations.pipelines.paths import shown

# What pandas stores of a filtered or sorted frame: the numbers that its rows once had.
ROW_NUMBERS = "__index_level_0__"


@dataclass(frozen=True)
class Footer:
    path: Path
    name: str
    """In messages. A joined file has that of its first part."""
    rows: int
    schema: pa.Schema
    """In the types that a dataset stores."""
    layout_digest: str
    is_storable: bool


def read_footer(path: Path) -> Footer:
    with reading(path), parquet.open_file(path) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        _check_extent(file.metadata, groups, path.stat().st_size)
        found = file.schema_arrow
        columns.check_names(found.names, _named(path))
        index_names = pandas_index(found, path)
        old_times = [column.physical_type == "INT96" for column in file.schema]
        schema = pa.schema(_stored_fields(found, groups, old_times))
        plain = [columns.with_leaves(type, columns.parquet_leaf) for type in found.types]
        is_storable = plain == schema.types and not index_names and not any(old_times)
        if index_names == [ROW_NUMBERS] and pa.types.is_integer(found.field(ROW_NUMBERS).type):
            schema = schema.remove(schema.get_field_index(ROW_NUMBERS))
        rows = file.metadata.num_rows if schema else 0
        return Footer(path, _named(path), rows, schema, columns.digest(found), is_storable)


def common_schema(footers: Sequence[Footer]) -> pa.Schema:
    schema, first = footers[0].schema, footers[0].name
    for footer in footers[1:]:
        # Both ways round, so that neither has a column that the other lacks.
        columns.merged(footer.schema, schema, footer.name, first)
        schema = columns.merged(schema, footer.schema, first, footer.name)
    return schema


def sound(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Damage behind a valid footer shows only when every page is decoded."""
    for batch in batches:
        batch.validate(full=True)
        if (rows := rows - len(batch)) < 0:
            raise ValueError("its row counts disagree")
        yield batch
    if rows:
        raise ValueError("a part of its data is missing")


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


def pandas_index(schema: pa.Schema, path: Path) -> list[str]:
    """The columns that pandas would turn into an index, while other readers would not."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    for level in index:
        if isinstance(level, dict) and level["name"] is not None:
            message = f"The index `{level['name']}` of {_named(path)} is not stored as a column."
            raise Invalid(message, hint="Call `reset_index()` before writing.")
    return [level for level in index if isinstance(level, str)]


@contextmanager
def reading(path: Path) -> Iterator[None]:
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
