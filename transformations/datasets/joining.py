"""Joining an output's small files into larger ones, with each read only once."""

import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from transformations.datasets import columns, parquet
from transformations.datasets.footers import Footer, common_schema, pandas_index, read_footer, reading, sound
from transformations.datasets.small_files import JOINED_BYTES, LEAST_COLUMN_BYTES, SMALL_BYTES


@dataclass
class _Alike:
    """Small files that follow each other and have the same columns, so that only the first has to be studied."""

    footer: Footer
    layout: tuple[pq.ParquetSchema, pa.Schema, list[str]]
    batches: list[pa.RecordBatch]


class Joiner:
    """Gathers the footers of an output's files, with one for each stretch of small files that it has joined."""

    def __init__(self, folder: Path) -> None:
        self.footers: list[Footer] = []
        self.made: list[Path] = []
        self._folder, self._size = folder, 0
        self._held: list[_Alike] = []

    def add(self, path: Path) -> bool:
        """False if it is too large to be joined, or has nothing to join."""
        with pa.OSFile(bytes(path)) as source:
            if source.size() > SMALL_BYTES:
                return False
            content = pa.BufferReader(source.read_buffer())
        with reading(path):
            file = parquet.open_file(content)
            rows, width = file.metadata.num_rows, file.metadata.num_columns
            if not 0 < rows * width <= parquet.BATCH_BYTES // parquet.LEAST_CELL_BYTES:
                return False
            found = file.schema_arrow
            layout = file.schema, found, pandas_index(found, path)
            if not (self._held and self._held[-1].layout == layout):
                if not (footer := read_footer(path)).rows:
                    return False
                self._held.append(_Alike(footer, layout, []))
            for batch in sound(file.iter_batches(rows, use_threads=False), rows):
                self._held[-1].batches.append(batch)
                self._size += batch.get_total_buffer_size() + width * LEAST_COLUMN_BYTES
        if self._size >= JOINED_BYTES:
            self.flush()
        return True

    def add_whole(self, footer: Footer) -> None:
        if footer.rows:
            self.flush()
        self.footers.append(footer)

    def flush(self) -> None:
        if not self._held:
            return
        first, tables = self._held[0].footer, [pa.Table.from_batches(each.batches) for each in self._held]
        footers = [_with_blanks(each.footer, table) for each, table in zip(self._held, tables, strict=True)]
        schema = common_schema(footers)
        joined = pa.concat_tables(parquet.conformed_table(table, schema) for table in tables)
        if len(tables) == 1 and first.is_storable:
            # By this, pandas gives integers with NULLs back as integers.
            joined = joined.replace_schema_metadata(tables[0].schema.metadata)
        self.made.append(path := self._folder / f"{uuid.uuid4().hex}.partial")
        pq.write_table(joined.combine_chunks(), path)
        self.footers.append(replace(read_footer(path), name=first.name))
        self._held, self._size = [], 0


def _with_blanks(footer: Footer, table: pa.Table) -> Footer:
    """For all those rows, and not only its own file's."""

    def is_blank(field: pa.Field) -> bool:
        return not pa.types.is_nested(field.type) and table[field.name].null_count == len(table)

    fields = (
        pa.field(each.name, each.type, metadata=columns.BLANK if is_blank(each) else None) for each in footer.schema
    )
    return replace(footer, schema=pa.schema(fields))
