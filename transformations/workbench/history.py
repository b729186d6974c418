"""The queries that a user has run. Nobody else sees them, or can cancel them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from jobsite.core.access.models import Project, User
from jobsite.core.faults import Conflict, NotFound
from jobsite.core.retention import Sweep
from transformations.workbench.models import PastQuery

Status = PastQuery.Status
_LOOK_SECONDS = 0.15
# No query takes so long, so its web process has died.
_LOST_AFTER = timedelta(minutes=10)


class Cancelled(Conflict):
    pass


def of(user: User, project: Project) -> QuerySet[PastQuery]:
    return PastQuery.objects.filter(user=user, project=project).order_by("-started_at")


def status_of(entry: PastQuery) -> str:
    is_lost = entry.status == Status.RUNNING and timezone.now() - entry.started_at > _LOST_AFTER
    return Status.FAILED if is_lost else entry.status


@contextmanager
def recording(user: User, project: Project, key: UUID | None, query: str, branch: str) -> Iterator[Callable[[], None]]:
    """Gives a function that raises once the query has been cancelled. Without a key, nothing is kept."""
    if key is None:
        yield lambda: None
        return
    began = looked = time.monotonic()
    made = PastQuery.objects.create(user=user, project=project, key=key, query=query, branch=branch)
    entry, status = PastQuery.objects.filter(pk=made.pk), Status.FAILED

    def go_on() -> None:
        nonlocal looked
        if time.monotonic() - looked > _LOOK_SECONDS:
            looked = time.monotonic()
            if not entry.filter(status=Status.RUNNING).exists():
                raise Cancelled("The query was cancelled.")

    try:
        yield go_on
        status = Status.SUCCEEDED
    except Cancelled:
        status = Status.CANCELLED
        raise
    finally:
        entry.update(status=status, seconds=time.monotonic() - began)


def cancel(user: User, project: Project, key: UUID) -> None:
    """One that has ended stays as it is."""
    if not (named := of(user, project).filter(key=key)).exists():
        raise NotFound("You have started no query with this id.")
    named.filter(status=Status.RUNNING).update(status=Status.CANCELLED)


def old_entries(sweep: Sweep) -> QuerySet[PastQuery]:
    return PastQuery.objects.filter(started_at__lt=sweep.before(settings.KEEP_LOGS_DAYS))
