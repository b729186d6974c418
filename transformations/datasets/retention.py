"""Letting go of data that was replaced long ago: first of its rows, and after a grace period of its files."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.db.models import Exists, Max, OuterRef, Q, QuerySet, Subquery

from jobsite.core.file_removal import start_grace
from jobsite.core.retention import Sweep, changed_before, entries, uuid_of, whole_folder
from transformations.datasets.models import NEVER, CheckResult, DataFile, Dataset, Holding, Transaction, WriteMode
from transformations.datasets.parts import blob_path, buried_in


def history(**filters: object) -> QuerySet[Transaction]:
    """Of the outer row's branch, oldest first. Old transactions may be missing."""
    return Transaction.objects.filter(dataset=OuterRef("dataset"), branch=OuterRef("branch"), **filters).order_by(
        "position"
    )


def _horizon(sweep: Sweep) -> datetime:
    return sweep.unused_before(settings.KEEP_TRANSACTIONS_DAYS)


def replaced_files(sweep: Sweep) -> QuerySet[DataFile]:
    replaced_at = Subquery(history(position__gte=OuterRef("removed")).values("created_at")[:1])
    files = DataFile.objects.filter(removed__lt=NEVER)
    return files.alias(replaced_at=replaced_at).filter(replaced_at__lt=_horizon(sweep))


def expire(files: QuerySet[DataFile]) -> None:
    """The views from before the files' removal end with them."""
    ends = files.values_list("dataset", "branch").annotate(end=Max("removed")).order_by("dataset")
    datasets = Dataset.objects.in_bulk(dataset for dataset, _, _ in ends)
    start_grace(blob_path(datasets[file.dataset_id].folder, file.blob) for file in files if file.dataset_id in datasets)
    for pk, branch, end in ends:
        # A rollback holds the lock while it takes up the files of an old view.
        if pk in datasets and datasets[pk].lock():
            datasets[pk].transactions.filter(branch=branch, position__lt=end, is_expired=False).update(is_expired=True)
    files.delete()


def old_transactions(sweep: Sweep) -> QuerySet[Transaction]:
    """Not a branch's first, by which it is listed, nor its last rollback, which incremental jobs look for."""
    later = history(position__gt=OuterRef("position"))
    old = Transaction.objects.filter(position__gt=1, created_at__lt=_horizon(sweep))
    replaced = old.alias(followed_at=Subquery(later.values("created_at")[:1])).filter(followed_at__lt=_horizon(sweep))
    return replaced.filter(~Q(mode=WriteMode.ROLLBACK) | Exists(later.filter(mode=WriteMode.ROLLBACK)))


def replaced_holdings(_: Sweep) -> QuerySet[Holding]:
    """Those that no rollback can bring back."""
    views = history(position__gte=OuterRef("added"), position__lt=OuterRef("removed"), is_expired=False)
    return Holding.objects.filter(~Exists(views), removed__lt=NEVER)


def old_check_results(sweep: Sweep) -> QuerySet[CheckResult]:
    return CheckResult.objects.filter(is_latest=False, checked_at__lt=sweep.before(settings.KEEP_LOGS_DAYS))


def leftovers(sweep: Sweep, folder: Path) -> list[Path]:
    if not (uuid := uuid_of(folder)):
        return []
    if not (dataset := Dataset.objects.filter(uuid=uuid).first()):
        return whole_folder(sweep, folder)
    unused = list(_unused(sweep, dataset))
    return [] if unused and dataset.is_being_read() else unused


def _unused(sweep: Sweep, dataset: Dataset) -> Iterator[Path]:
    # These first, as they may become the dataset's files at any moment.
    named = {part[0] for parts in dataset.pending_outputs.values_list("parts", flat=True) for part in parts}
    merges = dataset.transactions.filter(is_expired=False, merging__isnull=False).values_list("merging", flat=True)
    named |= {part.blob for merging in merges.distinct() for part in buried_in(merging)}
    named |= set(dataset.data_files.values_list("blob", flat=True))
    for path in entries(dataset.folder):
        blob, _, ending = path.name.partition(".")
        if blob not in named:
            if sweep.is_abandoned(path):
                yield path
        # A converted copy. Linking it for a reader changes its time.
        elif ending != "parquet" and changed_before(path, sweep.unused_before(settings.KEEP_CACHE_DAYS)):
            yield path
