"""What an attempt hands in."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from jobs.runs.models import DatasetAccess, Status

if TYPE_CHECKING:
    from jobs.runs.states import Change
    from transformations.checks import Finding
    from transformations.datasets.commits import StagedOutput
    from transformations.datasets.models import Dataset
    from transformations.files.store import StagedFile
    from transformations.pipelines.merges import Merge

# A key of a parent's report, if its children ran different code. As its logic, it matches no version's.
MIXED = "mixed_code"


@dataclass(frozen=True)
class Output:
    dataset: "Dataset"
    staged: "StagedOutput | None"
    mode: str
    partition_key: str
    starts_over: bool
    params: dict[str, Any] | None = None
    """A child's, if its item is part of the key."""
    merge: "Merge | None" = None
    basis: "Basis | None" = None

    @property
    def needs_preparation(self) -> bool:
        return self.merge is not None or self.dataset.is_checked


class Basis(NamedTuple):
    """What a dataset was like when an output was merged with it or checked."""

    head: int | None
    checks: list[Any]


class Load(NamedTuple):
    """Of an outside table."""

    dataset: "Dataset"
    rows: int = 0


class Checked(NamedTuple):
    dataset: "Dataset"
    source: str
    findings: "list[Finding]"
    is_all: bool = True
    """No other check of that source counts any longer."""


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
    began_at: datetime | None = None
    """When the first of a parent's children was made."""
    chose_skip: bool = False
    report: dict[str, Any] = field(default_factory=dict)
    reads: list[DatasetAccess] = field(default_factory=list)
    checked: list[Checked] = field(default_factory=list)
    loads: list[Load] = field(default_factory=list)
    """They have happened, whatever becomes of the run."""

    staged: list[Output] = field(default_factory=list)
    """As the job has left them."""
    merged: "list[StagedOutput]" = field(default_factory=list)
    """All that was made of those, to be removed unless it is published."""

    # Published only with a success.
    outputs: list[Output] = field(default_factory=list)
    files: "list[StagedFile]" = field(default_factory=list)
    position: dict[str, Any] | None = None
    state: "Change | None" = None
    result: Any = None

    def fail(self, error: str) -> None:
        self.status, self.error = Status.FAILED, error
