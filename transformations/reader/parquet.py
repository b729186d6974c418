"""Parquet, which has types of its own."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from jobsite.core.faults import Invalid
from transformations.reader.options import ReadOptions
from transformations.reader.shapes import portable
from transformations.reader.source import Piece, Rows, Source, SourceFile, opened, unique_names

# Dictionaries make a column far smaller in the file than in memory.
LEAST_CELL_BYTES = 32
# Engines take these for patterns or escapes in a path, and pass over names that start like the last two.
AWKWARD_PATH = re.compile(r"[][*?{}\\%#:]|/[_.][^/]*$")


class Parquet(Source):
    style = "parquet"

    def __init__(self, file: SourceFile, options: ReadOptions) -> None:
        super().__init__(file, options)
        self.detected.format = "parquet"
        with self.reader() as reader:
            self.stored, self.rows = reader.schema_arrow, reader.metadata.num_rows
            self.old_timestamps = any(column.physical_type == "INT96" for column in reader.schema)
        self.schema = pa.schema(zip(unique_names(self.stored.names), self.stored.types, strict=True))

    @contextmanager
    def reader(self) -> Iterator[pq.ParquetFile]:
        try:
            with opened(self.file) as stream:
                yield pq.ParquetFile(stream, coerce_int96_timestamp_unit="us", buffer_size=2**18, pre_buffer=False)
        except pa.ArrowException as error:
            raise Invalid(f"`{self.file.name}` cannot be read as Parquet: {error}", "format") from None

    def is_ready(self) -> bool:
        """Whether both engines read the file, where it is, as having its `schema`."""
        path = self.file.path
        if path.suffix != ".parquet" or AWKWARD_PATH.search(str(path)) or self.old_timestamps:
            return False
        with path.open("rb") as stream:
            is_packed = stream.read(4) != b"PAR1"
        fine = self.schema.names == self.stored.names and all(portable(type) == type for type in self.schema.types)
        return fine and not is_packed

    def pieces(self, size: int) -> Iterator[Piece]:
        with self.reader() as reader:
            groups = map(reader.metadata.row_group, range(reader.num_row_groups))
            stored = max((group.total_byte_size // max(1, group.num_rows) for group in groups), default=0)
            line = 1
            for batch in reader.iter_batches(size // max(stored, LEAST_CELL_BYTES * len(self.schema), 1) + 1):
                yield Piece(batch.nbytes, partial(self.load, batch, line))
                line += len(batch)

    def load(self, batch: pa.RecordBatch, line: int, columns: Collection[str]) -> Rows:
        table = pa.table(batch.columns, schema=self.schema)
        return Rows(table, lambda: [(line + index, str(row)) for index, row in enumerate(table.to_pylist())])
