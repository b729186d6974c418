"""From a selection to the jobs that build it, in order. Pure functions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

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
    only: dict[int, list[int]] = field(default_factory=dict)
    """For a job that is to make just some of its outputs, those."""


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
    only = _parts_wanted(graph, selection, jobs)
    parents = in_order(graph, jobs, only)
    unreachable = {}
    for target in [*selection.targets, *selection.jobs]:
        builders = _builders(graph, target)
        if not builders:
            unreachable[target] = Reason(Why.NO_PRODUCER if target in selection.targets else Why.DRAFT)
        elif jobs.isdisjoint(builders):
            unreachable[target] = Reason(Why.NOT_REACHED if with_main.isdisjoint(builders) else Why.ONLY_ON_MAIN)
    datasets = dict.fromkeys(dataset for job in parents for dataset in only.get(job, graph.specs[job].outputs))
    return Plan(parents, list(datasets), unreachable, only_on_main, only)


def in_order(graph: Graph, jobs: set[int], only: Mapping[int, list[int]] = {}) -> dict[int, list[int]]:
    """Those jobs in an order in which they can run, each with its parents among them."""
    links: dict[int, dict[int, bool]] = {}
    for job in sorted(jobs):
        spec = graph.specs[job]
        for dataset in spec.stored_outputs:
            if len(graph.producers[dataset]) > 1:
                raise Clash(Why.TWO_PRODUCERS, dataset)
        read = {each for made in only[job] for each in spec.sources_of(made)} if job in only else set(spec.inputs)
        # By parent, whether only outside tables tie the two.
        links[job] = {}
        for dataset in read.intersection(spec.inputs):
            for parent in jobs.intersection(graph.producers[dataset]):
                links[job][parent] = links[job].get(parent, True) and dataset in spec.tables
    while True:
        try:
            parents = {job: sorted(found) for job, found in links.items()}
            return {job: parents[job] for job in TopologicalSorter(parents).static_order()}
        except CycleError as error:
            # Jobs may well read each other's tables. The older job then goes first.
            if not (loose := [(job, parent) for parent, job in pairwise(error.args[1]) if links[job][parent]]):
                raise Clash(Why.CYCLE, error.args[1][0]) from None
            job, parent = min(loose)
            del links[job][parent]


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


def _needed(graph: Graph, selection: Selection) -> set[int]:
    """The targets, and unless the build is a single one, all that they are made from."""
    excluded = set(selection.excluded)

    def sources(dataset: int) -> set[int]:
        return {each for job in graph.producers[dataset] for each in graph.specs[job].sources_of(dataset)} - excluded

    if selection.type == "single":
        return set(selection.targets) - excluded
    read = {each for job in selection.jobs if job in graph.specs for each in graph.specs[job].inputs}
    return reach({*selection.targets, *read} - excluded, sources)


def _select(graph: Graph, selection: Selection) -> set[int]:
    excluded = set(selection.excluded)

    def readers(datasets: list[int]) -> list[int]:
        return [job for dataset in datasets if dataset not in excluded for job in graph.readers[dataset]]

    jobs = {job for dataset in _needed(graph, selection) for job in graph.producers[dataset]}
    jobs |= graph.specs.keys() & selection.jobs
    if selection.type != "connecting":
        return jobs
    return jobs & reach(readers(selection.inputs), lambda job: readers(graph.specs[job].outputs))


def _parts_wanted(graph: Graph, selection: Selection, jobs: set[int]) -> dict[int, list[int]]:
    divisible = [graph.specs[job] for job in jobs - set(selection.jobs) if graph.specs[job].parents]
    needed = _needed(graph, selection) if divisible else set()
    wanted = {spec.job: [dataset for dataset in spec.outputs if dataset in needed] for spec in divisible}
    return {job: outputs for job, outputs in wanted.items() if outputs != graph.specs[job].outputs}
