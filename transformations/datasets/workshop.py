"""Work on a run's outputs before they are published, or on a view."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from jobsite.core.launcher import Launch
from transformations.datasets import parquet
from transformations.datasets.parts import Part


@dataclass(frozen=True)
class Workshop:
    """A folder, and a confined process that sees only that."""

    folder: Path
    launch: Callable[[Launch], Any]
    """Gives the process's result, or raises a Refusal."""
    base: Launch
    """With the process's limit of memory."""
    threads: int = 1
    go_on: Callable[[], None] = lambda: None

    def call(self, entry: str, payload: dict[str, Any], place: Path) -> Any:
        """It may write only to `place`. The payload gets that as `folder`, with the limits and what is `readable`."""
        given = {
            "folder": place,
            "readable": [str(self.folder)],
            "memory_mb": self.base.memory_mb,
            "threads": self.threads,
        }
        return self.launch(
            replace(self.base, entry=entry, payload=payload | given, cwd=place, read=[self.folder], write=[place])
        )

    def new_folder(self) -> Path:
        (made := self.folder / uuid.uuid4().hex).mkdir(parents=True)
        return made

    def link(self, folder: Path, parts: Sequence[Part], schema: pa.Schema) -> list[str]:
        """The parts, in their order and in that schema, where the process can read them."""
        place, paths = self.new_folder(), []
        for number, file in enumerate(parquet.uniform(folder, parts, schema)):
            paths.append(str(link := place / f"{number:08}.parquet"))
            link.hardlink_to(file)
        return paths
