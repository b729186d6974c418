"""From a selection to the jobs that build it, in order. Pure functions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from jobsite.core.documents import MAIN
from schedules.definitions.documents import Selection
from schedules.planning.graph import Graph
from schedules.planning.reasons import Reason, Why


@dataclass
class Plan:
    parents: dict[int, list[int]] = field(default_factory=dict)
    """The jobs in build order, each with those of them whose outputs it reads."""
    datasets: list[int] = field(default_factory=list)
    unreachable: dict[int, Reason] = field(default_factory=dict)
    only_on_main: list[int] = field(default_factory=list)
    """The jobs that a connecting build would add if its branch had their specs."""


class Clash(Exception):
    """Saves are checked on their own branch, so one on main can give another branch a cycle or a second producer."""

    def __init__(self, why: Why, about: int) -> None:
        self.reason = Reason(why, about)


def plan(graph: Graph, selection: Selection) -> Plan:
    jobs = with_main = _select(graph, selection)
    if selection.type == "connecting" and graph.branch != MAIN:
        own = Graph(graph.branch, (graph.specs[job] for job in jobs if graph.specs[job].branch == graph.branch))
        jobs = _select(own, selection)
        only_on_main = sorted(with_main - own.specs.keys())
    else:
        only_on_main = []
    parents = in_order(graph, jobs)
    unreachable = {}
    for target in [*selection.targets, *selection.jobs]:
        builders = _builders(graph, target)
        if not builders:
            unreachable[target] = Reason(Why.NO_PRODUCER if target in selection.targets else Why.DRAFT)
        elif jobs.isdisjoint(builders):
            unreachable[target] = Reason(Why.NOT_REACHED if with_main.isdisjoint(builders) else Why.ONLY_ON_MAIN)
    datasets = [dataset for job in parents for dataset in graph.specs[job].outputs]
    return Plan(parents, datasets, unreachable, only_on_main)


def in_order(graph: Graph, jobs: set[int]) -> dict[int, list[int]]:
    """Those jobs in an order in which they can run, each with its parents among them."""
    parents = {}
    for job in sorted(jobs):
        spec = graph.specs[job]
        for dataset in spec.outputs:
            if len(graph.producers[dataset]) > 1:
                raise Clash(Why.TWO_PRODUCERS, dataset)
        parents[job] = sorted({parent for read in spec.inputs for parent in graph.producers[read] if parent in jobs})
    try:
        return {job: parents[job] for job in TopologicalSorter(parents).static_order()}
    except CycleError as cycle:
        raise Clash(Why.CYCLE, cycle.args[1][0]) from None


def reach(starts: Iterable[int], following: Callable[[int], Iterable[int]]) -> set[int]:
    """The starts, and all that follows from them."""
    found = set(starts)
    frontier = list(found)
    while frontier:
        for node in following(frontier.pop()):
            if node not in found:
                found.add(node)
                frontier.append(node)
    return found


def _builders(graph: Graph, target: int) -> list[int]:
    return [target] if target in graph.specs else graph.producers[target]


def _select(graph: Graph, selection: Selection) -> set[int]:
    excluded = set(selection.excluded)

    def beyond(datasets: list[int], jobs_of: dict[int, list[int]]) -> list[int]:
        return [job for dataset in datasets if dataset not in excluded for job in jobs_of[dataset]]

    last = {*beyond(selection.targets, graph.producers), *(job for job in selection.jobs if job in graph.specs)}
    if selection.type == "single":
        return last
    upstream = reach(last, lambda job: beyond(graph.specs[job].inputs, graph.producers))
    if selection.type == "full":
        return upstream
    first = beyond(selection.inputs, graph.readers)
    return upstream & reach(first, lambda job: beyond(graph.specs[job].outputs, graph.readers))
