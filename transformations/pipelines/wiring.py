"""What a workflow reads, writes and needs, and how that is worked out for a pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jobsite.core.faults import Fault, Invalid
from transformations.pipelines import fields, macros
from transformations.pipelines.fields import Setting
from transformations.pipelines.flows import Flows, flows_of
from transformations.pipelines.graph import Graph, Node
from transformations.pipelines.macros import Values
from transformations.pipelines.merges import Merge
from transformations.pipelines.partitions import DatasetPart, Keys
from transformations.pipelines.protocol import StageDocument
from transformations.pipelines.stage import Sink, Source, Stage
from transformations.pipelines.stages.expectations import Expect
from transformations.pipelines.stages.logstores import ReadLogstore, ReadLogstoreConfig


@dataclass(frozen=True, kw_only=True)
class Mention:
    """A name in a workflow, and where it stands."""

    name: str
    field: str
    stage: str | None = None

    def fault(self, message: str, hint: str | None = None) -> Fault:
        return Fault(message, self.field, self.stage, hint)


@dataclass(frozen=True, kw_only=True)
class Read(Mention):
    incremental: bool
    keys: Keys | None = None
    """Set if it reads only those partitions."""


@dataclass(frozen=True, kw_only=True)
class Write(Mention):
    mode: str
    partition: str | None
    key_follows_time: bool = False
    merge: Merge | None = None

    @property
    def adds(self) -> bool:
        """Runs for different periods may come in any order, and all their rows count."""
        return self.mode == "append" or bool(self.merge and self.merge.order_by)


@dataclass(frozen=True, kw_only=True)
class LogstoreRead(Mention):
    config: ReadLogstoreConfig

    @property
    def key(self) -> str:
        """Of its supply, and of its position."""
        return self.stage or f"Logstore {self.name}"


@dataclass
class Wiring:
    """All that a workflow names, and what it lacks, as far as its document alone tells.

    Without values, paths and partition keys keep their macros.
    """

    reads: list[Read] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    logstores: list[LogstoreRead] = field(default_factory=list)
    secrets: list[Mention] = field(default_factory=list)
    connections: list[Mention] = field(default_factory=list)
    libraries: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By stage."""
    files_read: list[Mention] = field(default_factory=list)
    files_written: list[Mention] = field(default_factory=list)
    flows: Flows = field(default_factory=Flows)
    outside_sinks: list[str] = field(default_factory=list)
    appends_outside: bool = False
    overwrites_outside: bool = False
    pure: bool = True
    """It reads only datasets, so unchanged datasets mean an unchanged result."""
    has_effect: bool = False
    """It writes, checks expectations or runs code."""
    uses_logical_time: bool = False
    mentions_time: bool = False
    """In a macro or in its code."""
    mentions_period: bool = False
    """So two runs in one period may well pick the same rows."""
    uses_state: bool = False
    faults: list[Fault] = field(default_factory=list)
    risks: list[Fault] = field(default_factory=list)
    """Settings that can lose data, for the job's page."""

    @property
    def incremental(self) -> bool:
        return bool(self.flows.sources)

    @property
    def own_inputs(self) -> set[str]:
        return {read.name for read in self.reads} & {write.name for write in self.writes}

    @property
    def sequential(self) -> bool:
        """Each run builds on what the last has left."""
        return self.uses_state or bool(self.own_inputs)

    @property
    def appends(self) -> bool:
        return self.appends_outside or any(write.mode == "append" for write in self.writes)

    @property
    def by_period(self) -> bool:
        """A run makes its own period's part of the whole, so that it cannot stand in for another's."""
        if self.incremental:
            return False
        adds = self.appends or (bool(self.outside_sinks) and not self.overwrites_outside)
        adds |= any(write.adds for write in self.writes)
        return any(write.key_follows_time for write in self.writes) or (adds and self.mentions_time)

    @property
    def undecided_keys(self) -> list[Fault]:
        """For a job that runs several times a day."""
        return [
            Fault(
                f"The job runs several times a day, so say what a partition of `{write.name}` is.",
                "partition" if write.stage else write.field,
                write.stage,
                "Set its key to `${logical_period}` to keep the rows of every run, such as each hour's. "
                "With `${logical_date}`, each run replaces the whole day.",
            )
            for write in self.writes
            if write.mode == "partition" and not write.partition
        ]


def wire_stages(stages: Sequence[StageDocument], values: Values | None = None) -> Wiring:
    graph = Graph(stages)
    found = Wiring()
    for node in graph.nodes.values():
        if node.stage:
            add_stage(found, node, node.stage, values)
    found.flows, found.faults = flows_of(graph, values), graph.faults
    return found


def add_stage(found: Wiring, node: Node, stage: Stage, values: Values | None) -> None:
    settings = node.settings
    if isinstance(stage, Source):
        found.pure &= any(setting.kind == fields.DATASET_READ for setting in settings)
        found.risks += [replace(risk, stage=node.name) for risk in stage.risks]
    found.libraries[node.name] = stage.libraries
    found.pure &= not stage.runs_code
    found.has_effect |= isinstance(stage, Sink | Expect) or stage.runs_code
    if isinstance(stage, Sink) and stage.outside and not node.faults:
        found.outside_sinks.append(node.name)
        found.appends_outside |= not stage.repeatable
        found.overwrites_outside |= stage.overwrites
    found.uses_logical_time |= stage.runs_code
    faulty = {fault.field for fault in node.faults}
    texts: dict[Setting, str] = {}
    for setting in settings:
        if setting.field not in faulty:
            try:
                texts[setting] = text_of(found, node, setting, values)
            except Invalid as error:
                node.add(error.faults, setting.field)
    if isinstance(stage, ReadLogstore) and not node.faults:
        try:
            config = macros.resolve(stage.config, values) if values else stage.config
            found.logstores.append(LogstoreRead(name=config.logstore, stage=node.name, field="logstore", config=config))
        except Invalid as error:
            node.add(error.faults)
    keys = {setting: text for setting, text in texts.items() if setting.kind == fields.PARTITION}
    first, last = next(iter(keys.values()), None), next(reversed(keys.values()), None)
    for setting, text in texts.items():
        place: dict[str, Any] = {"name": text, "stage": node.name, "field": setting.field}
        if setting.kind == fields.DATASET_READ:
            part = Keys(first, last) if isinstance(stage.config, DatasetPart) and first and last else None
            found.reads.append(Read(**place, incremental=getattr(stage.config, "incremental", False), keys=part))
        elif setting.kind == fields.DATASET_WRITTEN:
            mode = getattr(stage.config, "mode", "snapshot")
            follows_time = mode == "partition" and all(macros.mentions_time(key.text) for key in keys)
            merge = getattr(stage.config, "merge", None)
            found.writes.append(Write(**place, mode=mode, partition=first, key_follows_time=follows_time, merge=merge))
            found.uses_logical_time |= follows_time
        elif (listed := list_for(found, setting)) is not None:
            listed.append(Mention(**place))


def text_of(found: Wiring, node: Node, setting: Setting, values: Values | None) -> str:
    used = macros.used_in(setting)
    for function, arguments in used:
        found.uses_logical_time |= function in macros.TIME_FUNCTIONS
        if function in macros.GIVEN_FUNCTIONS:
            found.pure = False
        if function == "secret":
            found.secrets.append(Mention(name=arguments[0], stage=node.name, field=setting.field))
    text = setting.text if used and not values else macros.fill(setting, (values or Values()).lookup)
    if setting.kind == fields.PARTITION and not text:
        raise Invalid(f"The partition key `{setting.text}` is empty.")
    return text


def list_for(found: Wiring, setting: Setting) -> list[Mention] | None:
    return {
        fields.FILES_READ: found.files_read,
        fields.FILE_WRITTEN: found.files_written,
        fields.CONNECTION: found.connections,
        fields.SECRET: found.secrets,
    }.get(setting.kind)
