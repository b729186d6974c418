"""The row by which a worker or a clock shows that it is there."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db.models.functions import Now

from jobsite.core.database import OUTAGES, drop_connection, persevere
from jobsite.core.workers.models import Part


@contextmanager
def present(part: Part) -> Iterator[None]:
    part.host, part.pid = socket.gethostname(), os.getpid()
    persevere(part.save)
    try:
        yield
    finally:
        with suppress(*OUTAGES):
            part.delete()


def beat(part: Part) -> None:
    """This also brings back a row that was swept during a long silence."""
    part.seen_at = Now()
    try:
        part.save()
    except OUTAGES:
        drop_connection()
