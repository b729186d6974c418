"""What a dataset holds at a transaction."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from django.db.models import QuerySet
from django.db.models.functions import Collate

from jobsite.core.documents import MAIN
from jobsite.core.faults import NotFound
from transformations.datasets.models import NEVER, DataFile, Dataset, Holding, PeriodQuerySet, Transaction, WriteMode
from transformations.datasets.parts import Part, between
from transformations.pipelines.partitions import Keys


@dataclass(frozen=True)
class View:
    transaction: Transaction | None
    schema: list[dict[str, str]]
    row_count: int
    files: tuple[Part, ...]


def newest(dataset: Dataset, branch: str) -> Transaction | None:
    """A branch with no transaction falls back to main's."""
    found = dataset.transactions.filter(branch=branch).order_by("-position").first()
    return found if found or branch == MAIN else newest(dataset, MAIN)


def transaction_at(dataset: Dataset, branch: str, position: int | None = None) -> Transaction | None:
    head = newest(dataset, branch)
    if position is None:
        return head
    if head is None or not 0 < position <= head.position:
        raise NotFound(f"The dataset `{dataset.name}` has no transaction {position} on `{branch}`.")
    if found := dataset.transactions.filter(branch=head.branch, position=position, is_expired=False).first():
        return found
    raise removed_by_retention(dataset, head.branch, position)


def removed_by_retention(dataset: Dataset, branch: str, position: int) -> NotFound:
    return NotFound(
        f"Transaction {position} of `{dataset.name}` on `{branch}` has been removed by retention.",
        hint="Choose a later one. `JOBSITE_KEEP_TRANSACTIONS_DAYS` says how long a transaction outlasts the next.",
    )


def view_of(dataset: Dataset, branch: str, position: int | None = None) -> View:
    return view_after(transaction_at(dataset, branch, position))


def view_after(transaction: Transaction | None, *, skip: int = 0) -> View:
    """Without its first `skip` rows."""
    if transaction is None:
        return View(None, [], 0, ())
    stored = list(map(Part._make, files_at(transaction).order_by("added", "pk").values_list(*Part._fields)))
    # The last file may be a compacted one that also holds later rows. Or retention has just taken some files.
    is_exact = sum(file.rows for file in stored) == transaction.row_count
    if not is_exact and not Transaction.objects.filter(pk=transaction.pk, is_expired=False).exists():
        raise removed_by_retention(transaction.dataset, transaction.branch, transaction.position)
    files = tuple(between(stored, skip, transaction.row_count))
    return View(transaction, transaction.schema, transaction.row_count - skip, files)


def files_at(transaction: Transaction) -> QuerySet[DataFile]:
    position = transaction.position
    return DataFile.objects.filter(
        dataset=transaction.dataset_id, branch=transaction.branch, removed__gt=position, added__lte=position
    )


def holdings_of(dataset: Dataset, branch: str) -> PeriodQuerySet:
    """What it holds now. A branch with no transaction holds what main does."""
    if branch != MAIN and not dataset.transactions.filter(branch=branch).exists():
        branch = MAIN
    return Holding.objects.filter(dataset=dataset, branch=branch, removed=NEVER)


def held_at(transaction: Transaction) -> PeriodQuerySet:
    position = transaction.position
    return Holding.objects.filter(
        dataset=transaction.dataset_id, branch=transaction.branch, removed__gt=position, added__lte=position
    )


def partitions_at(dataset: Dataset, transaction: Transaction | None, keys: Keys) -> tuple[View, str]:
    """Only those partitions, and their stamp. The others cost nothing but a look at their keys."""
    # Runs that found nothing to write leave partitions, but no transaction.
    held = held_at(transaction) if transaction else Holding.objects.filter(dataset=dataset, added=0)
    stamp = stamp_of(
        held.filter(mode=WriteMode.PARTITION, key__range=(keys.first, keys.end)).values_list("stamp", flat=True)
    )
    if transaction is None:
        return view_after(None), stamp
    files = files_at(transaction).alias(key=Collate("partition_key", "C")).filter(key__range=(keys.first, keys.end))
    parts = tuple(map(Part._make, files.order_by("key", "added", "pk").values_list(*Part._fields)))
    return View(transaction, transaction.schema, sum(part.rows for part in parts), parts), stamp


def stamp_of(stamps: Iterable[int]) -> str:
    """It changes when one of those partitions does, or they become more or fewer. Empty if there is none."""
    ordered = sorted(stamps)
    return hashlib.blake2b(str(ordered).encode(), digest_size=12).hexdigest() if ordered else ""


def changes_since(dataset: Dataset, branch: str, since: Transaction | None) -> tuple[View, bool]:
    """The rows appended after `since`; or all rows and True, if the reader has to start over or has read none yet."""
    head = newest(dataset, branch)
    if head and since and since.branch == head.branch and since.position >= head.appends_since:
        return view_after(head, skip=since.row_count), False
    return view_after(head), bool(head or since)


def lay_out(view: View, folder: Path) -> None:
    """A flat folder of `*.parquet` that all have the view's schema, in row order by name."""
    folder.mkdir(parents=True, exist_ok=True)
    if view.transaction is None:
        return
    from transformations.datasets import parquet

    schema = parquet.load_schema(view.transaction.arrow_schema)
    for number, file in enumerate(parquet.uniform(view.transaction.dataset.folder, view.files, schema)):
        (folder / f"part-{number:08}.parquet").hardlink_to(file)
    if not view.files:
        parquet.write(folder / "empty.parquet", schema, [])
