"""PostgreSQL's clock and notifications, the text that it can hold, and waiting out its absence."""

import logging
import re
import select
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, Protocol, TypeVar

import psycopg
from django.conf import settings
from django.db import DataError, InterfaceError, OperationalError, connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.utils import DatabaseErrorWrapper
from django.dispatch import receiver
from psycopg import sql

logger = logging.getLogger(__name__)
T = TypeVar("T")

# These pass with time: a restart, a broken connection, a deadlock.
OUTAGES = (OperationalError, InterfaceError, psycopg.OperationalError, psycopg.InterfaceError)
RECONNECT_SECONDS = 0.25
MOST_CANCELLATIONS = 3
# Notified when something falls due sooner than the clock knows.
CLOCK_CHANNEL = "clock"
# Of one text in an error or a report, such as a picture in a preview.
MAX_CHARACTERS = 10_000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Readable(Protocol):
    def fileno(self) -> int: ...


def fetch(statement: str, *values: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall()


def database_now() -> datetime:
    """The one clock that all machines share."""
    return fetch("SELECT clock_timestamp()")[0][0]


def notify(channel: str) -> None:
    """Wake the channel's listeners when the open transaction commits."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_notify(%s, '')", [channel])


def drop_connection() -> None:
    """After an outage, so that the next query connects afresh."""
    with suppress(*OUTAGES):
        connection.close()


def persevere(action: Callable[[], T]) -> T:
    """Repeat an action until the database answers. It must be safe to repeat after a commit whose reply was lost."""
    warned, cancellations = False, 0
    while True:
        try:
            return action()
        except OUTAGES as error:
            # The database does answer, and a statement that takes too long for someone will do so again.
            cancellations += isinstance(error.__cause__ or error, psycopg.errors.QueryCanceled)
            if cancellations >= MOST_CANCELLATIONS:
                raise
            if not warned:
                logger.warning("Waiting for the database: %s", error)
                warned = True
            drop_connection()
            time.sleep(RECONNECT_SECONDS)


def limit_stalls() -> None:
    """If this process or a fork of it freezes or is cut off inside a transaction, its locks go after one lease.

    That takes the place of the server's own limits on a statement or transaction, under which work that has to be
    done would be tried for ever. It holds for the connections that are opened from now on.
    """
    connection_created.connect(_limit_stalls)


def _limit_stalls(connection: BaseDatabaseWrapper, **_: object) -> None:
    with connection.cursor() as cursor:
        limit = f"{settings.LEASE_SECONDS}s"
        cursor.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, false)", [limit])
        cursor.execute(
            "SELECT set_config(name, '0', false) FROM unnest(ARRAY['statement_timeout', 'transaction_timeout']) name "
            "WHERE current_setting(name, true) <> '0'"
        )


@contextmanager
def unless_held() -> Iterator[None]:
    """A transaction that is given up, quietly, if it would have to wait for another's lock."""
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL lock_timeout = '100ms'")
            yield
    except OperationalError as error:
        if not isinstance(error.__cause__, psycopg.errors.LockNotAvailable):
            raise


@contextmanager
def on_its_own(task: str) -> Iterator[None]:
    """A fault in the block undoes only the block, and is logged: one bad row must not stop the work around it."""
    try:
        with transaction.atomic():
            yield
    except OUTAGES:
        raise
    except Exception:
        logger.exception("Could not %s.", task)


class _Errors(DatabaseErrorWrapper):
    """Makes `OUTAGES` the errors that pass with time, where PostgreSQL's own classes say otherwise."""

    wrapper: BaseDatabaseWrapper

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        state = getattr(error, "sqlstate", None) or ""
        # A server that a failover has made read-only, or `limit_stalls`.
        if state in ("25006", "25P03"):
            self.wrapper.errors_occurred = True
            raise OperationalError(*error.args) from error
        # A value or statement past one of PostgreSQL's limits.
        if state.startswith("54"):
            raise DataError(*error.args) from error
        super().__exit__(kind, error, traceback)


@receiver(connection_created)
def _adapt(connection: BaseDatabaseWrapper, **_: object) -> None:
    connection.wrap_database_errors = _Errors(connection)


class Listener:
    """Sleeps until notified. It may wake early, so callers look at the tables after every wait."""

    def __init__(self, channels: Iterable[str]) -> None:
        self._channels = list(channels)
        self._connection: psycopg.Connection | None = None

    def wait(self, timeout: float, *others: Readable) -> None:
        """Return on a notification, when one of `others` is readable, or after the timeout."""
        try:
            if self._connection is None:
                # Notifications were missed until now, so the caller has to look before it sleeps.
                self._connection = self._listen()
                return
            if self._connection in select.select([self._connection, *others], [], [], max(timeout, 0))[0]:
                list(self._connection.notifies(timeout=0))
        except OUTAGES:
            self.close()
            select.select(others, [], [], min(max(timeout, 0), RECONNECT_SECONDS))

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _listen(self) -> psycopg.Connection:
        listening = psycopg.connect(**connection.get_connection_params(), autocommit=True)
        for channel in self._channels:
            listening.execute(sql.SQL("LISTEN {}").format(sql.Identifier(channel)))
        return listening


def storable(value: Any, longest: int = MAX_CHARACTERS) -> Any:
    """It can be of any length, and hold characters that PostgreSQL refuses."""
    if isinstance(value, str):
        return _NOT_TEXT.sub("\ufffd", value if len(value) <= longest else value[: longest - 1] + "…")
    if isinstance(value, dict):
        return {storable(key, longest): storable(item, longest) for key, item in value.items()}
    return [storable(item, longest) for item in value] if isinstance(value, list) else value
