"""A job's output on its way to the log."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from .launch import MB
from .masks import Masker

_TAIL_BYTES = 4000
_TAIL_LINES = 20
_ROOM_FOR_NOTICES = 200


def _without_links(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)


class Output:
    """Writes output as it comes until the log is nearly full; of the rest, only the end is kept."""

    def __init__(self, log: Path | None, limit: int, masks: Sequence[str]) -> None:
        self._masker = Masker(masks)
        self._file = open(log, "ab", buffering=0, opener=_without_links) if log else None  # noqa: SIM115
        self._end_size = max(1, min(limit // 4, MB))
        used = self._file.tell() if self._file else 0
        self._room = max(0, limit - used - self._end_size - _ROOM_FOR_NOTICES)
        self._end = bytearray()
        self._past_room = 0
        self._tail = b""

    def write(self, chunk: bytes, *, last: bool = False) -> None:
        data = self._masker.feed(chunk, last=last)
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        live, rest = data[: self._room], data[self._room :]
        self._room -= len(live)
        self._append(live)
        if rest and not self._past_room:
            self._append(b"\n[The log is full. The end of the output follows when the process ends.]\n")
        self._past_room += len(rest)
        self._end += rest
        del self._end[: -self._end_size]

    def close(self) -> str:
        """Finish the log, and return the last lines as text."""
        self.write(b"", last=True)
        if left_out := self._past_room - len(self._end):
            self._append(f"[Log truncated: {left_out:,} bytes are left out here.]\n".encode())
        self._append(bytes(self._end))
        if self._file:
            self._file.close()
        lines = self._tail.replace(b"\0", b"\xff").decode(errors="replace").rstrip().splitlines()
        return "\n".join(lines[-_TAIL_LINES:])

    def _append(self, data: bytes) -> None:
        if self._file and data:
            # A full disk costs the log, not the run.
            with contextlib.suppress(OSError):
                self._file.write(data)
