"""`${var:NAME}` and `${env:NAME}` in a project's files."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from jobsite.site.client.yaml_lines import Node

NAME = r"[A-Za-z_][\w-]*"
# With a second `$` before it, it is text.
_VARIABLE = re.compile(rf"(\$?)(\$\{{var:({NAME})\}})")
_ENVIRONMENT = re.compile(r"\$\{env:(\w+)\}")


def with_variables_escaped(text: str) -> str:
    return _VARIABLE.sub(r"$\g<0>", text)


@dataclass
class Filler:
    """For the nodes of one file."""

    values: dict[str, Node]
    complain: Callable[[int, str], None]
    reads_environment: bool = True
    guessed: set[int] = field(default_factory=set)
    """The lines that have a stand-in, if the environment is not read."""

    def filled(self, node: Node, *, environment: bool) -> Node:
        node = self._mapped(node, self._with_variables, self._text_with_variables)
        return self._from_environment(node) if environment else node

    def _with_variables(self, node: Node) -> Node:
        """One that is a whole value keeps its type."""
        whole = _VARIABLE.fullmatch(node.value)
        if whole and not whole[1] and (value := self._value(whole[3], node.line)):
            return value
        return node if whole and not whole[1] else _as(node, self._text_with_variables(node.value, node.line))

    def _text_with_variables(self, text: str, line: int) -> str:
        def text_of(found: re.Match[str]) -> str:
            if found[1] or not (value := self._value(found[3], line)):
                return found[2]
            if isinstance(value.value, dict | list):
                self.complain(line, f"The variable `{found[3]}` holds several values, so it cannot be part of a text.")
            return value.text

        return _VARIABLE.sub(text_of, text)

    def _value(self, name: str, line: int) -> Node | None:
        if name in self.values:
            return self._from_environment(_on_line(self.values[name], line))
        close = get_close_matches(name, self.values, 1)
        hint = (
            f"Did you mean `{close[0]}`?"
            if close
            else f"Give it with --vars, or write `$${{var:{name}}}` for the text."
        )
        self.complain(line, f"There is no variable `{name}`. {hint}")
        self.guessed.add(line)
        return None

    def _from_environment(self, node: Node) -> Node:
        return self._mapped(node, self._with_environment, lambda key, _: key)

    def _with_environment(self, node: Node) -> Node:
        if not (names := _ENVIRONMENT.findall(node.value)):
            return node
        if not self.reads_environment:
            self.guessed.add(node.line)
            return _as(node, _ENVIRONMENT.sub("1", node.value))
        # CI systems give a secret that was never defined as an empty variable.
        if unset := [name for name in names if not os.environ.get(name)]:
            self.complain(node.line, f"The environment variable `{unset[0]}` is not set.")
            return replace(node, value=None, text="")
        return _as(node, _ENVIRONMENT.sub(lambda found: os.environ[found[1]], node.value))

    def _mapped(self, node: Node, change: Callable[[Node], Node], rename: Callable[[str, int], str]) -> Node:
        """With each text that may hold a macro changed, and each key renamed."""
        if not node.parts:
            return change(node) if isinstance(node.value, str) and "${" in node.value else node
        parts: dict[str, Node] = {}
        for key, part in node.parts.items():
            if (new := rename(key, part.line)) in parts:
                self.complain(part.line, f"`{new}` is given twice, first on line {parts[new].line}.")
            parts[new] = self._mapped(part, change, rename)
        values = {key: part.value for key, part in parts.items()}
        return replace(node, value=values if isinstance(node.value, dict) else list(values.values()), parts=parts)


def _as(node: Node, text: str) -> Node:
    return replace(node, value=text, text=text)


def _on_line(node: Node, line: int) -> Node:
    return replace(
        node, line=line, is_block=False, parts={key: _on_line(part, line) for key, part in node.parts.items()}
    )
