from datetime import datetime
from functools import partial
from typing import Any

from django.http import StreamingHttpResponse
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access.resources import load, load_project
from jobsite.core.documents import MAIN, Document
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request
from transformations.checks import Check, FreshWithin, Sample
from transformations.checks import Status as CheckStatus
from transformations.datasets import actions, check_results, downloads, outside
from transformations.datasets.commits import roll_back
from transformations.datasets.models import CheckResult, Dataset, Transaction, WriteMode
from transformations.datasets.partition_ranges import ONE, keys_in_address, view_within
from transformations.datasets.snapshots import View, transaction_at
from transformations.files.api import BYTES

router = Router(tags=["Datasets"])

DATASET = "/projects/{project}/datasets/{name}"


class Column(BaseModel):
    name: str
    type: str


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
    external: actions.External | None
    checks: list[Check]
    fresh_within: FreshWithin | None
    columns: list[Column] = Field(alias="schema")
    row_count: int | None = Field(description="Null for an outside table, which others may write too.")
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


class CheckReply(BaseModel):
    name: str
    source: CheckResult.Source = Field(description="What defines it: the dataset, an Expect stage, or a dbt test.")
    status: CheckStatus
    failing_count: int
    checked_at: datetime
    run: int | None
    message: str = Field(description="Like `sample`, it is only for those who may see the rows.")
    sample: Sample | None


class RollbackDocument(Document):
    transaction: int = Field(description="The position to go back to.")


def _reply(dataset: Dataset, at: Transaction | None) -> dict[str, Any]:
    described = identity(dataset) | actions.document_of(dataset)
    if dataset.is_outside:
        last = {"transaction": at and at.position, "written_at": at and at.created_at}
        return described | last | {"schema": dataset.table_columns, "row_count": None, "size": 0, "branch": MAIN}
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
    """Rows as objects. Times are ISO 8601, bytes Base64; NaN, infinities and very long decimals are text.

    An outside table is read from its database, in no fixed order. Its `count` goes only one row beyond the page.
    """
    from transformations.datasets.contents import row_objects

    if (dataset := load(Dataset, request.user, project, name)).is_outside:
        look = outside.preview(request.user, dataset, window.offset, window.limit + 1)
        names = [column["name"] for column in look.columns]
        rows = [dict(zip(names, row, strict=True)) for row in look.rows[: window.limit]]
        return {"count": window.offset + len(look.rows), "items": rows}
    view = at.view_of(dataset)
    return {"count": view.row_count, "items": row_objects(view, window.offset, window.limit)}


@router.get(f"{DATASET}/download", openapi_extra={"responses": {200: BYTES}})
def download_dataset(
    request: Request, project: str, name: str, at: Query[ReadPart], format: downloads.Format = "csv", bom: bool = False
) -> StreamingHttpResponse:
    """The rows as one file. In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.

    With `bom`, CSV starts with a byte-order mark, which Excel needs to show accents.
    """
    dataset = load(Dataset, request.user, project, name)
    return downloads.download(request.user, dataset, at.view_of(dataset), format, with_bom=bom)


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


def _check_reply(result: CheckResult, shows_rows: bool) -> dict[str, Any]:
    told = {key: getattr(result, key) for key in CheckReply.model_fields.keys() - {"run"}} | {"run": result.run_id}
    return told if shows_rows else told | {"message": "", "sample": None}


@router.get(f"{DATASET}/checks", response=Listing[CheckReply])
def list_checks(
    request: Request, project: str, name: str, window: Query[Window], branch: str = MAIN, history: str = ""
) -> dict[str, Any]:
    """The latest result of each check. With a check's name as `history`, all of that one's, newest first."""
    dataset = load(Dataset, request.user, project, name)
    found = check_results.history(dataset, branch, history) if history else check_results.latest(dataset, branch)
    return listing(found, window, partial(_check_reply, shows_rows=outside.may_see_rows(request.user, dataset)))


@router.post(f"{DATASET}/checks", response={202: None})
def run_checks(request: Request, project: str, name: str) -> Status[None]:
    """Have a worker ask the dataset's own checks of what `main` holds now (operators)."""
    actions.check_now(request.user, load(Dataset, request.user, project, name))
    return Status(202, None)
