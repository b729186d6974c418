from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import StreamingHttpResponse
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access.resources import load, load_project
from jobsite.core.documents import MAIN, Document
from jobsite.core.web.api import ONLY_READS, Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request
from transformations.datasets.actions import require_branch
from transformations.datasets.api import DATASET, Column, ReadAt, ReadPart
from transformations.datasets.models import Dataset
from transformations.datasets.partition_ranges import view_within
from transformations.datasets.snapshots import transaction_at
from transformations.files.api import BYTES
from transformations.workbench import history, queries, saved, studies, tables
from transformations.workbench.models import PastQuery, SavedQuery
from transformations.workbench.queries import Answer

router = Router(tags=["SQL"])

SQL = "/projects/{project}/sql"
QUERY = "/projects/{project}/queries/{name}"


class Cancel(Document):
    id: UUID


class PastReply(BaseModel):
    id: UUID
    query: str
    branch: str
    status: str = Field(json_schema_extra={"enum": [*PastQuery.Status.values]})
    started_at: datetime
    seconds: float | None


class TableReply(BaseModel):
    name: str
    kind: str = Field(description="`dataset` or `logstore`.")
    sql: str = Field(description="How a query names it.")
    columns: list[Column] = Field(description="For a Logstore, the usual fields of its last events.")


class QueryReply(Identity):
    display_name: str
    description: str
    query: str
    chart: saved.Chart | None
    pinned: bool


class Against(BaseModel):
    old_branch: str | None = Field(None, description="By default `main`, or with `old_transaction` the same branch.")
    old_transaction: int | None = Field(None, description="By default the newest, or on one branch the one before.")
    keys: list[str] | None = Field(None, description="The columns that identify a row; by default those of its merges.")


@router.post(SQL, response=Answer, auth=ONLY_READS)
def query_project(request: Request, project: str, document: queries.ProjectQuery) -> Answer:
    """Run one read-only query over all datasets and Logstores that you may see, each under its own name."""
    return queries.query_project(request.user, load_project(request.user, project), document)


@router.post(f"{SQL}/download", auth=ONLY_READS, openapi_extra={"responses": {200: BYTES}})
def download_answer(request: Request, project: str, document: queries.Download) -> StreamingHttpResponse:
    """All the rows of such a query, as one file."""
    return queries.download(request.user, load_project(request.user, project), document)


@router.post(f"{SQL}/cancel", response={204: None}, auth=ONLY_READS)
def cancel_query(request: Request, project: str, document: Cancel) -> Status[None]:
    """Stop your query of that id. Its own call then answers 409."""
    history.cancel(request.user, load_project(request.user, project), document.id)
    return Status(204, None)


@router.get(f"{SQL}/history", response=Listing[PastReply])
def list_past_queries(request: Request, project: str, window: Query[Window]) -> dict[str, Any]:
    """Your queries that had an `id`, newest first."""
    entries = history.of(request.user, load_project(request.user, project))
    return listing(entries, window, lambda entry: vars(entry) | {"id": entry.key, "status": history.status_of(entry)})


@router.get(f"{SQL}/tables", response=Listing[TableReply])
def list_tables(request: Request, project: str, window: Query[Window], branch: str = MAIN) -> dict[str, Any]:
    """What your queries can name, this project's first. `count` includes outside tables and unwritten datasets."""
    parent = load_project(request.user, project)
    require_branch(request.user, parent, branch)
    page = listing(tables.visible_to(request.user, parent), window, lambda resource: resource)
    return page | {"items": list(tables.described(page["items"], parent, branch))}


@router.post(f"{DATASET}/sql", response=Answer, auth=ONLY_READS)
def query_dataset(
    request: Request, project: str, name: str, document: queries.DatasetQuery, at: Query[ReadAt]
) -> Answer:
    """Run one read-only query that sees only this dataset."""
    dataset = load(Dataset, request.user, project, name)
    view = view_within(transaction_at(dataset, at.branch, at.transaction), document.keys)
    return queries.query_dataset(request.user, dataset, view, document)


@router.get(f"{DATASET}/profile", response=Listing[studies.ColumnProfile])
def profile_dataset(request: Request, project: str, name: str, at: Query[ReadPart], window: Query[Window]) -> Any:
    """Each column's NULLs, distinct values, range and distribution. `limit` and `offset` count columns."""
    view = at.view_of(dataset := _load_on(request, project, name, at.branch))
    items = studies.profile(request.user, dataset, view, window.offset, window.offset + window.limit)
    return {"count": len(view.schema), "items": items}


@router.get(f"{DATASET}/comparison", response=studies.Comparison)
def compare_dataset(request: Request, project: str, name: str, at: Query[ReadAt], old: Query[Against]) -> Any:
    """How its columns and rows differ from an older transaction's, or a branch's from those of `main`."""
    dataset = _load_on(request, project, name, at.branch, old.old_branch or MAIN)
    later = transaction_at(dataset, at.branch, at.transaction)
    earlier = studies.counterpart(dataset, at.branch, later, old.old_branch, old.old_transaction)
    return studies.compare(request.user, dataset, earlier, later, old.keys)


def _load_on(request: Request, project: str, name: str, *branches: str) -> Dataset:
    dataset = load(Dataset, request.user, project, name)
    assert dataset.project is not None
    for branch in branches:
        require_branch(request.user, dataset.project, branch)
    return dataset


def _reply(query: SavedQuery) -> dict[str, Any]:
    return identity(query) | saved.document_of(query)


@router.get("/projects/{project}/queries", response=Listing[QueryReply])
def list_queries(request: Request, project: str, window: Query[Window]) -> dict[str, Any]:
    """The project's saved queries, by name."""
    return listing(saved.queries_of(request.user, load_project(request.user, project)), window, _reply)


@router.get(QUERY, response=QueryReply)
def get_query(request: Request, project: str, name: str) -> dict[str, Any]:
    """A saved query. To run it, post its `query` to the project's `sql`."""
    return _reply(load(SavedQuery, request.user, project, name))


@router.put(QUERY, response=QueryReply)
def put_query(request: Request, project: str, name: str, document: saved.QueryDocument) -> dict[str, Any]:
    """Save a query (editors). It is not run or checked."""
    return _reply(saved.put_query(request.user, project, name, document))


@router.delete(QUERY, response={204: None})
def delete_query(request: Request, project: str, name: str) -> Status[None]:
    """Delete a saved query (editors)."""
    saved.delete_query(request.user, project, name)
    return Status(204, None)
