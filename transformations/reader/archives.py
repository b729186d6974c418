"""Compressed files and zip archives, which are known by their first bytes."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import pyarrow as pa

from jobsite.core.faults import Invalid

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
CODECS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda stream: pa.CompressedInputStream(Borrowed(stream), "zstd"),
}
SUFFIX = re.compile(r"\.(gz|bz2|xz|zst|zstd)$")
NOT_READ = {"tar": rb"(?s).{257}ustar[ \0]", "7z": rb"7z\xbc\xaf\x27\x1c", "rar": rb"Rar!\x1a\x07"}
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml"}
# What a Mac or Windows adds to a folder.
CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.[^./]|Thumbs\.db$|desktop\.ini$)|/$")
# A file may unpack to this many bytes, and so many more for each of its own.
FREE_BYTES = 64 * 2**20
MOST_SWELLING = 500


def members_of(path: Path, name: str, pattern: str | None) -> list[ZipInfo] | None:
    """The files to read in a zip archive. None for any other file, and for a workbook, which is a zip archive too."""
    with readable(name), path.open("rb") as stream:
        if not stream.read(4).startswith(ZIP):
            return None
    try:
        archive = archive_at(path)
    except (BadZipFile, NotImplementedError, ValueError):
        if re.search(r"\.(xls[xmb]?|ods)$", name.lower()):
            return None
        raise Invalid(f"`{name}` cannot be read: the zip archive is cut off or damaged.") from None
    if WORKBOOK_PARTS & set(archive.namelist()):
        return None
    files = sorted((each for each in archive.infolist() if not CLUTTER.search(each.filename)), key=lambda m: m.filename)
    if not files:
        raise Invalid(f"`{name}` holds no file.")
    chosen = [each for each in files if pattern in (None, each.filename) or fnmatchcase(each.filename, pattern or "")]
    listed = ", ".join(f"`{each.filename}`" for each in files[:5]) + " and more" * (len(files) > 5)
    if not chosen:
        raise Invalid(f"No file in `{name}` matches `{pattern}`.", "member", hint=f"It holds {listed}.")
    if len(chosen) > 1 and not pattern:
        hint = "Set `member` to one of them, or to a pattern such as `*.csv` to read several as one table."
        raise Invalid(f"`{name}` holds {len(files):,} files: {listed}.", "member", hint=hint)
    if any(each.flag_bits & 1 for each in chosen):
        raise Invalid(f"`{name}` has a password.", hint="Pack it again without one.")
    check_size(sum(each.file_size for each in chosen), path.stat().st_size, name)
    return chosen


def archive_at(path: Path) -> ZipFile:
    found = path.stat()
    return _archive(path, found.st_ino, found.st_mtime_ns, found.st_size)


@lru_cache(1)
def _archive(path: Path, *version: int) -> ZipFile:
    """Kept open, or its list of files would be read again for each of them."""
    return ZipFile(path)


def check_size(unpacked: int, packed: int, name: str) -> None:
    if unpacked > FREE_BYTES + MOST_SWELLING * packed:
        message = f"`{name}` unpacks to more than {MOST_SWELLING} times its size, which a table hardly does."
        raise Invalid(message, hint="If it is one, unpack it first.")


@contextmanager
def unpacked(path: Path, name: str, member: ZipInfo | None) -> Iterator[io.BufferedIOBase]:
    with readable(name), ExitStack() as stack:
        stream: Any = stack.enter_context(archive_at(path).open(member) if member else path.open("rb"))
        start = stream.peek(16)
        if codec := next((codec for signature, codec in CODECS.items() if re.match(signature, start)), None):
            stream = stack.enter_context(io.BufferedReader(Unpacker(stream, codec, path.stat().st_size, name)))
        if kind := next((kind for kind, mark in NOT_READ.items() if re.match(mark, stream.peek(512))), None):
            hint = "Unpack it first, or use zip, gzip, bzip2, xz or zstd."
            raise Invalid(f"`{name}` is a {kind} archive, which is not read.", hint=hint)
        yield stream


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile, NotImplementedError) as error:
        raise Invalid(f"`{name}` cannot be read: {getattr(error, 'strerror', None) or error}.") from None


class Borrowed(io.RawIOBase):
    """A stream for Arrow, which closes whatever it has read."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self.stream.read(size)


class Unpacker(io.RawIOBase):
    """Counts what comes out. To seek backwards, as readers of Parquet and workbooks do, it starts again."""

    def __init__(self, packed: IO[bytes], codec: Callable[[Any], Any], size: int, name: str) -> None:
        self.packed, self.codec, self.size, self.name = packed, codec, size, name
        self.stream, self.position = codec(packed), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.position

    def readinto(self, buffer: Any) -> int:
        count: int = self.stream.readinto(buffer)
        self.position += count
        check_size(self.position, self.size, self.name)
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        while whence == io.SEEK_END and self.read(2**20):
            pass
        target = offset if whence == io.SEEK_SET else self.position + offset
        if target < self.position:
            self.packed.seek(0)
            self.stream, self.position = self.codec(self.packed), 0
        while self.position < target and self.read(min(target - self.position, 2**20)):
            pass
        return self.position
