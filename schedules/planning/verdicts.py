"""Whether a build has to run a job, and what is out of date with all that is upstream taken into account."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from jobs.runs.parts import Target
from jobsite.core.periods import Moment, Timetable, moment_for
from schedules.planning.cadences import Cadences
from schedules.planning.freshness import FRESH, UNCHANGED, Head, LastBuilds, Present, unchanged, within
from schedules.planning.graph import Graph, Spec
from schedules.planning.periodic import Periodic, Slice, load_periodic
from schedules.planning.reasons import Reason, Why
from transformations.pipelines.partitions import Keys


class Judge:
    """Of those jobs, each by itself."""

    def __init__(self, specs: Collection[Spec], branch: str) -> None:
        self.specs, self.present = {spec.job: spec for spec in specs}, Present(specs, branch)
        self.whole = LastBuilds([spec for spec in specs if not spec.by_period], self.present)
        self.periodic = load_periodic((spec for spec in specs if spec.by_period), self.present)

    def verdict(self, job: int, moment: Moment) -> Reason:
        """FRESH, or the first reason to run it for that moment."""
        if job not in self.periodic:
            return self.whole.verdict(self.specs[job], moment.time)
        own = moment_for(self.periodic[job].job.timetable(), moment)
        return self.periodic[job].verdicts([own], to_the_instant=True)[0]


def judge(specs: Collection[Spec], branch: str, moment: Moment) -> dict[int, Reason]:
    judging = Judge(specs, branch)
    return {spec.job: judging.verdict(spec.job, moment) for spec in specs}


class Gaps(NamedTuple):
    """Of an output of a job that goes by period."""

    verdict: Reason
    by_period: bool
    lacking: tuple[tuple[str], ...]
    """The keys that are owed and not fresh."""
    summary: str | None
    """Such as `3 days stale`."""


# By job, its outputs' gaps and all that they followed from. A site has years of partitions, and few change in a day.
_last_found: dict[int, tuple[Hashable, dict[int, Gaps]]] = {}


class Standing:
    """Of those datasets and all that is upstream. What is made of something out of date is out of date too."""

    def __init__(self, graph: Graph, datasets: Collection[int]) -> None:
        self.graph, self.cadences = graph, Cadences(graph)
        self.verdicts: dict[int, Reason] = {}
        """By dataset."""
        self.gaps: dict[int, Gaps] = {}
        """For the datasets that have a part for each period."""
        self._slices: dict[int, list[Slice]] = {}
        specs = [graph.specs[job] for job in _upstream_first(graph, datasets)]
        self.judge = Judge(specs, graph.branch)
        periodic = {each for spec in specs if spec.by_period for each in (*spec.inputs, *spec.outputs)}
        self._editions = self.judge.present.editions(periodic) if periodic else {}
        for spec in specs:
            verdict = None
            if spec.job in self.judge.periodic:
                self._settle_periods(spec)
            elif not spec.parents:
                verdict = self.judge.whole.verdict(spec, None)
                if verdict.why in UNCHANGED:
                    verdict = self.spoiled(self.judge.whole.builds[spec.job].reads) or verdict
                self.verdicts |= dict.fromkeys(spec.stored_outputs, verdict)
            self._settle_tables(spec, verdict)

    def _settle_tables(self, spec: Spec, of_job: Reason | None) -> None:
        """An outside table is never called fresh. With several writers, it is as far behind as any of them."""
        own = [dataset for dataset in spec.outputs if dataset in spec.tables]
        if spec.parents:
            own = [each for each in TopologicalSorter(spec.parents).static_order() if each in spec.outputs]
        for table in own:
            verdict = of_job or self._by_loads(spec, table)
            if table not in self.verdicts or self.verdicts[table].why in UNCHANGED:
                self.verdicts[table] = Reason(Why.OUTSIDE) if verdict.why in UNCHANGED else verdict

    def _by_loads(self, spec: Spec, table: int) -> Reason:
        heads = self.judge.present.heads
        if (loaded_at := heads[table].created_at) is None:
            return Reason(Why.NEVER_BUILT)
        for parent in spec.parents.get(table, ()):
            if (changed_at := heads.get(parent, Head()).created_at) and changed_at > loaded_at:
                return Reason(Why.INPUT, parent)
        return self.spoiled([(parent, None, None) for parent in spec.parents.get(table, ())]) or FRESH

    def _settle_periods(self, spec: Spec) -> None:
        periodic = self.judge.periodic[spec.job]
        cadence = self.cadences.of(periodic.version)
        editions = [(each, self._editions[each]) for each in (*spec.inputs, *spec.outputs)]
        doubts = [(each, self.gaps.get(each)) for each in spec.inputs if self._is_out_of_date(each)]
        grounds = (periodic.grounds(cadence), *editions, None, *doubts)
        known, found = _last_found.get(spec.job, (None, {}))
        if known != grounds:
            found = {target.dataset.pk: self._gaps_in(target, periodic, cadence) for target in periodic.parts.targets}
            _last_found[spec.job] = grounds, found
        self.verdicts |= {dataset: gaps.verdict for dataset, gaps in found.items()}
        self.gaps |= {dataset: gaps for dataset, gaps in found.items() if gaps.by_period}

    def _gaps_in(self, target: Target, periodic: Periodic, cadence: Timetable) -> Gaps:
        slices = self._slices[target.dataset.pk] = list(map(self.with_upstream, periodic.slices(target, cadence)))
        lacking = [each for each in slices if each.state != "fresh" and each.is_owed]
        verdict = lacking[-1].reason if lacking else unchanged(periodic.spec) if slices else Reason(Why.NEVER_BUILT)
        unit = "period" if any(each.moment.period.start for each in slices) else "day"
        counts = Counter(each.state for each in lacking).most_common()
        summary = ", ".join(f"{count:,} {unit}{'s' * (count > 1)} {state}" for state, count in counts)
        return Gaps(verdict, target.by_period, tuple((each.key,) for each in lacking), summary or None)

    def slices_of(self, dataset: int) -> list[Slice]:
        """For one of `gaps`, in the order of their keys."""
        if dataset not in self._slices:
            for periodic in filter(None, map(self.judge.periodic.get, self.graph.producers[dataset])):
                for target in periodic.parts.targets:
                    if target.dataset.pk == dataset:
                        self._gaps_in(target, periodic, self.cadences.of(periodic.version))
        return self._slices[dataset]

    def _is_out_of_date(self, dataset: int) -> bool:
        return dataset in self.verdicts and self.verdicts[dataset].why not in UNCHANGED

    def with_upstream(self, each: Slice) -> Slice:
        spoiled = self.spoiled(each.reads) if each.state == "fresh" else None
        return each._replace(state="stale", reason=spoiled) if spoiled else each

    def spoiled(self, reads: Sequence[Sequence[Any]]) -> Reason | None:
        for dataset, keys, _ in reads:
            if self._is_out_of_date(dataset):
                lacking = self.gaps[dataset].lacking if dataset in self.gaps else ()
                if not (keys and lacking) or within(lacking, Keys(*keys)):
                    return Reason(Why.UPSTREAM, dataset)
        return None


def _upstream_first(graph: Graph, datasets: Collection[int]) -> Iterator[int]:
    """A branch may have a cycle, which is then entered anywhere."""
    seen: set[int] = set()
    stack = [(job, False) for dataset in datasets for job in graph.producers[dataset]]
    while stack:
        job, is_due = stack.pop()
        if is_due:
            yield job
        elif job not in seen:
            seen.add(job)
            stack.append((job, True))
            stack += [(each, False) for read in graph.specs[job].inputs for each in graph.producers[read]]
