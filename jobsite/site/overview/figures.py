"""What is running, what failed and what comes next, among what the user may see. Every list is bounded."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from operator import attrgetter

from django.db.models import Count, Max, Q, QuerySet

from jobs.definitions.models import Job
from jobs.runs import failures
from jobs.runs.models import UNFINISHED, Mode, Run, Status
from jobsite.core.access.models import Project, User
from jobsite.core.documents import MAIN
from jobsite.site.overview.timeline import Tally, Timeline, timeline_of
from schedules.definitions.models import Schedule
from transformations.datasets import check_results
from transformations.datasets.models import CheckResult

LISTED = 5
DAY = timedelta(days=1)


@dataclass
class Overview:
    user: User
    project: Project
    now: datetime

    @cached_property
    def jobs(self) -> QuerySet[Job]:
        return Job.objects.permitted(self.user).filter(project=self.project).select_related("project")

    @cached_property
    def has_jobs(self) -> bool:
        return self.jobs.exists()

    @cached_property
    def runs(self) -> QuerySet[Run]:
        return Run.objects.permitted(self.user).filter(project=self.project).exclude(mode=Mode.CHILD)

    @property
    def _recent(self) -> QuerySet[Run]:
        """The unfinished runs, and those that ended in the last day. Each is a range of the index `recent_results`."""
        ended = [status for status in Status if status not in UNFINISHED]
        return self.runs.filter(Q(status__in=UNFINISHED) | Q(status__in=ended, finished_at__gte=self.now - DAY))

    @cached_property
    def _tallies(self) -> list[Tally]:
        last_started = Max("pk", filter=Q(started_at__isnull=False))
        return list(
            map(Tally._make, self._recent.values_list("job", "status").annotate(Count("id"), last=last_started))
        )

    @cached_property
    def counts(self) -> dict[str, int]:
        counts = dict.fromkeys(Status.values, 0)
        for tally in self._tallies:
            counts[tally.status] += tally.runs
        return counts

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @cached_property
    def unfinished_count(self) -> int:
        return sum(self.counts[status] for status in UNFINISHED)

    @property
    def unfinished(self) -> QuerySet[Run]:
        """The running first, and then those whose turn has come."""
        return self.runs.filter(status__in=UNFINISHED).order_by("-status", "-admitted", "id")[:LISTED]

    @cached_property
    def failure_ids(self) -> list[int]:
        """For each job, the last of its failures that no success has cured. A backfill's are its own to show."""
        failed = failures.standing().filter(job__in=self.jobs.values("pk"), branch=MAIN, backfill=None)
        return sorted((last for _, last in failed.values_list("job").annotate(Max("pk"))), reverse=True)

    @property
    def failures(self) -> QuerySet[Run]:
        return Run.objects.filter(pk__in=self.failure_ids[:LISTED]).order_by("-finished_at")

    @cached_property
    def _failing_checks(self) -> QuerySet[CheckResult]:
        return check_results.failing(self.user).filter(dataset__project=self.project)

    @cached_property
    def failing_check_count(self) -> int:
        return self._failing_checks.count()

    @cached_property
    def failing_checks(self) -> list[CheckResult]:
        found = self._failing_checks.select_related("dataset").defer("sample").order_by("status", "-pk")
        return list(found[:LISTED]) if self.failing_check_count else []

    @cached_property
    def upcoming(self) -> list[Job | Schedule]:
        schedules = Schedule.objects.permitted(self.user).filter(project=self.project, paused=False)
        found: list[Job | Schedule] = []
        for ticking in (self.jobs, schedules.select_related("project")):
            found += ticking.exclude(next_tick=None).order_by("next_tick", "name")[:LISTED]
        return sorted(found, key=attrgetter("next_tick"))[:LISTED]

    @cached_property
    def stalled_jobs(self) -> QuerySet[Job]:
        """They have a schedule, but will not start by it."""
        inactive = Q(active=False, settings_json__schedule__has_key="cron")
        return self.jobs.filter(inactive | ~Q(schedule_error=""))

    @cached_property
    def stalled_count(self) -> int:
        return self.stalled_jobs.count()

    @cached_property
    def stalled(self) -> list[Job]:
        return list(self.stalled_jobs.order_by("-active", "name")[:LISTED])

    @cached_property
    def timeline(self) -> Timeline:
        return timeline_of(self._recent, self._tallies, self.jobs, self.now - DAY, self.now)
