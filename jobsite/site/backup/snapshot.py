"""Taking a backup while the site runs.

A data file is whole before a row names it and never changes, so it is enough that none is removed during the copy.
"""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import connection, transaction

from jobsite.core.audit import entries as audit
from jobsite.core.database import OUTAGES, database_now
from jobsite.core.file_removal import DATA_FILES_LOCK
from jobsite.site.backup import dumps
from jobsite.site.backup.archive import DATA, DATABASE, FORMAT, KEYS, Keys, Manifest, Writer
from jobsite.site.backup.contents import Contents, named_files
from jobsite.site.backup.models import Backup
from jobsite.site.backup.progress import Progress
from jobsite.site.backup.upgrades import applied_migrations, is_behind, refuse_misfit
from jobsite.site.startup import CannotStart

_NO_TIME_LIMITS = """
    SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN (
        'statement_timeout', 'lock_timeout', 'transaction_timeout',
        'idle_session_timeout', 'idle_in_transaction_session_timeout'
    )
"""
_KEPT_RECORDS = 1000


def write_backup(output: IO[bytes], progress: Progress) -> tuple[datetime, str]:
    """Gives the snapshot's time, and what is amiss if the data folder lacks files."""
    with tempfile.TemporaryFile("w+", dir=settings.HOME.path) as needed, _removals_held(progress):
        # It ends before the files are copied, as an open snapshot keeps PostgreSQL from clearing out dead rows.
        with transaction.atomic():
            snapshot, manifest = _take_snapshot()
            contents = Contents()
            needed.writelines(f"{path}\n" for path in named_files())
            writer = Writer(output, progress, manifest)
            keys = Keys(secret_key=settings.SECRET_KEY, old_secret_keys=settings.SECRET_KEY_FALLBACKS)
            writer.add_bytes(KEYS, keys.model_dump_json().encode())
            for number, piece in enumerate(dumps.dump(snapshot)):
                writer.add_bytes(f"{DATABASE}/{number:06}", piece)
        _copy_data(contents, writer, progress)
        needed.seek(0)
        amiss = _what_is_missing(needed)
    writer.finish()
    return manifest.taken_at, amiss


@transaction.atomic
def record(taken_at: datetime, progress: Progress, destination: str) -> None:
    if is_behind():
        return
    latest = Backup.objects.create(
        taken_at=taken_at,
        finished_at=database_now(),
        size_bytes=progress.size,
        files=progress.files,
        host=socket.gethostname(),
        destination=destination,
    )
    audit.record(None, audit.Action.CREATED, latest, f"Written to {destination}")
    Backup.objects.filter(pk__lte=latest.pk - _KEPT_RECORDS).delete()


@contextmanager
def _removals_held(progress: Progress) -> Iterator[None]:
    """A failure leaves the lock to the end of the command."""
    progress.show("Waiting for another backup, or for the removal of old files")
    try:
        # One cursor throughout, which cannot move to a new connection: the lock would have gone with the old one.
        with connection.cursor() as cursor:
            cursor.execute(_NO_TIME_LIMITS)
            cursor.execute("SELECT pg_advisory_lock(%s)", [DATA_FILES_LOCK])
            yield
            cursor.execute("SELECT pg_advisory_unlock(%s)", [DATA_FILES_LOCK])
            if not cursor.fetchone()[0]:
                raise CannotStart("The backup's lock was lost. Connect to the database without a transaction pooler.")
    except OUTAGES as error:
        raise CannotStart(
            f"The connection to the database was lost, so there is no backup. Try again. ({error})"
        ) from error


def _take_snapshot() -> tuple[str, Manifest]:
    with connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute("SELECT pg_export_snapshot(), clock_timestamp(), current_schema()")
        snapshot, taken_at, schema = cursor.fetchone()
    # An upgrade or a new key may have come first while this waited for the lock.
    refuse_misfit()
    if not (migrations := applied_migrations()):
        raise CannotStart("The database holds no site, so there is nothing to back up.")
    return snapshot, Manifest(
        format=FORMAT,
        jobsite_version=version("jobsite"),
        taken_at=taken_at,
        postgres_major=dumps.server_major(),
        database_schema=schema,
        migrations=migrations,
    )


def _copy_data(contents: Contents, writer: Writer, progress: Progress) -> None:
    for marker in contents.append_markers:
        writer.add_bytes(f"{DATA}/{marker}", b"")
        progress.add(files=1)
    for path, entry in contents.walk():
        if entry.is_dir():
            writer.add_folder(f"{DATA}/{path}")
            continue
        try:
            file = Path(entry).open("rb", buffering=0)  # noqa: SIM115
        except FileNotFoundError:
            # Its writer gave up before any row named it.
            continue
        with file:
            found = os.fstat(file.fileno())
            writer.add(f"{DATA}/{path}", file, found.st_size, found.st_mode & 0o666, found.st_mtime)
        progress.add(files=1)


def _what_is_missing(needed: IO[str]) -> str:
    missing = (path for line in needed if not Path(path := line.removesuffix("\n")).exists())
    if not (first := next(missing, None)):
        return ""
    return f"{1 + sum(1 for _ in missing):,} of the files that the database names, such as `{first}`"
