"""Turning the ticks of scheduled jobs into runs."""

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Count, Min

from jobs.definitions.documents import Schedule
from jobs.definitions.models import Job, Version
from jobs.runs.models import Run, Trigger
from jobs.runs.new_runs import mark_skipped, new_run, submit_all
from jobsite.core.alerts.policies import Result, report_result
from jobsite.core.cron import ticks_after
from jobsite.core.database import OUTAGES, database_now
from jobsite.core.documents import MAIN
from jobsite.core.events.delivery import LOOK_AGAIN

logger = logging.getLogger(__name__)

# A tick that is handled within this time was not missed.
GRACE = timedelta(seconds=60)
# Workers see none of a batch's runs until it commits, so they do not compete with it for the cores.
BATCH = 1000
_SET_NEXT_TICKS = f"""
    UPDATE {Job._meta.db_table} SET next_tick = tick
    FROM unnest(%s::bigint[], %s::timestamptz[]) AS due (job, tick) WHERE resource_ptr_id = job
"""


@dataclass(frozen=True)
class Due:
    to_run: list[datetime]
    missed: int
    last_missed: datetime | None
    next_tick: datetime | None


def ticks_due(schedule: Schedule, first: datetime, now: datetime) -> Due:
    """Of the ticks from `first` until now, those that the catch-up policy runs. The missed ones come before them."""
    room = settings.MAX_CAUGHT_UP_TICKS if schedule.catch_up == "all" else 1
    recent, count, upcoming = deque([first], maxlen=room + 1), 1, None
    for tick in ticks_after(schedule.cron, schedule.timezone, first):
        if tick > now:
            upcoming = tick
            break
        recent.append(tick)
        count += 1
    kept = 0 if schedule.catch_up == "skip" and now - recent[-1] > GRACE else min(room, count)
    missed, to_run = list(recent)[: len(recent) - kept], list(recent)[len(recent) - kept :]
    return Due(to_run, count - kept, missed[-1] if missed else None, upcoming)


def fire_ticks(now: datetime) -> datetime | None:
    """Handle a batch of the jobs that are due. Returns when the next one is."""
    earliest = _earliest()
    if earliest is None or earliest > now:
        return earliest
    with transaction.atomic():
        due = Job.objects.filter(next_tick__lte=now).select_for_update(of=["self"], no_key=True, skip_locked=True)
        if not (jobs := list(due.select_related("pool").order_by("next_tick")[:BATCH])):
            return now + LOOK_AGAIN
        _fire_sound_ones(jobs, now)
    return _earliest()


def _earliest() -> datetime | None:
    return Job.objects.aggregate(first=Min("next_tick"))["first"]


def _fire_sound_ones(jobs: list[Job], now: datetime) -> None:
    """If one of them fails, halving finds it."""
    try:
        with transaction.atomic():
            _fire(jobs, now)
    except OUTAGES:
        raise
    except Exception as error:
        if half := len(jobs) // 2:
            _fire_sound_ones(jobs[:half], now)
            _fire_sound_ones(jobs[half:], now)
        else:
            logger.exception("The schedule of the job %s failed.", jobs[0].rid)
            _flag(jobs[0], f"Its schedule could not be worked out ({type(error).__name__}: {error}).", now)


def _fire(jobs: list[Job], now: datetime) -> None:
    ids = [job.pk for job in jobs]
    heads = {head.job_id: head for head in Version.objects.in_force(MAIN).filter(job__in=ids)}
    unstarted = Run.objects.filter(job__in=ids, finished_at=None, trigger=Trigger.SCHEDULE, attempt=0)
    waiting = dict(unstarted.values_list("job").annotate(Count("pk")))
    runs: list[Run] = []
    next_ticks = []
    for job in jobs:
        schedule = job.settings.schedule
        assert schedule is not None and job.next_tick is not None
        due = ticks_due(schedule, job.next_tick, now)
        runs += _runs_for(job, heads.get(job.pk), schedule, due, waiting.get(job.pk, 0))
        next_ticks.append(due.next_tick)
    # With no column left to its default, Django inserts from arrays, which is much quicker.
    created_at = database_now()
    for run in runs:
        run.created_at = created_at
    submit_all(runs)
    with connection.cursor() as cursor:
        cursor.execute(_SET_NEXT_TICKS, [ids, next_ticks])


def _runs_for(job: Job, version: Version | None, schedule: Schedule, due: Due, waiting: int) -> Iterator[Run]:
    if due.last_missed:
        ticks = "tick" if due.missed == 1 else f"{due.missed:,} ticks"
        reason = f"Missed {'this ' * (due.missed == 1)}{ticks} from {job.next_tick:%Y-%m-%d %H:%M} UTC, "
        reason += f"while no clock was running. Catch-up is set to `{schedule.catch_up}`."
        yield mark_skipped(new_run(job, version, Trigger.SCHEDULE, due.last_missed), reason)
    limit = settings.MAX_CAUGHT_UP_TICKS if schedule.catch_up == "all" else settings.MAX_WAITING_TICKS
    for ahead, tick in enumerate(due.to_run, waiting):
        run = new_run(job, version, Trigger.SCHEDULE, tick)
        if ahead >= limit and schedule.concurrency != "replace":
            mark_skipped(run, f"{limit:,} earlier ticks were still waiting to start.")
        yield run


def _flag(job: Job, problem: str, now: datetime) -> None:
    """Saving or activating the job clears this."""
    Job.objects.filter(pk=job.pk).update(next_tick=None, schedule_error=problem)
    report_result(job, Result(succeeded=False, url=job.get_absolute_url(), cause=problem), now)
