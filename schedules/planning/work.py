"""The steps of a build: each job once, or once for each of some periods."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta
from functools import cached_property

from django.conf import settings

from jobs.runs.models import Export
from jobsite.core.documents import MAIN
from jobsite.core.faults import Invalid
from jobsite.core.periods import DAY, ByPeriod, Moment, moment_for
from schedules.planning.by_partition import ByPartition
from schedules.planning.cadences import Cadences
from schedules.planning.freshness import FRESH, Present
from schedules.planning.graph import Graph
from schedules.planning.periodic import Periodic, load_periodic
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

    def add_days(self, first: date, last: date, written_by: Collection[int] = ()) -> None:
        """In place of the moment, which becomes the last of their periods. Other periods that read them are added.

        With `written_by`, the days are those that these jobs write before the build. A job then runs for the days on
        which it reads them, such as the next ones.
        """
        if last < first:
            raise Invalid("The last day is before the first.", "end")
        self.days, written, lasts = (first, last), ByPartition[bool](), []
        lags: dict[int, timedelta] = {}
        for each in self._periodic(written_by):
            written.add(each.parts, [(moment, True) for moment in self._moments(each, first, last)])
            lags |= dict.fromkeys(each.spec.outputs, timedelta())
        by_period = self._by_period
        for job, each in ((job, by_period[job]) for job in self.parents if job in by_period):
            moments = self._moments(each, first, last)
            if lag := _lag(each, moments[-1] if moments else self.moment, lags):
                moments = self._moments(each, first + lag, last + lag)
            lags |= dict.fromkeys(each.spec.outputs if written_by else (), lag)
            lasts += moments[-1:]
            self.periods[job] = self._with_readers(each, moments, written)
            self._check_size("end")
            written.add(each.parts, [(moment, True) for moment in self.periods[job]])
        self.moment = max(lasts, key=_time, default=self.moment)

    def _periodic(self, jobs: Collection[int]) -> Iterable[Periodic]:
        specs = [self.graph.specs[job] for job in jobs if self.graph.specs[job].by_period]
        return load_periodic(specs, Present(specs, self.graph.branch)).values() if specs else ()

    def _moments(self, each: Periodic, first: date, last: date) -> list[Moment]:
        cadence = self._cadences.of(each.version)
        return each.moments_in(first, last, cadence, self.moment.zone, settings.MAX_BACKFILL_RUNS)

    def _with_readers(self, each: Periodic, moments: list[Moment], written: ByPartition[bool]) -> list[Moment]:
        """Only those that have been run. A new one might be made of a range that is not all there yet."""
        if not written.may_be_read_by(each.parts):
            return moments
        own = ByPeriod((moment.period, moment) for moment in moments)
        others = {tried.period: tried for tried in self._tried(each) if not own.overlapping(tried.period)}
        readers = [moment for moment in others.values() if written.read_by(each.parts, moment)]
        by_slot = {each.parts.slot(moment, each.spec.params): moment for moment in (*readers, *moments)}
        return sorted(by_slot.values(), key=_time)

    def _tried(self, each: Periodic) -> Iterator[Moment]:
        cadence = self._cadences.of(each.version)
        for target in each.parts.targets:
            yield from (found.moment for found in each.slices(target, cadence) if found.state != "missing")
        if self.graph.branch == MAIN:
            yield from (export.moment for export in Export.objects.filter(job=each.spec.job))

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


def _lag(reader: Periodic, moment: Moment, lags: Mapping[int, timedelta]) -> timedelta:
    """By how many days its periods follow some that were written. `lags` has the same for the datasets so far."""
    by_key = []
    for source in reader.parts.sources:
        if source.dataset in lags:
            by_key.append(lags[source.dataset] + _age(source.keys(moment, reader.spec.params).last, moment))
    return min(by_key or [lags[read] for read in reader.spec.inputs if read in lags], default=timedelta())


def _age(key: str, moment: Moment) -> timedelta:
    """No days, for a key that does not start with a date."""
    try:
        return moment.period.day - date.fromisoformat(key[:10]) if DAY.match(key) else timedelta()
    except ValueError:
        return timedelta()


def _time(moment: Moment) -> datetime:
    return moment.time
