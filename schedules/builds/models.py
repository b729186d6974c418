from typing import Self

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from jobs.definitions.models import Job, Version
from jobs.runs.models import Backfill, Clock, Run, Status
from jobsite.core.access.models import PermittedQuerySet, Project, Role, User
from jobsite.core.documents import MAIN
from jobsite.core.periods import Moment, stored_moment
from schedules.definitions.models import Firing, Schedule
from schedules.planning.planner import reach
from schedules.planning.reasons import Reason, Why


class BuildStatus(models.TextChoices):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class BuildQuerySet(PermittedQuerySet["Build"]):
    def permitted(self, user: User, role: Role = Role.VIEWER) -> Self:
        """A build without a schedule is also open to whoever started it, while they can see its project."""
        own = self.filter(firing=None, started_by=user, project__in=Project.visible_to(user).values("pk"))
        return super().permitted(user, role) | own


class Build(models.Model):
    """Its row is the lock under which its steps change. Take it after its schedule's, and before any job's."""

    access_paths = ("schedule", "project")

    project = models.ForeignKey(Project, models.CASCADE, related_name="builds", db_index=False)
    schedule = models.ForeignKey(Schedule, models.SET_NULL, null=True, related_name="builds", db_index=False)
    firing = models.OneToOneField(Firing, models.SET_NULL, null=True, related_name="build")
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    type = models.CharField(max_length=16)
    branch = models.CharField(max_length=64, default=MAIN)
    force = models.BooleanField(default=False)
    abort_on_failure = models.BooleanField(default=False)
    logical_time = models.DateTimeField()
    zone = models.CharField(max_length=64, default="UTC", db_default="UTC", help_text="That of its logical date.")
    period_text = models.CharField(max_length=64, blank=True, db_default="", default="", help_text="Empty for its day.")
    is_for_now = models.BooleanField(db_default=False, default=False, help_text="No person or tick named its time.")
    start = models.DateField(null=True, help_text="The first day, if it builds the periods of some.")
    end = models.DateField(null=True)
    parallel = models.PositiveSmallIntegerField(db_default=4, default=4, help_text="Periods of one job at once.")
    backfill = models.ForeignKey(Backfill, models.SET_NULL, null=True, related_name="+", help_text="It comes after.")
    is_retried = models.BooleanField(db_default=False, default=False)

    status = models.CharField(max_length=16, choices=BuildStatus, default=BuildStatus.RUNNING)
    is_new = models.BooleanField(default=True, help_text="The clock has not seen it since it was started or retried.")
    cancelling = models.BooleanField(default=False)
    created_at = models.DateTimeField(db_default=Clock())
    finished_at = models.DateTimeField(null=True)

    objects = BuildQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["project", "-id"], name="builds_of_project"),
            models.Index(fields=["schedule", "-id"], name="builds_of_schedule"),
            models.Index(fields=["schedule"], condition=Q(status="running"), name="running_builds"),
        ]

    def __str__(self) -> str:
        return f"Build #{self.pk}"

    def get_absolute_url(self) -> str:
        return f"/builds/{self.pk}"

    def sees_to(self, job: Job, cause: Run) -> bool:
        """Whether it runs that job itself, so that Trigger By need not when `cause`, one of its own runs, has ended."""
        if (step := self.steps.filter(job=job).first()) is None:
            return False
        if cause.status == Status.SUCCEEDED or step.run_id:
            return True
        if step.status not in UNSTARTED or self.abort_on_failure:
            return False
        # The failure cancels what depends on it.
        parents = dict(self.steps.values_list("key", "parents"))
        return cause.job_id not in reach([step.key], parents.__getitem__)

    def tell_backfill(self) -> None:
        """It has not ended until this has."""
        if self.backfill_id:
            Backfill.objects.filter(pk=self.backfill_id).update(repairing=self.status == BuildStatus.RUNNING)

    @property
    def moment(self) -> Moment:
        return stored_moment(self.logical_time, self.period_text, self.zone)


class StepStatus(models.TextChoices):
    WAITING = "waiting"
    BLOCKED = "blocked"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    SKIPPED = "skipped"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNSTARTED = (StepStatus.WAITING, StepStatus.BLOCKED)
DONE = (StepStatus.SUCCEEDED, StepStatus.SKIPPED)
UNDONE = (StepStatus.FAILED, StepStatus.CANCELLED)


class Step(models.Model):
    """One job in a build, or one of its periods. A blocked step waits for a run that is not the build's."""

    build = models.ForeignKey(Build, models.CASCADE, related_name="steps", db_index=False)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="steps")
    key = models.BigIntegerField(help_text="The job's id, which outlasts the job.")
    position = models.PositiveIntegerField(help_text="After those of its parents.")
    parents = ArrayField(models.BigIntegerField(), help_text="Their keys.")
    version = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="+")
    only = models.JSONField(null=True, help_text="The ids of the outputs that it is to make, unless that is all.")
    logical_time = models.DateTimeField(null=True, help_text="If it is one of its job's periods.")
    period_text = models.CharField(max_length=64, blank=True, db_default="", default="")
    zone = models.CharField(max_length=64, blank=True, db_default="", default="")

    status = models.CharField(max_length=16, choices=StepStatus, default=StepStatus.WAITING)
    why = models.CharField(max_length=32, blank=True)
    about = models.BigIntegerField(null=True, help_text="The id of what `why` is about.")
    run = models.OneToOneField(Run, models.SET_NULL, null=True, related_name="step")
    confirmed = models.BooleanField(db_default=False, default=False, help_text="By a retry, in which it runs anyway.")
    earlier_runs = ArrayField(models.BigIntegerField(), default=list, help_text="From before a retry.")
    waits_for = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["build", "key", "period_text"], name="one_step_per_period")]
        indexes = [
            models.Index(fields=["build"], condition=Q(status__in=["running", "blocked"]), name="live_steps"),
            models.Index(fields=["build"], condition=Q(why="backfill_failed"), name="steps_held_back"),
        ]

    def __str__(self) -> str:
        return f"Step {self.position + 1} of build #{self.build_id}"

    @property
    def moment(self) -> Moment | None:
        return stored_moment(self.logical_time, self.period_text, self.zone) if self.logical_time else None

    @property
    def reason(self) -> Reason | None:
        return Reason(Why(self.why), self.about) if self.why else None
