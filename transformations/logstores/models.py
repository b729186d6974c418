from pathlib import Path

from django.conf import settings
from django.db import models
from django.dispatch import Signal

from jobsite.core.access.models import Resource

DEFAULT_RETENTION_DAYS = 30
DEFAULT_SHARDS = 2
# After the name of a segment's file, for the filter of its words.
WORDS_ENDING = ".words"


def folder_of(logstore_uuid: object) -> Path:
    return settings.DATA_FOLDER / "logstores" / str(logstore_uuid)


class Logstore(Resource):
    rid_service = "logs"

    retention_days = models.PositiveSmallIntegerField(default=DEFAULT_RETENTION_DAYS)
    # Shards numbered from here on are left from a higher count: they are still read, but get no new events.
    shard_count = models.PositiveSmallIntegerField(default=DEFAULT_SHARDS)
    # The number of the one queued round of upkeep that counts.
    upkeep_round = models.BigIntegerField(default=0, editable=False)
    join_lines = models.BooleanField(default=False, db_default=False)
    first_line = models.TextField(blank=True, default="", db_default="")
    silence_limit_seconds = models.PositiveIntegerField(null=True, blank=True)
    # When that limit was set, or the last event that has expired was received, if that is later.
    watched_since = models.DateTimeField(null=True, editable=False)
    # While its silence has been told of, how many events it had received by then.
    received_when_silent = models.BigIntegerField(null=True, editable=False)

    class Meta:
        verbose_name = "Logstore"

    @property
    def folder(self) -> Path:
        return folder_of(self.uuid)


class Shard(models.Model):
    """An ordered run of events. Positions count from 0 and are never reused; `first_position` many have expired."""

    logstore = models.ForeignKey(Logstore, models.CASCADE, related_name="shards")
    number = models.PositiveSmallIntegerField()
    first_position = models.BigIntegerField(default=0)
    next_position = models.BigIntegerField(default=0)
    stored_size = models.BigIntegerField(default=0, help_text="Bytes on disk")
    # No event will get an earlier receiving time.
    received_at = models.DateTimeField(null=True)
    compaction_due_at = models.DateTimeField(null=True)
    indexed_to = models.BigIntegerField(default=0, db_default=0, help_text="Words are indexed up to this position")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["logstore", "number"], name="one_shard_per_number")]

    def __str__(self) -> str:
        return f"Shard {self.number}"

    @property
    def event_count(self) -> int:
        return self.next_position - self.first_position


class Segment(models.Model):
    """The events of a shard from `position` up to `end`. It never changes: compaction replaces it."""

    shard = models.ForeignKey(Shard, models.CASCADE, related_name="segments", db_index=False)
    position = models.BigIntegerField()
    end = models.BigIntegerField()
    size = models.BigIntegerField(help_text="Bytes in memory")
    stored_size = models.BigIntegerField(help_text="Bytes on disk")
    first_received_at = models.DateTimeField()
    last_received_at = models.DateTimeField()
    # For each post in it, two int64: its position, and its receiving time in Unix microseconds.
    arrivals = models.BinaryField()
    # The range of `__time__`.
    min_time = models.BigIntegerField()
    max_time = models.BigIntegerField()
    # The name of a Parquet file in the Logstore's folder; or else `data`, for too little to be worth a file.
    file = models.CharField(max_length=64, blank=True)
    data = models.BinaryField(null=True)
    # Compaction has finished with it.
    settled = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["shard", "end"], name="one_segment_per_end")]
        indexes = [
            models.Index(fields=["shard", "last_received_at", "end"], name="segment_by_receiving_time"),
            models.Index(fields=["shard", "max_time"], name="segment_by_time"),
        ]

    def __str__(self) -> str:
        return f"Events {self.position} to {self.end - 1}"

    @property
    def event_count(self) -> int:
        return self.end - self.position


class Receipt(models.Model):
    """A post that came with an `Idempotency-Key`, or an uploaded file."""

    # How the key of a file starts, which no header's can.
    OF_FILE = "file\n"

    logstore = models.ForeignKey(Logstore, models.CASCADE, related_name="receipts", db_index=False)
    key = models.CharField(max_length=200)
    digest = models.CharField(max_length=32, help_text="Of the events as they were sent")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["logstore", "key"], name="one_receipt_per_key")]
        indexes = [models.Index(fields=["logstore", "created_at"], name="receipt_by_age")]

    def __str__(self) -> str:
        return self.key


# Sent inside every transaction that appends events, with `shard`, whose row is locked and has its new `next_position`.
appended = Signal()
