"""Having a confined process work on some tables, while a request waits."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jobsite.core import disk
from jobsite.core.access.models import User
from jobsite.core.faults import Invalid
from jobsite.core.launcher import Launch
from jobsite.core.workers import short_work
from jobsite.core.workers.site_launcher import launcher, require_confinement_here
from transformations.datasets.snapshots import View, lay_out
from transformations.files.work_folders import temporary_folder

PRELOAD = "transformations.workbench.preload"
QUERY_SECONDS = 60
QUERY_MEMORY_MB = short_work.PLACE_MB
QUERY_DISK_MB = 20 * 1024
THREADS = min(4, os.cpu_count() or 1)
_LOOK_SECONDS = 0.2
_NARROW = "Narrow it, or run it as a job."


def warm() -> None:
    launcher().warm(PRELOAD)


@dataclass(frozen=True)
class Bench:
    """A folder with all that the process may read."""

    folder: Path
    meanwhile: Callable[[], object]
    """Called while the work waits or runs. It ends the work by raising."""

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    def new_folder(self) -> Path:
        (made := self.folder / uuid.uuid4().hex).mkdir()
        return made

    def put(self, view: View) -> Path:
        lay_out(view, made := self.new_folder())
        return made

    def call(self, entry: str, **asked: Any) -> Any:
        space = disk.space_of(self.folder)
        disk_mb = min(QUERY_DISK_MB, max(space.free - space.reserve, 0) // short_work.places() // 2**20)
        # The other half is for Python, the answer, and what DuckDB does not count.
        limits = {"memory_mb": QUERY_MEMORY_MB // 2, "disk_mb": disk_mb, "threads": THREADS}
        launch = Launch(
            cwd=self.scratch,
            entry=f"transformations.workbench.{entry}",
            payload={"folder": self.folder, "scratch": self.scratch, **limits, **asked},
            preload=PRELOAD,
            read=[self.folder],
            write=[self.scratch],
            memory_mb=QUERY_MEMORY_MB,
            grace_seconds=0,
        )
        with launcher().start(launch) as process:
            deadline = time.monotonic() + QUERY_SECONDS
            while not (ended := process.wait(_LOOK_SECONDS)):
                self.meanwhile()
                if time.monotonic() > deadline:
                    raise Invalid(f"This took more than {QUERY_SECONDS} s.", "query", hint=_NARROW)
        if not ended.ok:
            raise Invalid(f"The query failed. {ended.describe()}.", "query", hint=_NARROW)
        if "error" in ended.result:
            raise Invalid(ended.result["error"], "query")
        return ended.result["result"]


@contextmanager
def bench(user: User, meanwhile: Callable[[], object] = lambda: None) -> Iterator[Bench]:
    require_confinement_here(user)
    with short_work.place(meanwhile), temporary_folder() as folder:
        (made := Bench(folder, meanwhile)).scratch.mkdir()
        yield made
