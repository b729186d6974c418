"""Keeping the removal of data files apart from a backup, which copies the files that its snapshot names."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.db import connection, transaction

from jobsite.core.launcher import remove_tree

# A backup holds this advisory lock exclusively, from before its snapshot until its last file is copied.
DATA_FILES_LOCK = zlib.crc32(b"jobsite data files")


@contextmanager
def sweeping() -> Iterator[bool]:
    """Gives whether files may be removed within the block. Keep it short, as a backup waits for it."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock_shared(%s)", [DATA_FILES_LOCK])
        yield cursor.fetchone()[0]


def remove(paths: Iterable[Path]) -> bool:
    """Remove files or folders that no row names any more. False during a backup: a later sweep then takes them."""
    with sweeping() as allowed:
        if not allowed:
            return False
    # A backup that begins from here on finds no row for them, so it need not wait.
    for path in paths:
        try:
            path.unlink(missing_ok=True)
        except IsADirectoryError:
            remove_tree(path)
    return True


def remove_after_commit(path: Path) -> None:
    transaction.on_commit(lambda: remove([path]), robust=True)


def start_grace(paths: Iterable[Path]) -> None:
    """Before their rows go. Sweeps go by a file's time, so readers that have the rows can still finish."""
    for path in paths:
        # A Spark cluster writes as another user.
        with suppress(FileNotFoundError, PermissionError):
            os.utime(path)
