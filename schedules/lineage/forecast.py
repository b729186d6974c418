"""What a build of some days would do, job by job, as far as can be told before it starts."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jobs.runs import gate
from jobs.runs.models import Run, Trigger
from jobsite.core.periods import ByPeriod, Moment
from schedules.planning.freshness import within
from schedules.planning.periodic import Periodic, held_in
from schedules.planning.work import Work
from transformations.datasets.models import WriteMode
from transformations.pipelines.partitions import Keys


class Prospect(NamedTuple):
    job: int
    is_once: bool
    runs: int
    fresh: int
    left_out: int
    """The gate would refuse them, as their rows would be there twice."""
    is_never_fresh: bool


class Forecast:
    def __init__(self, work: Work, force: bool) -> None:
        self._work, self._force = work, force
        self._written: dict[int, list[tuple[str]] | None] = {}
        """By dataset, the keys that the jobs so far would write, in order. None if it is not written by key."""
        self.prospects = [self._each(job) if job in work.periods else self._once(job) for job in work.parents]

    @property
    def runs(self) -> int:
        return sum(each.runs for each in self.prospects)

    def _once(self, job: int) -> Prospect:
        spec = self._work.graph.specs[job]
        runs = self._force or any(read in self._written for read in spec.inputs) or bool(self._work.outdated(job))
        self._written |= dict.fromkeys(spec.outputs if runs else ())
        return Prospect(job, True, int(runs), int(not runs), 0, not spec.pure)

    def _each(self, job: int) -> Prospect:
        moments, periodic = self._work.periods[job], self._work.judge.periodic[job]
        due = list(moments if self._force else {*self._work.outdated(job), *self._spoiled(periodic, moments)})
        runs = self._let_through(periodic, due)
        for target in periodic.parts.targets if runs else ():
            keys = sorted((target.key(moment, periodic.spec.params),) for moment in runs)
            self._written[target.dataset.pk] = keys if target.mode == WriteMode.PARTITION else None
        return Prospect(job, False, len(runs), len(moments) - len(due), len(due) - len(runs), not periodic.spec.pure)

    def _spoiled(self, periodic: Periodic, moments: list[Moment]) -> Iterator[Moment]:
        """Those that were made of something that is to be written. With no record of that, all."""
        if not (moments and any(read in self._written for read in periodic.spec.inputs)):
            return
        periods = [moment.period for moment in moments]
        outputs = [periodic.present.holdings(output).around(periods) for output in periodic.spec.outputs]
        known = ByPeriod((each.moment.period, each) for holdings in outputs for each in held_in(holdings))
        for moment in moments:
            held = known.overlapping(moment.period)
            if held is None or any(map(self._changes, held.made.reads)):
                yield moment

    def _changes(self, read: Sequence[Any]) -> bool:
        dataset, keys, _ = read
        written = self._written.get(dataset, [])
        return written is None or bool(within(written, Keys(*keys)) if keys else written)

    def _let_through(self, periodic: Periodic, moments: list[Moment]) -> list[Moment]:
        alike = {"job": periodic.job, "branch": self._work.graph.branch, "params": periodic.spec.params}
        runs = [
            Run(**alike, trigger=Trigger.BUILD, logical_time=time, period_text=str(period), cause_zone=zone)
            for time, period, zone in moments
        ]
        objections = gate.objections(runs, periodic.parts, rivals=False) if runs else {}
        return [each for index, each in enumerate(moments) if index not in objections or objections[index].instead]
