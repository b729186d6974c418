"""What a position says about the sinks that were fed from it, and how today's sources and sinks are found in that."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from jobs.runs.models import Run
from transformations.connections.drivers.settings import settings_from
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset
from transformations.pipelines.flows import Flows, Inflow, Outflow, Place


class ReadSource(BaseModel):
    identity: str
    detail: str


class FedSink(BaseModel):
    sources: set[str] = set()
    latest_only: bool = False
    has_other_rows: bool = False
    """From a source that no longer feeds it."""
    head: int | None = None
    """The dataset's last transaction before the run that left this."""
    targets: list[str] = []
    """Digests of the last dated files or conditions that were written."""
    params: dict[str, str] = {}
    """Digests of those that chose its rows."""


class Record(BaseModel):
    """`Position.sinks`. Its names are those that the stages had at the time."""

    sources: dict[str, ReadSource] = {}
    sinks: dict[str, FedSink] = {}
    """By identity."""


class Places:
    """What the names in one run's workflow stand for."""

    def __init__(self, run: Run, flows: Flows) -> None:
        assert run.version is not None
        self.run, self.flows = run, flows
        ports = run.version.ports.select_related("dataset")
        self.datasets: dict[str, Dataset] = {port.reference: port.dataset for port in ports}
        self.sinks = [sink for sink in flows.sinks if run.is_production or not sink.is_outside]
        ends: list[Inflow | Outflow] = [*flows.sources.values(), *self.sinks]
        names = {each.place.connection for each in ends}
        connections = Connection.objects.filter(project=run.job.project_id, name__in=names - {None})
        self.servers = {
            each.name: settings_from(each.settings_for(production=run.is_production)).identity for each in connections
        }

    def dataset(self, place: Place) -> Dataset | None:
        return self.datasets.get(place.subject[0]) if place.kind == "dataset" else None

    def identity(self, place: Place) -> str:
        if dataset := self.dataset(place):
            return f"dataset {dataset.pk}"
        if place.kind == "logstore":
            assert self.run.job.project is not None
            return f"logstore {place.subject[0].removeprefix(f'{self.run.job.project.name}/')}"
        # A digest, as a connection's settings are kept encrypted.
        return digest([place.kind, place.connection and self.servers.get(place.connection, ""), place.subject])

    def source(self, inflow: Inflow) -> ReadSource:
        return ReadSource(identity=self.identity(inflow.place), detail=digest(inflow.detail))

    def record(self) -> Record:
        """As a run leaves it that gave every sink everything."""
        record = Record(sources={name: self.source(each) for name, each in self.flows.sources.items()})
        for sink in self.sinks:
            fed = record.sinks.setdefault(self.identity(sink.place), FedSink())
            fed.sources |= sink.sources
            fed.params |= {name: digest(value) for name, value in sink.params.items()}
            fed.latest_only |= sink.effect == "replace" and sink.latest_only is not False
        return record


def earlier_names(now: dict[str, ReadSource], before: dict[str, ReadSource]) -> dict[str, str]:
    """Settings, and then names, only decide between sources that read the same place."""
    likenesses: list[Callable[[str, ReadSource], Any]] = [
        lambda name, source: (source.identity, source.detail, name),
        lambda name, source: (source.identity, source.detail),
        lambda name, source: (source.identity, name),
        lambda name, source: source.identity,
    ]
    found: dict[str, str] = {}
    for likeness in likenesses:
        alike: dict[Any, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, (sources, taken) in enumerate([(now, set(found)), (before, set(found.values()))]):
            for name in sources.keys() - taken:
                alike[likeness(name, sources[name])][side].append(name)
        found |= {new[0]: old[0] for new, old in alike.values() if len(new) == len(old) == 1}
    return found


def digest(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=12).hexdigest()
