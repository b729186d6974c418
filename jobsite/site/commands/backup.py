"""`jobsite backup`, `restore` and `rotate-key`. Modules with models can be imported only once Django is set up."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jobsite.site.backup.archive import Reader
from jobsite.site.backup.files import PIPE, created, opened
from jobsite.site.backup.progress import Progress
from jobsite.site.backup.restore import refuse_unless_empty, restore_site
from jobsite.site.commands.site import any_site, require_site
from jobsite.site.startup import CannotStart
from jobsite.site.startup.homes import chosen_home

_TIME = "%Y-%m-%d %H:%M:%S UTC"


def backup(file: str, replace: bool) -> None:
    require_site()
    destination = "standard output" if file == PIPE else str(Path(file).absolute())
    with any_site(), Progress("Backing up") as progress:
        from jobsite.site.backup.snapshot import record, write_backup

        with _explained(f"There is no backup in {destination}"), created(file, replace) as output:
            taken_at, missing = write_backup(output, progress)
            if missing and replace:
                raise CannotStart(f"The data folder lacks {missing}, so the earlier backup was not replaced.")
        if missing:
            raise CannotStart(f"The backup was written, but the data folder lacks {missing}. Is JOBSITE_DATA right?")
        record(taken_at, progress, destination)
    print(f"Backed up the site as of {taken_at:{_TIME}} to {destination}: {progress}.", file=sys.stderr)


def restore(file: str, check: bool, hold: bool, postgres: int | None) -> None:
    if check:
        _check(file)
        return
    with chosen_home() as home, _explained("Nothing was restored"):
        refuse_unless_empty(home)
        with opened(file) as source, Progress("Restoring") as progress:
            reader = Reader(source, progress)
            restore_site(home, reader, progress, hold, postgres)
    print(f"Restored the site as of {reader.manifest.taken_at:{_TIME}} into {home.path}: {progress}.")
    if hold:
        print("It is on hold: `jobsite up` serves its pages, and runs and sends nothing.")
    else:
        print("`jobsite up` puts it to work at once, so first make sure that the original is stopped.")


def rotate_key(old_key_lost: bool) -> None:
    require_site()
    with any_site(any_key=old_key_lost):
        from jobsite.site.backup.rotation import Rotation

        rotation = Rotation(old_key_lost)
        rotation.run()
    for erased in rotation.erased:
        print(f"Erased {erased}.")
    print(f"The new key now protects {rotation.values:,} stored values and {rotation.tasks:,} queued tasks.")
    if os.environ.get("JOBSITE_OLD_SECRET_KEYS"):
        print("Remove JOBSITE_OLD_SECRET_KEYS on every machine, and restart.")


def _check(file: str) -> None:
    with _explained("The backup was not checked"), opened(file) as source, Progress("Checking") as progress:
        reader = Reader(source, progress)
        for _member in reader.members():
            pass
    made = reader.manifest
    print(
        f"The backup is whole: {progress}, as of {made.taken_at:{_TIME}}, "
        f"from Jobsite {made.jobsite_version} on PostgreSQL {made.postgres_major}."
    )


@contextmanager
def _explained(consequence: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" (`{error.filename}`)" if error.filename else ""
        raise CannotStart(f"{consequence}: {error.strerror or error}{where}.") from error
