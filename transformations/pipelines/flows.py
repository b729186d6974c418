"""A job's incremental sources and the sinks that they feed, each by what it is and not by its name."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from jobsite.core.faults import Fault
from transformations.pipelines import fields, macros
from transformations.pipelines.choosing import choosing_params
from transformations.pipelines.fields import Setting
from transformations.pipelines.graph import Graph, Node
from transformations.pipelines.macros import Values
from transformations.pipelines.stage import Sink, Source
from transformations.pipelines.totals import totalling_stage

Effect = Literal["append", "upsert", "replace", "partition"]
TARGETS = (fields.TABLE, fields.PATH, fields.FILE_WRITTEN, fields.URL)
ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)
_TOTAL_ALL = "Read all rows, or append the new ones to a dataset and total that in another job."


@dataclass(frozen=True)
class Place:
    """Where rows come from or go to. The platform puts the server in place of its connection's name."""

    kind: str
    """`dataset`, `logstore` or a stage's type."""
    subject: tuple[str, ...]
    connection: str | None = None


@dataclass(frozen=True)
class Inflow:
    name: str
    """Of its position: the stage, unless it reads a dataset or belongs to a code job."""
    place: Place
    detail: str = ""
    """Tells apart two that read the same place."""
    knows_its_losses: bool = False
    """It can tell whether it still has all that it gave."""
    follows_changes: bool = False
    """The user has said that rows may go from the sinks when they change or go here."""

    @classmethod
    def of_dataset(cls, reference: str, when_changed: str) -> "Inflow":
        place = Place("dataset", (reference,))
        return cls(f"dataset {reference}", place, knows_its_losses=True, follows_changes=when_changed == "start_over")

    @classmethod
    def of_logstore(cls, name: str, reference: str) -> "Inflow":
        return cls(name, Place("logstore", (reference,)), knows_its_losses=True)


@dataclass(frozen=True)
class Outflow:
    name: str
    """Its stage, or a code job's dataset."""
    place: Place
    sources: frozenset[str]
    effect: Effect
    latest_only: bool | None
    """None if it has no such setting."""
    dated_target: str = ""
    """What this run replaces, where that moves with the logical time."""
    is_stage: bool = True
    params: dict[str, str] = field(default_factory=dict)
    """The values of those that choose its rows."""
    totalled_by: str = ""
    """For an upsert, a stage above it that totals only the new rows."""
    is_series: bool = False
    """Its table's name moves with the logical time."""

    @classmethod
    def of_dataset(cls, name: str, dataset: str, sources: frozenset[str], config: Any, is_stage: bool) -> "Outflow":
        mode = getattr(config, "mode", "snapshot")
        effect: Any = {"snapshot": "replace", "merge": "upsert"}.get(mode, mode)
        latest_only = getattr(config, "latest_only", None)
        return cls(name, Place("dataset", (dataset,)), sources, effect, latest_only, is_stage=is_stage)

    @property
    def is_outside(self) -> bool:
        return self.place.kind != "dataset"

    @property
    def label(self) -> str:
        return f"`{self.place.subject[0] if self.place.subject else self.name}`"

    def fault(self, message: str, field: str, hint: str) -> Fault:
        return Fault(message, field, self.name, hint) if self.is_stage else Fault(message, "outputs", hint=hint)


@dataclass
class Flows:
    sources: dict[str, Inflow] = field(default_factory=dict)
    sinks: list[Outflow] = field(default_factory=list)
    """Only those that one of the sources feeds."""
    are_separable: bool = True
    """False for code, which cannot give one sink everything and another only what is new."""

    def datasets_among(self, names: set[str]) -> set[str]:
        """The references of those sources that are datasets."""
        places = [self.sources[name].place for name in names]
        return {place.subject[0] for place in places if place.kind == "dataset"}

    @property
    def faults(self) -> Iterator[Fault]:
        for sink in self.sinks:
            if sink.effect == "partition":
                yield sink.fault(
                    f"The job reads only what is new, so a second run under one partition key of {sink.label} "
                    "would replace the rows of the first.",
                    "dataset",
                    "Write it with the mode `append`, or read the whole partition's rows in every run.",
                )
            elif sink.effect == "replace" and sink.latest_only is False and not sink.dated_target:
                yield sink.fault(
                    f"The job reads only what is new, so {sink.label} would keep only the last run's rows.",
                    "latest_only",
                    f"{_cure(sink)} If only the last run's rows are meant, set `latest_only`.",
                )
            elif sink.totalled_by and sink.latest_only is False:
                hint = f"{_TOTAL_ALL} If no key comes in two runs, or the last run's are meant, set `latest_only`."
                yield sink.fault(_partial_totals(sink), "latest_only", hint)

    @property
    def risks(self) -> Iterator[Fault]:
        for sink in self.sinks:
            if sink.effect == "replace" and sink.latest_only is not False:
                message = f"The job reads only what is new, and each run replaces the earlier rows in {sink.label}."
                yield sink.fault(message, "latest_only", f"{_cure(sink)} Then leave `latest_only` out.")
            elif sink.totalled_by:
                yield sink.fault(_partial_totals(sink), "latest_only", _TOTAL_ALL)
        for source in self.sources.values():
            fed = [sink for sink in self.sinks if source.name in sink.sources and not sink.is_outside]
            if source.follows_changes and (labels := [sink.label for sink in fed if sink.effect == "append"]):
                name = source.name.rpartition(" ")[2]
                message = f"If what `{name}` has given is replaced, those rows are dropped from {labels[0]} unasked."
                yield Fault(message, hint="Set `when_changed` to `ask`.")


def _partial_totals(sink: Outflow) -> str:
    return (
        f"The job reads only what is new, so `{sink.totalled_by}` totals only one run's rows, "
        f"and those totals replace a key's earlier ones in {sink.label}."
    )


def _cure(sink: Outflow) -> str:
    if sink.place.kind == "write_file":
        return "To keep them all, put the logical time in the file's name, or append to a dataset."
    merges = sink.place.kind in ("dataset", "write_delta", "write_iceberg")
    return f"To keep them all, use the mode `append` or `{'merge' if merges else 'upsert'}`."


def flows_of(graph: Graph, values: Values | None) -> Flows:
    flows, fed_by, incremental = Flows(), dict[str, frozenset[str]](), set[str]()
    for node in graph.nodes.values():
        fed_by[node.name] = frozenset().union(*(fed_by.get(parent, ()) for parent in node.parents))
        if isinstance(node.stage, Source) and (source := _inflow(node, node.stage, None if node.faults else values)):
            flows.sources[source.name], fed_by[node.name] = source, frozenset([source.name])
            incremental.add(node.name)
        elif isinstance(node.stage, Sink) and fed_by[node.name] and not node.faults:
            sink, given = _outflow(node, node.stage, fed_by[node.name], values), (values and values.params) or {}
            choosing = choosing_params(graph, node.name, incremental) if given else set()
            params = {name: macros.as_text(given[name]) for name in choosing & given.keys()}
            totalled_by = totalling_stage(graph, node, incremental) if sink.effect == "upsert" else ""
            flows.sinks.append(replace(sink, params=params, totalled_by=totalled_by))
    return flows


def _inflow(node: Node, stage: Source, values: Values | None) -> Inflow | None:
    when_changed = getattr(stage.config, "when_changed", "ask")
    if datasets := _texts(node, fields.DATASET_READ):
        return Inflow.of_dataset(datasets[0], when_changed) if getattr(stage.config, "incremental", False) else None
    if not stage.keeps_position:
        return None
    if logstores := _texts(node, fields.LOGSTORE_READ):
        return Inflow.of_logstore(node.name, logstores[0])
    # A query counts as it is written, whatever its macros stand for.
    subject = (*_texts(node, fields.TABLE, values=values), *stage.subject)
    place = Place(stage.type_name, subject, *_texts(node, fields.CONNECTION)[:1])
    detail = stage.config.model_dump_json(exclude={"connection"}, exclude_defaults=True)
    return Inflow(node.name, place, detail, stage.knows_its_losses, when_changed == "start_over")


def _outflow(node: Node, stage: Sink, sources: frozenset[str], values: Values | None) -> Outflow:
    if datasets := _texts(node, fields.DATASET_WRITTEN):
        return Outflow.of_dataset(node.name, datasets[0], sources, stage.config, is_stage=True)
    effect: Effect = "replace" if stage.replaces else "upsert" if stage.repeatable else "append"
    # A name that moves with the time or a parameter is one series of files. A table by parameter is another table.
    timeless = values and replace(values, logical_time=ANY_TIME, timezone="UTC", period="", start_before=lambda: None)
    subject = _texts(node, fields.TABLE, values=timeless) or _texts(node, *TARGETS)
    place = Place(stage.type_name, subject, *_texts(node, fields.CONNECTION)[:1])
    is_dated = stage.replaces and not stage.overwrites
    target = " where ".join(_texts(node, *TARGETS, *macros.DIALECTS, values=values)) if is_dated else ""
    latest_only, is_series = (
        getattr(stage.config, "latest_only", None),
        any(map(macros.mentions_time, _texts(node, *TARGETS))),
    )
    return Outflow(node.name, place, sources, effect, latest_only, target, is_series=is_series)


def _texts(node: Node, *kinds: fields.Kind, values: Values | None = None) -> tuple[str, ...]:
    def text(setting: Setting) -> str:
        return macros.fill(setting, values.lookup) if values else setting.text

    return tuple(text(setting) for setting in node.settings if setting.kind in kinds)
