import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from django.conf import settings

from jobsite.core.handover import ARTIFACTS
from jobsite.core.launcher import remove_tree
from transformations.engines import CODE_FOLDER, UI_FILE
from transformations.files.work_folders import work_folder

# For whoever takes a waiting process at the last moment.
_MARGIN_SECONDS = 120


@dataclass(frozen=True)
class Workspace:
    """All that an attempt's process sees of the site. In the data folder, so that files move in and out by link."""

    root: Path

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(work_folder(name))

    @property
    def inputs(self) -> Path:
        return self.root / "inputs"

    @property
    def logstores(self) -> Path:
        return self.inputs / "_logstores"

    @property
    def project_files(self) -> Path:
        return self.inputs / "_files"

    @property
    def outputs(self) -> Path:
        return self.root / "outputs"

    @property
    def files_written(self) -> Path:
        return self.outputs / "_files"

    @property
    def converted(self) -> Path:
        return self.root / "converted"

    @property
    def workshop(self) -> Path:
        """For merging and checking its outputs. The job's own code cannot write there."""
        return self.root / "workshop"

    @property
    def artifacts(self) -> Path:
        return self.scratch / ARTIFACTS

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    @property
    def code(self) -> Path:
        return self.scratch / CODE_FOLDER

    @property
    def append_marker(self) -> Path:
        """There once the job has begun a write outside Jobsite that must not be repeated."""
        return self.scratch / "appending"

    @property
    def has_appended(self) -> bool:
        # Unlike `Path.exists`, this cannot raise, whatever modes the job has left.
        return os.path.lexists(self.append_marker)

    @property
    def ui_marker(self) -> Path:
        return self.scratch / UI_FILE

    def __enter__(self) -> Self:
        return self.create()

    def __exit__(self, *_: object) -> None:
        self.remove()

    def create(self) -> Self:
        self.scratch.mkdir(parents=True, exist_ok=True)
        return self

    def reserve(self) -> None:
        """For a process that waits in it, and that no row names. Its time is then in the future."""
        until = time.time() + settings.ENGINE_IDLE_SECONDS + _MARGIN_SECONDS
        os.utime(self.root, (until, until))

    @property
    def is_reserved(self) -> bool:
        with suppress(OSError):
            return self.root.stat().st_mtime > time.time()
        return False

    def empty_inputs(self) -> None:
        """The folder stays, as a waiting process's rights hold only for this very one."""
        with suppress(FileNotFoundError):
            for folder in self.inputs.iterdir():
                remove_tree(folder)

    def clear(self) -> None:
        """For a run that has yet to end: if it is lost after this, an append outside must still not be repeated."""
        has_appended = self.has_appended
        self.remove()
        if has_appended:
            with suppress(OSError):
                self.create().append_marker.touch()

    def remove(self) -> None:
        remove_tree(self.root)


def folder_name(reference: str) -> str:
    return reference.replace("/", ".")
