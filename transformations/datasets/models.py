from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, ClassVar, Self, get_args

from django.conf import settings
from django.db import connection, models
from django.db.models import Q
from django.db.models.signals import post_delete
from django.dispatch import receiver

from jobsite.core.access.models import PermittedQuerySet, Resource, User
from jobsite.core.database import OUTAGES
from jobsite.core.file_removal import remove_after_commit
from jobsite.core.periods import Moment, Period
from transformations.checks import Status
from transformations.connections.models import Connection

NEVER = 2**31 - 1


class Dataset(Resource):
    """A named table of Parquet files. Or an outside table: one in someone else's database, which holds no files."""

    rid_service = "datasets"

    head = models.ForeignKey(
        "Transaction",
        models.DO_NOTHING,
        null=True,
        editable=False,
        related_name="+",
        help_text="The newest transaction on main.",
    )

    database = models.ForeignKey(Connection, models.SET_NULL, null=True, editable=False, related_name="tables")
    table = models.TextField(blank=True, db_default="", default="", help_text="An outside one's `schema.name`.")
    is_found = models.BooleanField(db_default=False, default=False, help_text="A job has added it, and not a person.")
    table_columns = models.JSONField(db_default=[], default=list, help_text="An outside one's, as last seen.")
    checks = models.JSONField(db_default=[], default=list)
    fresh_within = models.JSONField(null=True)
    next_check = models.DateTimeField(null=True, help_text="When its data's age is next looked at.")

    class Meta:
        indexes = [models.Index(fields=["next_check"], condition=Q(next_check__isnull=False), name="checks_due")]

    @property
    def is_outside(self) -> bool:
        return bool(self.table)

    @property
    def stored(self) -> "Transaction | None":
        """Its head, if that tells how much it holds."""
        return None if self.is_outside else self.head

    @property
    def is_checked(self) -> bool:
        return bool(self.checks or self.fresh_within)

    @property
    def folder(self) -> Path:
        return settings.DATA_FOLDER / "datasets" / self.uuid.hex

    def lock(self) -> bool:
        """Until the transaction ends; False if it is gone. A deletion also locks the resource's row first."""
        return Resource.objects.select_for_update(no_key=True).filter(pk=self.pk).exists()

    @contextmanager
    def being_read(self) -> Iterator[None]:
        """None of its files is swept until the block ends, however long that takes."""
        self._lock_files("pg_advisory_lock_shared")
        try:
            yield
        finally:
            # A lost connection has given up the lock.
            with suppress(*OUTAGES):
                self._lock_files("pg_advisory_unlock_shared")

    def is_being_read(self) -> bool:
        return not self._lock_files("pg_try_advisory_xact_lock")

    def _lock_files(self, function: str) -> bool:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {function}(%s)", [self.uuid.int % 2**63])
            return cursor.fetchone()[0]


class WriteMode(models.TextChoices):
    SNAPSHOT = "snapshot"
    APPEND = "append"
    PARTITION = "partition"
    MERGE = "merge"
    LOAD = "load"
    ROLLBACK = "rollback"


# Their holdings are kept by period.
BY_PERIOD = (WriteMode.APPEND, WriteMode.MERGE)


class Transaction(models.Model):
    """One committed change to a dataset on a branch, with the facts of the view after it."""

    access_paths: ClassVar[tuple[str, str]] = ("dataset", "dataset__project")

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="transactions", db_index=False)
    branch = models.CharField(max_length=200)
    position = models.PositiveIntegerField(help_text="Counts from 1 on each branch, in commit order.")
    mode = models.CharField(max_length=16, choices=WriteMode)
    partition_key = models.TextField(blank=True)
    rows_written = models.PositiveBigIntegerField()
    started_at = models.DateTimeField(help_text="When its writer started.")
    created_at = models.DateTimeField()
    restored_position = models.PositiveIntegerField(null=True, blank=True, help_text="What a rollback went back to.")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")

    schema = models.JSONField()
    arrow_schema = models.BinaryField()
    row_count = models.PositiveBigIntegerField()
    size = models.PositiveBigIntegerField()
    appends_since = models.PositiveIntegerField(help_text="After this position, rows were only added.")
    merging = models.JSONField(null=True, help_text="How its rows were merged, and the files of the deleted keys.")
    is_expired = models.BooleanField(db_default=False, default=False, help_text="Retention has removed its data.")

    objects: ClassVar[PermittedQuerySet[Self]] = PermittedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "branch", "position"], name="position_unique")]

    def __str__(self) -> str:
        return f"Transaction {self.position} on {self.branch}"


class DataFile(models.Model):
    """A Parquet file's stay in a branch's view: from the position `added` until just before `removed`.

    A rollback or a new branch adds rows for the same blobs. A compacted file counts as added with its first row, so a
    view is the first `row_count` rows of its files.
    """

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="data_files", db_index=False)
    branch = models.CharField(max_length=200)
    added = models.PositiveIntegerField()
    removed = models.PositiveIntegerField(default=NEVER)
    blob = models.CharField(max_length=32, db_index=True)
    rows = models.PositiveBigIntegerField()
    size = models.PositiveBigIntegerField()
    columns_digest = models.CharField(max_length=16, help_text="Of its column names and types.")
    layout_digest = models.CharField(max_length=16, help_text="Of its exact Arrow schema.")
    partition_key = models.TextField(blank=True)
    first_row = models.PositiveBigIntegerField(null=True, help_text="Set if only `rows` of the file's rows are meant.")

    class Meta:
        indexes = [models.Index(fields=["dataset", "branch", "removed", "added"], name="files_of_a_view")]

    def __str__(self) -> str:
        return self.blob


class PeriodQuerySet(models.QuerySet[Any]):
    def around(self, periods: Collection[Period]) -> Self:
        """All that may overlap one of them, and few others."""
        after = min(period.start or period.ends_by - timedelta(days=3) for period in periods)
        return self.filter(ends_by__gt=after, ends_by__lt=max(each.ends_by for each in periods) + timedelta(days=3))


class ForPeriod(models.Model):
    """Something that a run wrote. It outlasts the run."""

    period_text = models.CharField(max_length=64)
    ends_by = models.DateTimeField()
    logical_time = models.DateTimeField()
    run_id = models.BigIntegerField(null=True)
    made_from = models.JSONField(default=dict, help_text="The logic, parameters and inputs of that run.")

    objects = PeriodQuerySet.as_manager()

    class Meta:
        abstract = True

    @property
    def period(self) -> Period:
        return Period.parse(self.period_text)

    @staticmethod
    def fields_for(period: Period, logical_time: datetime) -> dict[str, Any]:
        return {"period_text": str(period), "ends_by": period.ends_by, "logical_time": logical_time}

    @property
    def moment(self) -> Moment:
        return Moment(self.logical_time, self.period, self.made_from.get("zone", "UTC"))


class Holding(ForPeriod):
    """A snapshot, a partition or a period's appends in a branch's view, from `added` until just before `removed`.

    This is the one record of what a dataset holds. Like a file's stay, it is copied by a rollback or a new branch.
    """

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="holdings", db_index=False)
    branch = models.CharField(max_length=200)
    added = models.PositiveIntegerField()
    removed = models.PositiveIntegerField(default=NEVER)
    mode = models.CharField(max_length=16, choices=WriteMode)
    key = models.TextField(blank=True, db_collation="C", help_text="The partition's, or for appends the period's.")
    rows = models.PositiveBigIntegerField(default=0)
    stamp = models.BigIntegerField(default=0, help_text="The id of the transaction that last changed these rows.")

    class Meta:
        indexes = [
            models.Index(fields=["dataset", "branch", "removed", "key"], name="holdings_by_key"),
            models.Index(fields=["dataset", "branch", "removed", "ends_by"], name="holdings_by_period"),
            models.Index(fields=["dataset", "branch", "removed", "logical_time"], name="holdings_by_time"),
        ]

    def __str__(self) -> str:
        return f"{self.get_mode_display()} for {self.period.key}"


@receiver(post_delete, sender=Dataset)
def _remove_blobs(instance: Dataset, **_: Any) -> None:
    remove_after_commit(instance.folder)


class PendingOutput(models.Model):
    """Checked files that wait for others, to be published together. No view has them, but no sweep takes them."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="pending_outputs")
    run_id = models.BigIntegerField(db_index=True)
    partition_key = models.TextField(blank=True)
    arrow_schema = models.BinaryField()
    parts = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Output of run #{self.run_id}"


class CheckResult(models.Model):
    """What one check found once."""

    class Source(models.TextChoices):
        DATASET = "dataset"
        EXPECT = "expect"
        DBT = "dbt"

    access_paths: ClassVar[tuple[str, str]] = ("dataset", "dataset__project")

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="check_results", db_index=False)
    branch = models.CharField(max_length=200)
    source = models.CharField(max_length=16, choices=Source, help_text="What defines the check.")
    name = models.TextField()
    status = models.CharField(max_length=16, choices=[(each, each.capitalize()) for each in get_args(Status)])
    failing_count = models.PositiveBigIntegerField()
    message = models.TextField(blank=True)
    sample = models.JSONField(null=True, help_text="Some of the failing rows.")
    measured = models.BigIntegerField(null=True, help_text="The rows that a check of their number counted.")
    run_id = models.BigIntegerField(null=True)
    checked_at = models.DateTimeField()
    is_latest = models.BooleanField(default=True)

    objects: ClassVar[PermittedQuerySet[Self]] = PermittedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        indexes = [
            models.Index(fields=["dataset", "branch", "name", "id"], name="history_of_a_check"),
            models.Index(fields=["branch", "dataset"], condition=Q(is_latest=True), name="latest_checks"),
            models.Index(fields=["run_id"], name="checks_of_a_run"),
        ]

    def __str__(self) -> str:
        return f"Check {self.name}"
