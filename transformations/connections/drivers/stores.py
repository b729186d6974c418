"""Places that hold files."""

import re
import shutil
import uuid
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

SAMPLE_BYTES = 2**20
LARGEST_WORKBOOK_SAMPLE = 32 * 2**20
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Entry:
    name: str
    # Changes when the file does. None where only its content can tell.
    version: str | int | None
    # When it was last written, in seconds since 1970.
    modified: float = 0


class Store(ABC):
    @abstractmethod
    def candidates(self, pattern: str) -> list[Entry]:
        """At least the files that match a path or glob."""

    @abstractmethod
    def fetch(self, entry: Entry, scratch: Path) -> Path:
        """A file on this machine with the entry's content, not to be changed."""

    def sample(self, entry: Entry, scratch: Path) -> tuple[Path, bool] | None:
        """Enough of the file to tell its columns, and whether that is all of it. None if no small part will do."""
        return self.fetch(entry, scratch), True


class RemoteStore(Store):
    @abstractmethod
    def opened(self, entry: Entry) -> AbstractContextManager[BinaryIO]:
        """The file's content, of which any amount may be read."""

    @abstractmethod
    def tail(self, entry: Entry, count: int) -> bytes | None:
        """The file's last bytes, if they can be had without the rest."""

    def fetch(self, entry: Entry, scratch: Path) -> Path:
        # Under that ending the engines can read it as it is.
        file = scratch / (uuid.uuid4().hex + ".parquet" * entry.name.endswith(".parquet"))
        with file.open("wb") as copy:
            self.download(entry, copy)
        return file

    def download(self, entry: Entry, copy: BinaryIO) -> None:
        with self.opened(entry) as content:
            shutil.copyfileobj(content, copy, SAMPLE_BYTES)

    def sample(self, entry: Entry, scratch: Path) -> tuple[Path, bool] | None:
        file = scratch / uuid.uuid4().hex
        with self.opened(entry) as content:
            start = content.read(SAMPLE_BYTES)
            if start.startswith(_WORKBOOKS):
                start += content.read(LARGEST_WORKBOOK_SAMPLE)
            is_whole = not content.read(1)
        if is_whole or not start.startswith((_PARQUET, *_WORKBOOKS)):
            file.write_bytes(start)
            return file, is_whole
        return (file, False) if start.startswith(_PARQUET) and self._copy_schema(entry, file) else None

    def _copy_schema(self, entry: Entry, file: Path) -> bool:
        """A Parquet file ends in its footer, the footer's length and its signature."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        ending = self.tail(entry, 8)
        if not ending or not ending.endswith(_PARQUET):
            return False
        footer = self.tail(entry, int.from_bytes(ending[:4], "little") + 8) or b""
        pq.write_table(pq.read_schema(pa.BufferReader(_PARQUET + footer)).empty_table(), file)
        return True


def fixed_start(pattern: str) -> str:
    """What every path that matches begins with."""
    return re.split(r"[*?\[]", pattern)[0]
