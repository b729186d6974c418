"""Rows are locked in this order: stream, Logstore, shards, checkpoints, failed batches, tallies."""

from typing import Any

from django.db import models
from django.db.models.functions import Now

from jobsite.core.access.models import Resource, User
from jobsite.core.alerts.policies import alert_settings
from jobsite.core.workers.models import NodePool
from transformations.logstores.models import Logstore, Shard
from transformations.streams.documents import Settings

COUNTS = ("read", "written", "dropped", "failed")
LARGEST_BATCH = 16 << 20


class Status(models.TextChoices):
    STARTING = "starting"
    RUNNING = "running"
    STOPPED = "stopped"
    RESTARTING = "restarting"
    SUCCEEDED = "succeeded", "Successful"
    FAILED = "failed"


ACTIVE = (Status.STARTING, Status.RUNNING, Status.RESTARTING)


class Stream(Resource):
    """`saved` is what was last written. `applied`, `source`, `pool` and `runs_as` are what it last started with."""

    rid_service = "logs"

    version = models.PositiveIntegerField(default=0)
    saved_json = models.JSONField()
    saved_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    lag_limit_seconds = models.PositiveIntegerField(null=True)

    applied_json = models.JSONField()
    # Their deletion is refused through `uses`.
    source = models.ForeignKey(Logstore, models.RESTRICT, related_name="readers")
    pool = models.ForeignKey(NodePool, models.RESTRICT, related_name="streams")
    runs_as = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    status = models.CharField(max_length=16, choices=Status.choices, default=Status.STARTING)
    error = models.TextField(blank=True)
    started_at = models.DateTimeField(null=True)
    # What its channels were last told of, until they are told that it has recovered.
    trouble = models.CharField(max_length=16, blank=True)
    # The number of the one round of sending failed events again that counts, and why it waits or was given up.
    resend_round = models.BigIntegerField(default=0)
    resend_error = models.TextField(blank=True)

    class Meta:
        verbose_name = "data transformation job"

    @property
    def saved(self) -> Settings:
        return Settings.model_validate(self.saved_json)

    @property
    def applied(self) -> Settings:
        return Settings.model_validate(self.applied_json)

    @property
    def document(self) -> dict[str, Any]:
        alerts = alert_settings(self).model_dump(include={"success", "failure"})
        labels = {key: getattr(self, key) for key in ("display_name", "description", "version")}
        return self.saved.model_dump() | labels | {"alerts": alerts | {"lag_seconds": self.lag_limit_seconds}}

    @property
    def pending(self) -> str | None:
        """The action that the saved settings wait for."""
        if self.saved_json == self.applied_json:
            return None
        return "rerun" if self.misfit else "restart"

    @property
    def misfit(self) -> str | None:
        """What in the saved settings cannot go on from the checkpoint."""
        saved, applied = self.saved, self.applied
        if (saved.source, saved.from_time) != (applied.source, applied.from_time):
            return "a new source or start time"
        if saved.to_time and saved.to_time <= self.updated_at and saved.logstores - applied.logstores:
            return "a new destination for a time range that has passed"
        return None

    @property
    def history(self) -> models.QuerySet[Any]:
        return self.changes.annotate(username=models.F("user__username")).order_by("-pk")

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def can_start(self) -> bool:
        return self.status in (Status.STOPPED, Status.FAILED) and self.pending != "rerun"


class Link(models.Model):
    """A way that events take, or will take, from one Logstore to another."""

    class Kind(models.TextChoices):
        SAVED = "saved"
        APPLIED = "applied"
        TAGGED = "tagged", "Picked by a row's tags"

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="links", db_index=False)
    source = models.ForeignKey(Logstore, models.CASCADE, related_name="links_out")
    destination = models.ForeignKey(Logstore, models.CASCADE, related_name="links_in")
    kind = models.CharField(max_length=16, choices=Kind.choices)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stream", "kind", "destination"], name="one_link_per_kind")]

    def __str__(self) -> str:
        return f"{self.source} to {self.destination}"


class Counts(models.Model):
    read = models.BigIntegerField(default=0)
    written = models.BigIntegerField(default=0)
    dropped = models.BigIntegerField(default=0)
    failed = models.BigIntegerField(default=0)

    class Meta:
        abstract = True


class Checkpoint(Counts):
    """How far a stream has read one shard, with its counts since the last re-run."""

    class State(models.TextChoices):
        QUEUED = "queued"
        IDLE = "idle"
        FINISHED = "finished"
        OFF = "off"

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="checkpoints", db_index=False)
    shard = models.ForeignKey(Shard, models.CASCADE, related_name="checkpoints")
    # None until the start time has come.
    position = models.BigIntegerField(null=True)
    state = models.CharField(max_length=16, choices=State.choices, default=State.OFF)
    # The number of the one task that may commit. Each new task, stop and restart raises it.
    generation = models.BigIntegerField(default=0)
    batch_bytes = models.PositiveIntegerField(default=LARGEST_BATCH)
    # When the oldest event that it has yet to read was received.
    behind_since = models.DateTimeField(null=True)

    faults = models.PositiveSmallIntegerField("faults in a row", default=0)
    last_fault = models.TextField(blank=True)
    missed = models.BigIntegerField(default=0)
    row_errors = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stream", "shard"], name="one_checkpoint_per_shard")]

    def __str__(self) -> str:
        return f"{self.shard} at {self.position}"

    @property
    def unread(self) -> int:
        if self.position is None or self.state == self.State.FINISHED:
            return 0
        return self.shard.next_position - max(self.position, self.shard.first_position)

    def if_current(self) -> models.QuerySet["Checkpoint"]:
        """Its row, unless a stop, a restart or another task has come since it was loaded."""
        return Checkpoint.objects.filter(pk=self.pk, generation=self.generation)


class FailedBatch(models.Model):
    """Events of one shard that a row error kept from a destination. The job will not read any of them again."""

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="failed_batches")
    shard = models.ForeignKey(Shard, models.CASCADE, related_name="failed_batches")
    # Whose counts have these events. None after a re-run that did not reach back to them.
    checkpoint = models.ForeignKey(Checkpoint, models.SET_NULL, null=True, related_name="failed_batches")
    failed_at = models.DateTimeField(db_default=Now())
    # Of the first event, and after the last.
    position = models.BigIntegerField()
    end = models.BigIntegerField()
    event_count = models.PositiveIntegerField()
    reasons = models.JSONField(help_text="How many of its events have each")
    # Both are Arrow tables; see `failures`.
    events = models.BinaryField()
    notes = models.BinaryField()
    # The stream's `resend_round` while it waits to be sent again.
    resend_round = models.BigIntegerField(null=True)

    class Meta:
        verbose_name_plural = "failed batches"

    def __str__(self) -> str:
        return f"Failed events from {self.position} to {self.end - 1}"

    def if_current(self) -> models.QuerySet["FailedBatch"]:
        """Its row, unless it was sent, split or called off since it was loaded."""
        return FailedBatch.objects.filter(pk=self.pk, resend_round=self.resend_round, event_count=self.event_count)


class Tally(models.Model):
    """What one pass over a shard, from `position` up to `end`, wrote to one Logstore."""

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="tallies")
    shard = models.ForeignKey(Shard, models.CASCADE, related_name="tallies")
    # None for the passes before the last re-run.
    checkpoint = models.ForeignKey(Checkpoint, models.SET_NULL, null=True, related_name="tallies", db_index=False)
    # None for what version 0.1.0 wrote to several Logstores, which it did not count apart.
    destination = models.ForeignKey(Logstore, models.CASCADE, null=True, related_name="tallies")
    is_former = models.BooleanField(default=False, help_text="The settings no longer name the destination")
    position = models.BigIntegerField()
    end = models.BigIntegerField()
    written = models.BigIntegerField()

    class Meta:
        verbose_name_plural = "tallies"
        constraints = [models.UniqueConstraint(fields=["checkpoint", "destination"], name="one_tally_per_destination")]

    def __str__(self) -> str:
        return f"{self.written} from {self.shard}"


class Minute(Counts):
    stream = models.ForeignKey(Stream, models.CASCADE, related_name="minutes", db_index=False)
    start = models.DateTimeField()
    shard_number = models.PositiveSmallIntegerField()
    lag_seconds = models.FloatField(help_text="The longest that an event waited")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stream", "start", "shard_number"], name="one_row_per_minute")]

    def __str__(self) -> str:
        return f"{self.start:%Y-%m-%d %H:%M}"


class Change(models.Model):
    """An entry in a stream's history."""

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="changes")
    status = models.CharField(max_length=16, choices=Status.choices)
    note = models.TextField(blank=True)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.get_status_display()
