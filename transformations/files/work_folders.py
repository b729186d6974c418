"""Folders for work under way. They are in the data folder, as links cannot cross file systems."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from jobsite.core.launcher import remove_tree

WORK = "work"


def work_folder(name: str) -> Path:
    """Retention takes one that a crash has left, if its name is a UUID."""
    return settings.DATA_FOLDER / WORK / name


@contextmanager
def temporary_folder() -> Iterator[Path]:
    (made := work_folder(uuid.uuid4().hex)).mkdir(parents=True)
    try:
        yield made
    finally:
        remove_tree(made)
