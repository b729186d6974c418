from typing import Self

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from jobs.runs.models import Clock
from jobsite.core.access.models import Resource, User
from jobsite.core.cron import AS_STORED
from jobsite.core.documents import MAIN
from jobsite.core.events.models import Subscription
from jobsite.core.faults import NotFound
from jobsite.core.periods import Moment, stored_moment
from schedules.definitions.documents import ScheduleDocument, Selection
from schedules.definitions.triggers import State


class Schedule(Resource):
    """Its row is the lock under which it is changed and fired."""

    rid_service = "scheduler"

    branch = models.CharField(max_length=64, default=MAIN)
    document_json = models.JSONField()
    selection_json = models.JSONField(help_text="What it builds, by id.")
    version = models.PositiveIntegerField(default=0)
    saved_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    paused = models.BooleanField(default=False)
    next_tick = models.DateTimeField(null=True, blank=True, db_index=True)
    state_json = models.JSONField(default=dict, help_text="What its trigger has seen since it last ran.")
    is_due = models.BooleanField(default=False, help_text="It runs as soon as its builds have ended.")

    class Meta:
        indexes = [models.Index(fields=["is_due"], condition=Q(is_due=True), name="due_schedules")]

    def get_absolute_url(self) -> str:
        assert self.project is not None
        return f"/projects/{self.project.name}/schedules/{self.name}"

    @property
    def document(self) -> ScheduleDocument:
        return ScheduleDocument.model_validate(self.document_json, context=AS_STORED)

    def timetable(self) -> list[tuple[str, str]]:
        conditions = trigger.conditions() if (trigger := self.document.trigger) else ()
        return [(each.cron, each.zone) for _, each in conditions if each.cron]

    @property
    def selection(self) -> Selection:
        return Selection(**self.selection_json)

    @property
    def state(self) -> State:
        return State.model_validate(self.state_json)

    def keep(self, state: State) -> None:
        """Store its trigger's state and next tick."""
        self.state_json, self.is_due = state.model_dump(mode="json"), state.due is not None
        self.save(update_fields=["state_json", "is_due", "next_tick", "paused"])

    @classmethod
    def locked(cls, *, skip_locked: bool = False) -> models.QuerySet[Self]:
        return cls.objects.select_for_update(of=["self"], no_key=True, skip_locked=skip_locked)


class ScheduleVersion(models.Model):
    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    document_json = models.JSONField()
    note = models.CharField(max_length=200, blank=True)
    saved_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    saved_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["schedule", "number"], name="schedule_version_unique")]

    def __str__(self) -> str:
        return f"Version {self.number}"


class Outcome(models.TextChoices):
    SUBMITTED = "submitted"
    IGNORED = "ignored"
    ERROR = "error"


class Firing(models.Model):
    """One run of a schedule. If it was submitted it has a `build`."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="firings", db_index=False)
    version = models.PositiveIntegerField()
    outcome = models.CharField(max_length=16, choices=Outcome)
    message = models.TextField(help_text="It names nothing, as it is shown to all who may see the schedule.")
    by_hand = models.BooleanField()
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    logical_time = models.DateTimeField()
    zone = models.CharField(max_length=64, default="UTC", db_default="UTC", help_text="That of its logical date.")
    period_text = models.CharField(max_length=64, blank=True, db_default="", default="", help_text="Empty for its day.")
    is_for_now = models.BooleanField(db_default=False, default=False, help_text="No person or tick named its time.")
    chain = ArrayField(models.BigIntegerField(), help_text="The schedules that led to it, and its own.")
    files = models.JSONField(db_default=[], default=list, help_text="The paths whose arrival fired it.")
    created_at = models.DateTimeField(db_default=Clock())

    class Meta:
        indexes = [models.Index(fields=["schedule", "-id"], name="firings_of_schedule")]

    def __str__(self) -> str:
        return f"Firing {self.pk} of {self.schedule}"

    @property
    def moment(self) -> Moment:
        return stored_moment(self.logical_time, self.period_text, self.zone)


class FolderWatch(models.Model):
    """A connected folder or bucket tells nobody of new files, so it is listed again and again."""

    subscription = models.OneToOneField(Subscription, models.CASCADE, primary_key=True, related_name="watch")
    pattern = models.TextField()
    counted = models.JSONField(default=dict, help_text="By path, the version that last counted.")
    settling = models.JSONField(default=dict, help_text="Versions that count if the next listing has them too.")
    listed_at = models.DateTimeField()
    settling_since = models.DateTimeField(help_text="When the listing before that began.")
    next_poll = models.DateTimeField(db_index=True)
    polls = models.PositiveBigIntegerField(default=0, help_text="Of two tasks for one poll, only the first counts.")
    failures = models.PositiveIntegerField(default=0, help_text="In a row.")
    error = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "folder watches"

    def __str__(self) -> str:
        return self.pattern


def hold(schedule: Schedule) -> None:
    """Lock its row until the transaction ends, and read it afresh."""
    try:
        schedule.refresh_from_db(from_queryset=Schedule.locked())
    except Schedule.DoesNotExist:
        raise NotFound(f"There is no schedule `{schedule.name}`.") from None
