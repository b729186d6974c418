"""A job that makes each period by a run of its own: which it has made, and which it should have."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import islice, takewhile
from typing import Any, Literal, NamedTuple

from django.utils import timezone

from jobs.definitions.models import Version
from jobs.runs import children, failures
from jobs.runs.models import Export, Run
from jobs.runs.parts import Parts, Target
from jobsite.core.cron import previous_tick
from jobsite.core.documents import MAIN
from jobsite.core.periods import DAILY, ByPeriod, Moment, Period, Timetable, midnight, moments_between, moments_from
from schedules.planning.freshness import UNCHANGED, Made, Present, unchanged
from schedules.planning.graph import Spec, among
from schedules.planning.reasons import Reason, Why
from transformations.datasets.models import BY_PERIOD, WriteMode

# How far back gaps are looked for.
MOST_EXPECTED = 10_000
# In whichever time zone.
_EVERY_MIDNIGHT = ("*/15 * * * *", "UTC")
State = Literal["fresh", "stale", "missing", "failed"]


class Held(NamedTuple):
    key: str
    moment: Moment
    mode: str
    rows: int
    run: int | None
    made: Made


class Slice(NamedTuple):
    """A partition, or what was appended for one period."""

    key: str
    moment: Moment
    state: State
    reason: Reason
    run: int | None = None
    rows: int = 0
    reads: Sequence[Sequence[Any]] = ()
    is_owed: bool = True
    """False for a gap between the days of a job that nothing runs by the clock."""


def held_in(holdings: Any) -> list[Held]:
    """In order of time."""
    columns = ("key", "logical_time", "period_text", "mode", "rows", "run_id", "made_from")
    return [
        Held(key, Moment(time, Period.parse(period), made.zone), mode, rows, run, made)
        for key, time, period, mode, rows, run, made_from in holdings.order_by("logical_time").values_list(*columns)
        for made in [Made(**made_from)]
    ]


def load_periodic(specs: Iterable[Spec], present: Present) -> dict[int, "Periodic"]:
    by_version = {spec.version: spec for spec in specs}
    if not by_version:
        return {}
    versions = Version.objects.filter(pk__in=among(by_version)).select_related("job")
    jobs = among(spec.job for spec in by_version.values())
    standing = failures.standing().filter(job__in=jobs, branch=present.branch).order_by("pk")
    failed = defaultdict(list)
    for run in standing.only("job", "period_text", "logical_time", "cause_zone", "params", "lacks"):
        failed[run.job_id].append(run)
    busy = set(Run.objects.filter(job__in=jobs, finished_at=None).values_list("job", flat=True).distinct())
    return {
        each.job_id: Periodic(by_version[each.pk], each, present, failed[each.job_id], is_busy=each.job_id in busy)
        for each in versions
    }


class Periodic:
    def __init__(self, spec: Spec, version: Version, present: Present, failed: list[Run], *, is_busy: bool) -> None:
        self.spec, self.version, self.job, self.present = spec, version, version.job, present
        self.parts, self._failures, self._now = Parts(version), failed, timezone.now()
        # An active job owes its ticks until now.
        self._owes_until = self.job.next_tick if present.branch == MAIN and not is_busy else None

    def grounds(self, cadence: Timetable) -> Hashable:
        """All that its `slices` depend on, but for the holdings."""
        spec, commit = self.spec, self.spec.follows_git and self.present.commit(self.spec)
        ticks = tuple((each, previous_tick(*each, self._now)) for each in cadence or [_EVERY_MIDNIGHT])
        failed = tuple((run.pk, run.period_text) for run in self._failures)
        return spec.version, frozenset(spec.tables), commit, ticks, self._owes_until, failed

    def verdicts(self, moments: Sequence[Moment], *, to_the_instant: bool) -> list[Reason]:
        """For each, FRESH or the first reason to run it. Only those periods are looked at."""
        found: list[Reason | None] = [None] * len(moments)
        sinks = [(target, self._held_for(target, moments)) for target in self.parts.targets]
        exported = [] if any(target.by_period for target in self.parts.targets) else [(None, self._exported(moments))]
        for target, helds in (*sinks, *exported):
            for index, (moment, held) in enumerate(zip(moments, helds, strict=True)):
                found[index] = found[index] or self._outdated(target, held, moment, to_the_instant)
        lacking = {run.lacks for run in self._failures}
        failed = [bool(lacking) and self.parts.slot(moment, self.spec.params) in lacking for moment in moments]
        otherwise = {True: Reason(Why.LAST_FAILED), False: unchanged(self.spec)}
        return [reason or otherwise[has_failed] for reason, has_failed in zip(found, failed, strict=True)]

    def _held_for(self, target: Target, moments: Sequence[Moment]) -> list[Held | None]:
        holdings = self.present.holdings(target.dataset.pk)
        if target.mode in BY_PERIOD:
            near = held_in(holdings.around([moment.period for moment in moments]))
            known = ByPeriod((each.moment.period, each) for each in near)
            return [known.overlapping(moment.period) for moment in moments]
        keys = [target.key(moment, self.spec.params) for moment in moments]
        by_key = {each.key: each for each in held_in(holdings.filter(mode=target.mode, key__in=keys))}
        return [by_key.get(key) for key in keys]

    def _exported(self, moments: Sequence[Moment]) -> list[Held | None]:
        near = Export.objects.filter(job=self.spec.job).around([moment.period for moment in moments])
        helds = [Held("", each.moment, WriteMode.APPEND, 0, each.run_id, Made(**each.made_from)) for each in near]
        known = ByPeriod((each.moment.period, each) for each in helds if self.present.branch == MAIN)
        return [known.overlapping(moment.period) for moment in moments]

    def _outdated(self, target: Target | None, held: Held | None, moment: Moment, exact: bool) -> Reason | None:
        if held is None:
            return Reason(Why.MISSING)
        if changed := self.present.compare(self.spec, held.made, self.spec.params):
            return changed
        is_exact = exact and self.spec.uses_logical_time and not (target and target.adds)
        if held.moment.period.precedes(moment.period) or (is_exact and held.moment.time != moment.time):
            return Reason(Why.LOGICAL_TIME)
        return None

    def slices(self, target: Target, cadence: Timetable) -> list[Slice]:
        """All that the output has or lacks, in the order of their keys."""
        helds = held_in(self.present.holdings(target.dataset.pk))
        # What is left from another mode counts only for the periods that it covers.
        found = {each.key: self._judged(target, each) for each in helds if each.mode == target.mode}
        others = ByPeriod(
            (each.moment.period, each) for each in helds if each.mode not in (target.mode, WriteMode.SNAPSHOT)
        )
        for run in self._failures:
            run.job = self.job
            own = [target.key(run.moment, self.spec.params | run.params)]
            for key in children.keys_left_undone(run, target) if target.by_item else own:
                rows = found[key].rows if key in found else 0
                found[key] = Slice(key, run.moment, "failed", Reason(Why.LAST_FAILED), run.pk, rows)
        if target.by_period and found:
            covered = ByPeriod((each.moment.period, each) for each in found.values())
            for moment in self._expected([each.moment for each in found.values()], cadence):
                if not (covered.overlapping(moment.period) or others.overlapping(moment.period)):
                    key = moment.period.key if target.by_item else target.key(moment, self.spec.params)
                    found.setdefault(key, Slice(key, moment, "missing", Reason(Why.MISSING), is_owed=bool(cadence)))
        return sorted(found.values(), key=lambda each: each.key)

    def _judged(self, target: Target, held: Held) -> Slice:
        # A parameter that is part of the key tells the partitions apart.
        keyed = {name: value for name, value in held.made.params.items() if f"{{{name}}}" in target.template}
        reason = self.present.compare(self.spec, held.made, self.spec.params | keyed) or unchanged(self.spec)
        state: State = "fresh" if reason.why in UNCHANGED else "stale"
        return Slice(held.key, held.moment, state, reason, held.run, held.rows, held.made.reads)

    def _expected(self, known: list[Moment], cadence: Timetable) -> Iterator[Moment]:
        """Those that it may lack, from the first that a run was for."""
        # A run for a time to come leaves no gap before it.
        known = [each for each in known if each.time <= self._now] or known
        last = max(known, key=_time)
        end = min(max(last.time, self._owes_until or last.time), self._now)
        length = last.period.end - last.period.start if last.period.end and last.period.start else timedelta(days=1)
        return moments_between(known, end - MOST_EXPECTED * length, end, cadence or [(DAILY, last.zone)])

    def moments_in(self, first: date, last: date, cadence: Timetable, zone: str, most: int) -> list[Moment]:
        """One for each of its past periods in those days, or more than `most`. A run may have been for no tick."""
        timetable = cadence or [(DAILY, zone)]
        start, end = (midnight(day, timetable[0][1]) for day in (first, last + timedelta(days=1)))
        end = min(end, self._now, (self.present.branch == MAIN and self.job.next_tick) or end)
        ticks = list(islice(takewhile(lambda moment: moment.time < end, moments_from(start, timetable)), most + 1))
        days = [Period(first), Period(last)]
        known = [run.moment for run in self._failures]
        for target in self.parts.targets:
            known += [each.moment for each in held_in(self.present.holdings(target.dataset.pk).around(days))]
        return self._distinct([each for each in known if first <= each.period.day <= last], ticks)

    def moments_before(self, moment: Moment, count: int, cadence: Timetable) -> list[Moment]:
        """One for each of so many periods before that one."""
        timetable, start = cadence or [(DAILY, moment.zone)], moment.period.start
        start = end = start or midnight(moment.period.day, timetable[0][1])
        for _ in range(count):
            start = max(filter(None, (previous_tick(*each, start) for each in timetable)), default=start)
        own = self.parts.slot(moment, self.spec.params)
        ticks = self._distinct([], list(takewhile(lambda each: each.time < end, moments_from(start, timetable))))
        return [each for each in ticks if self.parts.slot(each, self.spec.params) != own]

    def _distinct(self, known: list[Moment], ticks: list[Moment]) -> list[Moment]:
        """Of those that write the same partitions, only the last counts."""
        ticked = ByPeriod((each.period, each) for each in ticks)
        moments = sorted([*ticks, *(each for each in known if not ticked.overlapping(each.period))], key=_time)
        return sorted({self.parts.slot(each, self.spec.params): each for each in moments}.values(), key=_time)


def _time(moment: Moment) -> datetime:
    return moment.time
