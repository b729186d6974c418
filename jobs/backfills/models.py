from typing import TYPE_CHECKING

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
    repairing = models.BooleanField(db_default=False, default=False, help_text="What is downstream is being built.")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    cancelled = models.BooleanField(default=False)

    objects = PermittedQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Backfill #{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("backfill", args=[self.pk])
