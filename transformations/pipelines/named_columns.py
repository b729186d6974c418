"""Which of a source's columns the stages below it ask for by name, as opposed to passing them on."""

import re
from collections.abc import Sequence
from functools import cached_property

from transformations.pipelines.columns import table_name
from transformations.pipelines.fields import Setting
from transformations.pipelines.graph import Graph, Node
from transformations.pipelines.protocol import StageDocument

CODE = ("sql-expression", "sql-query", "python", "spl")


class NamedColumns:
    def __init__(self, stages: Sequence[StageDocument], source: str) -> None:
        self.stages, self.source = stages, source

    @cached_property
    def below(self) -> list[Node]:
        found: dict[str, Node] = {}
        for node in Graph(self.stages).nodes.values():
            if any(parent == self.source or parent in found for parent in node.parents):
                found[node.name] = node
        return list(found.values())

    def __contains__(self, column: str) -> bool:
        """`column` is in lower case."""
        # A join puts its second input's name before a column whose own is taken.
        prefixes = (re.escape(table_name(name).lower()) for node in self.below for name in node.inputs[1:])
        name = "".join(f"(?:{prefix}_)?" for prefix in reversed(list(prefixes))) + re.escape(column)
        return any(is_named_in(setting, name) for node in self.below for setting in node.settings)


def is_named_in(setting: Setting, name: str) -> bool:
    text, widget = setting.text.lower(), setting.kind.widget
    if widget in CODE:
        return bool(re.search(rf"(?<!\w){name}(?!\w)", text))
    return widget in ("column", "columns") and setting.location[0] != "drop" and bool(re.fullmatch(name, text))
