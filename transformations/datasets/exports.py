"""A view's rows for people: a page of them, or all as one streamed file."""

import io
import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv, types

from transformations.datasets import parquet
from transformations.datasets.columns import NUMBERS, bare
from transformations.datasets.parts import blob_path
from transformations.datasets.reading import View
from transformations.schema import cells, rows_of, temporal_text

FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def page_of(view: View, offset: int, limit: int, columns: slice = slice(None)) -> list[list[Any]]:
    schema = pa.schema(list(_schema(view))[columns])
    return [row for batch in _batches(view, schema, offset, offset + limit) for row in rows_of(batch)]


def as_csv(view: View) -> Iterator[bytes]:
    schema = _schema(view)
    names = _defused(pa.array(schema.names, pa.string())).to_pylist()
    # The byte-order mark tells Excel that this is UTF-8.
    yield "\ufeff".encode() + _lines(pa.table([pa.nulls(0)] * len(names), names), header=True)
    for batch in _batches(view, schema, 0, view.row_count):
        yield _lines(pa.table([_for_spreadsheet(column) for column in batch.columns], names), header=False)


def as_parquet(view: View) -> Iterator[bytes]:
    schema, sink = _schema(view), io.BytesIO()
    with pq.ParquetWriter(sink, schema) as writer:
        for table in parquet.row_groups(_batches(view, schema, 0, view.row_count)):
            writer.write_table(table)
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _schema(view: View) -> pa.Schema:
    return bare(parquet.load_schema(view.transaction.arrow_schema)) if view.transaction else pa.schema([])


def _batches(view: View, schema: pa.Schema, start: int, end: int) -> Iterator[pa.RecordBatch]:
    first = 0
    for file in view.files:
        low, high = max(start - first, 0), min(end - first, file.rows)
        if low < high and view.transaction:
            yield from parquet.batches(blob_path(view.transaction.dataset.folder, file.blob), schema, low, high - low)
        first += file.rows


def _lines(table: pa.Table, header: bool) -> bytes:
    sink = io.BytesIO()
    csv.write_csv(table, sink, csv.WriteOptions(include_header=header))
    return sink.getvalue()


def _for_spreadsheet(values: pa.Array) -> pa.Array:
    if any(test(values.type) for test in (*NUMBERS, types.is_boolean, types.is_null)):
        return values
    if types.is_temporal(values.type):
        return temporal_text(values)
    if types.is_nested(values.type):
        texts = [cell if cell is None else json.dumps(cell, ensure_ascii=False) for cell in cells(values)]
        return pa.array(texts, pa.string())
    return _defused(values if types.is_string(values.type) else pa.array(cells(values), pa.string()))


def _defused(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, FORMULA, r"'\1", max_replacements=1)
