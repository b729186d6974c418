"""The steps of a build: each job once, or once for each of some periods."""

from collections.abc import Mapping
from datetime import date
from functools import cached_property

from django.conf import settings

from jobsite.core.faults import Invalid
from jobsite.core.periods import Moment, moment_for
from schedules.planning.cadences import Cadences
from schedules.planning.freshness import FRESH
from schedules.planning.graph import Graph
from schedules.planning.periodic import Periodic
from schedules.planning.verdicts import Judge


class Work:
    def __init__(
        self, graph: Graph, parents: dict[int, list[int]], moment: Moment, only: Mapping[int, list[int]] = {}
    ) -> None:
        """`parents` and `only` are as in a plan. The jobs that run once do so for `moment`."""
        self.graph, self.parents, self.moment, self.only = graph, parents, moment, only
        self.periods: dict[int, list[Moment]] = {}
        """For the jobs that run once for each."""
        self.days: tuple[date, date] | None = None
        self._cadences = Cadences(graph)

    @cached_property
    def judge(self) -> Judge:
        return Judge([self.graph.specs[job] for job in self.parents], self.graph.branch)

    @property
    def _by_period(self) -> dict[int, Periodic]:
        return {job: each for job, each in self.judge.periodic.items() if not each.parts.replaces_whole}

    def add_days(self, first: date, last: date) -> None:
        """In place of the moment, which becomes the last of their periods."""
        if last < first:
            raise Invalid("The last day is before the first.", "end")
        self.days, most = (first, last), settings.MAX_BACKFILL_RUNS
        for job, each in self._by_period.items():
            self.periods[job] = each.moments_in(first, last, self._cadences.of(each.version), self.moment.zone, most)
            self._check_size("end")
        lasts = [moments[-1] for moments in self.periods.values() if moments]
        self.moment = max(lasts, key=lambda moment: moment.time, default=self.moment)

    def add_recent(self, count: int) -> None:
        """The moment's own period is the last of them."""
        for job, each in self._by_period.items() if count > 1 else ():
            own = moment_for(each.job.timetable(), self.moment)
            self.periods[job] = [*each.moments_before(own, count - 1, self._cadences.of(each.version)), own]
            self._check_size("build.recent")

    def _check_size(self, field: str) -> None:
        if sum(map(len, self.periods.values())) > (most := settings.MAX_BACKFILL_RUNS):
            message = f"The build would have more than {most:,} steps (`JOBSITE_MAX_BACKFILL_RUNS`)."
            raise Invalid(message, field, hint="Build fewer periods at once.")

    def is_fresh(self) -> bool:
        return not any(self.outdated(job) for job in self.parents)

    def outdated(self, job: int) -> list[Moment]:
        """Those of its steps that would run, even if nothing above it did."""
        if job not in self.periods:
            return [] if self.judge.verdict(job, self.moment) == FRESH else [self.moment]
        moments = self.periods[job]
        verdicts = self.judge.periodic[job].verdicts(moments, to_the_instant=False) if moments else []
        return [moment for moment, verdict in zip(moments, verdicts, strict=True) if verdict != FRESH]
