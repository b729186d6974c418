"""Many files as one body for `apply`, and the way back from a fault to its file and line."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from jobsite.site.client import CommandFailed
from jobsite.site.client.yaml_lines import MAX_SIZE, UNREADABLE, Node, Unreadable, read_documents

_ENDINGS = (".yaml", ".yml")
# Elsewhere `${env:NAME}` is text, as in a script.
_SECTIONS_WITH_VARIABLES = ("secrets", "channels", "connections")
_VARIABLE = re.compile(r"\$\{env:(\w+)\}")


class Problem(NamedTuple):
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.file else self.message


class Sources:
    def __init__(self, paths: Sequence[str]) -> None:
        self.body: dict[str, Any] = {}
        self.problems: list[Problem] = []
        self.project: str | None = None
        self.is_whole = True
        """False if something could not be read, so that what names it would seem wrong too."""
        self._unreadable: set[str] = set()
        self._places: dict[str, tuple[str, Node]] = {}
        for file, content in _contents(paths):
            unreadable: list[Unreadable] = []
            documents = read_documents(content, unreadable)
            self.problems += [Problem(file, problem.line, str(problem)) for problem in unreadable]
            self.is_whole &= bool(documents) or not unreadable
            for document in documents:
                self._add_document(file, document)

    def place_of(self, fault: Mapping[str, str]) -> tuple[str, int]:
        """As near to its field as the files go."""
        field = fault.get("field", "")
        if not (start := max(filter(self._places.__contains__, _beginnings(field)), key=len, default="")):
            return "", 0
        file, node = self._places[start]
        keys = field[len(start) + 1 :].split(".")
        stages = node.parts["stages"].parts.values() if "stages" in node.parts else ()
        for stage in stages:
            if "name" in stage.parts and stage.parts["name"].value == fault.get("stage"):
                node, keys = stage, keys if keys[0] in stage.parts else ["config", *keys]
        for key in keys:
            if key not in node.parts:
                break
            node = node.parts[key]
        return file, _line_within(node, fault["message"])

    def follows_from_bad_syntax(self, fault: Mapping[str, str]) -> bool:
        """It is about an object that could not be read, or misses something that such an object may define."""
        is_inside = not self._unreadable.isdisjoint(_beginnings(fault.get("field", "")))
        return is_inside or (bool(self._unreadable) and fault["message"].startswith("There is no "))

    def _add_document(self, file: str, document: Node) -> None:
        if not isinstance(document.value, dict):
            self._refuse(file, document, "A document is a mapping, with keys such as `project` and `jobs`.")
            return
        for key, node in document.parts.items():
            if key.startswith("x-") or node.value is None:
                continue
            self._places.setdefault(key, (file, node))
            self._unreadable |= {f"{key}.{name}" for name, part in node.parts.items() if part.value == UNREADABLE}
            if key == "project":
                self._add_project(file, node)
            elif isinstance(node.value, dict):
                self._add_section(file, key, node)
            else:
                self._refuse(file, node, f"`{key}` is not a section that maps names to objects, as `jobs` does.")

    def _add_section(self, file: str, key: str, section: Node) -> None:
        entries = self.body.setdefault(key, {})
        for name, node in section.parts.items():
            if self._claim(f"{key}.{name}", file, node):
                value = self._filled(file, node) if key in _SECTIONS_WITH_VARIABLES else node.value
                entries[name] = {} if value is None else value

    def _add_project(self, file: str, node: Node) -> None:
        name = node.value.get("name") if isinstance(node.value, dict) else node.value
        if isinstance(node.value, dict) and self._claim("project.", file, node):
            self.body["project"], self._places["project"] = node.value, (file, node)
        if name is None:
            return
        if self.project not in (None, str(name)):
            self._refuse(file, node, f"Other files are for the project `{self.project}`. Apply one project at a time.")
        self.project = self.project or str(name)

    def _claim(self, field: str, file: str, node: Node) -> bool:
        first_file, first = self._places.setdefault(field, (file, node))
        if first is not node:
            message = f"`{field.rstrip('.')}` is given twice, first at {first_file}:{first.line}."
            self.problems.append(Problem(file, node.line, message))
        return first is node

    def _filled(self, file: str, node: Node) -> Any:
        if isinstance(node.value, dict):
            return {key: self._filled(file, part) for key, part in node.parts.items()}
        if isinstance(node.value, list):
            return [self._filled(file, part) for part in node.parts.values()]
        if not isinstance(node.value, str):
            return node.value
        # CI systems give a secret that was never defined as an empty variable.
        if unset := [name for name in _VARIABLE.findall(node.value) if not os.environ.get(name)]:
            self.problems.append(Problem(file, node.line, f"The environment variable `{unset[0]}` is not set."))
            return None
        return _VARIABLE.sub(lambda found: os.environ[found[1]], node.value)

    def _refuse(self, file: str, node: Node, message: str) -> None:
        self.problems.append(Problem(file, node.line, message))
        self.is_whole = False


def _beginnings(field: str) -> Iterator[str]:
    return (field[: dot.start()] for dot in re.finditer(r"\.|$", field))


def _line_within(node: Node, message: str) -> int:
    """The line of code, or the item of a list, that the message speaks of."""
    if node.is_block and (line := re.match(r"Line (\d+)", message)):
        return node.line + int(line[1])
    items = node.parts.values() if isinstance(node.value, list) else ()
    return next((item.line for item in items if f"`{item.value}`" in message), node.line)


def _contents(paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    if "-" in paths:
        yield _bounded("(standard input)", sys.stdin.buffer)
    try:
        files = {file.resolve(): file for path in paths if path != "-" for file in _files_at(Path(path))}
        for file in files.values():
            with file.open("rb") as content:
                yield _bounded(str(file), content)
    except OSError as error:
        raise CommandFailed(f"Cannot read `{error.filename}`: {error.strerror}.") from None


def _bounded(name: str, file: BinaryIO) -> tuple[str, bytes]:
    if len(content := file.read(MAX_SIZE + 1)) > MAX_SIZE:
        raise CommandFailed(f"`{name}` is larger than {MAX_SIZE >> 20} MB.")
    return name, content


def _files_at(path: Path) -> Iterator[Path]:
    """A folder that cannot be listed is an error, or `--prune` would remove what it holds."""
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(".") and (entry.is_dir() or entry.suffix.lower() in _ENDINGS):
            yield from _files_at(entry)
