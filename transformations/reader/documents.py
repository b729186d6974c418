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

from transformations.reader.options import ReadOptions
from transformations.reader.scanner import Scanner
from transformations.reader.shapes import from_json, has_rounded_integers, wider
from transformations.reader.source import (
    SAMPLE_BYTES,
    Piece,
    Reject,
    Rows,
    Source,
    SourceFile,
    crowding,
    occurrences,
    shown,
)

ONE_A_LINE = re.compile(rb"\{[^\n]*\}[ \t\r]*\n\s*\{")


@dataclass
class Shape:
    """The keys and types seen so far in all the JSON files that are read together."""

    type: pa.StructType


class Documents(Source):
    style = "json"

    def __init__(self, file: SourceFile, options: ReadOptions, shape: Shape, lines: bool) -> None:
        super().__init__(file, options)
        self.shape = shape
        start = next(self.text(SAMPLE_BYTES), b"").lstrip()
        lines = ONE_A_LINE.match(start) is not None or (lines and not re.match(rb"\[\s*\{", start))
        self.crowding = crowding(start, b"\n")
        self.detected.format = options.format or ("jsonl" if lines else "json")

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self.shape.type)

    def widen(self, schema: pa.Schema) -> None:
        self.shape.type = wider(self.shape.type, pa.struct(schema))

    def pieces(self, size: int) -> Iterator[Piece]:
        if self.detected.format == "jsonl":
            for line, chunk in self.chunks(size // self.crowding, lambda text: text.rfind(b"\n") + 1, b"\n"):
                yield Piece(len(chunk) * self.crowding, partial(self.load, chunk, range(line, line + len(chunk) + 1)))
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
            if b"\\u" in chunk:
                table.validate(full=True)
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
