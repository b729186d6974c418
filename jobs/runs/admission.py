"""Whose turn it is. Everything here needs the job's row locked, unless it says otherwise."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet

from jobs.definitions.models import Job
from jobs.runs.models import Mode, Run
from jobsite.core.database import fetch
from jobsite.core.workers.broker import enqueue_each

# By name, as the worker's side imports this module.
EXECUTE = "jobs.execution.tasks.execute_run"
_FIRST_SHORT_OF_MEMORY = "SELECT min(id) FROM runs_run WHERE pool_id = %s AND short_of_memory"
_UNADMITTED = """
    SELECT DISTINCT branch, CASE WHEN is_repair THEN backfill_id END FROM runs_run
    WHERE job_id = %s AND finished_at IS NULL AND NOT admitted
"""
_QUEUED = """
    SELECT count(*) FROM runs_run
    WHERE job_id = %s AND finished_at IS NULL AND status = 'queued' AND (backfill_id IS NOT NULL) = %s
"""


def unfinished_runs(job: Job) -> QuerySet[Run]:
    return Run.objects.filter(job=job, finished_at=None).order_by("id")


def lane_of(run: Run) -> QuerySet[Run]:
    """The unfinished runs that the concurrency policy weighs this one against."""
    return in_lanes(Run.objects.filter(job=run.job_id, branch=run.branch))


def in_lanes(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.filter(finished_at=None, mode=Mode.PRODUCTION, is_repair=False)


def policy_of(job: Job) -> str:
    return job.settings.schedule.concurrency if job.settings.schedule else "allow"


def takes_turns(run: Run) -> bool:
    """Two runs that read from one position would both process the same rows."""
    if run.is_development or run.is_repair:
        return False
    return policy_of(run.job) != "allow" or bool(run.version and run.version.incremental)


def dispatch(run: Run, delay: timedelta = timedelta()) -> None:
    """Offer an admitted run to its pool. It needs no lock, and a second offer does no harm."""
    dispatch_all([run], delay)


def dispatch_all(runs: Iterable[Run], delay: timedelta = timedelta()) -> None:
    calls = defaultdict(list)
    for run in runs:
        assert run.pool is not None
        calls[run.pool.background_queue if run.is_repair else run.pool.queue].append([run.pk])
    for queue, arguments in calls.items():
        enqueue_each(queue, EXECUTE, arguments, delay)


def admit_new(runs: Sequence[Run]) -> None:
    """Mark those of these unsaved runs that have nothing to wait for."""
    taken: set[tuple[int, str]] = set()
    if jobs := {run.job_id for run in runs if takes_turns(run)}:
        taken = set(in_lanes(Run.objects.filter(job__in=jobs)).values_list("job", "branch").distinct())
    for run in runs:
        lane = run.job_id, run.branch
        if takes_turns(run):
            run.admitted = lane not in taken
            taken.add(lane)
        else:
            run.admitted = not (run.backfill_id and run.is_repair)


def no_room(job: Job, more: int, *, in_backfills: bool) -> str | None:
    """Backfills are counted by themselves, so that they cannot crowd out the job's other runs."""
    most = settings.MAX_QUEUED_RUNS
    [[queued]] = fetch(_QUEUED, job.pk, in_backfills)
    if queued + more <= most:
        return None
    return f"The job may have at most {most:,} queued {'backfill ' * in_backfills}runs (`JOBSITE_MAX_QUEUED_RUNS`)."


def admit_waiting(job: Job) -> None:
    """Admit every run of the job that has nothing left to wait for."""
    for branch, backfill in fetch(_UNADMITTED, job.pk):
        waiting = unfinished_runs(job).filter(admitted=False)
        if backfill:
            _admit_backfill(job, waiting.filter(backfill=backfill, is_repair=True))
        else:
            _admit_in_order(job, waiting.filter(branch=branch, is_repair=False))


def _admit_in_order(job: Job, waiting: QuerySet[Run]) -> None:
    while run := waiting.select_related("version", "pool").defer("version__workflow_json").first():
        run.job = job
        if takes_turns(run) and lane_of(run).filter(admitted=True).exists():
            return
        _admit(run)


def _admit_backfill(job: Job, waiting: QuerySet[Run]) -> None:
    first = waiting.select_related("backfill")[0]
    assert first.backfill is not None
    # A backfill yields to the job's other runs for as long as one of them has not started.
    if in_lanes(unfinished_runs(job)).filter(Q(admitted=False) | Q(attempt=0)).exists():
        return
    room = first.backfill.parallel - unfinished_runs(job).filter(backfill=first.backfill, admitted=True).count()
    for run in waiting.select_related("pool")[: max(room, 0)]:
        _admit(run)


def _admit(run: Run) -> None:
    Run.objects.filter(pk=run.pk).update(admitted=True)
    dispatch(run)


def offer_to_first_short_of_memory(pool_id: int | None) -> None:
    """Memory has come free. When that run starts it wakes the next. This needs no lock."""
    [[first]] = fetch(_FIRST_SHORT_OF_MEMORY, pool_id)
    if first:
        dispatch_all(Run.objects.filter(pk=first, short_of_memory=True).select_related("pool"))
