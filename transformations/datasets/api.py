from datetime import datetime
from typing import Any, Literal

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access.resources import load, load_project
from jobsite.core.documents import MAIN, Document
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.requests import Request
from transformations.datasets import actions, reading, writing
from transformations.datasets.models import Dataset, Mode, Transaction
from transformations.datasets.querying import QueryDocument, run_query

router = Router(tags=["Datasets"])
_ONE = "/projects/{project}/datasets/{name}"


class Place(BaseModel):
    branch: str = MAIN
    position: int | None = Field(None, description="An earlier transaction; by default, the newest.")


class RollbackDocument(Document):
    branch: str = MAIN
    position: int


class ColumnReply(BaseModel):
    name: str
    type: str


class DatasetReply(Identity):
    display_name: str
    description: str
    columns: list[ColumnReply] = Field(alias="schema")
    row_count: int
    size: int
    branch: str | None
    position: int | None
    written_at: datetime | None


class TransactionReply(BaseModel):
    id: int
    branch: str
    position: int
    mode: Mode
    partition_key: str
    restored_position: int | None
    rows_written: int
    row_count: int
    size: int
    created_at: datetime


class QueryReply(BaseModel):
    columns: list[ColumnReply] = Field(alias="schema")
    rows: list[list[Any]]
    truncated: bool


def _dataset(dataset: Dataset, head: Transaction | None) -> dict[str, Any]:
    unwritten: dict[str, Any] = {"schema": [], "row_count": 0, "size": 0, "branch": None, "position": None}
    state = {key: getattr(head, key) for key in unwritten} if head else unwritten
    texts = {"display_name": dataset.display_name, "description": dataset.description}
    return identity(dataset) | texts | state | {"written_at": head and head.created_at}


def _transaction(change: Transaction) -> dict[str, Any]:
    return {key: getattr(change, key) for key in TransactionReply.model_fields}


@router.get("/projects/{project}/datasets", response=Listing[DatasetReply], by_alias=True)
def list_datasets(request: Request, project: str, window: Query[Window]) -> dict[str, Any]:
    """The project's datasets by name, as they are on `main`."""
    found = actions.datasets_of(request.user, load_project(request.user, project))
    return listing(found.select_related("head"), window, lambda dataset: _dataset(dataset, dataset.head))


@router.get(_ONE, response=DatasetReply, by_alias=True)
def get_dataset(request: Request, project: str, name: str, place: Query[Place]) -> dict[str, Any]:
    """Schema and row count. A branch that has written nothing shows `main`'s."""
    dataset = load(Dataset, request.user, project, name)
    return _dataset(dataset, reading.transaction_at(dataset, place.branch, place.position))


@router.put(_ONE, response=DatasetReply, by_alias=True)
def put_dataset(request: Request, project: str, name: str, document: actions.DatasetDocument) -> dict[str, Any]:
    """Describe a dataset, or create one with no rows (editors)."""
    dataset = actions.put_dataset(request.user, project, name, document)
    return _dataset(dataset, dataset.head)


@router.delete(_ONE, response={204: None})
def delete_dataset(request: Request, project: str, name: str) -> Status[None]:
    """Delete a dataset with all its transactions (editors). Refused while something names it."""
    actions.delete_dataset(request.user, project, name)
    return Status(204, None)


@router.get(f"{_ONE}/rows", response=Listing[dict[str, Any]])
def list_rows(request: Request, project: str, name: str, place: Query[Place], window: Query[Window]) -> dict[str, Any]:
    """Rows in stored order. Bytes are Base64; NaN, infinities and decimals that a double would change are text."""
    from transformations.datasets.exports import page_of

    view = reading.view_of(load(Dataset, request.user, project, name), place.branch, place.position)
    names = [column["name"] for column in view.schema]
    rows = page_of(view, window.offset, window.limit)
    return {"count": view.row_count, "items": [dict(zip(names, row, strict=True)) for row in rows]}


@router.get(f"{_ONE}/download", url_name="dataset-download")
def download_dataset(
    request: Request, project: str, name: str, place: Query[Place], format: Literal["csv", "parquet"] = "csv"
) -> StreamingHttpResponse:
    """All rows as one file. In CSV, text that a spreadsheet would take for a formula starts with `'`."""
    from transformations.datasets.exports import as_csv, as_parquet

    view = reading.view_of(load(Dataset, request.user, project, name), place.branch, place.position)
    return StreamingHttpResponse(
        as_csv(view) if format == "csv" else as_parquet(view),
        content_type="text/csv; charset=utf-8" if format == "csv" else "application/vnd.apache.parquet",
        headers={"Content-Disposition": content_disposition_header(True, f"{name}.{format}")},
    )


@router.get(f"{_ONE}/transactions", response=Listing[TransactionReply])
def list_transactions(
    request: Request, project: str, name: str, window: Query[Window], branch: str = MAIN
) -> dict[str, Any]:
    """The branch's own transactions, newest first."""
    return listing(actions.history(load(Dataset, request.user, project, name), branch), window, _transaction)


@router.post(f"{_ONE}/rollback", response=TransactionReply)
def roll_back_dataset(request: Request, project: str, name: str, document: RollbackDocument) -> dict[str, Any]:
    """Restore the rows of an earlier transaction, by a new one (editors)."""
    dataset = load(Dataset, request.user, project, name)
    return _transaction(writing.roll_back(request.user, dataset, document.branch, document.position))


@router.post(f"{_ONE}/sql", response=QueryReply, by_alias=True)
def query_dataset(request: Request, project: str, name: str, document: QueryDocument) -> dict[str, Any]:
    """Run one SELECT that sees only this dataset."""
    return run_query(request.user, load(Dataset, request.user, project, name), document)
