"""Finding the records in a JSON document without holding all of it."""

import json
import re
from collections.abc import Iterator

from jobsite.core.faults import Invalid
from transformations.reader.source import SAMPLE_BYTES, Source

SPACE = re.compile(r"\s*")
# An empty array under one of these keys is a page with no records, not a record with an empty list.
WRAPPER_KEYS = ("data", "items", "records", "results", "rows", "value")
DECODER = json.JSONDecoder()


def holds_records(key: str, start: str) -> bool:
    return re.match(r"\[\s*[{\]]" if key in WRAPPER_KEYS else r"\[\s*\{", start) is not None


class Scanner:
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
        arrays = (holds_records(key, json.dumps(value[:1])) for key, value in document.items() if type(value) is list)
        return sum(arrays) == 1 and not self.text[end:].strip()

    def unwrapped(self) -> Iterator[tuple[int, str]]:
        line, wrapped, others = self.line, None, []
        for _ in self.members("}"):
            if self.peek() != '"':
                raise self.fault("Expecting a key in double quotes")
            key = self.value()[1]
            self.expect(":")
            if self.peek() == "[" and len(self.text) - self.at < 1024:
                self.read_more()
            if not holds_records(key[1:-1], self.text[self.at : self.at + 1024]):
                others.append(f"{key}:{self.value()[1]}")
            elif wrapped:
                raise self.fault(f"both {wrapped} and {key} hold records; put each in a file of its own")
            else:
                wrapped = key
                note = f"`{self.source.file.name}`: the rows are the records under `{key[1:-1]}`, without other keys."
                self.source.notes.append(note)
                yield from self.elements()
        if wrapped and self.peek():
            raise self.fault("more follows the document; if each line is a record, set `format` to `jsonl`")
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
