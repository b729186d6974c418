"""What runs in a confined process, to turn a code job's CSV or partitioned Parquet into plain Parquet files."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from jobsite.core.faults import Invalid, Refusal
from transformations.datasets.columns import with_leaves
from transformations.datasets.small_files import JOINED_BYTES, LEAST_COLUMN_BYTES, MANY_FILES
from transformations.pipelines.columns import lowered
from transformations.pipelines.paths import shown
from transformations.reader.files import SourceFile, convert, open_all
from transformations.reader.folders import folder_columns
from transformations.reader.options import ReadOptions

BATCH_ROWS = 16_384


@dataclass(frozen=True)
class OutputConversion:
    folder: Path
    names: list[str]
    """Regular files, all Parquet or all CSV."""
    target: Path
    text_columns: list[str]
    """Those of the rows that these join, in lower case. `120` may follow `A12`."""
    memory_mb: int


def convert_output(payload: dict[str, Any]) -> str | None:
    """What is wrong with the files, if anything."""
    request = OutputConversion(**payload)
    try:
        (add_folder_columns if request.names[0].lower().endswith(".parquet") else read_csv)(request)
    except Refusal as refusal:
        # The reader's hints name options, which an output does not have.
        return refusal.faults[0].message
    return None


def read_csv(request: OutputConversion) -> None:
    files = [SourceFile(request.folder / name, name) for name in request.names]
    # A program wrote every line as a row.
    options = ReadOptions(format="csv", skip_rows=0, keep_totals=True, keep_notes=True)
    # Spark leaves empty files beside its others.
    columns = {source.file: names for source in open_all(files, options) if (names := source.schema.names)}
    if not columns:
        raise Invalid(f"`{shown(files[0].name)}` is empty. Write a line of names, even if there are no rows.")
    first = next(iter(columns))
    if other := next((file for file in columns if lowered(*columns[file]) != lowered(*columns[first])), None):
        raise Invalid(
            f"`{shown(other.name)}` has other columns than `{shown(first.name)}`. Start each file with the same names."
        )
    options.types = {name: "string" for name in columns[first] if name.lower() in request.text_columns}
    converted = convert(list(columns), options, request.target, memory_mb=request.memory_mb // 2)
    for note in converted.notes:
        print(note, flush=True)


def add_folder_columns(request: OutputConversion) -> None:
    """The files' own types and metadata stay, so that they are published as if they had not been partitioned."""
    keys = folder_columns(request.names, request.text_columns)
    target = None
    for index, name in enumerate(request.names):
        constants = {key: values[index] for key, values in keys.items()}
        try:
            with pq.ParquetFile(
                request.folder / name,
                coerce_int96_timestamp_unit="us",
                pre_buffer=False,
                page_checksum_verification=True,
            ) as file:
                if not (target and len(request.names) >= MANY_FILES and target.has_room_for(file)):
                    if target:
                        target.close()
                    path = request.target / f"{index}-{PurePosixPath(name).stem[:50]}.parquet"
                    target = Target(path, file, constants)
                target.add(file, constants)
        except (pa.ArrowException, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise Invalid(f"`{shown(name)}` is not a valid Parquet file: {shown(str(error)).rstrip('. ')}.") from None
    if target:
        target.close()


class Target:
    """A file for the rows of another, and of the small ones like it that follow."""

    def __init__(self, path: Path, first: pq.ParquetFile, constants: dict[str, pa.Scalar]) -> None:
        self._layout, self._own = first.schema, (own := first.schema_arrow)
        # Spark's old format names no zone, but holds instants.
        are_instants = (column.physical_type == "INT96" for column in first.schema)

        def stored(leaf: pa.DataType) -> pa.DataType:
            return pa.timestamp("us", "UTC") if next(are_instants) else leaf

        fields = [field.with_type(with_leaves(field.type, stored)) for field in own]
        self._added = [name for name in constants if name.lower() not in map(str.lower, own.names)]
        schema = pa.schema([*fields, *((name, constants[name].type) for name in self._added)], own.metadata)
        self._writer = pq.ParquetWriter(path, schema)
        self._held: list[pa.RecordBatch] = []
        self._size = 0

    def has_room_for(self, file: pq.ParquetFile) -> bool:
        is_alike = file.schema == self._layout and file.schema_arrow.equals(self._own, check_metadata=True)
        return is_alike and self._size < JOINED_BYTES

    def add(self, file: pq.ParquetFile, constants: dict[str, pa.Scalar]) -> None:
        count, schema = 0, self._writer.schema
        for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
            repeated = (pa.repeat(constants[name], len(batch)) for name in self._added)
            whole = pa.record_batch([*batch.columns, *repeated], names=schema.names)
            self._held.append(whole if whole.schema == schema else whole.cast(schema))
            self._size += batch.get_total_buffer_size() + len(schema) * LEAST_COLUMN_BYTES
            count += len(batch)
            if self._size >= JOINED_BYTES:
                self._flush()
        if count != file.metadata.num_rows:
            raise pa.ArrowInvalid("a part of its data is missing")

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        if self._held:
            self._writer.write_table(pa.Table.from_batches(self._held, self._writer.schema))
            self._held = []
