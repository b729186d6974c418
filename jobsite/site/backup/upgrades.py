"""Whether this process fits its database, and bringing that up to date, one machine at a time."""

import logging
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from django.apps import apps
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from jobsite.core.access.models import User
from jobsite.core.database import OUTAGES, drop_connection
from jobsite.core.file_removal import DATA_FILES_LOCK
from jobsite.site.backup.keys import note_key_in_use, refuse_wrong_key
from jobsite.site.backup.new_schema import create_schema
from jobsite.site.startup import CannotStart

logger = logging.getLogger(__name__)

# An app's label, and the name of one of its migrations.
Migration = tuple[str, str]

_SET_UP_LOCK = zlib.crc32(b"jobsite set-up")
# Installed only while single sign-on is set up.
_OPTIONAL_APPS = ("account", "socialaccount")
_FIRST_WITH_KEYS = ("backup", "0001_initial")
_WATCH_SECONDS = 5


@contextmanager
def migrated() -> Iterator[bool]:
    """Gives whether the site is new. No other machine migrates, or finds it new, until the block ends."""
    try:
        hold_set_up()
        refuse_misfit()
        if not applied_migrations():
            create_schema()
        elif is_behind():
            wait_for_backups()
            call_command("migrate", verbosity=0, skip_checks=True)
        note_key_in_use()
        yield not User.objects.exists()
    except DatabaseError as error:
        raise CannotStart(f"The database could not be set up: {str(error).splitlines()[0]}") from error
    finally:
        connection.close()


def hold_set_up() -> None:
    """No part starts until this connection closes."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_SET_UP_LOCK])


def wait_for_backups() -> None:
    """And keep others from starting until this connection closes."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock_shared(%s)", [DATA_FILES_LOCK])
        if not cursor.fetchone()[0]:
            logger.warning("Waiting for a backup to end.")
            cursor.execute("SELECT pg_advisory_lock_shared(%s)", [DATA_FILES_LOCK])


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def refuse_behind() -> None:
    """For a command that leaves upgrading to a start."""
    if is_behind():
        raise CannotStart(
            "The database is not ready for this version of Jobsite. Start the site once, which migrates it."
        )


def applied_migrations() -> list[Migration]:
    recorder = MigrationRecorder(connection)
    return sorted(recorder.migration_qs.values_list("app", "name")) if recorder.has_table() else []


def refuse_misfit(any_key: bool = False) -> None:
    """It changes nothing."""
    applied = applied_migrations()
    refuse_newer(applied, "The database")
    if _FIRST_WITH_KEYS in applied and not any_key:
        refuse_wrong_key()


def refuse_newer(migrations: Iterable[Migration], subject: str) -> None:
    absent = set(_OPTIONAL_APPS) - apps.app_configs.keys()
    for app, name in migrations:
        if app not in absent and (app, name) not in _known_migrations():
            raise CannotStart(
                f"{subject} is from a newer version of Jobsite: this one lacks its migration `{app}.{name}`. "
                "Upgrade Jobsite on this machine."
            )


@cache
def _known_migrations() -> set[Migration]:
    """Those of the code as it was loaded, although an upgrade may since have replaced its files."""
    on_disk = MigrationLoader(None).disk_migrations
    return {*on_disk, *(replaced for migration in on_disk.values() for replaced in migration.replaces)}


class FitWatch:
    """For a running part to call often: it raises once another machine has upgraded the site or changed its key."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _WATCH_SECONDS

    def __call__(self) -> None:
        if time.monotonic() < self._due:
            return
        try:
            refuse_misfit()
        except OUTAGES:
            drop_connection()
        self._due = time.monotonic() + _WATCH_SECONDS
