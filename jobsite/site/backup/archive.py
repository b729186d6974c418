"""A backup's file: a tar archive that is written and read in one pass, in flat memory.

Its members are, in order: the manifest, the keys, the database's dump in pieces, the data folder, and the checksums.
"""

import hashlib
import io
import json
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import IO

from pydantic import BaseModel, Field, ValidationError

from jobsite.site.backup.progress import Progress
from jobsite.site.startup import CannotStart

FORMAT = 1
MANIFEST, KEYS, DATABASE, DATA, CHECKSUMS = "manifest.json", "keys.json", "database", "data", "checksums.json"
_END = bytes(2 * tarfile.BLOCKSIZE)
_BLOCK_BYTES = 2**20
# Of a header or a JSON member, which are read into memory.
_MOST_SMALL_BYTES = 2**24


class _AnyManifest(BaseModel):
    """What every format has."""

    format: int = Field(ge=1)
    jobsite_version: str


class Manifest(_AnyManifest):
    taken_at: datetime
    postgres_major: int
    database_schema: str
    migrations: list[tuple[str, str]]


class Keys(BaseModel):
    secret_key: str = Field(min_length=1)
    old_secret_keys: list[str]


class Damaged(CannotStart):
    def __init__(self, cause: object) -> None:
        super().__init__(f"The file is not a whole Jobsite backup: {cause}.")


class _Checksums:
    """One SHA-256 for each name at the top of the archive, over its members' headers and contents."""

    def __init__(self) -> None:
        self._digests: dict[str, hashlib._Hash] = defaultdict(hashlib.sha256)

    def begin(self, header: tarfile.TarInfo) -> "hashlib._Hash":
        digest = self._digests[header.name.partition("/")[0]]
        digest.update(json.dumps([header.name, header.isdir(), header.size, header.mode, header.mtime]).encode())
        return digest

    def so_far(self) -> dict[str, str]:
        return {name: digest.hexdigest() for name, digest in self._digests.items()}


class Writer:
    """`tarfile` would keep every header in memory, and needs to seek."""

    def __init__(self, output: IO[bytes], progress: Progress, manifest: Manifest) -> None:
        self._output, self._progress, self._checksums = output, progress, _Checksums()
        self._time = manifest.taken_at.timestamp()
        self.add_bytes(MANIFEST, manifest.model_dump_json(indent=1).encode())

    def add_bytes(self, name: str, content: bytes) -> None:
        self.add(name, io.BytesIO(content), len(content), 0o600, self._time)

    def add_folder(self, name: str) -> None:
        self.add(name, io.BytesIO(), 0, 0o700, self._time, tarfile.DIRTYPE)

    def add(
        self, name: str, content: IO[bytes], size: int, mode: int, changed_at: float, kind: bytes = tarfile.REGTYPE
    ) -> None:
        header = tarfile.TarInfo(name)
        header.size, header.mode, header.mtime, header.type = size, mode, int(changed_at), kind
        digest = self._checksums.begin(header)
        self._write(header.tobuf())
        while size:
            if not (block := content.read(min(size, _BLOCK_BYTES))):
                raise CannotStart(f"`{name}` became shorter while it was being copied. Try again.")
            digest.update(block)
            self._write(block)
            size -= len(block)
        self._write(bytes(-header.size % tarfile.BLOCKSIZE))

    def finish(self) -> None:
        """Without this, no restore accepts what was written."""
        self.add_bytes(CHECKSUMS, json.dumps(self._checksums.so_far(), indent=1).encode())
        self._write(_END)
        self._output.flush()

    def _write(self, block: bytes) -> None:
        self._output.write(block)
        self._progress.add(size=len(block))


@dataclass(frozen=True)
class Member:
    section: str
    # Below its section. It has no `..`, and no link is ever restored, so it cannot lead outside.
    path: str
    header: tarfile.TarInfo
    blocks: Iterator[bytes]


class _Header(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if not self.isreg() and self.size > _MOST_SMALL_BYTES:
            raise tarfile.ReadError("a header is too long")
        return super()._proc_member(archive)  # type: ignore[misc]


class Reader:
    """The manifest and keys are there at once. Nothing is known to be whole until `members` has ended."""

    def __init__(self, source: IO[bytes], progress: Progress) -> None:
        self._source, self._progress, self._checksums = source, progress, _Checksums()
        with _reading():
            self._archive = tarfile.open(fileobj=source, mode="r|*", bufsize=2**16, tarinfo=_Header)  # noqa: SIM115
            text = self._small(self._next(), MANIFEST)
            if (found := _AnyManifest.model_validate_json(text)).format > FORMAT:
                raise CannotStart(
                    f"The backup is from a newer version of Jobsite, {found.jobsite_version}. Restore it with that."
                )
            self.manifest = Manifest.model_validate_json(text)
            self.keys = Keys.model_validate_json(self._small(self._next(), KEYS))

    def members(self) -> Iterator[Member]:
        with _reading():
            while (header := self._next()).name != CHECKSUMS:
                section, _, path = header.name.partition("/")
                odd = {"", ".", ".."} & set(path.split("/")) or "\0" in path or header.issparse()
                if odd or section not in (DATABASE, DATA) or not (header.isreg() or header.isdir()):
                    raise Damaged(f"it holds {header.name[:200]!r}, which no backup does")
                member = Member(section, path, header, self._blocks(header))
                yield member
                for _unread in member.blocks:
                    pass
                self._progress.add(files=section == DATA and header.isreg())
            found = self._checksums.so_far()
            expected = dict(json.loads(self._small(header, CHECKSUMS)))
        for name in sorted(found.keys() | expected.keys()):
            if found.get(name) != expected.get(name):
                raise Damaged(f"the checksum of `{name}` is wrong")
        # A program that pipes it to us must be able to finish.
        self._source.read(_BLOCK_BYTES)
        self._progress.add(size=len(_END))

    def _next(self) -> tarfile.TarInfo:
        if (header := self._archive.next()) is None:
            raise Damaged("it ends too soon")
        self._archive.members.clear()  # type: ignore[attr-defined]
        self._progress.add(size=header.offset_data - header.offset + -header.size % tarfile.BLOCKSIZE)
        return header

    def _small(self, header: tarfile.TarInfo, name: str) -> bytes:
        if header.name != name or header.size > _MOST_SMALL_BYTES:
            raise Damaged(f"`{name}` is missing")
        return b"".join(self._blocks(header))

    def _blocks(self, header: tarfile.TarInfo) -> Iterator[bytes]:
        digest = self._checksums.begin(header)
        with _reading():
            content = self._archive.extractfile(header) if header.isreg() else None
            while content and (block := content.read(_BLOCK_BYTES)):
                digest.update(block)
                self._progress.add(size=len(block))
                yield block


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        # Its own text would quote the keys.
        raise Damaged("its manifest or keys cannot be read") from error
    except (tarfile.TarError, EOFError, TypeError, ValueError) as error:
        raise Damaged(error) from error
