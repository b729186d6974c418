"""Rows as a reply that a browser saves as a file."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from django.http import FileResponse, StreamingHttpResponse

from jobsite.core import spreadsheets
from jobsite.core.access.models import User
from jobsite.core.faults import TooLarge
from jobsite.core.web import http
from transformations.datasets.actions import require_columns
from transformations.datasets.models import Dataset
from transformations.datasets.snapshots import View
from transformations.files.audited_reads import note_read

Format = Literal["csv", "parquet", "xlsx"]
PARQUET = "application/vnd.apache.parquet"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
# A sheet's size, less the row of names.
MOST_EXCEL_ROWS, MOST_EXCEL_COLUMNS = 2**20 - 1, 2**14
# Nothing can be sent before the whole workbook is made.
MOST_EXCEL_CELLS = 5_000_000


def excess_for_excel(rows: int, columns: int) -> str:
    for count, what, most in (
        (rows, "rows", MOST_EXCEL_ROWS),
        (columns, "columns", MOST_EXCEL_COLUMNS),
        (rows * columns, "cells", MOST_EXCEL_CELLS),
    ):
        if count > most:
            return f"These are {count:,} {what}, and an Excel download can have {most:,}."
    return ""


def download(user: User, dataset: Dataset, view: View, format: Format, with_bom: bool) -> StreamingHttpResponse:
    from transformations.datasets import contents

    require_columns(dataset, view)
    rows, at = partial(contents.batches, view), view.transaction
    assert at is not None
    reply = as_file(dataset.name, contents.schema_of(view), rows, view.row_count, format, with_bom)
    note_read(user, dataset, f"Transaction {at.position} on `{at.branch}`, downloaded as {format}")
    return reply


def as_file(
    stem: str, schema: Any, rows: Callable[[], Any], count: int, format: Format, with_bom: bool
) -> StreamingHttpResponse:
    """`rows` gives Arrow's batches, from the first, each time that it is called."""
    from transformations.datasets import excel, file_formats

    name = f"{stem}.{format}"
    if format == "csv":
        return http.download(file_formats.as_csv(schema, rows(), with_bom), name, spreadsheets.CONTENT_TYPE)
    if format == "parquet":
        return http.download(file_formats.as_parquet(schema, rows()), name, PARQUET)
    if excess := excess_for_excel(count, len(schema)):
        raise TooLarge(excess, "format", hint="Download CSV or Parquet, or choose fewer rows.")
    return FileResponse(excel.as_workbook(schema, rows), as_attachment=True, filename=name, content_type=XLSX)
