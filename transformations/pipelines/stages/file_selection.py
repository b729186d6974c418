"""Finding the files that a source names, wherever they are, and bringing them to the reader."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from jobsite.core.faults import Invalid
from transformations.connections.drivers.http import WebServer
from transformations.connections.drivers.settings import STORES
from transformations.connections.drivers.stores import Entry, RemoteStore, Store
from transformations.pipelines import paths
from transformations.pipelines.protocol import FileSupply
from transformations.pipelines.stage import Postponed
from transformations.pipelines.stages.connection_drivers import driver
from transformations.pipelines.stages.copies import digest_of

if TYPE_CHECKING:
    from transformations.pipelines.context import Context
    from transformations.pipelines.stages.files import FileChoice
    from transformations.reader.files import SourceFile

DOWNLOADS_AT_ONCE = 8
# How many files are downloaded for a check or a sample.
SAMPLED_FILES = 5
ICEBERG_METADATA = re.compile(r"(^|/)metadata/(v\d+|\d+-[^/]+)(\.gz)?\.metadata\.json$")


class ProjectStore(Store):
    def __init__(self, supply: FileSupply) -> None:
        self.supply = supply

    def candidates(self, pattern: str) -> list[Entry]:
        return [
            Entry(name, version, self.supply.modified.get(name, 0)) for name, version in self.supply.versions.items()
        ]

    def fetch(self, entry: Entry, scratch: Path) -> Path:
        assert self.supply.folder
        return self.supply.folder / entry.name


class Selection:
    def __init__(self, context: Context, choice: FileChoice) -> None:
        self.context, self.connection, self.only_newest = context, choice.connection, choice.only_newest
        self.field, self.pattern = ("url", choice.url) if choice.url else ("path", choice.path or "")
        self.store: Store = ProjectStore(context.supplies.files)
        if choice.connection:
            self.store = driver(context, choice.connection, *(["http"] if choice.url else STORES))
        elif choice.url:
            self.store = WebServer()
        self.scratch = context.store.new_folder()
        self.fetched: dict[Entry, Path] = {}

    def matching(self) -> list[Entry]:
        if self.field == "url":
            return self.store.candidates(self.pattern)
        found = paths.entries_in(self.store, self.pattern, with_hidden=not self.connection)
        if paths.DELTA_LOG not in self.pattern and any(f"/{paths.DELTA_LOG}/" in f"/{each.name}" for each in found):
            message = f"`{self.pattern}` holds a Delta table, whose files include rows that were changed or deleted."
            raise Invalid(message, "path", hint="Read it with a `read_delta` stage.")
        if not self.pattern.endswith(".json") and any(map(ICEBERG_METADATA.search, (each.name for each in found))):
            message = f"`{self.pattern}` holds an Iceberg table, whose files include rows that were changed or deleted."
            raise Invalid(message, "path", hint="Read it with a `read_iceberg` stage.")
        return [max(found, key=lambda each: (each.modified, each.name))] if found and self.only_newest else found

    def version_of(self, entry: Entry) -> str | int:
        if entry.version is not None:
            return entry.version
        return digest_of(self._local(entry))

    def fetch(self, entries: list[Entry]) -> list[SourceFile]:
        from transformations.reader.files import SourceFile

        entries = self._enough(entries, few=self.context.sampled)
        pool = ThreadPoolExecutor(DOWNLOADS_AT_ONCE)
        try:
            files = pool.map(self._local, entries)
            return [SourceFile(file, entry.name) for file, entry in zip(files, entries, strict=True)]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def samples(self, entries: list[Entry]) -> tuple[list[SourceFile], bool]:
        """Enough to tell the columns, and whether no file is cut short. Raises Postponed if that takes too much."""
        from transformations.reader.files import SourceFile

        files, are_whole = [], True
        for entry in self._enough(entries, few=True):
            sample = (self.fetched[entry], True) if entry in self.fetched else self.store.sample(entry, self.scratch)
            if sample is None:
                raise Postponed(f"`{entry.name}` is too large to fetch while editing.")
            files.append(SourceFile(sample[0], entry.name))
            are_whole &= sample[1]
        return files, are_whole

    def _enough(self, entries: list[Entry], few: bool) -> list[Entry]:
        if not entries and self.connection:
            raise Invalid(f"No file of `{self.connection}` matches `{self.pattern}`.", "path")
        if not entries:
            raise Invalid(f"No project file matches `{self.pattern}`.", "path", hint="Upload it, or correct the path.")
        return entries[:SAMPLED_FILES] if few and isinstance(self.store, RemoteStore) else entries

    def _local(self, entry: Entry) -> Path:
        if entry not in self.fetched:
            self.fetched[entry] = self.store.fetch(entry, self.scratch)
        return self.fetched[entry]
