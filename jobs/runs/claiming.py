"""A slot takes a queued run, and holds it by a lease."""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q, Sum

from jobs.runs import admission
from jobs.runs.models import Attempt, Clock, Run, Status
from jobs.runs.starting import never_fits
from jobsite.core.access.resources import lock_name
from jobsite.core.workers.models import Worker

# Long enough for a worker that has the memory to take the run instead.
_PASS_ON = timedelta(seconds=1)


def lease_length() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


@transaction.atomic
def claim(run_id: int, token: UUID, worker: Worker, channel: str) -> Attempt | None:
    """Begin the run's next attempt, or None if it is not this slot's to run now. Safe to repeat with one token."""
    # Workers of several pools may share a machine, and so its memory.
    lock_name(f"memory of {worker.host}")
    due = Q(retry_at=None) | Q(retry_at__lte=Clock())
    runs = Run.objects.select_related("job", "version", "pool").select_for_update(of=["self"], no_key=True)
    try:
        run = runs.get(due, pk=run_id, admitted=True, finished_at=None)
    except Run.DoesNotExist:
        return None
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
    on_machine = Attempt.objects.filter(finished_at=None, host=worker.host, worker__boot_id=worker.boot_id)
    held = on_machine.aggregate(mb=Sum("run__memory_mb"))["mb"] or 0
    # Small runs must not keep a large one waiting for ever.
    older = Run.objects.filter(pool=run.pool_id, short_of_memory=True, pk__lt=run.pk, memory_mb__lte=worker.memory_mb)
    if held + run.memory_mb <= worker.memory_mb and not older.exists():
        return True
    Run.objects.filter(pk=run.pk).update(short_of_memory=True)
    return False


def renew_lease(attempt: Attempt) -> str | None:
    """None while the attempt should go on; else the status that it is to end with."""
    held = Attempt.objects.filter(pk=attempt.pk, token=attempt.token, finished_at=None)
    if not held.update(lease_until=Clock() + lease_length()):
        return Status.FAILED
    return Run.objects.filter(pk=attempt.run_id).values_list("stop_as", flat=True).first() or None
