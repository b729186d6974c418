from typing import ClassVar

from django.contrib.postgres.fields import ArrayField
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models.functions import Now

from jobsite.core.access.models import Role


class Via(models.TextChoices):
    BROWSER = "browser"
    TOKEN = "token", "API token"
    ADMIN = "admin", "Django admin"
    COMMAND = "command"
    INVITATION = "invitation"


class Action(models.TextChoices):
    CREATED = "created"
    CHANGED = "changed"
    DELETED = "deleted"
    RESTORED = "restored"
    PROMOTED = "promoted"
    ACTIVATED = "activated"
    DEACTIVATED = "deactivated"
    STARTED = "started"
    CANCELLED = "cancelled"
    BACKFILLED = "backfilled"
    BUILT = "built"
    RETRIED = "retried"
    PAUSED = "paused"
    RESUMED = "resumed"
    STOPPED = "stopped"
    RESTARTED = "restarted"
    RERUN = "rerun", "Re-ran"
    ROLLED_BACK = "rolled_back", "Rolled back"
    POSITION_RESET = "position_reset", "Reset position"
    STATE_RESET = "state_reset", "Reset state"
    APPROVED = "approved"
    REJECTED = "rejected"
    UPLOADED = "uploaded"
    TESTED = "tested"
    READ = "read"
    GRANTED = "granted"
    REVOKED = "revoked"
    INVITED = "invited"
    JOINED = "joined"
    LOGGED_IN = "logged_in", "Logged in"
    LOGIN_FAILED = "login_failed", "Failed login"
    LOGGED_OUT = "logged_out", "Logged out"
    RESET_LINK_ISSUED = "reset_link_issued", "Issued reset link"


class Kind(models.TextChoices):
    """The values are model names."""

    PROJECT = "project"
    JOB = "job"
    SCHEDULE = "schedule"
    DATASET = "dataset"
    FILE = "projectfile", "File"
    QUERY = "savedquery", "Query"
    LOGSTORE = "logstore"
    STREAM = "stream", "Transformation job"
    SECRET = "secret"
    CONNECTION = "connection"
    CHANNEL = "channel"
    POOL = "nodepool", "Node pool"
    USER = "user"
    GROUP = "group"
    TOKEN = "apitoken", "API token"
    INVITATION = "invitation"
    THROTTLE = "throttle"
    BACKUP = "backup"
    KEY = "keyinuse", "Secret key"


class Entry(models.Model):
    """It has no foreign key, so it outlives all that it names. A trigger refuses to update or delete it."""

    # Its object's page; set by the lists.
    url: str | None = None

    at = models.DateTimeField(db_default=Now())
    user_id = models.BigIntegerField(null=True)
    username = models.CharField(max_length=150, blank=True)
    via = models.CharField(max_length=16, choices=Via)
    token = models.CharField(max_length=100, blank=True, help_text="Its name.")
    address = models.TextField(blank=True)

    action = models.CharField(max_length=32, choices=Action)
    kind = models.CharField(max_length=32, choices=Kind)
    # Byte order, so that the index also finds the start of a name.
    name = models.TextField(blank=True, db_collation="C")
    resource_id = models.BigIntegerField(null=True)
    project_id = models.BigIntegerField(null=True)
    project = models.CharField(max_length=64, blank=True)
    role = models.PositiveSmallIntegerField(choices=Role, help_text="What it takes to see this entry.")

    note = models.TextField(blank=True)
    changed = ArrayField(models.TextField(), default=list, help_text="The keys of before and after.")
    before = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    after = models.JSONField(null=True, encoder=DjangoJSONEncoder)

    objects: ClassVar[models.Manager["Entry"]] = models.Manager()

    class Meta:
        verbose_name_plural = "entries"
        ordering = ["-at", "-id"]
        indexes = [
            models.Index(fields=["at"], name="entries_by_time"),
            models.Index(fields=["project_id", "at"], include=["role"], name="entries_of_project"),
            models.Index(fields=["resource_id", "at"], include=["role"], name="entries_of_resource"),
            *(models.Index(fields=[key, "at"], name=f"entries_by_{key}") for key in ("username", "action", "kind")),
            models.Index(fields=["name"], name="entries_by_name"),
        ]

    def __str__(self) -> str:
        return f"{self.get_action_display()}: {self.get_kind_display()} {self.name}"
