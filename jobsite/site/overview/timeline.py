"""A row for each job, and in it a bar for each quarter of an hour in which some of its runs started."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Any

from django.db.models import Count, DateTimeField, Func, Max, Min, Q, QuerySet, Value
from django.db.models.functions import Coalesce, Greatest
from django.utils.timezone import localtime

from jobs.definitions.models import Job
from jobs.runs.models import Run, Status

MOST_ROWS = 25
SLOT = timedelta(minutes=15)
HOURS_BETWEEN_LABELS = 3
# A bar of several runs shows the first of these that one of them has, and leads to the latest such run.
_BY_URGENCY = (Status.FAILED, Status.RUNNING, Status.SUCCEEDED, Status.CANCELLED, Status.REPLACED, Status.QUEUED)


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
    def drawn_rows(self) -> list[tuple[Job, list[tuple[float, float, Bar]]]]:
        """Each bar with its left edge and width, in percent. Failures come last, so that nothing hides them."""
        return [
            (row.job, [self._placed(bar) for bar in sorted(row.bars, key=_urgency, reverse=True)]) for row in self.rows
        ]

    def _placed(self, bar: Bar) -> tuple[float, float, Bar]:
        width = max(self.percent(bar.end) - self.percent(bar.start), 0.6)
        return min(self.percent(bar.start), 100 - width), width, bar


def _urgency(bar: Bar) -> int:
    return _BY_URGENCY.index(bar.status)


def timeline_of(runs: QuerySet[Run], jobs: QuerySet[Job], start: datetime, end: datetime) -> Timeline:
    """Where there are too many jobs, those with failures, and then those that ran last."""
    started = runs.exclude(started_at=None)
    ranked = started.values("job").annotate(failed=Max("pk", filter=Q(status=Status.FAILED), default=0), last=Max("pk"))
    job_ids = list(ranked.order_by("-failed", "-last").values_list("job", flat=True))
    rows = {job.pk: Row(job) for job in jobs.filter(pk__in=job_ids[:MOST_ROWS]).order_by("name")}
    began = Greatest("started_at", Value(start))
    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    slot = Func(Value(SLOT), began, Value(midnight), function="date_bin", output_field=DateTimeField())
    groups: QuerySet[Run, Any] = (
        started.filter(job__in=rows)
        .values("job", slot=slot)
        .annotate(start=Min(began), end=Max(Coalesce("finished_at", Value(end))), runs=Count("*"))
        .annotate(**{status.value: Max("pk", filter=Q(status=status)) for status in _BY_URGENCY})
    )
    for group in sorted(groups, key=itemgetter("start")):
        status = next(status for status in _BY_URGENCY if group[status])
        rows[group["job"]].bars.append(Bar(group["start"], group["end"], group["runs"], status, group[status]))
    return Timeline(start, end, list(rows.values()), len(job_ids[MOST_ROWS:]))
