"""A slot takes a queued run, and holds it by a lease."""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from jobs.runs import admission, connection_limits, lines
from jobs.runs.models import Attempt, Clock, Run, Status
from jobs.runs.new_runs import never_fits
from jobsite.core.access.resources import lock_name
from jobsite.core.compiled import Argument, Compiled
from jobsite.core.database import fetch
from jobsite.core.workers.models import Worker

# Long enough for a worker that has the memory to take the run instead.
_PASS_ON = timedelta(seconds=1)
# The memory that is held on a machine, and whether another run waits for some of it.
_COMPETITORS = """
    SELECT (
        SELECT coalesce(sum(run.memory_mb), 0) FROM runs_attempt attempt
        JOIN runs_run run ON run.id = attempt.run_id JOIN workers_worker worker ON worker.id = attempt.worker_id
        WHERE attempt.finished_at IS NULL AND attempt.host = %s AND worker.boot_id = %s AND run.id <> %s
    ), EXISTS (SELECT FROM runs_run WHERE pool_id = %s AND short_of_memory AND id <> %s AND memory_mb <= %s)
"""


def lease_length() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


@transaction.atomic(savepoint=False)
def claim(run_id: int, token: UUID, worker: Worker, channel: str) -> Attempt | None:
    """Begin the run's next attempt, or None if it is not this slot's to run now. Safe to repeat with one token."""
    _lock_memory(worker)
    if not (due := _lock_if_due(run_id)):
        return None
    [run] = due
    if run.status == Status.RUNNING:
        return run.attempts.filter(token=token, finished_at=None).first()
    if run.pool_id != worker.pool_id:
        admission.dispatch(run, _PASS_ON)
        return None
    if (memory_left_mb := _room_left(run, worker)) is None:
        return None
    if full := connection_limits.first_full(run):
        Run.objects.filter(pk=run.pk).update(awaited_connection=full, short_of_memory=False)
        if run.short_of_memory:
            admission.offer_to_first_short_of_memory(run.pool_id)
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
    attempt.memory_left_mb = memory_left_mb
    run.status, run.attempt, run.started_at = Status.RUNNING, attempt.number, run.started_at or attempt.started_at
    run.short_of_memory, run.awaited_connection, run.retry_at = False, None, None
    run.save(update_fields=["status", "attempt", "started_at", "short_of_memory", "awaited_connection", "retry_at"])
    if was_short:
        admission.offer_to_first_short_of_memory(run.pool_id)
    return attempt


@Compiled
def _lock_if_due(run: Argument) -> QuerySet[Run]:
    locked = Run.objects.select_related("job", "version", "pool").select_for_update(of=["self"], no_key=True)
    is_due = Q(retry_at=None) | Q(retry_at__lte=Clock())
    return locked.filter(is_due, pk=run, admitted=True, held=False, finished_at=None)


def memory_after(run: Run, worker: Worker) -> int:
    """What no other run on the machine holds or waits for. None is claimed there until the transaction ends."""
    _lock_memory(worker)
    held, one_waits = _competitors(run, worker)
    return 0 if one_waits else worker.memory_mb - held


def _competitors(run: Run, worker: Worker) -> tuple[int, bool]:
    [[held, waits]] = fetch(_COMPETITORS, worker.host, worker.boot_id, run.pk, worker.pool_id, run.pk, worker.memory_mb)
    return held, waits


def _lock_memory(worker: Worker) -> None:
    """Workers of several pools may share a machine, and so its memory."""
    lock_name(f"memory of {worker.host}")


def _room_left(run: Run, worker: Worker) -> int | None:
    """None if the run has none; it is then offered again later. One that fits no worker is taken, to fail for that."""
    if run.memory_mb > worker.memory_mb:
        if never_fits(run):
            return 0
        admission.dispatch(run, _PASS_ON)
        return None
    held, one_waits = _competitors(run, worker)
    fits = held + run.memory_mb <= worker.memory_mb
    if fits and (not one_waits or _is_first(run, worker)):
        return worker.memory_mb - held - run.memory_mb
    Run.objects.filter(pk=run.pk).update(short_of_memory=True)
    if run.short_of_memory:
        # It was woken as the first, which it may no longer be.
        admission.offer_to_first_short_of_memory(run.pool_id, unless=run.pk)
    return None


def _is_first(run: Run, worker: Worker) -> bool:
    """Or small runs would starve a large one."""
    rivals = Q(pool=worker.pool_id, short_of_memory=True, memory_mb__lte=worker.memory_mb)
    return lines.first_of(Run.objects.filter(rivals | Q(pk=run.pk)), worker.pool_id) == run.pk


def renew_lease(attempt: Attempt) -> str | None:
    """None while the attempt should go on; else the status that it is to end with."""
    held = Attempt.objects.filter(pk=attempt.pk, token=attempt.token, finished_at=None)
    if not held.update(lease_until=Clock() + lease_length()):
        return Status.FAILED
    return Run.objects.filter(pk=attempt.run_id).values_list("stop_as", flat=True).first() or None
