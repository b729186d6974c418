"""What Delta Lake and Iceberg tables have in common."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import pyarrow as pa

from jobsite.core.faults import Invalid, Refusal
from jobsite.core.storage import sync
from transformations.connections.drivers import NoSuchTable
from transformations.connections.drivers.folder import Folder
from transformations.connections.drivers.lake_formats import FORMATS
from transformations.reader.options import ReadOptions
from transformations.reader.parquet import Parquet
from transformations.reader.shapes import LISTS, portable
from transformations.reader.source import SourceFile

if TYPE_CHECKING:
    from transformations.connections.drivers.lake_loads import Changes
    from transformations.connections.drivers.s3 import Bucket

BATCH_ROWS = 131_072


class Overtaken(Exception):
    """Another writer has committed since the table was opened. Nothing was changed."""


@dataclass(frozen=True)
class NewTable:
    schema: pa.Schema
    partition_by: list[str]


class LakeTable(ABC):
    format: ClassVar[str]
    # Its columns in its library's own types, as `refresh` last found them. None if it is not there.
    stored: pa.Schema | None

    def __init__(self, store: "Folder | Bucket", path: str) -> None:
        self.store, self.path, self.label = store, path, FORMATS[self.format].label
        # Either library would ask a metadata service for what the connection does not give.
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        if isinstance(store, Folder):
            self.location = str(store.root / path)
            if not store.holds(store.root / path):
                raise Invalid(f"`{path}` leads out of the folder, through a link.", "table")
        else:
            self.location = f"{store.settings.address}/{path}"
        if found := re.search("[#?%]", self.location):
            raise Invalid(f"A table's whole path cannot hold `{found[0]}`, as it is written as a URL.", "table")

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """The libraries have no one class for their errors."""
        try:
            yield
        except (Refusal, Overtaken):
            raise
        except Exception as error:
            text = " ".join(re.sub(r"\x1b\[[\d;]*m|↳", "", str(error)).split())[:500].rstrip(".")
            raise Invalid(f"{self.label} says of `{self.path}`: {text or type(error).__name__}.", "table") from None

    def signs(self, format: str) -> list[str]:
        """The names of the files that show a table of that format."""
        folder, _, pattern = f"{self.path}/{FORMATS[format].sign}".rpartition("/")
        found = (entry.name.rpartition("/") for entry in self.store.candidates(f"{escape(folder)}/*"))
        return [name for parent, _, name in found if parent == folder and fnmatchcase(name, pattern)]

    def refresh(self) -> None:
        # The store's own errors say more than a library's, and come sooner.
        signs, self.stored = self.signs(self.format), None
        if signs:
            with self.explaining():
                self.stored = self.load(signs)
            return
        for format, other in FORMATS.items():
            if format != self.format and self.signs(format):
                raise Invalid(
                    f"`{self.path}` is a table of {other.label}.", "table", hint="Use a stage for that format."
                )

    @property
    def schema(self) -> pa.Schema:
        """As the engines get it."""
        if self.stored is None:
            raise NoSuchTable(f"There is no {self.label} table at `{self.path}`.", "table")
        return pa.schema((field.name, plain(field.type)) for field in self.stored)

    def tables(self, names: list[str], limit: int | None = None) -> Iterator[pa.Table]:
        """Those columns of its rows, a part at a time. There is at least one part."""
        schema, count = pa.schema(map(self.schema.field, names)), 0
        yield schema.empty_table()
        with self.explaining():
            for batch in self.scan(names):
                yield pa.table(batch).select(names).slice(0, limit and limit - count).cast(schema)
                count += len(batch)
                if limit and count >= limit:
                    return

    def whole_files(self, scratch: Path) -> list[Path]:
        """Its data files on this machine, if they are its rows and the engines can read them as they are."""
        if not (names := self.plain_files()):
            return []
        present = {entry.name: entry for entry in self.store.candidates(f"{escape(self.path)}/*")}
        wanted, files = [present.get(f"{self.path}/{name}") for name in names], []
        for entry in wanted:
            if entry is None:
                return []
            file = Parquet(SourceFile(self.store.fetch(entry, scratch), entry.name), ReadOptions())
            if not (file.is_ready() and file.schema == self.schema):
                return []
            files.append(file.file.path)
        return files

    def plain_files(self) -> list[str]:
        """Their names in its folder, unless the metadata adds to what they hold or takes from it."""
        return []

    def make_durable(self, since: float) -> None:
        """Neither library syncs what it writes to a folder."""
        if isinstance(self.store, Folder):
            for folder, _, names in os.walk(self.location):
                if os.path.getmtime(folder) >= since - 1:  # noqa: PTH204
                    files = [Path(folder, name) for name in names]
                    for path in [*files, Path(folder), Path(folder).parent]:
                        _sync_if_new(path, since - 1)

    def check_target(self) -> None:
        self.store.check_target(f"{self.path}/")

    def check_partitions(self, changes: "Changes", of_new_table: list[str]) -> None:  # noqa: B027
        """Raises if a value would not come back from its partition as it was."""

    @abstractmethod
    def load(self, signs: list[str]) -> pa.Schema:
        """Pin its newest version."""

    @abstractmethod
    def scan(self, names: list[str]) -> Iterator[pa.RecordBatch]: ...

    @abstractmethod
    def stored_type(self, type: pa.DataType) -> pa.DataType:
        """What a new table makes of a column."""

    @abstractmethod
    def write(self, changes: "Changes", new: NewTable | None) -> None:
        """In one commit. Raises Overtaken if that has to be worked out again."""


def plain(type: pa.DataType) -> pa.DataType:
    """The engines' type for it. Unlike files, tables tell times with a zone from those without."""
    if pa.types.is_timestamp(type):
        return pa.timestamp("us", type.tz and "UTC")
    if pa.types.is_struct(type):
        return pa.struct((field.name, plain(field.type)) for field in type)
    if pa.types.is_map(type):
        return pa.map_(plain(type.key_type), plain(type.item_type))
    return pa.list_(plain(type.value_type)) if isinstance(type, LISTS) else portable(type)


def _sync_if_new(path: Path, since: float) -> None:
    # Another writer's draft may be gone by now.
    with suppress(FileNotFoundError):
        if path.stat().st_mtime >= since:
            sync(path)
