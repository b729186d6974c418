"""What the workloads need of an orchestrator. Each of its jobs notes the time, and does nothing else."""

from typing import Protocol

import psutil

SLOTS = 4
# Each is triggered by the success of the one before.
CHAIN = [f"link-{number}" for number in range(10)]
SINGLE, TICKING, WIDE = "single", "ticking", "wide"
# Of `WIDE`, which runs that many times for one request.
ITEMS = 1000


class Contender(Protocol):
    url: str
    # The workloads leave it alone for about this long, as asking for a result would compete with the run.
    seconds_per_run: float
    samples: int
    tick_seconds: int

    def start(self, job: str) -> None:
        """One request to its API."""

    def count_successes(self, job: str) -> int: ...

    def last_success(self, job: str) -> float:
        """When it was recorded, in seconds since 1970."""

    def first_lines(self, job: str) -> list[float]:
        """The times that the job's successful runs noted, oldest first."""

    def set_ticking(self, active: bool) -> None: ...

    def processes(self) -> list[psutil.Process]:
        """PostgreSQL's too."""

    def shut_down(self) -> None: ...

    def launch(self) -> None:
        """After `shut_down`. It does not wait."""
