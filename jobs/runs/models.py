import uuid
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Func, Q
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone

from jobs.definitions.documents import WaitFor
from jobs.definitions.models import Job, Version
from jobs.workspaces.folders import Workspace
from jobsite.core.access.encryption import EncryptedField
from jobsite.core.access.models import PermittedQuerySet, Project, Role, User
from jobsite.core.cron import zone_named
from jobsite.core.documents import MAIN
from jobsite.core.faults import Invalid
from jobsite.core.periods import Moment, Period, start_before
from jobsite.core.workers.models import NodePool, Worker
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset, ForPeriod, Transaction
from transformations.pipelines.macros import Values


class Clock(Func):
    """The database's time at this very moment, which all machines share."""

    template = "clock_timestamp()"
    output_field = models.DateTimeField()


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    REPLACED = "replaced"
    SKIPPED = "skipped"


UNFINISHED = (Status.QUEUED, Status.RUNNING)
# The finished ones that say something about their job.
RESULTS = (Status.SUCCEEDED, Status.FAILED)
_FILTERED_BY = ("status", "trigger", "mode")


class Trigger(models.TextChoices):
    MANUAL = "manual"
    SCHEDULE = "schedule"
    JOB = "job"
    BUILD = "build"
    BACKFILL = "backfill"
    PARENT = "parent"
    SAVE = "save"


class Mode(models.TextChoices):
    PRODUCTION = "production"
    DEVELOPMENT = "development"
    # Production work for one item. Its parent stands for it in lists, results, turns and freshness.
    CHILD = "child"


class Engine(models.TextChoices):
    SAIL = "sail", "Sail"
    SPARK = "spark", "Apache Spark"


def run_url(run_id: int) -> str:
    """A page can link to thousands, which `reverse` is too slow for."""
    return f"/runs/{run_id}"


class Backfill(models.Model):
    access_paths = ("job", "job__project")
    progress: Any  # Set by `attach_progress`.

    job = models.ForeignKey(Job, models.CASCADE, related_name="backfills")
    start = models.DateTimeField()
    end = models.DateTimeField(help_text="Included.")
    parallel = models.PositiveSmallIntegerField(help_text="How many of its runs may go at once.")
    downstream = models.BooleanField(help_text="Its runs start the jobs that this one triggers.")
    repairing = models.BooleanField(db_default=False, default=False, help_text="What is downstream is being built.")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    cancelled = models.BooleanField(default=False)

    objects = PermittedQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Backfill #{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("backfill", args=[self.pk])


class Run(models.Model):
    access_paths = ("job", "project")

    job = models.ForeignKey(Job, models.CASCADE, related_name="runs", db_index=False)
    project = models.ForeignKey(Project, models.CASCADE, related_name="runs", db_index=False)
    version = models.ForeignKey(Version, models.CASCADE, null=True, related_name="runs")
    branch = models.CharField(max_length=64, default=MAIN)
    mode = models.CharField(max_length=16, choices=Mode, default=Mode.PRODUCTION)
    params = models.JSONField(default=dict)
    logical_time = models.DateTimeField()
    interval_start = models.DateTimeField(null=True, help_text="The tick before the logical time.")
    cause_zone = models.CharField(
        max_length=64, default="UTC", db_default="UTC", help_text="The time zone of the run that triggered it."
    )

    period_text = models.CharField(max_length=64, blank=True, db_default="", default="", help_text="Empty for its day.")
    is_for_now = models.BooleanField(db_default=False, default=False, help_text="No person or tick named its time.")
    overrides = models.JSONField(db_default={}, default=dict, help_text="The parameters that a person set.")
    confirmed = models.BooleanField(db_default=False, default=False, help_text="It may double, replace or drop rows.")
    is_repair = models.BooleanField(db_default=False, default=False, help_text="One of many periods: it takes no turn.")
    unless_commit = models.CharField(
        max_length=64, blank=True, db_default="", default="", help_text="If Git still has this, it is skipped as fresh."
    )
    lacks = models.TextField(  # noqa: DJ001
        null=True, help_text="Set while no success has cured its failure: the keys that it was to write, if any."
    )

    trigger = models.CharField(max_length=16, choices=Trigger)
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    cause = models.ForeignKey("self", models.SET_NULL, null=True, related_name="effects", db_index=False)
    backfill = models.ForeignKey(Backfill, models.SET_NULL, null=True, related_name="runs", db_index=False)
    idempotency_key = models.CharField(max_length=200, blank=True)
    upstream_ids = models.JSONField(null=True, help_text="The runs whose results it gets, once they have been chosen.")
    files = models.JSONField(db_default=[], default=list, help_text="The paths whose arrival fired it.")
    repeats = models.BigIntegerField(null=True, help_text="The run that it runs again.")
    chain_from = models.BigIntegerField(null=True, help_text="The run from which its chain is being run again.")

    fans_out = models.BooleanField(db_default=False, default=False, help_text="Its children do the work.")
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children", db_index=False)
    item = models.PositiveIntegerField(null=True, help_text="A child's place among the items.")
    gathers = models.BooleanField(db_default=False, default=False, help_text="A parent's own work is due.")
    retry_of = models.BigIntegerField(null=True, help_text="The run whose children or dbt models it took over.")
    only = models.JSONField(null=True, help_text="The ids of the tables that it is to make, unless that is all.")

    pool = models.ForeignKey(NodePool, models.SET_NULL, null=True, related_name="runs", db_index=False)
    resources = models.JSONField(default=dict)
    memory_mb = models.PositiveIntegerField(default=0, help_text="What it holds of its worker's machine.")

    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    admitted = models.BooleanField(default=False, help_text="Its turn has come; it keeps it between attempts.")
    held = models.BooleanField(db_default=False, default=False, help_text="Its job's `wait_for` has not been met.")
    short_of_memory = models.BooleanField(default=False)
    awaited_connection = models.BigIntegerField(null=True, help_text="One that has reached its `max_runs`.")
    retry_at = models.DateTimeField(null=True)
    stop_as = models.CharField(max_length=16, blank=True, help_text="The status it gets once its process is gone.")
    attempt = models.PositiveSmallIntegerField(default=0, help_text="How many attempts have begun.")
    error = models.TextField(blank=True)
    reason = models.TextField(blank=True, help_text="Why it was skipped, cancelled or replaced.")
    chose_skip = models.BooleanField(db_default=False, default=False, help_text="Its own code skipped it.")
    engine_used = models.CharField(  # noqa: DJ001
        max_length=16, choices=Engine, null=True, help_text="By its latest attempt, if it is a Spark or PySpark job's."
    )
    engine_reason = models.TextField(null=True, help_text="Why that engine.")  # noqa: DJ001

    created_at = models.DateTimeField(db_default=Clock())
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    objects = PermittedQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["job", "logical_time"], condition=Q(trigger="schedule"), name="one_run_per_tick"
            ),
            models.UniqueConstraint(
                fields=["job", "idempotency_key"], condition=~Q(idempotency_key=""), name="one_run_per_key"
            ),
            models.CheckConstraint(
                condition=Q(status__in=UNFINISHED) ^ Q(finished_at__isnull=False), name="finished_runs_say_when"
            ),
        ]
        indexes = [
            # With what lists filter by, so that a page far down needs no row before it.
            models.Index(fields=["job", "-id"], include=["project", *_FILTERED_BY], name="runs_of_job"),
            models.Index(fields=["job", "branch", "status", "-id"], name="last_results"),
            models.Index(fields=["project", "-id"], include=["job", *_FILTERED_BY], name="runs_of_project"),
            models.Index(fields=["project", "status", "finished_at"], name="recent_results"),
            models.Index(fields=["project", "trigger", "-id"], name="runs_by_trigger"),
            models.Index(fields=["project", "created_at"], name="runs_by_date"),
            # Equal keys are stored once, so this one is small enough to count all of a project's runs by any filter.
            models.Index(fields=["project", "job", *_FILTERED_BY], name="runs_to_count"),
            # Most runs have none of these, and then cost them no entry.
            *(
                models.Index(fields=[key], condition=Q((f"{key}__isnull", False)), name=f"runs_by_{key}")
                for key in ("started_by", "cause", "backfill", "parent")
            ),
            models.Index(
                fields=["parent", "admitted", "item"],
                condition=Q(finished_at=None, parent__isnull=False),
                name="unfinished_children",
            ),
            models.Index(
                fields=["awaited_connection", "id"],
                condition=Q(awaited_connection__isnull=False),
                name="runs_awaiting_a_connection",
            ),
            models.Index(fields=["job", "id"], condition=Q(finished_at=None), name="unfinished_runs"),
            models.Index(fields=["pool", "id"], condition=Q(short_of_memory=True), name="runs_short_of_memory"),
            models.Index(fields=["job", "branch"], condition=Q(lacks__isnull=False), name="uncured_failures"),
        ]

    def __str__(self) -> str:
        return f"Run #{self.pk}"

    def get_absolute_url(self) -> str:
        return run_url(self.pk)

    @property
    def is_finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def is_development(self) -> bool:
        return self.mode == Mode.DEVELOPMENT

    @property
    def is_production(self) -> bool:
        """Only such a run writes outside Jobsite, gets production secrets, triggers other jobs and alerts."""
        return not self.is_development and self.branch == MAIN

    @property
    def is_survey(self) -> bool:
        """It only reads a dbt project that was saved, to learn its tables."""
        return self.trigger == Trigger.SAVE

    @property
    def is_child(self) -> bool:
        return self.mode == Mode.CHILD

    @property
    def shown_mode(self) -> str:
        return Mode.PRODUCTION.value if self.is_child else str(self.mode)

    @property
    def zone(self) -> str:
        """That of the job's schedule, where a daily tick falls on each date once. Triggers hand it on."""
        schedule = self.job.settings.schedule
        return schedule.timezone if schedule else self.cause_zone

    @property
    def logical_date(self) -> date:
        return self.logical_time.astimezone(zone_named(self.zone)).date()

    @property
    def shown_date(self) -> date:
        """Its pages open even if its zone has been withdrawn."""
        try:
            return self.logical_date
        except Invalid:
            return Period.parse(self.period_text).day if self.period_text else self.logical_time.date()

    @property
    def period(self) -> Period:
        return Period.parse(self.period_text) if self.period_text else Period(self.logical_date)

    @property
    def moment(self) -> Moment:
        return Moment(self.logical_time, self.period, self.zone)

    @property
    def values(self) -> Values:
        """What its macros stand for."""
        return Values(
            self.params, self.logical_time, timezone=self.zone, period=self.period.key, start_before=self.start_before
        )

    def start_before(self) -> datetime:
        return start_before(self.moment, self.job.cadence(), self.interval_start)

    @property
    def duration(self) -> timedelta | None:
        return (self.finished_at or timezone.now()) - self.started_at if self.started_at else None


class Attempt(models.Model):
    """One try. Only while it is unfinished can its worker, which alone knows the token, hand in an outcome."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="attempts", db_index=False)
    number = models.PositiveSmallIntegerField()
    token = models.UUIDField(default=uuid.uuid4, editable=False)
    spare = models.UUIDField(null=True, editable=False, help_text="Names its workspace, if that was a spare's.")
    # Its row goes when it stops, which must not read or rewrite a million attempts.
    worker = models.ForeignKey(
        Worker, models.DO_NOTHING, null=True, related_name="attempts", db_index=False, db_constraint=False
    )
    host = models.CharField(max_length=255)
    channel = models.CharField(max_length=63, help_text="Where its slot listens.")
    lease_until = models.DateTimeField()
    started_at = models.DateTimeField(db_default=Clock())
    finished_at = models.DateTimeField(null=True)
    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING)
    error = models.TextField(blank=True)
    log_tail = models.TextField(blank=True, help_text="The last lines before a failure.")
    log_removed = models.BooleanField(default=False, db_default=False, help_text="By retention.")
    git_commit = models.CharField(max_length=64, blank=True)
    peak_memory_mb = models.PositiveIntegerField(null=True)
    report = models.JSONField(default=dict, help_text="Rows per stage, previews and notes.")

    # Not stored: what was unclaimed on its machine once it had been claimed. Spares must fit into that.
    memory_left_mb = 0

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "number"], name="attempt_number_unique"),
            models.UniqueConstraint(fields=["run"], condition=Q(finished_at=None), name="one_attempt_at_a_time"),
        ]

    def __str__(self) -> str:
        return f"Attempt {self.number} of run #{self.run_id}"

    @property
    def workspace(self) -> Workspace:
        return Workspace.named((self.spare or self.token).hex)

    @property
    def log_path(self) -> Path:
        return log_folder(self.run.job_id) / f"{self.run_id}-{self.number}.log"

    @property
    def artifacts_folder(self) -> Path:
        return self.log_path.with_suffix(".files")


def log_folder(job_id: int) -> Path:
    return settings.DATA_FOLDER / "logs" / str(job_id)


class DatasetAccess(models.Model):
    """What a run read or wrote. Provenance and freshness both rest on this record."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="accesses")
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+")
    is_output = models.BooleanField()
    transaction = models.ForeignKey(
        Transaction, models.CASCADE, null=True, related_name="accesses", help_text="Empty if there was none."
    )
    rows = models.BigIntegerField(default=0)
    note = models.CharField(max_length=200, blank=True)
    keys = ArrayField(models.TextField(), null=True, help_text="The first and last partition, if it read only those.")
    stamp = models.CharField(max_length=32, blank=True, db_default="", default="", help_text="Of those partitions.")

    class Meta:
        verbose_name_plural = "dataset accesses"

    def __str__(self) -> str:
        return f"{self.run} {'wrote' if self.is_output else 'read'} {self.dataset}"

    @property
    def source(self) -> tuple[int, list[str] | None, str | int | None]:
        """Of a read: the dataset, which partitions, and what tells whether that has changed since."""
        return self.dataset_id, self.keys, self.stamp if self.keys else self.transaction_id


class Export(ForPeriod):
    """A period that a job has written outside its datasets, where Jobsite cannot look."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "ends_by", "period_text"], name="one_export_per_period")]
        indexes = [models.Index(fields=["job", "logical_time"], name="exports_by_time")]

    def __str__(self) -> str:
        return f"{self.job} for {self.period.key}"


class StrayAppend(ForPeriod):
    """A run that did not succeed may have appended outside Jobsite. It stands until a success makes up for it."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"Stray append of run #{self.run_id}"


class Position(models.Model):
    """How far a job's last success on a branch has read its incremental inputs."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="positions", db_index=False)
    branch = models.CharField(max_length=64)
    transactions = models.JSONField(default=dict, help_text="The last transaction read, by dataset id.")
    stages = models.JSONField(default=dict, help_text="What each source stage reported, by its name.")
    sinks = models.JSONField(db_default={}, default=dict, help_text="What has been fed from there.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "branch"], name="one_position_per_branch")]

    def __str__(self) -> str:
        return f"Position of {self.job} on {self.branch}"


class RunResult(models.Model):
    """What a run returned, with secrets masked. Apart from the run, so that lists need not read it."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="result")
    value = models.JSONField(null=True)
    state_change = EncryptedField(null=True, help_text="A child's, until its parent commits it.")

    def __str__(self) -> str:
        return f"Result of run #{self.run_id}"


class State(models.Model):
    """What a job's last success on a branch has left for the next."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="states", db_index=False)
    branch = models.CharField(max_length=64)
    # The job gets it back unmasked, since a cursor that happens to share ten bytes with a secret must still work.
    value = EncryptedField(null=True)
    shown = models.JSONField(default=dict, help_text="With secrets masked.")
    revision = models.PositiveBigIntegerField(default=0)
    run_id = models.BigIntegerField(null=True)
    changed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "branch"], name="one_state_per_branch")]

    def __str__(self) -> str:
        return f"State of {self.job} on {self.branch}"


class Wait(models.Model):
    """A run's `wait_for`, from when its turn came. Its job's row is the lock."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="wait")
    condition_json = models.JSONField()
    began_at = models.DateTimeField()
    deadline = models.DateTimeField()
    next_look = models.DateTimeField(null=True, help_text="Empty once it is over.")
    has_begun = models.BooleanField(default=False, help_text="Its query is filled in, or its approvers are told.")
    is_due = models.BooleanField(default=False, help_text="A worker is to ask its query.")
    connection = models.ForeignKey(Connection, models.SET_NULL, null=True, related_name="+")
    query = models.TextField(blank=True)
    problem = models.TextField(blank=True, help_text="Why the last look failed.")
    ended_at = models.DateTimeField(null=True, help_text="When it was met or decided.")
    approved = models.BooleanField(null=True)
    decided_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    comment = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["next_look"], condition=Q(next_look__isnull=False), name="open_waits")]

    def __str__(self) -> str:
        return f"Wait of run #{self.run_id}"

    @cached_property
    def condition(self) -> WaitFor:
        return WaitFor.model_validate(self.condition_json)

    @property
    def role(self) -> Role | None:
        """That which may approve."""
        return Role[name.upper()] if (name := self.condition_json["approval"]) else None


# Sent with `runs`, inside the transaction that gives them their final status and with their jobs' rows locked.
runs_ended = Signal()
