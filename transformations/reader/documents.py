"""JSON and JSON lines. Arrow parses the pieces that have a known shape, and Python's `json` the others."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.json

from jobsite.core.faults import Invalid
from transformations.reader.options import ReadOptions
from transformations.reader.shapes import from_json, has_rounded_integers, wider
from transformations.reader.source import SAMPLE_BYTES, Piece, Reject, Rows, Source, SourceFile, occurrences, shown

SPACE = re.compile(r"\s*")
RECORDS = re.compile(r"\[\s*\{")
DECODER = json.JSONDecoder()


@dataclass
class Shape:
    """The keys and types seen so far in all the JSON files that are read together."""

    type: pa.StructType


class Documents(Source):
    style = "json"

    def __init__(self, file: SourceFile, options: ReadOptions, shape: Shape, lines: bool) -> None:
        super().__init__(file, options)
        self.shape = shape
        self.detected.format = "jsonl" if lines or (not options.format and self.has_lines()) else "json"

    @property
    def schema(self) -> pa.Schema:  # type: ignore[override]
        return pa.schema(self.shape.type)

    def widen(self, schema: pa.Schema) -> None:
        self.shape.type = wider(self.shape.type, pa.struct(schema))

    def has_lines(self) -> bool:
        return re.match(rb"\s*\{[^\n]*\}\s*\n\s*\S", next(self.text(SAMPLE_BYTES), b"")) is not None

    def pieces(self, size: int) -> Iterator[Piece]:
        if self.detected.format == "jsonl":
            for line, chunk in self.chunks(size, lambda text: text.rfind(b"\n") + 1, b"\n"):
                yield Piece(len(chunk), partial(self.load, chunk, range(line, line + len(chunk) + 1)))
            return
        lines, texts, length = [], [], 0
        for line, text in Scanner(self, size).records():
            lines.append(line)
            texts.append(text.replace("\n", " ").encode())
            if (length := length + len(text)) >= size:
                yield Piece(length, partial(self.load, b"\n".join(texts), lines))
                lines, texts, length = [], [], 0
        if texts:
            yield Piece(length, partial(self.load, b"\n".join(texts), lines))

    def load(self, chunk: bytes, lines: Sequence[int], columns: Collection[str]) -> Rows:
        known = self.shape.type
        with suppress(pa.ArrowException):
            table = pyarrow.json.read_json(
                pa.BufferReader(chunk),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(chunk) + 1),
                pyarrow.json.ParseOptions(pa.schema(known), unexpected_field_behavior="error"),
            )
            one_a_line = len(table) == occurrences(chunk.rstrip(), b"\n") + 1
            if one_a_line and not any(has_rounded_integers(column.combine_chunks()) for column in table.columns):
                return Rows(table, lambda: self.by_line(chunk, lines, known).places())
        return self.by_line(chunk, lines, known)

    def by_line(self, chunk: bytes, lines: Sequence[int], known: pa.StructType) -> Rows:
        records, places, rejects = [], [], []
        for line, text in zip(lines, chunk.decode().split("\n"), strict=False):
            if not (text := text.strip()):
                continue
            try:
                records.append(record_of(text))
                places.append((line, text))
            except (ValueError, RecursionError) as error:
                reason = f"This is not a JSON record: {getattr(error, 'msg', error)}."
                rejects.append(Reject(self.file.name, line, reason, text, "format"))
        rows = from_json(records, known)
        return Rows(pa.Table.from_struct_array(rows), lambda: places, rejects)


def record_of(text: str) -> dict[str, Any]:
    record = STRICT_DECODER.decode(text)
    if not isinstance(record, dict):
        raise ValueError(f"{shown(text)} is not an object")
    if "\\ud" in text or "\\uD" in text:
        # Half of a surrogate pair is valid JSON but no text.
        json.dumps(record, ensure_ascii=False).encode()
    return record


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return record


STRICT_DECODER = json.JSONDecoder(object_pairs_hook=without_repeats)


class Scanner:
    """Finds the records of a JSON document without holding all of it."""

    def __init__(self, source: Source, size: int) -> None:
        self.source = source
        self.blocks = source.text(max(size, SAMPLE_BYTES))
        self.text, self.at, self.line = "", 0, 1

    def records(self) -> Iterator[tuple[int, str]]:
        if self.peek() == "{" and self.may_wrap_records():
            yield from self.unwrapped()
        while first := self.peek():
            yield from self.elements() if first == "[" else [self.value()]

    def may_wrap_records(self) -> bool:
        self.read_more()
        try:
            document, end = DECODER.raw_decode(self.text, self.at)
        except (ValueError, RecursionError):
            return True
        arrays = [value for value in document.values() if isinstance(value, list) and value[:1]]
        return sum(isinstance(array[0], dict) for array in arrays) == 1 and not self.text[end:].strip()

    def unwrapped(self) -> Iterator[tuple[int, str]]:
        line, wrapped, others = self.line, None, []
        for _ in self.members("}"):
            key = self.value()[1]
            self.expect(":")
            if self.peek() == "[" and len(self.text) - self.at < 1024:
                self.read_more()
            if not RECORDS.match(self.text, self.at):
                others.append(f"{key}:{self.value()[1]}")
            elif wrapped:
                raise self.fault(f"both {wrapped} and {key} hold records; put each in a file of its own")
            else:
                wrapped = key
                note = f"`{self.source.file.name}`: the rows are the records under `{key[1:-1]}`, without other keys."
                self.source.notes.append(note)
                yield from self.elements()
        if not wrapped:
            yield line, f"{{{','.join(others)}}}"

    def elements(self) -> Iterator[tuple[int, str]]:
        return (self.value() for _ in self.members("]"))

    def members(self, closing: str) -> Iterator[None]:
        self.advance(self.at + 1)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.expect(",")
        self.advance(self.at + 1)

    def value(self) -> tuple[int, str]:
        self.peek()
        while True:
            try:
                end = DECODER.raw_decode(self.text, self.at)[1]
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self.text) - 16 or error.msg.startswith("Unterminated")
                if cut_short and self.read_more():
                    continue
                self.advance(error.pos)
                raise self.fault(error.msg) from None
            except (ValueError, RecursionError) as error:
                raise self.fault(str(error)) from None
            # A number at the end of the text may go on in the next block.
            if end < len(self.text) - 2 or not self.read_more():
                found = self.line, self.text[self.at : end]
                self.advance(end)
                return found

    def expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self.fault(f"Expecting `{mark}`" if self.peek() else "the file ends too soon")
        self.advance(self.at + 1)

    def peek(self) -> str:
        while True:
            self.advance(SPACE.match(self.text, self.at).end())  # type: ignore[union-attr]
            if self.at < len(self.text) or not self.read_more():
                return self.text[self.at : self.at + 1]

    def advance(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def read_more(self) -> bool:
        """At least double what is held, so that a long value is not parsed again for every block."""
        held, more = len(self.text) - self.at, b""
        self.source.check_row_length(held, self.line)
        while len(more) <= held and (block := next(self.blocks, None)) is not None:
            more += block
        if more:
            self.text, self.at = self.text[self.at :] + more.decode(), 0
        return bool(more)

    def fault(self, cause: str) -> Invalid:
        return Invalid(f"`{self.source.file.name}`, line {self.line}: this cannot be read as JSON: {cause}.", "format")
