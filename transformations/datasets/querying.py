"""Read-only SQL over one dataset, in a confined process that is given no other files."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import Field

from jobsite.core.access.models import User
from jobsite.core.documents import MAIN, Document
from jobsite.core.faults import Forbidden, Invalid
from jobsite.core.launcher import Launch, can_confine
from jobsite.core.web.api import MAX_LIMIT
from jobsite.core.workers.launching import launcher
from transformations.datasets.models import Dataset
from transformations.datasets.reading import lay_out, view_of

SANDBOX = "transformations.datasets.sandbox"
MEMORY_MB = 1024
SECONDS = 30


class QueryDocument(Document):
    query: str = Field(min_length=1, max_length=100_000, description="DuckDB SQL. The table is called `dataset`.")
    branch: str = MAIN
    position: int | None = None
    limit: int = Field(1000, ge=0, le=MAX_LIMIT)


def run_query(user: User, dataset: Dataset, document: QueryDocument) -> dict[str, Any]:
    if not (can_confine() or user.is_superuser):
        raise Forbidden("This machine cannot confine a query, so only site admins may run one.")
    view = view_of(dataset, document.branch, document.position)
    if not view.schema:
        raise Invalid(f"Nothing has been written to `{dataset.name}` yet.", "query")
    hint = "Filter it, or select fewer columns."
    with TemporaryDirectory(dir=dataset.folder, prefix="query-") as name:
        folder = Path(name)
        lay_out(view, folder)
        order = {"folder": name, "names": ["dataset", dataset.name], "memory_mb": MEMORY_MB // 2}
        order |= {"sql": document.query, "limit": document.limit}  # type: ignore[dict-item]
        launch = Launch(
            cwd=folder, entry=f"{SANDBOX}:query", preload=SANDBOX, payload=order, read=[folder], memory_mb=MEMORY_MB
        )
        try:
            ended = launcher().call(launch, SECONDS)
        except TimeoutError:
            raise Invalid(f"The query did not end within {SECONDS} s.", "query", hint=hint) from None
    if not ended.ok or ended.result is None:
        cause = ended.describe() if ended.out_of_memory else ended.tail.strip().rpartition("\n")[2] or ended.describe()
        raise Invalid(f"The query failed: {cause.rstrip('.')}.", "query", hint=hint)
    if "error" in ended.result:
        raise Invalid(ended.result["error"], "query")
    return ended.result
