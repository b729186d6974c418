"""Iceberg's tables without a catalog: version N is the file `metadata/vN.metadata.json`, which only one can create."""

import re
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io import InputFile, OutputFile
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.update import update_table_metadata

from jobsite.core.faults import Invalid
from transformations.connections.drivers import CONNECT_SECONDS
from transformations.connections.drivers.folder import Folder
from transformations.connections.drivers.lakes import LakeTable, Overtaken

if TYPE_CHECKING:
    from transformations.connections.drivers.s3 import Bucket

OWN_VERSION = re.compile(r"v(\d+)(?:\.gz)?\.metadata\.json")
CATALOGS_VERSION = re.compile(r"(\d+)-.+\.metadata\.json")


def numbered(pattern: re.Pattern[str], names: list[str]) -> list[tuple[int, str]]:
    return sorted((int(found[1]), name) for name in names if (found := pattern.fullmatch(name)))


def spelled(location: str) -> str:
    """One spelling of the several that engines write."""
    return re.sub(r"^file:/+", "/", re.sub(r"^s3[an]:", "s3:", location)).rstrip("/")


class StoreFiles(PyArrowFileIO):
    """A table's metadata can name any place. Only those of its connection are followed."""

    def __init__(self, store: "Folder | Bucket") -> None:
        self.store, properties = store, {}
        if not isinstance(store, Folder):
            settings = store.settings
            properties = {
                "s3.endpoint": settings.endpoint,
                "s3.region": settings.region,
                "s3.force-virtual-addressing": "true" * settings.virtual_host,
                "s3.access-key-id": settings.access_key_id,
                "s3.secret-access-key": settings.secret_access_key,
                "s3.session-token": settings.session_token,
                "s3.anonymous": "true" * (not settings.access_key_id),
                "s3.connect-timeout": str(CONNECT_SECONDS),
            }
        super().__init__({key: value for key, value in properties.items() if value})

    def _inside(self, location: str) -> str:
        place, store = spelled(location), self.store
        if isinstance(store, Folder):
            is_inside = place.startswith("/") and store.holds(Path(place))
        else:
            is_inside = place.startswith(f"{store.settings.address}/") and "/../" not in place
        if not is_inside:
            raise Invalid(f"The table names `{location}`, which is outside this connection.", "table")
        return place

    def new_input(self, location: str) -> PyArrowFile:
        return super().new_input(self._inside(location))

    def new_output(self, location: str) -> PyArrowFile:
        self._inside(location)
        return super().new_output(location)

    def delete(self, location: str | InputFile | OutputFile) -> None:
        super().delete(self._inside(location if isinstance(location, str) else location.location))


class FolderCatalog(NoopCatalog):
    """Commits the version after `version`, or nothing."""

    def __init__(self, owner: LakeTable, version: int) -> None:
        super().__init__("jobsite")
        self.owner, self.version, self.began = owner, version, time.time()

    def commit_table(self, table: Table, requirements: Any, updates: Any) -> CommitTableResponse:
        owner, earlier = self.owner, table.metadata_location if self.version else None
        metadata = update_table_metadata(table.metadata, updates, metadata_location=earlier)
        name = f"metadata/v{self.version + 1}.metadata.json"
        owner.make_durable(self.began)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "draft")
            file.write_text(metadata.model_dump_json(exclude_none=True), encoding="utf-8")
            if not owner.store.create(file, f"{owner.path}/{name}"):
                raise Overtaken
            try:
                self._leave_hint(file, self.version + 1)
            except Invalid as refusal:
                print(f"The rows are committed, but other programs may not see them until the next load. {refusal}")
        return CommitTableResponse(**{"metadata": metadata, "metadata-location": f"{metadata.location}/{name}"})

    def _leave_hint(self, file: Path, version: int) -> None:
        """Some readers look no further than it, so a slow writer must not leave it behind a later commit."""
        file.write_text(str(version))
        self.owner.store.put(file, f"{self.owner.path}/metadata/version-hint.text")
        if (newest := numbered(OWN_VERSION, self.owner.signs("iceberg"))[-1][0]) > version:
            self._leave_hint(file, newest)
