"""Where a backup goes to and comes from: a file, or `-` for a pipe."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from jobsite.core.home import Home
from jobsite.core.launcher import readable_roots
from jobsite.core.storage import sync
from jobsite.site.startup import CannotStart

PIPE = "-"


@contextmanager
def created(name: str, replace: bool) -> Iterator[IO[bytes]]:
    """A file gets its name only once it is whole and on disk, and only its owner can read it."""
    if name == PIPE:
        yield _piped(sys.stdout.buffer)
        return
    path = Path(name).absolute()
    _check_place(path, replace)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".jobsite-backup-") as folder:
        draft = Path(folder, "partial")
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            yield file
        sync(draft)
        if not replace:
            # This fails if the name has been taken meanwhile. So would a link, but not every disk has those.
            path.touch(mode=0o600, exist_ok=False)
        draft.replace(path)
    sync(path.parent)


@contextmanager
def opened(name: str) -> Iterator[IO[bytes]]:
    with _piped(sys.stdin.buffer) if name == PIPE else Path(name).open("rb") as file:
        yield file


def _check_place(path: Path, replace: bool) -> None:
    if not path.parent.is_dir():
        raise CannotStart(f"There is no folder `{path.parent}`.")
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise CannotStart(f"`{path}` is not a plain file. Name a file, or `-` for standard output.")
    if path.exists() and not replace:
        raise CannotStart(f"`{path}` exists. Choose another name, or add --replace.")
    if path.resolve().is_relative_to(Home.from_environment().data):
        raise CannotStart(f"`{path}` is in the data folder, which is being copied. Put it elsewhere.")
    for root in readable_roots():
        if path.resolve().is_relative_to(root):
            raise CannotStart(f"`{path}` is inside `{root}`, which every job can read. Put it elsewhere.")


def _piped(stream: IO[bytes]) -> IO[bytes]:
    if stream.isatty():
        raise CannotStart("With `-`, a backup passes through a pipe or a redirection, not a terminal.")
    return stream
