"""Running a user's query: over one dataset, or over all that they may see."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any
from uuid import UUID

from django.http import StreamingHttpResponse
from pydantic import BaseModel, Field

from jobsite.core.access.models import Project, User
from jobsite.core.documents import MAIN, Document, Name
from jobsite.core.faults import Invalid
from transformations.datasets import actions, downloads
from transformations.datasets.api import Column
from transformations.datasets.models import Dataset
from transformations.datasets.partition_ranges import PartitionsInBody
from transformations.datasets.snapshots import View
from transformations.files.audited_reads import note_read
from transformations.workbench import history, tables
from transformations.workbench.calls import Bench, bench

MOST_ROWS = 10_000
Sql = Annotated[str, Field(max_length=100_000, description="One SELECT in DuckDB's SQL.")]
Limit = Annotated[int, Field(ge=1, le=MOST_ROWS)]


class DatasetQuery(Document, PartitionsInBody):
    query: Sql = Field(description="One SELECT in DuckDB's SQL. The table is called `dataset`.")
    limit: Limit = 1000


class Asking(Document):
    query: Sql
    branch: Name = Field(MAIN, description="A dataset with no transaction on it shows main's data.")
    id: UUID | None = Field(
        None, description="Any new UUID. With one, it is kept in your history and can be cancelled."
    )


class ProjectQuery(Asking):
    limit: Limit = 1000


class Download(Asking):
    format: downloads.Format = "csv"
    bom: bool = Field(False, description="Start CSV with the byte-order mark that Excel needs to show accents.")


class Answer(BaseModel):
    columns: list[Column]
    rows: list[list[Any]]
    truncated: bool = Field(description="Whether the query had more rows than these.")


def query_dataset(user: User, dataset: Dataset, view: View, document: DatasetQuery) -> Answer:
    actions.require_columns(dataset, view)
    table = tables.Table([(name,) for name in {"dataset", dataset.name}], dataset, view)
    with bench(user) as at:
        return _answer(at, [table], document)


def query_project(user: User, project: Project, document: ProjectQuery) -> Answer:
    with _prepared(user, project, document) as (at, named):
        return _answer(at, named, document)


def download(user: User, project: Project, document: Download) -> StreamingHttpResponse:
    import pyarrow as pa

    with _prepared(user, project, document) as (at, named):
        count = _ask(at, "export", named, query=document.query, file=(path := at.scratch / "answer"))
        # It outlasts its folder for as long as it is open.
        file = os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb")

    def rows() -> pa.RecordBatchReader:
        file.seek(0)
        return pa.ipc.open_stream(file)

    reply = downloads.as_file("query", rows().schema, rows, count, document.format, document.bom)
    # Not its text, which may name what the owners of one table may not see.
    how = f"Named in a query on `{document.branch}`, whose answer was downloaded as {document.format}"
    for table in named:
        note_read(user, table.resource, how)
    return reply


def _answer(at: Bench, named: list[tables.Table], document: DatasetQuery | ProjectQuery) -> Answer:
    return Answer.model_validate(_ask(at, "answer", named, query=document.query, limit=document.limit))


def _ask(at: Bench, entry: str, named: list[tables.Table], **asked: Any) -> Any:
    return at.call(f"answering:{entry}", tables=[table.put_on(at) for table in named], **asked)


@contextmanager
def _prepared(user: User, project: Project, document: Asking) -> Iterator[tuple[Bench, list[tables.Table]]]:
    query, branch = document.query, document.branch
    with history.recording(user, project, document.id, query, branch) as go_on, bench(user, go_on) as at:
        named = tables.named_in(query, user, project, branch)
        # Only another project may have it.
        if not any(each.view and each.view.transaction and each.view.transaction.branch == branch for each in named):
            actions.require_branch(user, project, branch)
        try:
            yield at, named
        except Invalid as refusal:
            raise tables.explained(refusal, user, project) from None
