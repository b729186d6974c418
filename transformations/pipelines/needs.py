"""What the platform has to lay out for a pipeline, worked out from its documents alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from jobsite.core.faults import Fault, Invalid
from transformations.pipelines import fields, macros
from transformations.pipelines.fields import Setting
from transformations.pipelines.flows import Flows, flows_of
from transformations.pipelines.graph import Graph, Node
from transformations.pipelines.macros import Values
from transformations.pipelines.partitions import DatasetPart, Keys
from transformations.pipelines.protocol import StageDocument
from transformations.pipelines.stage import Sink, Source, Stage
from transformations.pipelines.stages.expecting import Expect
from transformations.pipelines.stages.logstores import ReadLogstore, ReadLogstoreConfig

__all__ = ["DatasetRead", "DatasetWritten", "Need", "Needs", "Values", "needs"]


@dataclass(frozen=True)
class Need:
    name: str
    stage: str
    field: str


@dataclass(frozen=True)
class DatasetRead(Need):
    incremental: bool
    keys: Keys | None


@dataclass(frozen=True)
class DatasetWritten(Need):
    mode: str
    partition: str | None  # None for the default key, the logical date
    key_follows_time: bool


@dataclass(frozen=True)
class EventsRead(Need):
    config: ReadLogstoreConfig


@dataclass
class Needs:
    """Without values, paths that hold macros are postponed, and partition keys are as written."""

    reads: list[DatasetRead] = field(default_factory=list)
    writes: list[DatasetWritten] = field(default_factory=list)
    logstores: list[EventsRead] = field(default_factory=list)
    files: list[Need] = field(default_factory=list)  # patterns for `paths.matches`
    files_written: list[Need] = field(default_factory=list)
    postponed_reads: list[Need] = field(default_factory=list)
    postponed_writes: list[Need] = field(default_factory=list)
    connections: list[Need] = field(default_factory=list)
    secrets: list[Need] = field(default_factory=list)
    flows: Flows = field(default_factory=Flows)
    uses_logical_time: bool = False
    reads_outside: bool = False  # anything but datasets, so unchanged datasets do not mean an unchanged result
    outside_sinks: list[str] = field(default_factory=list)
    appends_outside: bool = False
    overwrites_outside: bool = False
    has_effect: bool = False  # it writes, checks expectations or runs code
    faults: list[Fault] = field(default_factory=list)
    risks: list[Fault] = field(default_factory=list)


def needs(stages: Sequence[StageDocument], values: Values | None = None) -> Needs:
    graph = Graph(stages)
    found = Needs()
    for node in graph.nodes.values():
        if node.stage:
            add_stage(found, node, node.stage, values)
    found.flows, found.faults = flows_of(graph, values), graph.faults
    return found


def add_stage(found: Needs, node: Node, stage: Stage, values: Values | None) -> None:
    settings = node.settings
    if isinstance(stage, Source):
        found.reads_outside |= not any(setting.kind == fields.DATASET_READ for setting in settings)
        found.risks += [replace(risk, stage=node.name) for risk in stage.risks]
    found.reads_outside |= stage.runs_code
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
            found.logstores.append(EventsRead(config.logstore, node.name, "logstore", config))
        except Invalid as error:
            node.add(error.faults)
    keys = {setting: text for setting, text in texts.items() if setting.kind == fields.PARTITION}
    first, last = next(iter(keys.values()), None), next(reversed(keys.values()), None)
    for setting, text in texts.items():
        place = (text, node.name, setting.field)
        if setting.kind == fields.DATASET_READ:
            part = Keys(first, last) if isinstance(stage.config, DatasetPart) and first and last else None
            found.reads.append(DatasetRead(*place, getattr(stage.config, "incremental", False), part))
        elif setting.kind == fields.DATASET_WRITTEN:
            mode = getattr(stage.config, "mode", "snapshot")
            follows_time = mode == "partition" and all(macros.mentions_time(key.text) for key in keys)
            found.writes.append(DatasetWritten(*place, mode, first, follows_time))
            found.uses_logical_time |= follows_time
        elif (listed := list_for(found, setting, values)) is not None:
            listed.append(Need(*place))


def text_of(found: Needs, node: Node, setting: Setting, values: Values | None) -> str:
    used = macros.used_in(setting)
    for function, arguments in used:
        found.uses_logical_time |= function in macros.TIME_FUNCTIONS
        if function == "secret":
            found.secrets.append(Need(arguments[0], node.name, setting.field))
    text = setting.text if used and not values else macros.fill(setting, (values or Values()).lookup)
    if setting.kind == fields.PARTITION and not text:
        raise Invalid(f"The partition key `{setting.text}` is empty.")
    return text


def list_for(found: Needs, setting: Setting, values: Values | None) -> list[Need] | None:
    if setting.kind in (fields.FILES_READ, fields.FILE_WRITTEN) and not values and fields.has_macro(setting.text):
        return found.postponed_reads if setting.kind == fields.FILES_READ else found.postponed_writes
    return {
        fields.FILES_READ: found.files,
        fields.FILE_WRITTEN: found.files_written,
        fields.CONNECTION: found.connections,
        fields.SECRET: found.secrets,
    }.get(setting.kind)
