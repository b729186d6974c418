"""What an attempt hands in."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from jobs.runs.models import DatasetAccess, Status

if TYPE_CHECKING:
    from transformations.datasets.models import Dataset
    from transformations.datasets.writing import StagedOutput
    from transformations.files.store import StagedFile

# Of one text in an error or a report, such as a picture in a preview.
MAX_CHARACTERS = 10_000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Output:
    dataset: "Dataset"
    staged: "StagedOutput | None"
    mode: str
    partition_key: str
    starts_over: bool


@dataclass
class Outcome:
    status: str = Status.SUCCEEDED
    error: str = ""
    may_retry: bool = True
    appended_outside: bool = False
    log_tail: str = ""
    git_commit: str = ""
    peak_memory_mb: int | None = None
    process_started_at: datetime | None = None
    report: dict[str, Any] = field(default_factory=dict)
    reads: list[DatasetAccess] = field(default_factory=list)

    # Published only with a success.
    outputs: list[Output] = field(default_factory=list)
    files: "list[StagedFile]" = field(default_factory=list)
    position: dict[str, Any] | None = None

    def fail(self, error: str) -> None:
        self.status, self.error = Status.FAILED, error


def storable(value: Any) -> Any:
    """A job's text can be of any length, and hold characters that PostgreSQL refuses."""
    if isinstance(value, str):
        return _NOT_TEXT.sub("\ufffd", value if len(value) <= MAX_CHARACTERS else value[: MAX_CHARACTERS - 1] + "…")
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    return [storable(item) for item in value] if isinstance(value, list) else value
