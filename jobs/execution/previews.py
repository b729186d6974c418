"""What a code job wrote in development mode, to be shown and not published."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from transformations.datasets import parquet
from transformations.datasets.footers import Footer, common_schema, read_footer, reading
from transformations.files.leftovers import regular_files
from transformations.pipelines.paths import PARQUET
from transformations.pipelines.protocol import PREVIEW_ROWS
from transformations.schema import columns_of, previewed


def preview_outputs(folders: Mapping[str, Path]) -> dict[str, Any]:
    """By output, in the form of a pipeline's previews."""
    previews = {}
    for name, folder in folders.items():
        if footers := [read_footer(folder / file) for file in regular_files(folder) if PARQUET.fullmatch(file)]:
            previews[name] = _preview(footers)
    return previews


def _preview(footers: list[Footer]) -> dict[str, Any]:
    """With the columns and types that the dataset would get."""
    filled = [footer for footer in footers if footer.rows]
    schema, rows = common_schema(filled or footers[:1]), list[dict[str, Any]]()
    for footer in filled:
        if room := PREVIEW_ROWS - len(rows):
            with reading(footer.path):
                for batch in parquet.batches(footer.path, schema, limit=room):
                    rows += previewed(pa.table(batch))
    return {"columns": columns_of(schema), "count": sum(footer.rows for footer in footers), "rows": rows}
