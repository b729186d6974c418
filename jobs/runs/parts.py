"""Which part of each output a run for some period writes, and which part of each input it reads."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from jobs.definitions.models import Version
from jobs.definitions.wiring import wiring_of
from jobsite.core.faults import Invalid
from jobsite.core.periods import Moment
from transformations.datasets.models import BY_PERIOD, Dataset, WriteMode
from transformations.pipelines import macros
from transformations.pipelines.fields import PARTITION, Setting
from transformations.pipelines.partitions import Keys
from transformations.pipelines.wiring import Wiring

_BY_DATE = "${logical_date()}"


class Target(NamedTuple):
    name: str
    dataset: Dataset
    mode: str
    template: str
    """Of its partition key."""
    by_period: bool
    adds: bool
    by_item: bool
    """Each child of a run has a partition of its own."""

    def key(self, moment: Moment, params: Mapping[str, Any]) -> str:
        """As its holding has it."""
        if self.mode != WriteMode.PARTITION:
            return moment.period.key if self.mode in BY_PERIOD else ""
        return _filled(self.template, moment, params)


class Source(NamedTuple):
    """An input's partitions, where which they are depends on the time."""

    dataset: int
    templates: Keys

    def keys(self, moment: Moment, params: Mapping[str, Any]) -> Keys:
        return Keys(*(_filled(template, moment, params) for template in self.templates))


def _filled(template: str, moment: Moment, params: Mapping[str, Any]) -> str:
    values = macros.Values(params, moment.time, timezone=moment.zone, period=moment.period.key)
    try:
        return macros.fill(Setting((), PARTITION, template), values.lookup)
    except Invalid:
        # The run fails for it, and says why.
        return moment.period.key


class Parts:
    """Of one version. Many periods cost little more than one."""

    def __init__(self, version: Version) -> None:
        self.version = version

    @cached_property
    def wiring(self) -> Wiring:
        return wiring_of(self.version.workflow)

    @cached_property
    def targets(self) -> list[Target]:
        """Not outside tables: what code writes there itself is beyond the gate."""
        if not self.wiring.writes:
            return []
        ports = self.version.ports.filter(is_output=True, dataset__table="").select_related("dataset")
        datasets = {port.reference: port.dataset for port in ports}
        written = {port.dataset: port.partition for port in self.version.workflow.output_ports}
        return [
            Target(
                write.name,
                datasets[write.name],
                write.mode,
                template,
                self.version.by_period and (write.key_follows_time or write.adds),
                write.adds,
                self._names_item(template),
            )
            for write in self.wiring.writes
            if write.name in datasets
            for template in [written.get(write.name, write.partition) or _BY_DATE]
        ]

    def _names_item(self, template: str) -> bool:
        item = self.version.item_param
        return bool(item and re.search(rf"\$\{{\s*{re.escape(item)}\s*\}}", template))

    @cached_property
    def sources(self) -> list[Source]:
        written = [(port.dataset, port.keys) for port in self.version.workflow.input_ports]
        reads = written or [(read.name, read.keys) for read in self.wiring.reads]
        timed = [(name, keys) for name, keys in reads if keys and any(map(macros.mentions_time, keys))]
        ports = self.version.ports.filter(is_output=False).values_list("reference", "dataset")
        datasets = dict(ports) if timed else {}
        return [Source(datasets[name], keys) for name, keys in timed if name in datasets]

    @property
    def replaces_whole(self) -> bool:
        """Runs for different periods would replace each other's rows."""
        writes = self.wiring.writes
        return self.wiring.overwrites_outside or any(not (w.key_follows_time or w.adds) for w in writes)

    @property
    def can_overlap(self) -> bool:
        """Whether its runs for different periods keep out of each other's way."""
        return not (self.version.incremental or self.replaces_whole)

    def slot(self, moment: Moment, params: Mapping[str, Any]) -> str:
        """The same for two runs of which the later can stand in for the earlier."""
        if not self.version.by_period:
            return ""
        return "\n".join(each.key(moment, params) for each in self.targets if each.by_period) or moment.period.key
