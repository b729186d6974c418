"""Rows as the bytes of one file, a few megabytes at a time."""

import io
import json
from collections.abc import Iterable, Iterator
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from jobsite.core.spreadsheets import BOM, FORMULA, NUMBER
from transformations.datasets.grid import in_full
from transformations.datasets.parquet import row_groups
from transformations.reader.shapes import is_number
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


def as_csv(schema: pa.Schema, rows: Iterable[pa.RecordBatch], with_bom: bool) -> Iterator[bytes]:
    yield BOM.encode() * with_bom + _lines([pa.array([name]) for name in schema.names])
    for batch in rows:
        yield _lines(batch.columns)


def _lines(columns: list[pa.Array]) -> bytes:
    """Arrow's own writer has ten billion as `1e+10`, and would quote it if it were given as text."""
    # Readers skip an empty line, and would lose the row.
    null = '""' if len(columns) == 1 else ""
    lines = pc.binary_join_element_wise(*map(_field, columns), ",", null_handling="replace", null_replacement=null)
    ended = pa.concat_arrays([lines, pa.array([""])])
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "\n")[0].as_buffer())


def _field(values: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = text_of(values)
    if is_number(values.type) or types.is_boolean(values.type):
        return text
    is_formula = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, NUMBER))
    return pc.binary_join_element_wise(
        pc.if_else(is_formula, "\"'", '"'), pc.replace_substring(text, '"', '""'), '"', ""
    )


def text_of(values: pa.Array) -> pa.Array:
    if types.is_string(values.type) or types.is_boolean(values.type) or types.is_integer(values.type):
        return values.cast(pa.string())
    if is_number(values.type):
        text = values.cast(pa.string())
        is_decimal = types.is_decimal(values.type)
        scaled = pc.match_substring(text, "E" if is_decimal else "e").fill_null(False)
        plain = [f"{Decimal(each):f}" if is_decimal else in_full(each) for each in text.filter(scaled).to_pylist()]
        return pc.replace_with_mask(text, scaled, pa.array(plain, pa.string())) if plain else text
    if types.is_temporal(values.type):
        return temporal_text(values)
    texts = (cell if isinstance(cell, str | None) else json.dumps(cell, ensure_ascii=False) for cell in cells(values))
    return pa.array(texts, pa.string())
