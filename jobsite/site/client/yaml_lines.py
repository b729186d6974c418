"""YAML as plain values, each with its line.

Only what JSON would take for a number, a truth value or null is one. So `no`, `06:30`, `01220` and dates stay text.
"""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_DEPTH = 50
# Of one file, with its aliases written out. A value counts for its characters and a little more.
MAX_SIZE = 32 * 2**20
_VALUE_SIZE = 16
# Each costs another reading of the file.
_MOST_SYNTAX_ERRORS = 10
# In place of a blanked object. No site accepts it as one.
UNREADABLE = "(unreadable)"
_KEY = re.compile(rb"""( *)(["']?[\w.-]+["']?):(?=\s|$)""")

NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,999})(\.[0-9]+)?([eE][-+]?[0-9]+)?\Z")
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_QUOTE = "Indent with spaces, not tabs or no-break spaces. Quote a value that starts with `*` or holds `: ` or `{`."


class Unreadable(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True)
class Node:
    """`parts` are a mapping's or list's nodes by key or index. Those of a mapping have the line of their key."""

    value: Any
    line: int
    parts: dict[str, "Node"] = field(default_factory=dict)
    size: int = _VALUE_SIZE
    depth: int = 0
    is_block: bool = False
    text: str = ""
    """A single value as it was written: `1.10`, not 1.1."""


def read_documents(content: bytes, problems: list[Unreadable]) -> list[Node]:
    """Those that are not empty. What is wrong is added to `problems`; an object with bad syntax is `UNREADABLE`."""
    documents: list[Node] = []
    rest, syntax_errors = content, 0
    while True:
        found: list[Unreadable] = []
        try:
            documents = _Reader(rest, found).documents()
        except Unreadable as problem:
            # Later, it may only be that an anchor was blanked.
            found += [] if syntax_errors else [problem]
        except yaml.MarkedYAMLError as error:
            problems.append(_syntax_problem(error))
            syntax_errors += 1
            if syntax_errors < _MOST_SYNTAX_ERRORS and (rest := without_object_at(rest, _blamed_line(error))):
                continue
        except yaml.reader.ReaderError as error:
            line = rest.count(b"\n", 0, error.position) + 1
            found.append(Unreadable(line, f"This is not UTF-8 text: {error.reason}. Save the file as UTF-8."))
        problems += found
        return documents


def _syntax_problem(error: yaml.MarkedYAMLError) -> Unreadable:
    mark, start = error.problem_mark, error.context_mark
    assert mark is not None
    since = f" ({error.context} from line {start.line + 1})" if start and start.line != mark.line else ""
    return Unreadable(mark.line + 1, f"This is not valid YAML: {error.problem}{since}. {_QUOTE}")


def _blamed_line(error: yaml.MarkedYAMLError) -> int:
    """A bracket or quote that is left open shows only further down."""
    is_left_open = re.search("flow|quoted|simple key", error.context or "")
    mark = (is_left_open and error.context_mark) or error.problem_mark
    return mark.line if mark else 0


class _Reader:
    def __init__(self, content: bytes, problems: list[Unreadable]) -> None:
        self._events = yaml.parse(content, yaml.CSafeLoader)
        self._problems = problems
        self._anchors: dict[str, Node] = {}
        self._size = 0

    def documents(self) -> list[Node]:
        starts = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        return [node for event in starts if (node := self._node(event, 0)).value is not None]

    def _node(self, event: Any, depth: int) -> Node:
        line, before = event.start_mark.line + 1, self._size
        if isinstance(event, yaml.AliasEvent):
            if not (node := self._anchors.get(str(event.anchor))):
                raise Unreadable(line, f"No anchor `&{event.anchor}` is defined above. Put text with a `*` in quotes.")
            self._count(line, node.size, depth + node.depth)
            return Node(node.value, line, node.parts, node.size, node.depth, text=node.text)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            self._problems.append(Unreadable(line, f"The tag `{event.tag}` means nothing here. Put text in quotes."))
        self._count(line, _VALUE_SIZE + len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(self._scalar(event, line), line, is_block=event.style == "|", text=event.value)
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            parts = self._items(depth + 1) if is_list else self._pairs(depth + 1)
            values = {key: part.value for key, part in parts.items()}
            node = Node(list(values.values()) if is_list else values, line, parts)
            node.depth = 1 + max((part.depth for part in parts.values()), default=0)
        node.size = self._size - before
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _count(self, line: int, size: int, depth: int) -> None:
        self._size += size
        if self._size > MAX_SIZE:
            raise Unreadable(line, f"With its aliases written out, the file is larger than {MAX_SIZE >> 20} MB.")
        if depth > MAX_DEPTH:
            raise Unreadable(line, f"Values are nested more than {MAX_DEPTH} deep.")

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> Any:
        text = event.value
        if "\0" in text:
            self._problems.append(Unreadable(line, "Text cannot contain a NUL character."))
        if event.style or event.tag:
            return text
        if not (number := NUMBER.match(text)):
            return _WORDS.get(text, text)
        if not (number[2] or number[3]):
            return int(text)
        if math.isinf(float(text)):
            self._problems.append(Unreadable(line, f"`{text[:80]}` is too large a number. Put text in quotes."))
        return float(text)

    def _items(self, depth: int) -> dict[str, Node]:
        items: dict[str, Node] = {}
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items[str(len(items))] = self._node(event, depth)
        return items

    def _pairs(self, depth: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            line = self._node(key, depth).line
            if not isinstance(key, yaml.ScalarEvent):
                raise Unreadable(line, "A key must be plain text. Put a value that starts with `{` in quotes.")
            node = self._node(next(self._events), depth)
            node.line = line
            if key.value == "<<" and not key.style:
                merged = _merged(node) | merged
            elif first := own.get(key.value):
                self._problems.append(Unreadable(line, f"`{key.value}` is given twice, first on line {first.line}."))
            else:
                own[key.value] = node
        return merged | own


def _merged(node: Node) -> dict[str, Node]:
    """Of several mappings, the first one wins."""
    sources = list(node.parts.values()) if isinstance(node.value, list) else [node]
    if not all(isinstance(source.value, dict) for source in sources):
        raise Unreadable(node.line, "`<<` takes a mapping, such as `*defaults`, or a list of them.")
    return {key: part for source in reversed(sources) for key, part in source.parts.items()}


def without_object_at(content: bytes, line: int) -> bytes:
    """With every line where it was. Empty if that line, counted from 0, is in no object that is left to blank."""
    lines = content.splitlines()
    keys = [(number, key) for number, text in enumerate(lines) if (key := _KEY.match(text))]
    section = max((number for number, key in keys if number <= line and not key[1]), default=len(lines))
    inside = [(number, key) for number, key in keys if number > section]
    if not inside or inside[0][0] > line:
        return b""
    indent = inside[0][1][1]
    start, key = [(number, key) for number, key in inside if number <= line and key[1] == indent][-1]
    ends = [number for number, key in inside if number > line and key[1] in (indent, b"")]
    ends += [number for number, text in enumerate(lines) if number > line and text.startswith(b"---")]
    end = min(ends, default=len(lines))
    blanked = [*lines[:start], key[0] + b" " + UNREADABLE.encode(), *[b""] * (end - start - 1), *lines[end:]]
    return b"" if blanked == lines else b"\n".join(blanked) + b"\n"
