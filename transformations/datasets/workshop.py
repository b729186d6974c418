"""Work on a run's outputs before they are published, or on a view."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from transformations.datasets import parquet
from transformations.datasets.parts import Part


@dataclass(frozen=True)
class Workshop:
    """A folder, and a confined process that sees only that."""

    folder: Path
    call: Callable[[str, dict[str, Any], Path], Any]
    """With an entry, its payload, and the folder that it may write to. The payload gets `folder` and the limits."""
    go_on: Callable[[], None]
    threads: int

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
