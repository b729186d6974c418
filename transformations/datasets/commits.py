"""Changing a dataset. Files are staged first, and become visible when their rows commit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import Q, Sum

from jobsite.core import file_removal
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import entries as audit
from jobsite.core.database import database_now
from jobsite.core.documents import MAIN
from jobsite.core.events.delivery import emit
from jobsite.core.events.models import Kind
from jobsite.core.faults import Conflict, Invalid, NotFound
from jobsite.core.periods import period_at
from transformations.datasets import holdings
from transformations.datasets.duties import queue_checks
from transformations.datasets.models import (
    BY_PERIOD,
    NEVER,
    DataFile,
    Dataset,
    Holding,
    PendingOutput,
    Transaction,
    WriteMode,
)
from transformations.datasets.parts import Part, blob_path
from transformations.datasets.snapshots import holdings_of, newest, transaction_at, view_after
from transformations.files.leftovers import regular_files
from transformations.pipelines.paths import shown


class Moved(Exception):
    """The dataset is no longer as it was when an output was merged with it or checked, so that is to be done again."""


@dataclass(frozen=True)
class Merged:
    leaving: tuple[str, ...]
    """The blobs whose place the output's files take."""
    record: dict[str, Any]
    rows: int
    """How many changes came."""
    blobs: tuple[str, ...]
    """All that were written for it."""


@dataclass(frozen=True)
class StagedOutput:
    dataset: Dataset
    arrow_schema: bytes
    files: tuple[Part, ...]
    ignored: tuple[str, ...]
    """The names of files beside the Parquet ones, which are not published."""
    commits: list[int] = field(default_factory=list, compare=False)
    """The ids of the transactions that were made of it, which may have been rolled back."""
    merged: Merged | None = None

    @property
    def row_count(self) -> int:
        return sum(file.rows for file in self.files)


def stage_output(
    dataset: Dataset,
    folder: Path,
    go_on: Callable[[], None] = lambda: None,
    reach: Callable[[str], None] = lambda _: None,
) -> StagedOutput | None:
    """Check what a job left and move it into the data folder. Call it outside any database transaction.

    That can take long, so `go_on` is called often, and may raise. `reach` is told how far it has come.
    """
    names = regular_files(folder)
    if not names:
        return None
    if nested := next((name for name in names if "/" in name), None):
        raise Invalid(
            f"The output `{dataset.name}` has a sub-folder, `{shown(nested.partition('/')[0])}`.",
            hint="Write Parquet or CSV files straight into the output's folder, or into `key=value` folders.",
        )
    wanted = [folder / name for name in names if name.lower().endswith(".parquet")]
    others = tuple(shown(name) for name in names if not name.lower().endswith(".parquet"))
    if not wanted:
        raise Invalid(
            f"The output `{dataset.name}` holds `{others[0]}`, but no Parquet or CSV file.",
            hint="Write a `*.parquet` or `*.csv` file, with `DataFrame.to_parquet`, for example.",
        )
    from transformations.datasets.intake import take_in

    schema, files = take_in(wanted, dataset.folder, go_on, reach)
    return StagedOutput(dataset, schema.serialize().to_pybytes(), files, others)


def hold_output(staged: StagedOutput, run_id: int, partition_key: str) -> None:
    if not Dataset.objects.filter(pk=staged.dataset.pk).exists():
        raise Conflict(f"The dataset `{staged.dataset.name}` was deleted.")
    made = {"arrow_schema": staged.arrow_schema, "parts": staged.files}
    PendingOutput.objects.create(dataset=staged.dataset, run_id=run_id, partition_key=partition_key, **made)


def joined_outputs(dataset: Dataset, held: Sequence[PendingOutput]) -> StagedOutput:
    """As one output, in that order. Their types may differ as those of an append may, but not their columns."""
    from transformations.datasets import columns, intake, parquet

    alike: dict[bytes, list[PendingOutput]] = {}
    for each in held:
        alike.setdefault(bytes(each.arrow_schema), []).append(each)
    # A writer that found no rows seldom knows its columns.
    alike = {schema: some for schema, some in alike.items() if _parts(some)} or dict([next(iter(alike.items()))])
    schemas = [(parquet.load_schema(schema), some) for schema, some in alike.items()]
    whole, first = schemas[0][0], f"the `{dataset.name}` of run #{schemas[0][1][0].run_id}"
    for schema, some in schemas[1:]:
        place = f"that of run #{some[0].run_id}"
        columns.merged(schema, whole, place, first)
        whole = columns.merged(whole, schema, first, place)
    for schema, some in schemas:
        intake.check_fit(dataset.folder, _parts(some), schema, whole)
    return StagedOutput(dataset, whole.serialize().to_pybytes(), _parts(held), ())


def _parts(held: Iterable[PendingOutput]) -> tuple[Part, ...]:
    return tuple(Part(*part) for each in held for part in each.parts)


@transaction.atomic
def commit_output(
    staged: StagedOutput,
    *,
    branch: str,
    mode: str,
    partition_key: str,
    started_at: datetime,
    made: Holding | None = None,
) -> Transaction | None:
    """None if the snapshot or partition of a writer that started later stands; the caller then discards the output.

    `made` is unsaved, and has the period and what the rows were made from. Without it, they are for the day in UTC.
    It locks the dataset, so commit several outputs in the order of their datasets' ids.
    """
    dataset = staged.dataset
    if not dataset.lock():
        raise Conflict(f"The dataset `{dataset.name}` was deleted.")
    if mode == WriteMode.PARTITION and not partition_key:
        raise Invalid(f"The partition of `{dataset.name}` has no key.", "partition_key")
    key = partition_key if mode == WriteMode.PARTITION else ""
    change = Transaction(dataset=dataset, branch=branch, mode=WriteMode(mode).value, partition_key=key)
    change.started_at, change.rows_written = started_at, staged.merged.rows if staged.merged else staged.row_count
    made = made or Holding(**Holding.fields_for(period_at(started_at, "UTC"), started_at))
    if _is_overtaken(change, made):
        return None
    previous = newest(dataset, branch)
    extended = None if mode == WriteMode.SNAPSHOT else previous
    _set_schema(change, staged, None if staged.merged else extended)
    change.merging = staged.merged.record if staged.merged else extended.merging if extended else None
    files = [file._replace(partition_key=key) for file in staged.files]
    _record(change, previous, files, staged.merged.leaving if staged.merged else ())
    holdings.note_write(change, previous, made)
    staged.commits.append(change.pk)
    return change


def commit_load(dataset: Dataset, rows: int, started_at: datetime) -> Transaction:
    """Put on record that a job has loaded an outside table, which is locked."""
    change = Transaction(dataset=dataset, branch=MAIN, mode=WriteMode.LOAD.value, rows_written=rows)
    change.started_at, change.schema, change.arrow_schema = started_at, dataset.table_columns, b""
    return _record(change, newest(dataset, MAIN), ())


@transaction.atomic
def discard_output(staged: StagedOutput) -> None:
    """Remove its files unless they were published. It is safe after any commit, even one whose reply was lost."""
    # A commit that is still under way holds the lock.
    staged.dataset.lock()
    if not Transaction.objects.filter(pk__in=staged.commits).exists():
        blobs = staged.merged.blobs if staged.merged else [file.blob for file in staged.files]
        file_removal.remove(blob_path(staged.dataset.folder, blob) for blob in blobs)


@transaction.atomic
def roll_back(user: User, dataset: Dataset, branch: str, position: int) -> Transaction:
    """Make an earlier view the current one, by a new transaction."""
    require(dataset, Role.EDITOR)
    require_stored(dataset, "rolled back")
    dataset.lock()
    target = transaction_at(dataset, branch, position)
    if target is None or target.branch != branch:
        raise NotFound(f"The dataset `{dataset.name}` has no transaction {position} on `{branch}`.")
    change = Transaction(dataset=dataset, branch=branch, mode=WriteMode.ROLLBACK.value, restored_position=position)
    change.started_at, change.rows_written, change.created_by = database_now(), 0, user
    change.schema, change.arrow_schema, change.merging = target.schema, target.arrow_schema, target.merging
    audit.record(user, audit.Action.ROLLED_BACK, dataset, f"To transaction {position} on `{branch}`")
    _record(change, newest(dataset, branch), view_after(target).files)
    holdings.note_rollback(change, target)
    if dataset.is_checked and branch == MAIN:
        queue_checks(dataset)
    return change


def require_stored(dataset: Dataset, what: str) -> None:
    if dataset.is_outside:
        message = f"`{dataset.name}` is a table in another database, so it cannot be {what} here."
        raise Conflict(message, hint="Use that database, or a pipeline that reads the table.")


def _is_overtaken(change: Transaction, made: Holding) -> bool:
    if change.mode in BY_PERIOD:
        return False
    rivals = Q(mode__in=[WriteMode.SNAPSHOT, WriteMode.ROLLBACK]) | Q(
        mode=WriteMode.PARTITION, partition_key=change.partition_key
    )
    history = change.dataset.transactions.filter(rivals, branch=change.branch).order_by("-position")
    standing = history.only("dataset", "mode", "started_at").first()
    if standing is None or standing.mode == WriteMode.ROLLBACK or standing.started_at <= change.started_at:
        return False
    theirs = holdings_of(change.dataset, change.branch).filter(stamp=standing.pk).first()
    return not (theirs and theirs.period.precedes(made.period))


def _set_schema(change: Transaction, staged: StagedOutput, extended: Transaction | None) -> None:
    from transformations.schema import columns_of

    schema = schema_after(staged, extended)
    change.schema, change.arrow_schema = columns_of(schema), schema.serialize().to_pybytes()


def schema_after(staged: StagedOutput, extended: Transaction | None) -> Any:
    """The Arrow schema of the staged rows together with those of that view."""
    from transformations.datasets import columns, intake, parquet

    schema = arriving = parquet.load_schema(staged.arrow_schema)
    if extended:
        schema = held = parquet.load_schema(extended.arrow_schema)
        if staged.files:
            place, folder = f"the dataset `{staged.dataset.name}`", staged.dataset.folder
            schema = columns.merged(held, arriving, place, "the new rows", columns.REPLACE_HINT)
            intake.check_fit(folder, staged.files, arriving, schema)
            if schema != held:
                intake.check_fit(folder, view_after(extended).files, held, schema)
    return schema


def _record(
    change: Transaction, previous: Transaction | None, files: Iterable[Part], merged: Sequence[str] = ()
) -> Transaction:
    """Give the change its position, and its files their place in the branch's view, for which `merged` make way."""
    files = list(files)
    replaces_all = change.mode in (WriteMode.SNAPSHOT, WriteMode.ROLLBACK)
    if previous and previous.branch == change.branch:
        change.position = previous.position + 1
        leaving = change.dataset.data_files.filter(branch=change.branch, removed=NEVER)
        if not replaces_all:
            leaving = leaving.filter(
                Q(partition_key=change.partition_key) if change.partition_key else Q(blob__in=merged)
            )
        gone = leaving.aggregate(rows=Sum("rows", default=0), size=Sum("size", default=0))
        has_removed = leaving.update(removed=change.position)
        # Compaction changes files, and makes no transaction.
        if has_removed < len(merged):
            raise Moved
        change.row_count, change.size = previous.row_count - gone["rows"], previous.size - gone["size"]
        change.appends_since = change.position if replaces_all or has_removed else previous.appends_since
    else:
        change.position, change.appends_since, change.row_count, change.size = 1, 1, 0, 0
        inherited = () if replaces_all else view_after(previous).files
        if not {file.blob for file in inherited}.issuperset(merged):
            raise Moved
        staying = (file for file in inherited if file.blob not in merged)
        files[:0] = [file for file in staying if not file.partition_key or file.partition_key != change.partition_key]
    change.row_count += sum(file.rows for file in files)
    change.size += sum(file.size for file in files)
    change.created_at = database_now()
    change.save()
    place = {"dataset": change.dataset, "branch": change.branch, "added": change.position}
    DataFile.objects.bulk_create((DataFile(**place, **file._asdict()) for file in files), batch_size=1000)
    if change.branch == MAIN:
        change.dataset.head = change
        Dataset.objects.filter(pk=change.dataset_id).update(head=change)
    emit(Kind.DATASET_UPDATED, change.dataset_id, change.branch)
    return change
