"""A machine's clones and environments, in `<project>/<kind>/<key>`. An entry's time is that of its last use."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from jobsite.core.launcher import remove_tree


def use(entry: Path) -> None:
    """Create it if need be. It is not removed while the attempt that says so is live."""
    with _locked(entry.parent):
        entry.mkdir(exist_ok=True)
        os.utime(entry)


def unused(cache: Path, since: datetime) -> list[Path]:
    return [entry for entry in cache.glob("*/*/*") if _is_unused(entry, since)]


def remove(entry: Path, unused_since: datetime) -> bool:
    """False if it has just been used or removed."""
    # Moved aside first, so that no run ever finds half of it.
    aside = entry.with_name(f"removed-{uuid.uuid4().hex}")
    with _locked(entry.parent):
        if not _is_unused(entry, unused_since):
            return False
        entry.rename(aside)
        # Or whatever key the SSH host shows next would be trusted.
        if os.path.lexists(known_hosts := aside / "known_hosts"):
            entry.mkdir()
            known_hosts.rename(entry / known_hosts.name)
    remove_tree(aside)
    return True


@contextmanager
def locked(folder: Path, waiting: str) -> Iterator[None]:
    """For the launched step that fills an entry."""
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(waiting)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _is_unused(entry: Path, since: datetime) -> bool:
    with suppress(FileNotFoundError):
        return entry.lstat().st_mtime < since.timestamp()
    return False


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
