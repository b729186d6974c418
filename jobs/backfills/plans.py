"""Which times a backfill would run."""

from copy import copy
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import islice, takewhile
from typing import Annotated, cast

from django.conf import settings
from django.dispatch import Signal
from pydantic import Field

from jobs.backfills.obstacles import obstacle
from jobs.definitions.documents import Schedule
from jobs.definitions.models import Job
from jobs.runs import gate
from jobs.runs.models import Backfill, Run, Trigger
from jobs.runs.new_runs import new_run
from jobs.runs.parts import Parts
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.database import database_now
from jobsite.core.documents import Part
from jobsite.core.faults import Conflict, Invalid
from jobsite.core.periods import DAILY, Moment, midnight, moments_from

# Sent for a backfill with downstream jobs, with `user`, `job`, `document` and `triggered`, the ids of the jobs that
# Trigger By reaches. A receiver answers with those of the further jobs that it repairs, and does so given a `backfill`.
repairs_wanted = Signal()


Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(9000, 12, 31))]


class BackfillDocument(Part):
    start: Day = Field(description="The first day, in the time zone of the job's schedule.")
    end: Day = Field(description="The last day, included.")
    parallel: int = Field(2, ge=1, le=100, description="How many of its runs may go at once.")
    downstream: bool = Field(False, description="Also run the jobs that it triggers, and repair what is made of it.")


@dataclass(frozen=True)
class Plan:
    runs: list[Run]
    """Unsaved, and in order of time."""
    left_out: int
    downstream: list[Job]  # Only those that the user may see.


def schedule_of(job: Job) -> Schedule:
    cron, zone = next(iter(job.cadence()), (DAILY, "UTC"))
    return Schedule.model_construct(cron=cron, timezone=zone)


def plan(user: User, job: Job, document: BackfillDocument) -> Plan:
    """It holds for as long as the job's row is locked."""
    require(job, Role.OPERATOR)
    version = job.head()
    if fault := obstacle(version):
        raise Conflict.of([fault])
    assert version is not None
    moments = _moments(job, document)
    reached = follow_downstream(user, job, document, None) if document.downstream else set()
    downstream = list(Job.objects.permitted(user).filter(pk__in=reached).select_related("project").order_by("name"))
    if not moments:
        return Plan([], 0, downstream)
    runs = _runs_like(new_run(job, version, Trigger.BACKFILL, moments[0], started_by=user, is_repair=True), moments)
    objections = gate.objections(runs, Parts(version))
    return Plan([run for index, run in enumerate(runs) if index not in objections], len(objections), downstream)


def _moments(job: Job, document: BackfillDocument) -> list[Moment]:
    if document.end < document.start:
        raise Invalid("The last day is before the first.", "end")
    schedule, most = schedule_of(job), settings.MAX_BACKFILL_RUNS
    start, end = (midnight(day, schedule.timezone) for day in (document.start, document.end + timedelta(days=1)))
    # From the job's next tick on, the times are the clock's to run.
    end = min(database_now(), job.next_tick or end, end)
    moments = moments_from(start, [(schedule.cron, schedule.timezone)])
    found = list(islice(takewhile(lambda moment: moment.time < end, moments), most + 1))
    if len(found) > most:
        raise Invalid(
            f"These days hold more than {most:,} times (`JOBSITE_MAX_BACKFILL_RUNS`).",
            "end",
            hint="Backfill fewer days at once.",
        )
    return found


def _runs_like(first: Run, moments: list[Moment]) -> list[Run]:
    runs = [first]
    for moment in moments[1:]:
        run = copy(first)
        run.logical_time, run.period_text = moment.time, str(moment.period)
        run.interval_start = first.interval_start and runs[-1].logical_time
        runs.append(run)
    return runs


def follow_downstream(user: User, job: Job, document: BackfillDocument, backfill: Backfill | None) -> set[int]:
    """The ids of the active jobs that its runs may set off, and of those that a build then repairs."""
    reached: set[int] = set()
    frontier = {job.pk}
    while frontier:
        triggered = Job.objects.filter(active=True, triggers__upstream__in=frontier)
        frontier = set(triggered.values_list("pk", flat=True)) - reached
        reached |= frontier
    answers = repairs_wanted.send(Backfill, user=user, job=job, triggered=reached, document=document, backfill=backfill)
    return reached.union(*(cast(set[int], repaired) for _, repaired in answers))
