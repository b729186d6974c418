"""Turns stage documents into a graph, finding the faults that need no engine."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from pydantic import ValidationError

from jobsite.core.faults import Fault, Invalid, did_you_mean, faults_of
from transformations.pipelines import fields, macros, registry
from transformations.pipelines.columns import table_name
from transformations.pipelines.protocol import StageDocument
from transformations.pipelines.stage import Sink, Stage, Wanted

MOST_STAGES = 200
STAGE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}")
ERRORS = ".errors"


@dataclass
class Node:
    name: str
    inputs: list[str]
    stage: Stage | None = None  # None if its type or config is faulty
    stage_class: type[Stage] | None = None
    faults: list[Fault] = field(default_factory=list)

    @property
    def parents(self) -> list[str]:
        return [name.removesuffix(ERRORS) for name in self.inputs]

    @cached_property
    def settings(self) -> list[fields.Setting]:
        return list(fields.settings_of(self.stage.config)) if self.stage else []

    def fault(self, message: str, field: str, hint: str | None = None) -> None:
        self.add([Fault(message, field, hint=hint)])

    def add(self, faults: Iterable[Fault], field: str | None = None) -> None:
        self.faults += [replace(fault, stage=self.name, field=fault.field or field) for fault in faults]


class Graph:
    """`nodes` is in graph order, and otherwise in the order given."""

    def __init__(self, documents: Sequence[StageDocument]) -> None:
        self.own_faults: list[Fault] = []
        self.nodes: dict[str, Node] = {}
        if len(documents) > MOST_STAGES:
            message = f"A pipeline can have {MOST_STAGES} stages, and this one has {len(documents)}."
            self.own_faults.append(Fault(message, "stages", hint="Split it into several jobs."))
            return
        for document in documents:
            self.add(document)
        for node in self.nodes.values():
            self.check_inputs(node)
        self.check_writers()
        self.sort()

    @property
    def faults(self) -> list[Fault]:
        return self.own_faults + [fault for node in self.nodes.values() for fault in node.faults]

    def readers(self, output: str) -> list[Node]:
        return [node for node in self.nodes.values() if output in node.inputs]

    def above(self, names: Iterable[str]) -> set[str]:
        """Those stages, and all that feed them."""
        found = set(names)
        for node in reversed(self.nodes.values()):
            found.update(node.parents if node.name in found else ())
        return found

    def add(self, document: StageDocument) -> None:
        for other in self.nodes.values():
            if other.name.lower() == document.name.lower():
                other.fault(f"Two stages are named `{document.name}`.", "name", "Rename one of them.")
                if other.name == document.name:
                    return
        node = self.nodes[document.name] = Node(document.name, document.inputs)
        if not STAGE_NAME.fullmatch(node.name):
            node.fault(f"`{node.name}` cannot be a stage's name.", "name", "Use up to 64 letters, digits, `_` and `-`.")
        try:
            node.stage_class = registry.stage_class(document.type)
            node.stage = node.stage_class(node.name, node.stage_class.config_type.model_validate(document.config))
        except Invalid as error:
            node.add(error.faults)
        except ValidationError as error:
            node.add(faults_of(error))
        for setting in node.settings:
            try:
                macros.used_in(setting)
            except Invalid as error:
                node.add(error.faults, setting.field)

    def check_inputs(self, node: Node) -> None:
        if node.stage_class:
            check_input_count(node, node.stage_class.min_inputs, node.stage_class.max_inputs)
        if len(node.inputs) > 2 * MOST_STAGES:
            node.fault("This stage has more inputs than a pipeline has outputs.", "inputs")
            node.inputs = []
        if len({table_name(name).lower() for name in node.inputs}) < len(node.inputs):
            node.fault("Two inputs have the same name.", "inputs", "Connect each stage once.")
        for name, parent in zip(node.inputs, node.parents, strict=True):
            if parent not in self.nodes:
                node.fault(f"No stage `{parent}`.", "inputs", did_you_mean(parent, self.nodes))
            elif (kind := self.nodes[parent].stage_class) and issubclass(kind, Sink):
                node.fault(f"`{parent}` is a sink, and has no output.", "inputs", "Connect the stage before it.")
            elif kind and name != parent and not kind.has_error_output:
                node.fault(f"`{parent}` rejects no rows, so it has no error output.", "inputs")

    def check_writers(self) -> None:
        writers: dict[tuple[fields.Kind, str, str | None], str] = {}
        for node in self.nodes.values():
            connection = next((each.text for each in node.settings if each.kind == fields.CONNECTION), None)
            for setting in node.settings:
                if setting.kind not in (fields.DATASET_WRITTEN, fields.FILE_WRITTEN, fields.PATH):
                    continue
                first = writers.setdefault((setting.kind, setting.text, connection), node.name)
                if first != node.name:
                    hint = "Combine the two with a union stage."
                    node.fault(f"`{first}` already writes `{setting.text}`.", setting.field, hint)

    def sort(self) -> None:
        parents = {name: [p for p in node.parents if p in self.nodes] for name, node in self.nodes.items()}
        while True:
            try:
                TopologicalSorter(parents).prepare()
                break
            except CycleError as error:
                cycle = error.args[1]
                path = " → ".join(f"`{name}`" for name in cycle)
                self.nodes[cycle[0]].fault(f"These stages form a cycle: {path}.", "inputs", "Remove one connection.")
                parents[cycle[0]] = []
        ordered: dict[str, Node] = {}

        def place(name: str) -> None:
            if name not in ordered:
                for parent in parents[name]:
                    place(parent)
                ordered[name] = self.nodes[name]

        for name in self.nodes:
            place(name)
        self.nodes = ordered

    def columns_wanted(self, stages: dict[str, Stage]) -> dict[str, Wanted]:
        """For each stage, the columns of its output that anything below it can notice."""
        wanted: dict[str, Wanted] = {}
        needed: dict[str, Wanted] = {}
        for name in reversed(self.nodes):
            asked = [needed[reader.name] for reader in self.readers(name)]
            known = [columns for columns in asked if columns is not None]
            whole = not asked or len(known) < len(asked) or self.readers(name + ERRORS)
            wanted[name] = None if whole else frozenset().union(*known)
            needed[name] = None if self.readers(name + ERRORS) else stages[name].columns_needed(wanted[name])
        return wanted


def check_input_count(node: Node, least: int, most: int | None) -> None:
    count = len(node.inputs)
    if count < least or (most is not None and count > most):
        node.fault(f"This stage takes {input_count(least, most)}, and has {count}.", "inputs")


def input_count(least: int, most: int | None) -> str:
    if most is None:
        return f"{least} or more inputs" if least else "any number of inputs"
    if least != most:
        return f"{least} to {most} inputs"
    return {0: "no input", 1: "one input"}.get(most, f"{most} inputs")
