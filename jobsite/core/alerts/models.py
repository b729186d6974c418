import uuid
from datetime import datetime
from typing import ClassVar, Self

from django.db import models
from django.db.models import Q

from jobsite.core.access.encryption import EncryptedField
from jobsite.core.access.models import PermittedQuerySet, Resource
from jobsite.core.alerts.documents import AlertSettings
from jobsite.core.alerts.messages import Event, Message
from jobsite.core.cron import AS_STORED


class Service(models.TextChoices):
    """A channel's kind. (`Resource.kind` is `channel` for them all.)"""

    EMAIL = "email"
    SLACK = "slack"
    TEAMS = "teams", "Microsoft Teams"
    WEBHOOK = "webhook"
    APPRISE = "apprise", "Apprise URL"


class Tls(models.TextChoices):
    """What a mail server must offer."""

    VERIFY = "verify", "Required, with a trusted certificate"
    UNVERIFIED = "unverified", "Required, with any certificate"
    IF_OFFERED = "if_offered", "Only if the server offers it"


_ICONS = {"email": "mail", "slack": "brand-slack", "teams": "brand-teams", "webhook": "webhook", "apprise": "apps"}


class Channel(Resource):
    rid_service = "alerts"

    service = models.CharField(max_length=16, choices=Service.choices)
    default_on_failure = models.BooleanField(default=False)
    url = EncryptedField(default="")
    signing_secret = EncryptedField(default="")
    to = models.JSONField(default=list, blank=True)
    sender = models.CharField(max_length=254, blank=True)
    tls = models.CharField(max_length=16, choices=Tls.choices, blank=True, db_default="", default="")

    last_delivered_at = models.DateTimeField(null=True, editable=False)
    last_error = models.TextField(blank=True, editable=False)
    last_error_at = models.DateTimeField(null=True, editable=False)

    @property
    def icon(self) -> str:
        return _ICONS[self.service]

    @property
    def is_failing(self) -> bool:
        if self.last_error_at is None:
            return False
        return self.last_delivered_at is None or self.last_delivered_at < self.last_error_at


class Policy(models.Model):
    """One resource's alert settings, and what its channels have been told. Changed only under its row lock."""

    resource = models.OneToOneField(Resource, models.CASCADE, primary_key=True, related_name="alert_policy")
    document = models.JSONField(default=dict)

    # The activation or the last success. None while lateness is not watched.
    watched_since = models.DateTimeField(null=True)
    late_at = models.DateTimeField(null=True)
    is_late = models.BooleanField(default=False)

    failures = models.PositiveIntegerField("failures in a row", default=0)
    failure_digest = models.CharField(max_length=64, blank=True)
    failure_told_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "alert policy"
        verbose_name_plural = "alert policies"
        indexes = [models.Index(fields=["late_at"], condition=Q(late_at__isnull=False), name="policies_by_deadline")]

    def __str__(self) -> str:
        return f"Alerts of {self.resource}"

    @property
    def settings(self) -> AlertSettings:
        return AlertSettings.model_validate(self.document, context=AS_STORED)

    def watch_from(self, start: datetime | None, subject: Resource) -> None:
        """`subject` is its resource, loaded as its own kind."""
        late = self.settings.late
        self.watched_since = start
        self.late_at = late.deadline(start, subject.timetable()) if late and start and not self.is_late else None


class Delivery(models.Model):
    """One message on its way to one channel."""

    class Status(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"

    # A message shows its subject's errors and log, so a role on the channel alone does not reveal it.
    access_paths: ClassVar[tuple[str, str]] = ("subject", "subject__project")

    uuid = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries", db_index=False)
    # Of a test, the channel itself.
    subject = models.ForeignKey(Resource, models.CASCADE, related_name="alerts_raised")
    event = models.CharField(max_length=16, choices=Event.choices)
    content = models.JSONField()
    status = models.CharField(max_length=16, choices=Status.choices, default=Status.PENDING)
    tries = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField()
    # During a try, the time at which its sender is given up for dead.
    next_try_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    objects: ClassVar[PermittedQuerySet[Self]] = PermittedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(fields=["channel", "created_at"], name="channel_history"),
            models.Index(fields=["channel", "id"], condition=Q(status="pending"), name="channel_backlog"),
        ]

    def __str__(self) -> str:
        return self.message.title

    @property
    def message(self) -> Message:
        return Message(**self.content)

    @property
    def incident_key(self) -> str:
        """The same for a subject's failures, lateness and recovery, whatever it is named."""
        is_alone = self.event == Event.TEST or self.message.one_off
        return f"jobsite-{self.uuid if is_alone else self.subject.uuid}"
