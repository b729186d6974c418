"""Putting files into the data folder so that they survive a crash."""

import os
import shutil
from pathlib import Path


def sync(path: Path) -> None:
    """Flush a file's content, or a folder's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Create a folder and its parents durably."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def remove_tree(folder: Path) -> None:
    """Delete a folder that a job has used, whatever permissions it left there."""
    for parent, folders, _ in os.walk(folder):
        for name in folders:
            if not (child := Path(parent, name)).is_symlink():
                child.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
