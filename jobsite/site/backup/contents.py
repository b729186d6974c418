"""Which files of the data folder belong with a snapshot of the database.

A backup does not migrate, so the queries here name only columns that every version has.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.models import Count, Max

from jobs.runs.models import Run
from jobs.workspaces.folders import Workspace
from jobsite.site.system.data_folder import MARK
from jobsite.site.system.models import DataFolder
from transformations.datasets import parts
from transformations.datasets.models import CheckResult, DataFile, Dataset, PendingOutput, Transaction
from transformations.files.models import ProjectFile, blob_path
from transformations.files.work_folders import WORK
from transformations.logstores.models import Segment, folder_of

_LEFT_OUT = (WORK, "files/arriving", "retention_round", "lost+found")
_LOG = re.compile(r"logs/\d+/(\d+)-(\d+)\.log")


class Contents:
    """Make it inside the snapshot."""

    def __init__(self) -> None:
        self._last_run = Run.objects.aggregate(last=Max("pk"))["last"] or 0
        self._attempts = dict(Run.objects.filter(finished_at=None).values_list("pk").annotate(Count("attempts")))
        # All that is kept of workspaces: without them, a restored site would repeat an append outside Jobsite.
        pattern = _relative(Workspace.named("*").append_marker)
        self.append_markers = [_relative(marker) for marker in settings.DATA_FOLDER.glob(pattern)]

    def walk(self, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Files and folders, with their paths in the data folder. Links, which only an operator makes, are followed."""
        with suppress(FileNotFoundError), os.scandir(settings.DATA_FOLDER / prefix) as entries:
            for entry in entries:
                path = prefix + entry.name
                if path in _LEFT_OUT or self._is_later_log(path):
                    continue
                if entry.is_dir():
                    yield path, entry
                    yield from self.walk(f"{path}/")
                elif entry.is_file():
                    yield path, entry

    def _is_later_log(self, path: str) -> bool:
        """The restored site gives those numbers out again, and would go on writing into such a log."""
        if not (match := _LOG.fullmatch(path)):
            return False
        run, attempt = map(int, match.groups())
        return run > self._last_run or attempt > self._attempts.get(run, attempt)


def named_files() -> Iterator[str]:
    """Those that a site cannot do without. A log may be absent."""
    tables = connection.introspection.table_names()
    if DataFolder._meta.db_table in tables and DataFolder.objects.filter(is_marked=True).exists():
        yield str(settings.DATA_FOLDER / MARK)
    folders = {pk: Dataset(uuid=uuid).folder for pk, uuid in Dataset.objects.values_list("pk", "uuid")}
    for dataset, blob in DataFile.objects.values_list("dataset", "blob").distinct().iterator():
        yield str(parts.blob_path(folders[dataset], blob))
    if PendingOutput._meta.db_table in tables:
        for dataset, held in PendingOutput.objects.values_list("dataset", "parts").iterator():
            yield from (str(parts.blob_path(folders[dataset], blob)) for blob, *_ in held)
    if CheckResult._meta.db_table in tables:
        merges = Transaction.objects.filter(is_expired=False, merging__isnull=False).values_list("dataset", "merging")
        for dataset, merging in merges.distinct().iterator():
            yield from (str(parts.blob_path(folders[dataset], part.blob)) for part in parts.buried_in(merging))
    for version in ProjectFile.objects.order_by().values_list("version", flat=True).iterator():
        yield str(blob_path(version))
    for logstore, file in Segment.objects.exclude(file="").values_list("shard__logstore__uuid", "file").iterator():
        yield f"{folder_of(logstore)}/{file}"


def _relative(path: Path) -> str:
    return str(path.relative_to(settings.DATA_FOLDER))
