"""A slot takes a queued run, and holds it by a lease."""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from jobs.runs import admission
from jobs.runs.models import Attempt, Clock, Run, Status
from jobs.runs.starting import never_fits
from jobsite.core.access.resources import lock_name
from jobsite.core.database import fetch
from jobsite.core.prepared import Prepared
from jobsite.core.workers.models import Worker

# Long enough for a worker that has the memory to take the run instead.
_PASS_ON = timedelta(seconds=1)
# The memory that is held on a machine, and whether an older run waits: small ones must not starve a large one.
_COMPETITORS = """
    SELECT (
        SELECT coalesce(sum(run.memory_mb), 0) FROM runs_attempt attempt
        JOIN runs_run run ON run.id = attempt.run_id JOIN workers_worker worker ON worker.id = attempt.worker_id
        WHERE attempt.finished_at IS NULL AND attempt.host = %s AND worker.boot_id = %s
    ), EXISTS (SELECT FROM runs_run WHERE pool_id = %s AND short_of_memory AND id < %s AND memory_mb <= %s)
"""
_LOCK_IF_DUE = Prepared(
    lambda pk: (
        Run.objects.select_related("job", "version", "pool")
        .select_for_update(of=["self"], no_key=True)
        .filter(Q(retry_at=None) | Q(retry_at__lte=Clock()), pk=pk, admitted=True, finished_at=None)
    )
)


def lease_length() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


@transaction.atomic
def claim(run_id: int, token: UUID, worker: Worker, channel: str) -> Attempt | None:
    """Begin the run's next attempt, or None if it is not this slot's to run now. Safe to repeat with one token."""
    # Workers of several pools may share a machine, and so its memory.
    lock_name(f"memory of {worker.host}")
    if not (due := _LOCK_IF_DUE(run_id)):
        return None
    [run] = due
    if run.status == Status.RUNNING:
        return run.attempts.filter(token=token, finished_at=None).first()
    if run.pool_id != worker.pool_id:
        admission.dispatch(run, _PASS_ON)
        return None
    if not _has_room(run, worker):
        return None
    was_short = run.short_of_memory
    attempt = Attempt.objects.create(
        run=run,
        number=run.attempt + 1,
        token=token,
        worker=worker,
        host=worker.host,
        channel=channel,
        lease_until=Clock() + lease_length(),
    )
    run.status, run.attempt, run.started_at = Status.RUNNING, attempt.number, run.started_at or attempt.started_at
    run.short_of_memory, run.retry_at = False, None
    run.save(update_fields=["status", "attempt", "started_at", "short_of_memory", "retry_at"])
    if was_short:
        admission.offer_to_first_short_of_memory(run.pool_id)
    return attempt


def _has_room(run: Run, worker: Worker) -> bool:
    """If not, the run is offered again later. One that fits no worker is taken, so that it can fail with that cause."""
    if run.memory_mb > worker.memory_mb:
        if never_fits(run):
            return True
        admission.dispatch(run, _PASS_ON)
        return False
    [[held, older_waits]] = fetch(_COMPETITORS, worker.host, worker.boot_id, run.pool_id, run.pk, worker.memory_mb)
    if held + run.memory_mb <= worker.memory_mb and not older_waits:
        return True
    Run.objects.filter(pk=run.pk).update(short_of_memory=True)
    return False


def renew_lease(attempt: Attempt) -> str | None:
    """None while the attempt should go on; else the status that it is to end with."""
    held = Attempt.objects.filter(pk=attempt.pk, token=attempt.token, finished_at=None)
    if not held.update(lease_until=Clock() + lease_length()):
        return Status.FAILED
    return Run.objects.filter(pk=attempt.run_id).values_list("stop_as", flat=True).first() or None
