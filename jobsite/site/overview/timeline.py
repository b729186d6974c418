"""A row for each job, and in it a bar for each quarter of an hour in which some of its runs started."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from operator import itemgetter
from typing import Any, NamedTuple

from django.db.models import Count, DateTimeField, F, Func, Max, Min, Q, QuerySet, Value
from django.db.models.functions import Coalesce, Greatest
from django.utils.safestring import SafeString, mark_safe
from django.utils.timezone import get_current_timezone, localtime

from jobs.definitions.models import Job
from jobs.runs.models import Run, Status, run_url

MOST_ROWS = 25
SLOT = timedelta(minutes=15)
HOURS_BETWEEN_LABELS = 3
# A bar of several runs shows the first of these that one of them has, and leads to the latest such run.
_BY_URGENCY = (Status.FAILED, Status.RUNNING, Status.SUCCEEDED, Status.CANCELLED, Status.REPLACED, Status.QUEUED)


class Tally(NamedTuple):
    """A job's runs of one status."""

    job: int
    status: str
    runs: int
    last_started: int | None


@dataclass(frozen=True)
class Bar:
    start: datetime
    end: datetime
    runs: int
    status: Status
    run_id: int


@dataclass(frozen=True)
class Row:
    job: Job
    bars: list[Bar] = field(default_factory=list)


@dataclass(frozen=True)
class Timeline:
    start: datetime
    end: datetime
    rows: list[Row]
    jobs_left_out: int

    def percent(self, moment: datetime) -> float:
        return 100 * (moment - self.start) / (self.end - self.start)

    @property
    def labels(self) -> list[tuple[float, datetime]]:
        first = localtime(self.start).replace(minute=0, second=0, microsecond=0).astimezone(UTC)
        hours = (first + timedelta(hours=count) for count in range(1, 25))
        return [(self.percent(hour), hour) for hour in hours if localtime(hour).hour % HOURS_BETWEEN_LABELS == 0]

    @property
    def drawn_rows(self) -> list[tuple[Job, SafeString]]:
        """Each job with its bars in SVG. Failures come last, so that nothing hides them."""
        zone = get_current_timezone()
        return [
            (
                row.job,
                mark_safe("".join(self._drawn(bar, zone) for bar in sorted(row.bars, key=_urgency, reverse=True))),
            )
            for row in self.rows
        ]

    def _drawn(self, bar: Bar, zone: tzinfo) -> str:
        """There can be 2,400, which is too many for a template. None holds a user's text."""
        width = max(self.percent(bar.end) - self.percent(bar.start), 0.6)
        left = min(self.percent(bar.start), 100 - width)
        among = f"{bar.runs} runs, of which " if bar.runs > 1 else ""
        return (
            f'<a href="{run_url(bar.run_id)}" tabindex="-1">'
            f'<rect class="run-mark {bar.status}" x="{left:.2f}%" width="{width:.2f}%" y="6" height="16" rx="2">'
            f"<title>{bar.start.astimezone(zone):%H:%M %Z}: {among}run #{bar.run_id} {bar.status}</title></rect></a>"
        )


def _urgency(bar: Bar) -> int:
    return _BY_URGENCY.index(bar.status)


def _ranked_jobs(tallies: list[Tally]) -> list[int]:
    """Those with failures, and then those that ran last."""
    ranks = [(tally.status == Status.FAILED, tally.last_started, tally.job) for tally in tallies if tally.last_started]
    return list(dict.fromkeys(job for *_, job in sorted(ranks, reverse=True)))


def timeline_of(
    runs: QuerySet[Run], tallies: list[Tally], jobs: QuerySet[Job], start: datetime, end: datetime
) -> Timeline:
    job_ids = _ranked_jobs(tallies)
    rows = {job.pk: Row(job) for job in jobs.filter(pk__in=job_ids[:MOST_ROWS]).order_by("name")}
    began = Greatest("started_at", Value(start))
    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    slot = Func(Value(SLOT), began, Value(midnight), function="date_bin", output_field=DateTimeField())
    groups: QuerySet[Run, Any] = (
        # Adding nothing keeps PostgreSQL from the index of all the runs that these jobs have ever had.
        runs.alias(job_key=F("job") + 0)
        .filter(job_key__in=list(rows), started_at__isnull=False)
        .values("job", slot=slot)
        .annotate(start=Min(began), end=Max(Coalesce("finished_at", Value(end))), runs=Count("*"))
        .annotate(**{status.value: Max("pk", filter=Q(status=status)) for status in _BY_URGENCY})
    )
    for group in sorted(groups, key=itemgetter("start")):
        status = next(status for status in _BY_URGENCY if group[status])
        rows[group["job"]].bars.append(Bar(group["start"], group["end"], group["runs"], status, group[status]))
    return Timeline(start, end, list(rows.values()), len(job_ids[MOST_ROWS:]))
