"""Which times a backfill would run."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, takewhile
from typing import Annotated

from django.conf import settings
from pydantic import Field

from jobs.backfills.models import PastSuccesses
from jobs.backfills.obstacles import obstacle
from jobs.definitions.documents import Schedule
from jobs.definitions.models import Job, Version
from jobs.runs.models import Run
from jobs.types import handler_for
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.cron import ticks_after, zone_named
from jobsite.core.database import database_now
from jobsite.core.documents import MAIN, Part
from jobsite.core.faults import Conflict, Invalid

Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(9000, 12, 31))]
DAILY = "0 0 * * *"


class BackfillDocument(Part):
    start: Day = Field(description="The first day, in the time zone of the job's schedule.")
    end: Day = Field(description="The last day, included.")
    parallel: int = Field(2, ge=1, le=100, description="How many of its runs may go at once.")
    downstream: bool = Field(False, description="Its runs start the jobs that this one triggers.")


@dataclass(frozen=True)
class Plan:
    version: Version
    ticks: list[datetime]
    appended: set[datetime]
    downstream: list[Job]  # Only those that the user may see.

    @property
    def times(self) -> list[datetime]:
        return [tick for tick in self.ticks if tick not in self.appended]


def schedule_of(job: Job) -> Schedule:
    return job.settings.schedule or Schedule(cron=DAILY)


def plan(user: User, job: Job, document: BackfillDocument) -> Plan:
    """It holds for as long as the job's row is locked."""
    require(job, Role.OPERATOR)
    version = job.head()
    if fault := obstacle(version):
        raise Conflict.of([fault])
    assert version is not None
    downstream = _checked_downstream(user, job) if document.downstream else []
    ticks = _ticks(job, document)
    appended: set[datetime] = set()
    if ticks and handler_for(version.workflow).wiring().appends:
        covering = Run.objects.covering(job).filter(logical_time__range=(ticks[0], ticks[-1]))
        appended = set(ticks).intersection(covering.values_list("logical_time", flat=True))
        appended |= set(ticks) & PastSuccesses.times_of(job, ticks[0], ticks[-1])
    return Plan(version, ticks, appended, downstream)


def _ticks(job: Job, document: BackfillDocument) -> list[datetime]:
    if document.end < document.start:
        raise Invalid("The last day is before the first.", "end")
    schedule, most = schedule_of(job), settings.MAX_BACKFILL_RUNS
    start, end = (
        datetime.combine(day, time(), zone_named(schedule.timezone))
        for day in (document.start, document.end + timedelta(days=1))
    )
    # From the job's next tick on, the times are the clock's to run.
    end = min(database_now(), job.next_tick or end, end)
    ticks = ticks_after(schedule.cron, schedule.timezone, start.astimezone(UTC) - timedelta(seconds=1))
    found = list(islice(takewhile(lambda tick: tick < end, ticks), most + 1))
    if len(found) > most:
        raise Invalid(
            f"These days hold more than {most:,} times (`JOBSITE_MAX_BACKFILL_RUNS`).",
            "end",
            hint="Backfill fewer days at once.",
        )
    return found


def _checked_downstream(user: User, job: Job) -> list[Job]:
    """The active jobs that its runs may set off, directly or through others."""
    reached: set[int] = set()
    frontier = {job.pk}
    while frontier:
        triggered = Job.objects.filter(active=True, triggers__upstream__in=frontier)
        frontier = set(triggered.values_list("pk", flat=True)) - reached
        reached |= frontier
    visible = Job.objects.permitted(user).select_related("project").order_by("name").in_bulk(reached)
    heads = {head.job_id: head for head in Version.objects.in_force(MAIN).filter(job__in=reached)}
    faults = [
        replace(fault, field="downstream", hint=f"{fault.hint} Or leave the downstream jobs out.")
        for pk, other in visible.items()
        if (fault := obstacle(heads.get(pk), f"The downstream job `{other.reference_from(job.project_id)}`"))
    ]
    if faults:
        raise Conflict.of(faults)
    if any(obstacle(heads.get(pk)) for pk in reached - set(visible)):
        message = "A downstream job that you cannot see cannot be backfilled."
        raise Conflict(message, "downstream", hint="Leave the downstream jobs out.")
    return list(visible.values())
