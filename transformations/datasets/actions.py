"""What users do with datasets, from a page or the API."""

from functools import partial
from typing import Literal

from django.db import transaction
from django.db.models import QuerySet
from django.http import FileResponse, StreamingHttpResponse

from jobsite.core import spreadsheets
from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import load, load_for_put, save_changes
from jobsite.core.audit import entries as audit
from jobsite.core.documents import Description, DisplayName, Document, check_name
from jobsite.core.faults import Conflict, TooLarge
from jobsite.core.teams.deletion import delete_resource
from jobsite.core.web import http
from transformations.datasets.models import Dataset, Transaction
from transformations.datasets.snapshots import View, newest

Format = Literal["csv", "parquet", "xlsx"]
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
# A sheet's size, less the row of names.
MOST_EXCEL_ROWS, MOST_EXCEL_COLUMNS = 2**20 - 1, 2**14
# Nothing can be sent before the whole workbook is made.
MOST_EXCEL_CELLS = 5_000_000


class DatasetDocument(Document):
    read_only = Document.read_only | {"schema", "row_count", "size", "branch", "transaction", "written_at"}

    display_name: DisplayName = ""
    description: Description = ""


def datasets_of(user: User, project: Project) -> QuerySet[Dataset]:
    datasets = Dataset.objects.permitted(user).filter(project=project)
    return datasets.select_related("project", "head").defer("head__arrow_schema").order_by("name")


def history_of(dataset: Dataset, branch: str) -> QuerySet[Transaction]:
    """Newest first. A branch with no transaction shows main's."""
    head = newest(dataset, branch)
    history = dataset.transactions.filter(branch=head.branch if head else branch)
    return history.select_related("created_by").defer("schema", "arrow_schema").order_by("-position")


@transaction.atomic
def put_dataset(user: User, project: str, name: str, document: DatasetDocument) -> Dataset:
    check_name(name)
    dataset = load_for_put(Dataset, user, project, name)
    if dataset.pk:
        # A save writes `head` too, so it must not cross a commit.
        dataset.lock()
        dataset.refresh_from_db(fields=["head"])
    before = audit.snapshot(dataset)
    save_changes(dataset, document.model_dump())
    audit.saved(user, dataset, before)
    return dataset


def delete_dataset(user: User, project: str, name: str) -> None:
    delete_resource(user, load(Dataset, user, project, name, Role.EDITOR))


def require_columns(dataset: Dataset, view: View) -> None:
    if not view.schema:
        raise Conflict(f"Nothing has been written to `{dataset.name}` yet.", hint="Run the job that produces it.")


def excess_for_excel(rows: int, columns: int) -> str:
    for count, what, most in (
        (rows, "rows", MOST_EXCEL_ROWS),
        (columns, "columns", MOST_EXCEL_COLUMNS),
        (rows * columns, "cells", MOST_EXCEL_CELLS),
    ):
        if count > most:
            return f"These are {count:,} {what}, and an Excel download can have {most:,}."
    return ""


def download(dataset: Dataset, view: View, format: Format, with_bom: bool) -> StreamingHttpResponse:
    from transformations.datasets import contents, downloads, excel

    require_columns(dataset, view)
    name, schema, rows = f"{dataset.name}.{format}", contents.schema_of(view), partial(contents.batches, view)
    if format == "csv":
        return http.download(downloads.as_csv(schema, rows(), with_bom), name, spreadsheets.CONTENT_TYPE)
    if format == "parquet":
        return http.download(downloads.as_parquet(schema, rows()), name, "application/vnd.apache.parquet")
    if excess := excess_for_excel(view.row_count, len(schema)):
        raise TooLarge(excess, "format", hint="Download CSV or Parquet, or choose fewer partitions.")
    workbook = excel.as_workbook(schema, rows, dataset.folder)
    return FileResponse(workbook, as_attachment=True, filename=name, content_type=XLSX)
