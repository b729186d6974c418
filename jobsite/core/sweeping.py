"""Keeping the removal of data files apart from a backup, which copies the files that its snapshot names."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

# A backup holds this advisory lock exclusively, from before its snapshot until its last file is copied.
DATA_FILES_LOCK = zlib.crc32(b"jobsite data files")


@contextmanager
def sweeping() -> Iterator[bool]:
    """Gives whether files may be removed within the block. Keep it short, as a backup waits for it."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock_shared(%s)", [DATA_FILES_LOCK])
        yield cursor.fetchone()[0]
