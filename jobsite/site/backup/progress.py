import sys
import time
from typing import Self

from jobsite.core.web.display import byte_size

_SHOW_SECONDS = 0.2
_ERASE_LINE = "\r\x1b[K"


class Progress:
    """Counts what has been copied, and on a terminal shows it on one line, which is gone afterwards."""

    def __init__(self, verb: str) -> None:
        self.size = self.files = 0
        self._verb, self._visible, self._due = verb, sys.stderr.isatty(), 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.show("")

    def __str__(self) -> str:
        return f"{byte_size(self.size)}, with {self.files:,} data files"

    def add(self, size: int = 0, files: int = 0) -> None:
        self.size += size
        self.files += files
        if self._visible and time.monotonic() > self._due:
            self._due = time.monotonic() + _SHOW_SECONDS
            self.show(f"{self._verb}: {self}")

    def show(self, text: str) -> None:
        if self._visible:
            print(_ERASE_LINE + text, end="", file=sys.stderr, flush=True)
