"""Merging a branch's small files. Every view keeps its rows in their order, and no transaction is made.

A merged file takes the place of the first of its parts. Views from before its last part end inside it, and readers
that are part-way begin inside it; both find their place by the row counts of their transactions.
"""

import uuid
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, F, OuterRef, Q, Subquery, Sum, TextField
from django.db.models.functions import MD5

from jobsite.core import disk, file_removal
from jobsite.core.retention import Batches, Sweep
from jobsite.core.storage import sync
from transformations.datasets.models import NEVER, DataFile, Dataset, Transaction
from transformations.datasets.parts import Part, blob_path
from transformations.datasets.retention import history
from transformations.datasets.snapshots import newest

SMALL_BYTES = 8 * 2**20
# Fewer are not worth rewriting, unless together they are no longer small.
FEWEST_FILES = 5
# So that one merge is short.
MOST_FILES = 250


class _File(NamedTuple):
    pk: int
    added: int
    removed: int
    schema_digest: str
    """Of the first view that has it."""
    part: Part


def compact(sweep: Sweep, mark: list[int | str] | None) -> Batches:
    """A step of retention, which counts the files that it saves."""
    small = DataFile.objects.filter(removed=NEVER, size__lt=SMALL_BYTES).values("dataset", "branch", "partition_key")
    crowded = small.alias(files=Count("pk"), bytes=Sum("size")).filter(
        Q(files__gte=FEWEST_FILES) | Q(bytes__gte=SMALL_BYTES)
    )
    for pk, branch in sorted(set(crowded.values_list("dataset", "branch"))):
        place: list[int | str] = [pk, branch]
        if (mark is None or place > mark) and (dataset := Dataset.objects.filter(pk=pk).first()):
            with sweep.despite_faults(f"the dataset `{dataset.reference_from(None)}`"):
                for saved in _compact_branch(sweep, dataset, branch):
                    yield saved, mark
            mark = place
            yield 0, mark


def _compact_branch(sweep: Sweep, dataset: Dataset, branch: str) -> Iterator[int]:
    """Again and again, as what was merged may still be small."""
    while groups := plan(dataset, branch):
        for group in groups:
            if not sweep.dry_run and (disk.tightest().is_full or not merge(dataset, branch, group)):
                return
            yield len(group) - 1
        if sweep.dry_run:
            return


def plan(dataset: Dataset, branch: str) -> list[list[_File]]:
    """Files of the current view that are neighbours in every view, and have one partition and schema."""
    schema = Subquery(
        history(position__gte=OuterRef("added")).values(digest=MD5("arrow_schema", output_field=TextField()))[:1]
    )
    rows = dataset.data_files.filter(branch=branch).order_by("added", "pk")
    files = (
        _File(pk, added, removed, digest, Part(*part))
        for pk, added, removed, digest, *part in rows.values_list("pk", "added", "removed", schema, *Part._fields)
    )
    neighbours = groupby(
        files, lambda file: _is_small_and_current(file) and (file.part.partition_key, file.schema_digest)
    )
    return [group for alike, files in neighbours if alike for group in _groups(files)]


def _is_small_and_current(file: _File) -> bool:
    return file.removed == NEVER and file.part.size < SMALL_BYTES


def _groups(files: Iterator[_File]) -> Iterator[list[_File]]:
    group, size = [], 0
    for file in files:
        group.append(file)
        size += file.part.size
        if len(group) == MOST_FILES or size >= 2 * SMALL_BYTES:
            yield group
            group, size = [], 0
    if len(group) >= FEWEST_FILES or size >= SMALL_BYTES:
        yield group


def merge(dataset: Dataset, branch: str, group: list[_File]) -> bool:
    """False if a commit has replaced the files meanwhile."""
    from transformations.datasets import columns, parquet

    first = dataset.transactions.filter(branch=branch, position__gte=group[0].added).earliest("position")
    parts, schema, blob = [file.part for file in group], parquet.load_schema(first.arrow_schema), uuid.uuid4().hex
    path = blob_path(dataset.folder, blob)
    parquet.write(path, schema, parquet.batches_of(dataset.folder, parts, schema))
    sync(dataset.folder)
    digest, rows = columns.digest(schema), sum(part.rows for part in parts)
    merged = Part(blob, rows, path.stat().st_size, digest, digest, parts[0].partition_key)
    file_removal.start_grace(blob_path(dataset.folder, part.blob) for part in parts)
    if not (replaced := _replace(dataset, branch, group, merged)):
        file_removal.remove([path])
    return replaced


@transaction.atomic
def _replace(dataset: Dataset, branch: str, group: list[_File], merged: Part) -> bool:
    dataset.lock()
    rows = DataFile.objects.filter(pk__in=[file.pk for file in group], removed=NEVER)
    if set(rows.values_list("pk", "blob")) != {(file.pk, file.part.blob) for file in group}:
        return False
    rows.exclude(pk=group[0].pk).delete()
    rows.update(**merged._asdict())
    # The next commit works out its size from this one's.
    head = newest(dataset, branch)
    assert head is not None
    growth = merged.size - sum(file.part.size for file in group)
    Transaction.objects.filter(pk=head.pk).update(size=F("size") + growth)
    return True
