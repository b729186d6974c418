"""Keeping the record of what a dataset holds in step with its transactions. The dataset is locked."""

from collections.abc import Iterable

from jobsite.core.documents import MAIN
from transformations.datasets.models import BY_PERIOD, NEVER, Dataset, Holding, PeriodQuerySet, Transaction, WriteMode
from transformations.datasets.snapshots import held_at, holdings_of, newest


def note_write(change: Transaction, previous: Transaction | None, made: Holding) -> None:
    if previous and previous.branch != change.branch and change.mode != WriteMode.SNAPSHOT:
        _copy(held_at(previous), change)
    _place(made, change.dataset, change.branch, change.mode, change.partition_key)
    leaving = holdings_of(change.dataset, change.branch) if change.mode == WriteMode.SNAPSHOT else _alike(made)
    made.rows = change.rows_written + sum(leaving.values_list("rows", flat=True) if change.mode in BY_PERIOD else ())
    leaving.update(removed=change.position)
    made.added, made.stamp = change.position, change.pk
    made.save()


def note_nothing_written(dataset: Dataset, branch: str, mode: str, partition_key: str, made: Holding) -> None:
    """The period has been made all the same, and is not missing."""
    head = newest(dataset, branch)
    if branch != (head.branch if head else MAIN):
        return
    _place(made, dataset, branch, mode, partition_key)
    made.added = head.position if head else 0
    if standing := _alike(made).first():
        made.pk, made.added, made.rows, made.stamp = standing.pk, standing.added, standing.rows, standing.stamp
    made.save()


def note_rollback(change: Transaction, target: Transaction) -> None:
    restored = list(held_at(target))
    holdings_of(change.dataset, change.branch).update(removed=change.position)
    _copy(restored, change)


def _place(made: Holding, dataset: Dataset, branch: str, mode: str, partition_key: str) -> None:
    made.dataset, made.branch, made.mode = dataset, branch, WriteMode(mode).value
    made.key = partition_key if mode == WriteMode.PARTITION else made.period.key if mode in BY_PERIOD else ""


def _alike(made: Holding) -> PeriodQuerySet:
    return Holding.objects.filter(dataset=made.dataset, branch=made.branch, removed=NEVER, mode=made.mode, key=made.key)


def _copy(held: Iterable[Holding], change: Transaction) -> None:
    copies = list(held)
    for copy in copies:
        copy.pk, copy.branch, copy.added, copy.removed = None, change.branch, change.position, NEVER
    Holding.objects.bulk_create(copies, batch_size=1000)
