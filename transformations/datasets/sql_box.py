"""The SQL box: one query over one view, answered by a confined process."""

import tempfile
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from jobsite.core.access.models import User
from jobsite.core.documents import Document
from jobsite.core.faults import Invalid
from jobsite.core.launcher import Launch
from jobsite.core.workers.site_launcher import launcher, require_confinement_here
from transformations.datasets.actions import require_columns
from transformations.datasets.models import Dataset
from transformations.datasets.partition_ranges import PartitionsInBody
from transformations.datasets.snapshots import View, lay_out

QUERY_SECONDS = 30
QUERY_MEMORY_MB = 1024
MOST_ROWS = 10_000


class SqlDocument(Document, PartitionsInBody):
    query: str = Field(max_length=100_000, description="One SELECT in DuckDB's SQL. The table is called `dataset`.")
    limit: int = Field(1000, ge=1, le=MOST_ROWS)


class Column(BaseModel):
    name: str
    type: str


class Answer(BaseModel):
    columns: list[Column]
    rows: list[list[Any]]
    truncated: bool = Field(description="Whether the query had more rows than these.")


def run_query(user: User, dataset: Dataset, view: View, document: SqlDocument) -> Answer:
    require_confinement_here(user)
    require_columns(dataset, view)
    # Beside the files, as hard links cannot cross file systems.
    with tempfile.TemporaryDirectory(prefix="query-", dir=dataset.folder) as name:
        folder = Path(name)
        lay_out(view, folder)
        request = {"folder": folder, "name": dataset.name, "memory_mb": QUERY_MEMORY_MB // 2}
        request |= {"query": document.query, "limit": document.limit}
        launch = Launch(
            cwd=folder,
            entry="transformations.datasets.query_process:answer",
            payload=request,
            read=[folder],
            memory_mb=QUERY_MEMORY_MB,
            grace_seconds=0,
        )
        try:
            ended = launcher().call(launch, QUERY_SECONDS)
        except TimeoutError:
            message = f"The query took more than {QUERY_SECONDS} s."
            raise Invalid(message, "query", hint="Narrow it, or run it as a job.") from None
    if not ended.ok:
        raise Invalid(f"The query failed. {ended.describe()}.", "query", hint="Narrow it, or run it as a job.")
    if "error" in ended.result:
        raise Invalid(ended.result["error"], "query")
    return Answer.model_validate(ended.result)
