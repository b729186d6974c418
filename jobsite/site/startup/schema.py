"""Bringing the database up to date, one machine at a time."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from jobsite.core.access.models import User
from jobsite.site.startup import CannotStart

_LOCK = zlib.crc32(b"jobsite set-up")


@contextmanager
def migrated() -> Iterator[bool]:
    """Gives whether the site is new. No other machine migrates, or finds it new, until the block ends."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
    try:
        executor = MigrationExecutor(connection)
        pending = executor.migration_plan(executor.loader.graph.leaf_nodes())
        # A first start may have been cut short between its last migration and the rows that follow it.
        if pending or not User.objects.exists():
            call_command("migrate", verbosity=0, skip_checks=True)
        yield not User.objects.exists()
    except DatabaseError as error:
        raise CannotStart(f"The database could not be set up: {str(error).splitlines()[0]}") from error
    finally:
        connection.close()
