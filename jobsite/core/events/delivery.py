"""Telling subscribers of an event, and tending each of them on its own."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from django.db import connection, transaction

from jobsite.core.database import OUTAGES
from jobsite.core.documents import MAIN
from jobsite.core.events.models import Kind

logger = logging.getLogger(__name__)

# For a row that was in another transaction's hands, as that may never commit.
LOOK_AGAIN = timedelta(milliseconds=50)
AFTER_A_FAULT = timedelta(seconds=2)
# Notified when there are events, and when schedules or builds have anything else to do.
EVENTS_CHANNEL = "events"

_EMIT = """
    INSERT INTO events_event (listener_id, subscription_id, path, run_id, firing_id, created_at)
    SELECT listener_id, id, %(path)s, %(run)s, %(firing)s, clock_timestamp() FROM events_subscription
    WHERE resource_id = %(resource)s AND kind = %(kind)s AND branch = %(branch)s AND starts_with(%(path)s, prefix)
    RETURNING pg_notify(%(channel)s, '')
"""
_run: ContextVar[int | None] = ContextVar("run", default=None)


@contextmanager
def caused_by(run_id: int) -> Iterator[None]:
    """Events inside this are that run's doing, which the code that emits them need not know."""
    token = _run.set(run_id)
    try:
        yield
    finally:
        _run.reset(token)


def emit(kind: Kind, resource_id: int, branch: str = MAIN, *, path: str = "", firing_id: int | None = None) -> None:
    """In the transaction of the change. One statement, which writes nothing unless something listens."""
    event: dict[str, int | str | None] = {"kind": kind.value, "resource": resource_id, "branch": branch, "path": path}
    with connection.cursor() as cursor:
        cursor.execute(_EMIT, event | {"run": _run.get(), "firing": firing_id, "channel": EVENTS_CHANNEL})


def tend_each(kind: str, ids: Iterable[int], tend: Callable[[int], bool]) -> timedelta | None:
    """Each in a transaction of its own. `tend` is False for a row that is held. Returns how soon to try again."""
    waits = []
    for pk in ids:
        try:
            with transaction.atomic():
                if not tend(pk):
                    waits.append(LOOK_AGAIN)
        except OUTAGES:
            raise
        except Exception:
            logger.exception("The %s with the id %s could not go on.", kind, pk)
            waits.append(AFTER_A_FAULT)
    return min(waits, default=None)
