"""What every format gives the reader: a file's rows in pieces that can be loaded side by side."""

import codecs
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipInfo

import numpy as np
import pyarrow as pa

from jobsite.core.faults import Invalid
from transformations.reader import archives, code_pages
from transformations.reader.options import ReadOptions

SAMPLE_BYTES = 128 * 1024
SAMPLE_ROWS = 1000
LONGEST_ROW = 64 * 2**20
MOST_COLUMNS = 20_000
# How much of what stands before a byte helps to tell its code page.
BYTES_BEFORE = 32

# Each row's line and text. Worked out on demand, as only a rejected row needs them.
Places = Callable[[], Sequence[tuple[int, str]]]


@dataclass(frozen=True)
class SourceFile:
    path: Path
    name: str  # What messages call it; it also gives the extension.
    member: ZipInfo | None = None  # Which file it is in the zip archive at `path`.


class Reject(NamedTuple):
    """A row that cannot be read, and the option that might cure it."""

    file: str
    line: int
    reason: str
    text: str
    option: str

    def __str__(self) -> str:
        return f"`{self.file}`, line {self.line}: {self.reason}"


@dataclass
class Rows:
    table: pa.Table
    places: Places
    rejects: list[Reject] = field(default_factory=list)
    remarks: Counter[str] = field(default_factory=Counter)


class Piece(NamedTuple):
    size: int
    # Takes the columns that are wanted, and may return more.
    load: Callable[[Collection[str]], Rows]


class Source(ABC):
    """One opened file. Files of the same `style` are taken to spell their values alike."""

    style: str
    schema: pa.Schema
    # Whether its text may stand for numbers and booleans, as opposed to a format with types of its own.
    untyped = False

    def __init__(self, file: SourceFile, options: ReadOptions) -> None:
        self.file = file
        self.options = options
        self.encoding = options.encoding
        self.seen_bytes = bytes(range(128))  # Those that the encoding has been chosen for.
        self.detected = ReadOptions()
        self.notes: list[str] = []
        self.unnamed: set[str] = set()
        # In lower case, the columns whose numbers are shown as percentages.
        self.percentages: set[str] = set()
        # Of a workbook whose sheet was not given.
        self.other_sheets: list[str] = []
        # Rows that only the end of the file shows to be no data. Pieces that were loaded before still have them.
        self.subtotals: frozenset[tuple[str, ...]] = frozenset()

    @abstractmethod
    def pieces(self, size: int) -> Iterator[Piece]:
        """The whole file, in pieces of about `size` bytes."""

    def sample(self) -> Rows:
        for piece in self.pieces(SAMPLE_BYTES):
            return piece.load(self.schema.names)
        return Rows(self.schema.empty_table(), list)

    def widen(self, schema: pa.Schema) -> None:  # noqa: B027
        """Take in the columns that a piece turned out to have, where the format does not declare them."""

    def text(self, size: int) -> Iterator[bytes]:
        """The file as UTF-8, in blocks that may end anywhere between two characters."""
        decoder, line = None, 1
        self.detected.encoding = self.encoding or "utf-8"
        with opened(self.file) as stream:
            while True:
                first = stream.tell() == 0
                text = block = stream.read(size)
                # ASCII reads alike in every code page, so the choice waits for other bytes, and for as long as
                # only those have been seen that several code pages share.
                if self.encoding in (None, code_pages.WESTERN) and not self.options.encoding:
                    unseen = b"" if block.isascii() else block.translate(None, self.seen_bytes)
                    if (is_wide := first and b"\0" in block) or unseen:
                        start = 0 if is_wide else max(0, block.index(unseen[:1]) - BYTES_BEFORE)
                        text = block = block + stream.read(4096)
                        self.choose_encoding(block[start:])
                        self.seen_bytes += bytes(set(unseen))
                if self.encoding:
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    try:
                        text = decoder.decode(block, final=not block).encode()
                    except UnicodeError as error:
                        line += block.count(b"\n", 0, getattr(error, "start", 0))
                        message = f"`{self.file.name}`, line {line}: this is not `{self.encoding}` text."
                        raise Invalid(message, "encoding", hint="Set `encoding` to the one it was saved in.") from None
                if not block:
                    return
                line += occurrences(text, b"\n")
                yield text.removeprefix(codecs.BOM_UTF8) if first else text

    def choose_encoding(self, text: bytes) -> None:
        found = code_pages.encoding_of(text, self.file.name)
        if self.encoding not in (None, found):
            raise code_pages.in_doubt(text[: code_pages.JUDGED_BYTES], self.file.name, [code_pages.WESTERN, found])
        if not self.encoding and not found.startswith("utf"):
            example = re.search(r"\w*[^\0-\x7f]\w*", text[: 2 * BYTES_BEFORE].decode(found, "ignore"))
            self.notes.append(
                f"`{self.file.name}` is not UTF-8. It is read as `{found}`, which gives "
                f"{shown(example[0] if example else '')}. Set `encoding` if letters look wrong."
            )
        self.encoding = self.detected.encoding = found

    def chunks(self, size: int, end_of_rows: Callable[[bytes], int], newline: bytes) -> Iterator[tuple[int, bytes]]:
        """The text in runs of whole rows, each with the number of its first line."""
        line, blocks, held, enough = 1, [], 0, size // 8
        for block in self.text(size):
            blocks.append(block)
            if (held := held + len(block)) < enough:
                continue
            text = b"".join(blocks)
            if end := end_of_rows(text):
                yield line, (chunk := text[:end])
                line += occurrences(chunk, newline)
            blocks, held = [text[end:]], held - end
            self.check_row_length(held, line)
            # Waiting for twice as much keeps the search for the end of a long row linear.
            enough = max(size // 8, min(2 * held, LONGEST_ROW + 1))
        if held:
            yield line, b"".join(blocks)

    def check_row_length(self, length: int, line: int) -> None:
        if length > LONGEST_ROW:
            message = f"`{self.file.name}`, line {line}: the row is longer than {LONGEST_ROW >> 20} MB."
            raise Invalid(message, "format", hint="Check the format, and look for a quote that is never closed.")


def opened(file: SourceFile) -> AbstractContextManager[BufferedIOBase]:
    return archives.unpacked(file.path, file.name, file.member)


def unzipped(file: SourceFile, pattern: str | None) -> list[SourceFile]:
    members = archives.members_of(file.path, file.name, pattern)
    return [SourceFile(file.path, f"{file.name}/{each.filename}", each) for each in members] if members else [file]


def occurrences(data: bytes, byte: bytes) -> int:
    """Like `bytes.count`, but faster, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


def crowding(sample: bytes, newline: bytes) -> int:
    """How many times more memory than usual a piece of such text can take, because its rows are so short."""
    return 1 + 64 * sample.count(newline) // (len(sample) + 64)


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise Invalid(f"The table has {columns:,} columns; at most {MOST_COLUMNS:,} can be read.", "format")


def unique_names(names: Sequence[str]) -> list[str]:
    """Names that an engine can tell apart, which it does without regard to case."""
    given = {name.lower() for name in names}
    taken: dict[str, str] = {}
    copies: Counter[str] = Counter()
    for position, written in enumerate(names, 1):
        name = stem = written or f"column_{position}"
        while name.lower() in taken or (name != written and name.lower() in given):
            copies[stem] += 1
            name = f"{stem}_{copies[stem] + 1}"
        taken[name.lower()] = name
    return list(taken.values())


def shown(value: object) -> str:
    text = str(value)
    return f"`{text[:60]}…`" if len(text) > 60 else f"`{text}`"
