"""Taking files out of a folder that a job wrote. Its processes are dead, but nothing that they left is trusted."""

import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from jobsite.core.faults import Invalid
from jobsite.core.storage import sync
from transformations.pipelines.paths import shown

MOST_FILES = 100_000
LONGEST_PATH = 1024
# What Spark and Hadoop write beside their files.
MARKER = re.compile(r"_SUCCESS|_(common_)?metadata|\..*\.crc")


def regular_files(folder: Path) -> list[str]:
    """The paths of all files below the folder, in natural order. Anything but files and folders is refused."""
    ours = [parent for parent in folder.parents if settings.DATA_FOLDER in parent.parents]
    if any(path.is_symlink() for path in (*reversed(ours), folder)):
        raise Invalid(f"The folder `{folder.name}` was replaced by a link.", hint="Write the files into it instead.")
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise Invalid(f"The folder `{folder.name}` was replaced by a file.", hint="Write the files into it instead.")
    found, folders = [], [""]
    while folders:
        for entry in _entries(folder / (parent := folders.pop())):
            if _is_folder(entry, path := parent + entry.name):
                folders.append(f"{path}/")
            elif not MARKER.fullmatch(entry.name):
                found.append(path)
            if len(found) + len(folders) > MOST_FILES:
                raise Invalid(
                    f"`{folder.name}` holds more than {MOST_FILES:,} files.", hint="Write fewer, larger ones."
                )
    return sorted(found, key=lambda path: re.sub(r"[0-9]+", lambda number: number[0].zfill(20), path))


def adopt(source: Path, blob: Path) -> None:
    """Move a file to where it stays, read-only and on disk. The caller syncs the blob's folder."""
    shutil.move(source, blob)
    _set_mode(blob, 0o444)
    sync(blob)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    _set_mode(folder, 0o700)
    return list(os.scandir(folder))


def _is_folder(entry: os.DirEntry[str], path: str) -> bool:
    if len(path.encode(errors="replace")) > LONGEST_PATH:
        raise Invalid(f"The path `{shown(path)}…` is longer than {LONGEST_PATH:,} bytes.")
    status = entry.stat(follow_symlinks=False)
    if stat.S_ISDIR(status.st_mode):
        return True
    if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
        kind = "a link" if entry.is_symlink() else "a hard link" if entry.is_file() else "not a regular file"
        raise Invalid(f"`{shown(path)}` is {kind}.", hint="Copy the file instead, with `shutil.copyfile` or `cp`.")
    if not status.st_mode & stat.S_IRUSR:
        _set_mode(Path(entry), 0o444)
    return False


def _set_mode(path: Path, mode: int) -> None:
    # A Spark cluster writes as another user.
    with suppress(PermissionError):
        path.chmod(mode)
