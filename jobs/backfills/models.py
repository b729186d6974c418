from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse

from jobs.definitions.models import Job
from jobsite.core.access.models import PermittedQuerySet, User

if TYPE_CHECKING:
    from jobs.backfills.progress import Progress


class Backfill(models.Model):
    access_paths = ("job", "job__project")
    progress: "Progress"  # Set by `attach_progress`.

    job = models.ForeignKey(Job, models.CASCADE, related_name="backfills")
    start = models.DateTimeField()
    end = models.DateTimeField(help_text="Included.")
    parallel = models.PositiveSmallIntegerField(help_text="How many of its runs may go at once.")
    downstream = models.BooleanField(help_text="Its runs start the jobs that this one triggers.")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    cancelled = models.BooleanField(default=False)

    objects = PermittedQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Backfill #{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("backfill", args=[self.pk])


class PastSuccesses(models.Model):
    """The logical times of a job's successes that retention has removed, so that none is appended a second time."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False)
    month = models.DateField(help_text="Its first day, in UTC.")
    times = ArrayField(models.DateTimeField(), default=list)

    class Meta:
        verbose_name_plural = "past successes"
        constraints = [models.UniqueConstraint(fields=["job", "month"], name="one_row_per_month")]

    def __str__(self) -> str:
        return f"{self.job} in {self.month:%Y-%m}"

    @staticmethod
    def month_of(time: datetime) -> date:
        return time.astimezone(UTC).date().replace(day=1)

    @classmethod
    def times_of(cls, job: Job, first: datetime, last: datetime) -> set[datetime]:
        """Ask after looking at the job's runs, so that one which is removed in between is not missed."""
        months = cls.objects.filter(job=job, month__range=(cls.month_of(first), cls.month_of(last)))
        return {time for times in months.values_list("times", flat=True) for time in times if first <= time <= last}
