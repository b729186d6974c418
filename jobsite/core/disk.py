"""Free space. A reserve is kept for the database, which must still record what failed and delete what users give up."""

import errno
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from jobsite.core.faults import DiskFull

_MB = 2**20
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_DATABASE_DISK_FULL = "53100"
_WHAT_TO_DO = "Delete files, datasets or Logstores that are no longer needed, or ask a site admin for more space."


@dataclass(frozen=True)
class Space:
    folder: Path
    free: int
    total: int

    @property
    def reserve(self) -> int:
        return min(settings.DISK_RESERVE_BYTES, self.total // 10)

    @property
    def is_full(self) -> bool:
        return self.free < self.reserve


def space_of(folder: Path) -> Space:
    try:
        usage = shutil.disk_usage(folder)
    except FileNotFoundError:
        return space_of(folder.parent)
    return Space(folder, usage.free, usage.total)


def tightest() -> Space:
    """Of the data folder's disk and the home's."""
    return min(map(space_of, (settings.DATA_FOLDER, settings.HOME.path)), key=lambda space: space.free - space.reserve)


def require_room(size: int = 0) -> None:
    """Before new data is stored, and again as it arrives. `size` is what is known to be coming."""
    if (space := tightest()).is_full:
        raise refusal(space)
    if size and (space := space_of(settings.DATA_FOLDER)).free - size < space.reserve:
        room = (space.free - space.reserve) // _MB
        raise DiskFull(f"The disk is too full for {size / _MB:,.0f} MB: it has room for {room:,} MB.", hint=_WHAT_TO_DO)


def refusal(space: Space) -> DiskFull:
    return DiskFull(
        f"The disk is full: {space.free // _MB:,} MB are free, and Jobsite keeps {space.reserve // _MB:,} MB "
        "in reserve (`JOBSITE_DISK_RESERVE_MB`).",
        hint=_WHAT_TO_DO,
    )


def refusal_for(error: BaseException | None) -> DiskFull | None:
    """If a full disk is behind the error."""
    while error:
        if isinstance(error, DiskFull):
            return error
        if getattr(error, "sqlstate", None) == _DATABASE_DISK_FULL:
            return DiskFull("The database's disk is full.", hint="Ask a site admin for more space.")
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            return DiskFull("The disk is full.", hint=_WHAT_TO_DO)
        error = error.__cause__
    return None


def is_blamed_in(output: str) -> bool:
    """Whether a program has complained of a full disk, in the system's words."""
    return any(os.strerror(number) in output for number in _NO_ROOM)
