"""From some periods of one job to the periods of other jobs that read their partitions."""

from collections import defaultdict
from collections.abc import Collection
from operator import itemgetter
from typing import Generic, TypeVar

from jobs.runs.parts import Parts
from jobsite.core.periods import Moment
from schedules.planning.freshness import within
from transformations.datasets.models import WriteMode

T = TypeVar("T")


class ByPartition(Generic[T]):
    """Keys are those of the default parameters, which a build's runs have."""

    def __init__(self) -> None:
        self._things: dict[int, list[tuple[str, T]]] = defaultdict(list)

    def add(self, writer: Parts, things: Collection[tuple[Moment, T]]) -> None:
        params = writer.version.workflow.params
        for target in writer.targets:
            if target.mode == WriteMode.PARTITION:
                known = self._things[target.dataset.pk]
                known += [(target.key(moment, params), thing) for moment, thing in things]
                known.sort(key=itemgetter(0))

    def may_be_read_by(self, reader: Parts) -> bool:
        return any(self._things[source.dataset] for source in reader.sources)

    def read_by(self, reader: Parts, moment: Moment) -> T | None:
        """One of those that it reads by key. A job that reads a whole input may need any part of it, or none."""
        for source in reader.sources:
            known = self._things[source.dataset]
            if found := known and within(known, source.keys(moment, reader.version.workflow.params)):
                return found[0][1]
        return None
