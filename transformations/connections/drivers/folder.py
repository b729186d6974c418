"""A folder of the server's. The launcher keeps a process inside it; the checks here give the reason."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jobsite.core.faults import Invalid
from jobsite.core.storage import sync
from transformations.connections.drivers.settings import FolderSettings
from transformations.connections.drivers.stores import Entry, Store, fixed_start


class Folder(Store):
    def __init__(self, settings: FolderSettings) -> None:
        self.root, self.writable = Path(settings.path), settings.writable

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Invalid(f"`{error.filename or self.root}` cannot be used: {error.strerror}.", "path") from None

    def probe(self) -> str:
        with self.explaining():
            next(self.root.iterdir(), None)
        return "The folder can be read."

    def holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def candidates(self, pattern: str) -> list[Entry]:
        start = self.root / fixed_start(pattern).rpartition("/")[0]
        depth = None if "**" in pattern else pattern.count("/") + 1
        with self.explaining():
            return list(self._walk(start, depth)) if self.holds(start) and start.is_dir() else []

    def _walk(self, folder: Path, depth: int | None) -> Iterator[Entry]:
        for found in os.scandir(folder):
            path = Path(found)
            relative = path.relative_to(self.root)
            if found.is_dir(follow_symlinks=False):
                if depth is None or len(relative.parts) < depth:
                    yield from self._walk(path, depth)
            elif (not found.is_symlink() or self.holds(path)) and found.is_file():
                with suppress(FileNotFoundError):  # such as another program's draft, just renamed
                    status = found.stat()
                    yield Entry(str(relative), f"{status.st_size}-{status.st_mtime_ns}", status.st_mtime)

    def fetch(self, entry: Entry, scratch: Path) -> Path:
        return self.root / entry.name

    def check_target(self, path: str) -> None:
        if not self.writable:
            raise Invalid("This folder is read-only.", "connection", hint="A site admin can make it writable.")
        if not self.holds((self.root / path).parent):
            raise Invalid(f"`{path}` leads out of the folder, through a link.", "path")

    def put(self, file: Path, path: str) -> None:
        with self._drafted(file, path) as draft:
            draft.replace(self.root / path)

    def create(self, file: Path, path: str) -> bool:
        """False if there is such a file already."""
        with self._drafted(file, path) as draft:
            try:
                (self.root / path).hardlink_to(draft)
            except FileExistsError:
                return False
        return True

    @contextmanager
    def _drafted(self, file: Path, path: str) -> Iterator[Path]:
        self.check_target(path)
        target = self.root / path
        draft = target.with_name(f".jobsite-{uuid.uuid4().hex}")
        with self.explaining():
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                shutil.copyfile(file, draft)
                if target.is_file() and not target.is_symlink():
                    shutil.copymode(target, draft)
                sync(draft)
                yield draft
            finally:
                draft.unlink(missing_ok=True)
            sync(target.parent)
