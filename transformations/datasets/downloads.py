"""Rows as the bytes of one file, a few megabytes at a time."""

import io
import json
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv, types

from jobsite.core.spreadsheets import CONTENT_TYPE, FORMULA, NUMBER
from transformations.datasets.columns import NUMBERS
from transformations.datasets.parquet import row_groups
from transformations.schema import cells, temporal_text


def as_parquet(schema: pa.Schema, rows: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    written = io.BytesIO()
    with pq.ParquetWriter(written, schema) as writer:
        for table in row_groups(rows):
            writer.write_table(table)
            yield written.getvalue()
            written.seek(0)
            written.truncate()
    yield written.getvalue()


def as_csv(schema: pa.Schema, rows: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    yield _lines([pa.array([name]) for name in schema.names])
    for batch in rows:
        yield _lines(batch.columns)


def _lines(columns: list[pa.Array]) -> bytes:
    columns = [_for_spreadsheets(column) for column in columns]
    if len(columns) == 1 and columns[0].null_count:
        # Readers skip an empty line, and would lose the row.
        columns = [columns[0].cast(pa.string()).fill_null("")]
    written = io.BytesIO()
    csv.write_csv(pa.record_batch(columns, names=[""] * len(columns)), written, csv.WriteOptions(include_header=False))
    return written.getvalue()


def _for_spreadsheets(values: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if any(test(values.type) for test in (*NUMBERS, types.is_boolean)):
        return values
    text = _text(values)
    is_formula = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)


def _text(values: pa.Array) -> pa.Array:
    if types.is_string(values.type):
        return values
    if types.is_temporal(values.type):
        return temporal_text(values)
    texts = (cell if isinstance(cell, str | None) else json.dumps(cell, ensure_ascii=False) for cell in cells(values))
    return pa.array(texts, pa.string())


FORMATS = {"csv": (as_csv, CONTENT_TYPE), "parquet": (as_parquet, "application/vnd.apache.parquet")}
