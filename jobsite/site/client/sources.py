"""Many files as one body for `apply`, and the way back from a fault to its file and line."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from jobsite.site.client import CommandFailed
from jobsite.site.client.variables import Filler
from jobsite.site.client.yaml_lines import MAX_SIZE, UNREADABLE, Node, Unreadable, read_documents

_ENDINGS = (".yaml", ".yml")
# Elsewhere `${env:NAME}` is text, as in a script.
_SECTIONS_WITH_ENVIRONMENT = ("secrets", "channels", "connections")


class Problem(NamedTuple):
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.file else self.message


class Sources:
    def __init__(self, paths: Sequence[str], variables: Sequence[str] = (), *, reads_environment: bool = True) -> None:
        self.body: dict[str, Any] = {}
        self.problems: list[Problem] = []
        self.project: str | None = None
        self.is_whole = True
        """False if something could not be read, so that what names it would seem wrong too."""
        self._unreadable: set[str] = set()
        self._places: dict[str, tuple[str, Node]] = {}
        self._fillers: dict[str, Filler] = {}
        values = self._variables(variables)
        for file, document in self._documents(paths, but=variables):
            self._fillers.setdefault(file, Filler(values, partial(self._note, file), reads_environment))
            self._add_document(file, document)

    def _documents(self, paths: Sequence[str], but: Sequence[str] = ()) -> Iterator[tuple[str, Node]]:
        for file, content in _contents(paths, {Path(path).resolve() for path in but}):
            unreadable: list[Unreadable] = []
            documents = read_documents(content, unreadable)
            self.problems += [Problem(file, problem.line, str(problem)) for problem in unreadable]
            self.is_whole &= bool(documents) or not unreadable
            yield from ((file, document) for document in documents)

    def _variables(self, paths: Sequence[str]) -> dict[str, Node]:
        """Of several files, the last one wins."""
        values: dict[str, Node] = {}
        for file, document in self._documents(paths):
            if not isinstance(document.value, dict):
                self._refuse(file, document, "A file of variables maps names to values, as in `bucket: sales-staging`.")
            values |= document.parts
        self.is_whole &= not self.problems
        return values

    def _note(self, file: str, line: int, message: str) -> None:
        if (problem := Problem(file, line, message)) not in self.problems:
            self.problems.append(problem)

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

    def follows_from_a_problem(self, fault: Mapping[str, str]) -> bool:
        """It is about what could not be read or filled in, or misses something that such an object may define."""
        file, line = self.place_of(fault)
        is_inside = not self._unreadable.isdisjoint(_beginnings(fault.get("field", "")))
        is_inside |= file in self._fillers and line in self._fillers[file].guessed
        return is_inside or (bool(self._unreadable) and fault["message"].startswith("There is no "))

    def _add_document(self, file: str, document: Node) -> None:
        if not isinstance(document.value, dict):
            self._refuse(file, document, "A document is a mapping, with keys such as `project` and `jobs`.")
            return
        for key, node in document.parts.items():
            if key.startswith("x-") or node.value is None:
                continue
            node = self._fillers[file].filled(node, environment=key in _SECTIONS_WITH_ENVIRONMENT)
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
                entries[name] = {} if node.value is None and key != "git" else node.value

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


def _contents(paths: Sequence[str], left_out: set[Path]) -> Iterator[tuple[str, bytes]]:
    if "-" in paths:
        yield _bounded("(standard input)", sys.stdin.buffer)
    try:
        files = {file.resolve(): file for path in paths if path != "-" for file in _files_at(Path(path))}
        for file in (file for resolved, file in files.items() if resolved not in left_out):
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
