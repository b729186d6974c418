"""Whose turn it is. Everything here needs the job's row locked, unless it says otherwise."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet

from jobs.definitions.models import Job
from jobs.runs import lines
from jobs.runs.models import Mode, Run, Wait
from jobsite.core.database import database_now, fetch, notify
from jobsite.core.events.delivery import EVENTS_CHANNEL
from jobsite.core.workers.broker import Owner, enqueue_each

# By name, as the worker's side imports this module.
EXECUTE = "jobs.execution.tasks.execute_run"
ADVANCE_PARENT = "jobs.runs.children.advance_parent"
_ANY_SHORT_OF_MEMORY = "SELECT min(id) FROM runs_run WHERE pool_id = %s AND short_of_memory"
_UNADMITTED = """
    SELECT DISTINCT branch, CASE WHEN is_repair THEN backfill_id END FROM runs_run
    WHERE job_id = %s AND finished_at IS NULL AND NOT admitted AND mode <> 'child'
"""
_QUEUED = """
    SELECT count(*) FROM runs_run
    WHERE job_id = %s AND finished_at IS NULL AND status = 'queued' AND mode <> 'child'
        AND (backfill_id IS NOT NULL) = %s
"""


def unfinished_runs(job: Job) -> QuerySet[Run]:
    return Run.objects.filter(job=job, finished_at=None).exclude(mode=Mode.CHILD).order_by("id")


def lane_of(run: Run) -> QuerySet[Run]:
    """The unfinished runs that the concurrency policy weighs this one against."""
    return in_lanes(Run.objects.filter(job=run.job_id, branch=run.branch))


def in_lanes(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.filter(finished_at=None, mode=Mode.PRODUCTION, is_repair=False)


def takes_turns(run: Run) -> bool:
    is_by_policy = not run.is_repair and run.job.settings.policy != "allow"
    return run.mode == Mode.PRODUCTION and (is_by_policy or _builds_on_the_last(run))


def _builds_on_the_last(run: Run) -> bool:
    """Two runs that begin from one position, state or output would each miss what the other does, repairs too."""
    return run.job.keeps_state or bool(run.version and (run.version.incremental or run.version.sequential))


def dispatch(run: Run, delay: timedelta = timedelta()) -> None:
    """Offer an admitted run to its pool. It needs no lock, and a second offer does no harm."""
    dispatch_all([run], delay)


def dispatch_all(runs: Iterable[Run], delay: timedelta = timedelta()) -> None:
    plain: dict[str, list[Run]] = defaultdict(list)
    parents: dict[str, list[Run]] = defaultdict(list)
    waits = []
    for run in runs:
        assert run.pool is not None
        if run.held and (wait := _wait_of(run)):
            waits.append(wait)
        else:
            queue = run.pool.background_queue if run.is_repair else run.pool.queue
            (parents if run.fans_out and not run.gathers else plain)[queue].append(run)
    for queue, some in plain.items():
        enqueue_each(queue, EXECUTE, ([run.pk] for run in some), delay, _owners(some))
    for queue, some in parents.items():
        enqueue_each(queue, ADVANCE_PARENT, ([run.pk] for run in some), delay, _owners(some))
    if waits:
        Wait.objects.bulk_create(waits, ignore_conflicts=True)
        notify(EVENTS_CHANNEL)


def _owners(runs: Iterable[Run]) -> list[Owner]:
    return [Owner(run.project_id, run.job_id, run.job.priority, run.pk) for run in runs]


def _wait_of(run: Run) -> Wait | None:
    """It begins when the run's turn has come, with the job's `wait_for` as it is then."""
    if begun := Wait.objects.filter(pk=run.pk).first():
        return begun
    if not (condition := run.job.settings.wait_for):
        Run.objects.filter(pk=run.pk).update(held=False)
        return None
    now = database_now()
    deadline = now + timedelta(seconds=condition.seconds)
    return Wait(run=run, condition_json=condition.model_dump(), began_at=now, deadline=deadline, next_look=now)


def admit_new(runs: Sequence[Run]) -> None:
    """Mark those of these unsaved runs that have nothing to wait for."""
    taken: set[tuple[int, str, bool]] = set()
    if jobs := {run.job_id for run in runs if takes_turns(run)}:
        ahead = Run.objects.filter(job__in=jobs, finished_at=None, mode=Mode.PRODUCTION)
        taken = set(ahead.exclude(is_repair=True, admitted=False).values_list("job", "branch", "is_repair").distinct())
    for run in runs:
        lane = run.job_id, run.branch
        if run.backfill_id and run.is_repair:
            run.admitted = False
        elif takes_turns(run):
            run.admitted = not ((*lane, False) in taken or ((*lane, True) in taken and _builds_on_the_last(run)))
            taken.add((*lane, run.is_repair))
        else:
            run.admitted = True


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
            _admit_in_order(job, waiting.filter(Q(is_repair=False) | Q(backfill=None), branch=branch))


def _admit_in_order(job: Job, waiting: QuerySet[Run]) -> None:
    while run := waiting.select_related("version", "pool").defer("version__workflow_json").first():
        run.job = job
        going = unfinished_runs(job).filter(branch=run.branch, mode=Mode.PRODUCTION, admitted=True)
        if takes_turns(run) and (going if _builds_on_the_last(run) else in_lanes(going)).exists():
            return
        _admit(run)


def _admit_backfill(job: Job, waiting: QuerySet[Run]) -> None:
    first = waiting.select_related("backfill")[0]
    first.job = job
    assert first.backfill is not None
    # A backfill yields to the job's other runs for as long as one of them has not started.
    if in_lanes(unfinished_runs(job)).filter(Q(admitted=False) | Q(attempt=0)).exists():
        return
    if takes_turns(first):
        _admit_in_order(job, waiting)
        return
    room = first.backfill.parallel - unfinished_runs(job).filter(backfill=first.backfill, admitted=True).count()
    for run in waiting.select_related("job", "pool")[: max(room, 0)]:
        _admit(run)


def admit_children(parent: int, count: int) -> None:
    """That many more of them. When none is left, the parent is due."""
    unfinished = Run.objects.filter(parent=parent, finished_at=None)
    if following := list(unfinished.filter(admitted=False).select_related("job", "pool").order_by("item")[:count]):
        Run.objects.filter(pk__in=[run.pk for run in following]).update(admitted=True)
        dispatch_all(following)
    elif not unfinished.exists():
        dispatch_all(Run.objects.filter(pk=parent).select_related("job", "pool"))


def _admit(run: Run) -> None:
    Run.objects.filter(pk=run.pk).update(admitted=True)
    dispatch(run)


def offer_to_first_short_of_memory(pool_id: int | None, unless: int | None = None) -> None:
    """Memory has come free, or another run has come first. When that starts it wakes the next. This needs no lock."""
    if pool_id and fetch(_ANY_SHORT_OF_MEMORY, pool_id)[0][0]:
        short = Run.objects.filter(pool=pool_id, short_of_memory=True)
        if (first := lines.first_of(short, pool_id)) not in (None, unless):
            dispatch_all(short.filter(pk=first or 0).select_related("job", "pool"))
