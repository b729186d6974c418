"""A file that holds space for the private database, which can neither recover nor delete anything on a full disk."""

import os
import shutil
import sys
from contextlib import suppress

from jobsite.core.home import Home
from jobsite.site.startup import CannotStart

_MB = 2**20
# PostgreSQL's log grows by 16 MB at a time.
NEEDED_BYTES = 20 * _MB
SPARE_BYTES = 40 * _MB


def tend_spare(home: Home) -> None:
    """Give the space up when the disk runs out, and take it back once there is plenty."""
    spare, free = home.path / "spare_space", shutil.disk_usage(home.path).free
    if free < NEEDED_BYTES:
        spare.unlink(missing_ok=True)
    elif sys.platform == "linux" and free > 4 * SPARE_BYTES and not spare.exists():
        with suppress(OSError), spare.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, SPARE_BYTES)


def require_room_to_start(home: Home) -> None:
    tend_spare(home)
    if (free := shutil.disk_usage(home.path).free) < NEEDED_BYTES:
        raise CannotStart(
            f"The disk of `{home.path}` is full: {free // _MB} MB are free, and the database needs "
            f"{NEEDED_BYTES // _MB} MB to start. Make room; `{home.cache}` is safe to delete while nothing runs."
        )
