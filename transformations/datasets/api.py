from datetime import datetime
from typing import Any

from django.http import StreamingHttpResponse
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access.resources import load, load_project
from jobsite.core.documents import MAIN, Document
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request
from transformations.datasets import actions
from transformations.datasets.commits import roll_back
from transformations.datasets.models import Dataset, Transaction, WriteMode
from transformations.datasets.partition_ranges import ONE, keys_in_address, view_within
from transformations.datasets.snapshots import View, transaction_at
from transformations.datasets.sql_box import Answer, Column, SqlDocument, run_query
from transformations.files.api import BYTES

router = Router(tags=["Datasets"])

DATASET = "/projects/{project}/datasets/{name}"


class ReadAt(BaseModel):
    branch: str = Field(MAIN, description="A branch with no transaction shows main's data.")
    transaction: int | None = Field(None, description="A position on the branch; by default, the newest.")


class ReadPart(ReadAt):
    partition: str | None = Field(None, description=ONE)
    first: str | None = Field(None, alias="from", description="With `to`: read only this range of partitions.")
    last: str | None = Field(None, alias="to", description="It is included.")

    def view_of(self, dataset: Dataset) -> View:
        keys = keys_in_address(self.partition, self.first, self.last)
        return view_within(transaction_at(dataset, self.branch, self.transaction), keys)


class DatasetReply(Identity):
    display_name: str
    description: str
    columns: list[Column] = Field(alias="schema")
    row_count: int
    size: int = Field(description="In bytes.")
    branch: str = Field(description="Where the data comes from.")
    transaction: int | None
    written_at: datetime | None


class TransactionReply(BaseModel):
    id: int
    branch: str
    position: int
    mode: str = Field(json_schema_extra={"enum": [*WriteMode.values]})
    partition_key: str
    rows_written: int
    row_count: int = Field(description="Of the whole dataset afterwards, like `size`.")
    size: int
    restored_position: int | None
    is_expired: bool = Field(description="Retention has removed its data.")
    created_at: datetime
    created_by: str | None = Field(description="Who rolled back.")


class RollbackDocument(Document):
    transaction: int = Field(description="The position to go back to.")


def _reply(dataset: Dataset, at: Transaction | None) -> dict[str, Any]:
    described = identity(dataset) | {"display_name": dataset.display_name, "description": dataset.description}
    if at is None:
        return described | {
            "schema": [],
            "row_count": 0,
            "size": 0,
            "branch": MAIN,
            "transaction": None,
            "written_at": None,
        }
    data = {key: getattr(at, key) for key in ("schema", "row_count", "size", "branch")}
    return described | data | {"transaction": at.position, "written_at": at.created_at}


def _transaction_reply(change: Transaction) -> dict[str, Any]:
    facts = {key: getattr(change, key) for key in TransactionReply.model_fields}
    return facts | {"created_by": change.created_by and change.created_by.username}


@router.get("/projects/{project}/datasets", response=Listing[DatasetReply], by_alias=True)
def list_datasets(request: Request, project: str, window: Query[Window]) -> dict[str, Any]:
    """The project's datasets by name, as they are on main."""
    datasets = actions.datasets_of(request.user, load_project(request.user, project))
    return listing(datasets, window, lambda dataset: _reply(dataset, dataset.head))


@router.get(DATASET, response=DatasetReply, by_alias=True)
def get_dataset(request: Request, project: str, name: str, at: Query[ReadAt]) -> dict[str, Any]:
    """A dataset, with its schema and row count."""
    dataset = load(Dataset, request.user, project, name)
    return _reply(dataset, transaction_at(dataset, at.branch, at.transaction))


@router.put(DATASET, response=DatasetReply, by_alias=True)
def put_dataset(request: Request, project: str, name: str, document: actions.DatasetDocument) -> dict[str, Any]:
    """Describe a dataset, creating an empty one if need be (editors). Only jobs write its rows."""
    dataset = actions.put_dataset(request.user, project, name, document)
    return _reply(dataset, dataset.head)


@router.delete(DATASET, response={204: None})
def delete_dataset(request: Request, project: str, name: str) -> Status[None]:
    """Delete a dataset with all its branches and history (editors). Refused while something uses it."""
    actions.delete_dataset(request.user, project, name)
    return Status(204, None)


@router.get(f"{DATASET}/rows", response=Listing[dict[str, Any]])
def list_rows(request: Request, project: str, name: str, at: Query[ReadPart], window: Query[Window]) -> dict[str, Any]:
    """Rows as objects. Times are ISO 8601, bytes Base64; NaN, infinities and very long decimals are text."""
    from transformations.datasets.contents import row_objects

    view = at.view_of(load(Dataset, request.user, project, name))
    return {"count": view.row_count, "items": row_objects(view, window.offset, window.limit)}


@router.get(f"{DATASET}/download", openapi_extra={"responses": {200: BYTES}})
def download_dataset(
    request: Request, project: str, name: str, at: Query[ReadPart], format: actions.Format = "csv", bom: bool = False
) -> StreamingHttpResponse:
    """The rows as one file. In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.

    With `bom`, CSV starts with a byte-order mark, which Excel needs to show accents.
    """
    dataset = load(Dataset, request.user, project, name)
    return actions.download(dataset, at.view_of(dataset), format, with_bom=bom)


@router.get(f"{DATASET}/transactions", response=Listing[TransactionReply])
def list_transactions(
    request: Request, project: str, name: str, window: Query[Window], branch: str = MAIN
) -> dict[str, Any]:
    """The changes on a branch, newest first."""
    return listing(actions.history_of(load(Dataset, request.user, project, name), branch), window, _transaction_reply)


@router.post(f"{DATASET}/rollback", response=TransactionReply)
def roll_back_dataset(
    request: Request, project: str, name: str, document: RollbackDocument, branch: str = MAIN
) -> dict[str, Any]:
    """Make an earlier transaction's rows the current ones, by a new transaction (editors)."""
    dataset = load(Dataset, request.user, project, name)
    return _transaction_reply(roll_back(request.user, dataset, branch, document.transaction))


@router.post(f"{DATASET}/sql", response=Answer)
def query_dataset(request: Request, project: str, name: str, document: SqlDocument, at: Query[ReadAt]) -> Answer:
    """Run one read-only query that sees only this dataset."""
    dataset = load(Dataset, request.user, project, name)
    view = view_within(transaction_at(dataset, at.branch, at.transaction), document.keys)
    return run_query(request.user, dataset, view, document)
