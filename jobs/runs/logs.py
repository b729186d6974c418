"""Reading a log of any size in bounded memory, while it is still being written."""

import codecs
from collections.abc import Iterator
from pathlib import Path

BLOCK = 256 * 1024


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
