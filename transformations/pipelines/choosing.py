"""The parameters that choose which rows reach a stage. A position holds only for the values that they had."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from jobsite.core.faults import Invalid
from transformations.pipelines import fields, macros, sql_text
from transformations.pipelines.clauses import CONDITIONS, Clause, clauses_of, name_in
from transformations.pipelines.fields import Setting
from transformations.pipelines.graph import Graph, Node
from transformations.pipelines.stage import Sink, Source
from transformations.pipelines.stages.sql import FormulaConfig

# Of a transform, beside SQL.
_CHOOSING_SETTINGS = ("limit", "ranges", "rule")
# A position knows each file by its path, and a table is part of the source's identity.
_KNOWN_TO_POSITIONS = (*macros.GLOBS, fields.URL, fields.TABLE, fields.LOGSTORE_READ)


@dataclass
class _Choices:
    params: set[str] = field(default_factory=set)
    columns: dict[str, set[str]] = field(default_factory=dict)
    """Parameters that so far only fill a column, by its name."""

    def behind(self, token: str) -> set[str]:
        return _params_in(token) | self.columns.get(name_in(token), set())

    def fill(self, column: str, params: set[str]) -> None:
        if params:
            self.columns[column] = self.columns.get(column, set()) | params

    def follow(self, clauses: list[Clause], within: str) -> set[str]:
        """Gives those that go into the value of the bracket that has these clauses."""
        value: set[str] = set()
        # The columns of a query are made of those of the tables that it names later.
        for clause in sorted(clauses, key=lambda clause: clause.keyword not in ("with", "from", "join")):
            keyword = clause.keyword or within
            if keyword in CONDITIONS:
                self.params.update(*map(self.behind, clause.tokens()))
            elif keyword in ("with", "from", "join", "semi", "anti"):
                for part in clause.parts:
                    if isinstance(part, str):
                        self.params |= _params_in(part)
                    else:
                        self.follow(part, keyword)
            else:
                value |= self._follow_items(clause)
        return value

    def _follow_items(self, clause: Clause) -> set[str]:
        """An item's last word is its name."""
        of_all, of_item, name = set[str](), set[str](), ""
        for part in [*clause.parts, ","]:
            if part == ",":
                self.fill(name if clause.keyword == "select" else "", of_item)
                of_all, of_item, name = of_all | of_item, set(), ""
            elif isinstance(part, str):
                of_item, name = of_item | self.behind(part), name_in(part)
            else:
                of_item |= self.follow(part, "select")
        self.columns.pop("", None)
        return of_all


def choosing_params(graph: Graph, sink: str, incremental: set[str]) -> set[str]:
    """`incremental` are the stages that keep a position. What code does with a parameter cannot be seen."""
    choices, above = _Choices(), graph.above([sink])
    nodes = [node for node in graph.nodes.values() if node.name in above and not isinstance(node.stage, Sink)]
    if any(_params_in(setting.text) for node in nodes for setting in node.settings):
        for node in nodes:
            for setting in node.settings:
                _follow(choices, node, setting, node.name in incremental)
    return choices.params


def _follow(choices: _Choices, node: Node, setting: Setting, keeps_position: bool) -> None:
    if node.stage and isinstance(node.stage.config, FormulaConfig) and setting.kind == fields.EXPRESSION:
        column = node.stage.config.columns[int(setting.location[1])]
        choices.fill(column.name.lower(), choices.follow(clauses_of(setting.text), "select"))
    elif setting.kind in macros.SQL:
        choices.follow(clauses_of(setting.text), "where")
    elif isinstance(node.stage, Source):
        if not (keeps_position and (setting.kind in _KNOWN_TO_POSITIONS or setting.field == "look_back")):
            choices.params |= _params_in(setting.text)
    elif setting.location[0] in _CHOOSING_SETTINGS:
        choices.params |= _params_in(setting.text)


def _params_in(text: str) -> set[str]:
    return {arguments[0] for function, arguments in _macros_in(text) if function == "param"}


def _macros_in(text: str) -> Iterator[tuple[str, list[str]]]:
    for found in re.finditer(sql_text.MACRO, text):
        with suppress(Invalid):
            if found["macro"]:
                yield macros.parse(found["macro"])
