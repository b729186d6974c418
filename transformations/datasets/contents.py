"""The rows of a view."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import pyarrow as pa

from jobsite.core.faults import TooLarge
from transformations.datasets import parquet
from transformations.datasets.columns import bare
from transformations.datasets.parts import between
from transformations.datasets.snapshots import View
from transformations.schema import rows_of

MOST_REPLY_BYTES = 128 * 2**20


def schema_of(view: View) -> pa.Schema:
    return bare(parquet.load_schema(view.transaction.arrow_schema)) if view.transaction else pa.schema([])


def batches(
    view: View, offset: int = 0, limit: int | None = None, names: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Files that hold none of these rows are not opened."""
    if view.transaction is None:
        return
    schema, dataset = schema_of(view), view.transaction.dataset
    schema = pa.schema(map(schema.field, names)) if names else schema
    parts = between(view.files, offset, view.row_count if limit is None else offset + limit)
    # A page of rows is read well within the grace period of a file.
    with dataset.being_read() if limit is None else nullcontext():
        yield from parquet.batches_of(dataset.folder, parts, schema)


def row_objects(view: View, offset: int, limit: int) -> list[dict[str, Any]]:
    held, size = [], 0
    for batch in batches(view, offset, limit):
        held.append(batch)
        size += batch.nbytes
        if size > MOST_REPLY_BYTES and limit > 1:
            message = f"These rows hold more than {MOST_REPLY_BYTES // 2**20} MB."
            raise TooLarge(message, "limit", hint="Ask for fewer, or download the dataset.")
    names = [column["name"] for column in view.schema]
    return [dict(zip(names, row, strict=True)) for batch in held for row in rows_of(batch)]
