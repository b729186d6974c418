"""Turning the ticks of scheduled jobs into runs."""

import logging
from collections import deque
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Min

from jobs.definitions.documents import Schedule
from jobs.definitions.models import Job
from jobs.runs.admission import unfinished_runs
from jobs.runs.models import Trigger
from jobs.runs.starting import new_run, skip, submit
from jobsite.core.alerts.policies import Result, report_result
from jobsite.core.cron import ticks_after
from jobsite.core.database import OUTAGES

logger = logging.getLogger(__name__)

# A tick that is handled within this time was not missed.
GRACE = timedelta(seconds=60)
# Small, because workers see none of a batch's runs until it commits.
BATCH = 20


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
        for job in due.select_related("pool").order_by("next_tick")[:BATCH]:
            try:
                with transaction.atomic():
                    _fire(job, now)
            except OUTAGES:
                raise
            except Exception as error:
                logger.exception("The schedule of the job %s failed.", job.rid)
                _flag(job, f"Its schedule could not be worked out ({type(error).__name__}: {error}).", now)
    return _earliest()


def _earliest() -> datetime | None:
    return Job.objects.aggregate(first=Min("next_tick"))["first"]


def _fire(job: Job, now: datetime) -> None:
    schedule, version = job.settings.schedule, job.head()
    assert schedule is not None and job.next_tick is not None
    due = ticks_due(schedule, job.next_tick, now)
    if due.last_missed:
        ticks = "tick" if due.missed == 1 else f"{due.missed:,} ticks"
        reason = f"Missed {'this ' * (due.missed == 1)}{ticks} from {job.next_tick:%Y-%m-%d %H:%M} UTC, "
        reason += f"while no clock was running. Catch-up is set to `{schedule.catch_up}`."
        skip(new_run(job, version, Trigger.SCHEDULE, due.last_missed), reason)
    limit = settings.MAX_CAUGHT_UP_TICKS if schedule.catch_up == "all" else settings.MAX_WAITING_TICKS
    for tick in due.to_run:
        run = new_run(job, version, Trigger.SCHEDULE, tick)
        if unfinished_runs(job).filter(trigger=Trigger.SCHEDULE, attempt=0).count() >= limit:
            skip(run, f"{limit:,} earlier ticks were still waiting to start.")
        else:
            submit(run)
    Job.objects.filter(pk=job.pk).update(next_tick=due.next_tick)


def _flag(job: Job, problem: str, now: datetime) -> None:
    """Saving or activating the job clears this."""
    Job.objects.filter(pk=job.pk).update(next_tick=None, schedule_error=problem)
    report_result(job, Result(succeeded=False, url=job.get_absolute_url(), cause=problem), now)
