"""What each job and stream reads and writes, over the whole site."""

from collections import defaultdict
from typing import NamedTuple

from jobs.definitions.models import Version
from schedules.planning.graph import Graph, among
from transformations.streams.models import Link


class Flow(NamedTuple):
    worker: int
    reads: list[int]
    writes: list[int]


def flows_of(graph: Graph) -> list[Flow]:
    links = Link.objects.values_list("stream", "source", "destination")
    return [*_of_jobs(graph), *(Flow(stream, [source], [destination]) for stream, source, destination in links)]


def _of_jobs(graph: Graph) -> list[Flow]:
    versions = among(spec.version for spec in graph.specs.values())
    named = Version.named.through.objects.filter(version__in=versions, resource__kind="logstore")
    logstores = defaultdict(list)
    for version, logstore in named.values_list("version", "resource"):
        logstores[version].append(logstore)
    return [Flow(spec.job, spec.inputs + logstores[spec.version], spec.outputs) for spec in graph.specs.values()]
