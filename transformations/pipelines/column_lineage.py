"""What each column of a pipeline is made from, by its stages' settings alone. All names are in lower case."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from transformations import sql_lineage
from transformations.pipelines import fields
from transformations.pipelines.columns import table_name
from transformations.pipelines.graph import ERRORS, Graph, Node
from transformations.pipelines.protocol import StageDocument
from transformations.pipelines.stage import Sink

# A source's key and its column; or `HIDDEN` and the name of the stage whose code made it.
Origins = frozenset[tuple[str, str]]
HIDDEN = ""
_KEEP_THEIR_COLUMNS = ("filter", "sort", "deduplicate", "fill_nulls", "drop_nulls", "expect")


@dataclass
class Frame:
    columns: dict[str, Origins] = field(default_factory=dict)
    others: Callable[[str], Origins] | None = None
    """For any further column, unless all are known."""

    @classmethod
    def of_source(cls, key: str, names: Iterable[str]) -> "Frame":
        columns = {name.lower(): frozenset([(key, name.lower())]) for name in names}
        return cls(columns, None if columns else lambda name: frozenset([(key, name)]))

    @classmethod
    def hidden_by(cls, stage: str) -> "Frame":
        return cls({}, lambda _: frozenset([(HIDDEN, stage)]))

    def of(self, name: str) -> Origins:
        if (name := name.lower()) in self.columns:
            return self.columns[name]
        return self.others(name) if self.others else frozenset()


@dataclass
class Trace:
    outputs: dict[str, Frame] = field(default_factory=dict)
    """By sink."""
    named: set[tuple[str, str]] = field(default_factory=set)
    """The sources' columns that it cannot do without."""
    given_to_code: set[tuple[str, str]] = field(default_factory=set)

    def query(self, sql: str, dialect: str, tables: Mapping[str, Frame], stage: str) -> Frame:
        if not (traced := sql_lineage.trace(sql, dialect, {name: list(each.columns) for name, each in tables.items()})):
            return self.hide(tables.values(), stage)
        self.named.update(*(tables[table].of(column) for table, column in traced.named))
        return Frame({name: _joined(tables[t].of(c) for t, c in found) for name, found in traced.columns.items()})

    def hide(self, frames: Iterable[Frame], stage: str) -> Frame:
        self.given_to_code.update(*(origins for frame in frames for origins in frame.columns.values()))
        return Frame.hidden_by(stage)


def trace_pipeline(stages: Sequence[StageDocument], source: Callable[[Node, Trace], Frame]) -> Trace:
    trace, frames = Trace(), dict[str, Frame]()
    for node in Graph(stages).nodes.values():
        inputs = {name: frames.get(name, Frame.hidden_by(name)) for name in node.inputs}
        if not node.stage or not inputs:
            frames[node.name] = source(node, trace) if node.stage else Frame.hidden_by(node.name)
            continue
        first, config = next(iter(inputs.values())), node.stage.config
        for setting in node.settings:
            if setting.kind.widget == "column":
                frame = [*inputs.values()][-1] if setting.kind.role == "second-input" else first
                trace.named |= frame.of(setting.text)
            elif setting.kind == fields.EXPRESSION and node.stage.type_name != "formula":
                _expression(trace, setting.text, first, node.name)
        if isinstance(node.stage, Sink):
            trace.outputs[node.name] = first
            # What is added to must get the same columns again.
            if getattr(config, "mode", "snapshot") != "snapshot":
                trace.named.update(*first.columns.values())
        frames[node.name + ERRORS] = first
        frames[node.name] = _after(trace, node.stage.type_name, config, node.name, inputs)
    return trace


def _after(trace: Trace, kind: str, config: Any, stage: str, inputs: dict[str, Frame]) -> Frame:
    first = next(iter(inputs.values()))
    if kind in _KEEP_THEIR_COLUMNS or stage in trace.outputs:
        return first
    if kind == "sql":
        return trace.query(config.query, "spark", {table_name(name): each for name, each in inputs.items()}, stage)
    if kind == "formula":
        made = Frame(dict(first.columns), first.others)
        for each in config.columns:
            made.columns[each.name.lower()] = _expression(trace, each.expression, made, stage)
        return made
    if kind == "join":
        return _join(trace, config, inputs)
    if kind == "union":
        names = dict.fromkeys(name for frame in inputs.values() for name in frame.columns)
        whole = Frame({}, lambda name: _joined(frame.of(name) for frame in inputs.values()))
        if not config.allow_missing:
            trace.named.update(*map(whole.of, names))
        is_open = any(frame.others for frame in inputs.values())
        return Frame({name: whole.of(name) for name in names}, whole.others if is_open else None)
    return _OF_ONE[kind](config, first) if kind in _OF_ONE else trace.hide(inputs.values(), stage)


def _expression(trace: Trace, sql: str, frame: Frame, stage: str) -> Origins:
    return trace.query(f"select ({sql}\n) as made from given", "spark", {"given": frame}, stage).of("made")


def _select(config: Any, frame: Frame) -> Frame:
    chosen = {(each.name or each.column).lower(): frame.of(each.column) for each in config.columns}
    if config.columns and not (config.keep_others or config.drop):
        return Frame(chosen)
    gone = {name.lower() for name in (*config.drop, *(each.column for each in config.columns))}
    return Frame({name: found for name, found in frame.columns.items() if name not in gone} | chosen, frame.others)


def _date_format(config: Any, frame: Frame) -> Frame:
    return Frame(frame.columns | {(config.name or config.column).lower(): frame.of(config.column)}, frame.others)


def _aggregate(config: Any, frame: Frame) -> Frame:
    made = {name.lower(): frame.of(name) for name in config.group_by}
    for each in config.measures:
        name = each.name or "_".join(filter(None, [each.function, each.column]))
        made[name.lower()] = frame.of(each.column) if each.column else frozenset()
    return Frame(made)


def _pivot(config: Any, frame: Frame) -> Frame:
    cells = _joined(frame.of(name) for name in (config.column, config.value) if name)
    return Frame({name.lower(): frame.of(name) for name in config.group_by}, lambda _: cells)


def _flatten(config: Any, frame: Frame) -> Frame:
    nested = frame.of(config.column)
    return Frame(dict(frame.columns), lambda name: nested | (frame.others(name) if frame.others else frozenset()))


def _join(trace: Trace, config: Any, inputs: dict[str, Frame]) -> Frame:
    (_, left), *_, (right_name, right) = [*inputs.items()] * 2
    trace.named.update(*(right.of(key.right or key.left) for key in config.keys))
    if config.how in ("semi", "anti"):
        return left
    merged = {key.left.lower() for key in config.keys if (key.right or key.left).lower() == key.left.lower()}
    made = dict(left.columns) | {name: left.of(name) | right.of(name) for name in merged}
    for name, origins in right.columns.items():
        if name not in merged:
            made[f"{table_name(right_name)}_{name}".lower() if name in left.columns else name] = origins
    sides = [frame.others for frame in (left, right) if frame.others]
    return Frame(made, (lambda name: _joined(side(name) for side in sides)) if sides else None)


def _joined(origins: Iterable[Origins]) -> Origins:
    return frozenset().union(*origins)


_OF_ONE: dict[str, Callable[[Any, Frame], Frame]] = {
    "select": _select,
    "date_format": _date_format,
    "aggregate": _aggregate,
    "pivot": _pivot,
    "flatten_json": _flatten,
}
