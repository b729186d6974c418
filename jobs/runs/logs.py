"""Reading a log of any size in bounded memory, while it is still being written."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jobs.runs import terminal

BLOCK = 256 * 1024
PIECE = 64 * 1024
MAX_QUERY_CHARACTERS = 200
# What is shown of a long line on each side of a match.
_CONTEXT = 160
_INSIDE_A_CHARACTER = re.compile(rb"[\x80-\xbf]{0,3}")


@dataclass(frozen=True)
class Piece:
    """Whole lines, unless one is longer than a piece. The next piece starts at `end`."""

    start: int
    end: int
    text: str
    open_line: str = ""  # Follows `end`, and is read again until it is complete.
    more: bool = False


@dataclass(frozen=True)
class Match:
    line: int
    offset: int
    text: str


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def blocks(path: Path, start: int, end: int) -> Iterator[bytes]:
    if start >= end:
        return
    with path.open("rb") as log:
        log.seek(start)
        while start < end and (block := log.read(min(BLOCK, end - start))):
            start += len(block)
            yield block


def text_blocks(path: Path, start: int, end: int) -> Iterator[str]:
    """Bytes that are not text, and NUL, show as the replacement character."""
    for text in codecs.iterdecode(blocks(path, start, end), "utf-8", errors="replace"):
        yield text.replace("\0", "\ufffd")


def whole_characters_end(path: Path, size: int) -> int:
    """Where to stop reading a log that still grows, so that no character is cut in two."""
    last = _read(path, max(size - 3, 0), size)
    return size - len(last) + _decodable(last)


def piece_from(path: Path, start: int) -> Piece:
    size = size_of(path)
    data = _read(path, start, min(start + PIECE, size))
    length = data.rfind(b"\n") + 1
    if start + PIECE < size:
        length = length or _decodable(data)
        return Piece(start, start + length, _text(data[:length]), more=True)
    return Piece(start, start + length, _text(data[:length]), _text(data[length : _decodable(data)]))


def piece_until(path: Path, end: int) -> Piece:
    end = min(end, size_of(path))
    start = _start_of_piece_until(path, end)
    return Piece(start, end, _text(_read(path, start, end)))


def last_piece(path: Path) -> Piece:
    return piece_from(path, _start_of_piece_until(path, size_of(path)))


def search(path: Path, query: str) -> Iterator[Match]:
    """The lines that hold the text, in upper or lower case. Of a long line, the part around its first match."""
    pattern = re.compile(b"".join(map(_either_case, query)))
    overlap, size = 4 * len(query), size_of(path)
    line, last_match = 1, 0
    for base in range(0, size, BLOCK):
        data = _read(path, base, min(base + BLOCK + overlap, size)).lower()
        counted = position = 0
        while (found := pattern.search(data, position)) and found.start() < BLOCK:
            line += data.count(b"\n", counted, found.start())
            counted = found.start()
            if line != last_match:
                last_match = line
                yield _match(path, line, base + found.start(), base + found.end())
            position = data.find(b"\n", found.start()) + 1 or len(data)
        line += data.count(b"\n", counted, BLOCK)


def _either_case(character: str) -> bytes:
    """For data in which ASCII is already in lower case."""
    cases = {case.encode().lower() for case in (character, character.lower(), character.upper()) if len(case) == 1}
    return b"(?:%s)" % b"|".join(map(re.escape, cases))


def _match(path: Path, line: int, start: int, end: int) -> Match:
    before = re.split(rb"[\r\n]", _read(path, max(start - _CONTEXT, 0), start))[-1]
    before = before[_first_character(before) :]
    rest = re.split(rb"[\r\n]", _read(path, start, end + _CONTEXT))[0]
    return Match(line, start - len(before), terminal.plain(_text(before + rest[: _decodable(rest)])))


def _start_of_piece_until(path: Path, end: int) -> int:
    if end <= PIECE:
        return 0
    data = _read(path, end - PIECE, end)
    # A line that fills most of the piece is shown in part rather than left out.
    return end - PIECE + (data.find(b"\n", 0, PIECE // 2) + 1 or _first_character(data))


def _first_character(data: bytes) -> int:
    inside = _INSIDE_A_CHARACTER.match(data)
    assert inside is not None
    return inside.end()


def _decodable(data: bytes) -> int:
    """Its length without a last character that is incomplete."""
    return codecs.utf_8_decode(data, "replace", False)[1]


def _read(path: Path, start: int, end: int) -> bytes:
    return b"".join(blocks(path, start, end))


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
