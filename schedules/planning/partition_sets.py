"""Some periods' partitions, and which periods of other jobs read them."""

from collections import defaultdict
from collections.abc import Iterable

from jobs.runs.parts import Parts
from jobsite.core.periods import Moment
from schedules.planning.freshness import within
from transformations.datasets.models import WriteMode


class PartitionSet:
    """Keys are those of the default parameters, which a build's runs have."""

    def __init__(self) -> None:
        self._keys: dict[int, list[tuple[str]]] = defaultdict(list)

    def add(self, writer: Parts, moments: Iterable[Moment]) -> None:
        params, moments = writer.version.workflow.params, list(moments)
        for target in writer.targets:
            if target.mode == WriteMode.PARTITION:
                keys = self._keys[target.dataset.pk]
                keys += [(target.key(moment, params),) for moment in moments]
                keys.sort()

    def may_be_read_by(self, reader: Parts) -> bool:
        return any(self._keys[source.dataset] for source in reader.sources)

    def is_read_by(self, reader: Parts, moment: Moment) -> bool:
        """By key. A job that reads a whole input may need any part of it, or none."""
        params = reader.version.workflow.params
        sources = [source for source in reader.sources if self._keys[source.dataset]]
        return any(within(self._keys[source.dataset], source.keys(moment, params)) for source in sources)
