import uuid
from typing import Self

from django.db import models

from jobsite.core.workers.models import Part, PartQuerySet


class ClockQuerySet(PartQuerySet["ClockProcess"]):
    def working(self) -> Self:
        return self.alive().filter(overdue=[])


class ClockProcess(Part):
    """One `jobsite clock` process. It beats on the thread that fires ticks, so it falls silent if that is stuck."""

    overdue = models.JSONField(default=list, help_text="Its duties that hang or keep failing.")
    pinged_at = models.DateTimeField(null=True, help_text="When JOBSITE_HEARTBEAT_URL last answered.")
    ping_error = models.CharField(max_length=200, blank=True)

    objects = ClockQuerySet.as_manager()

    class Meta:
        # A backup is restored before it is migrated, and must then have this table.
        db_table = "system_clock"
        verbose_name = "clock"


class DataFolder(models.Model):
    """The one row that says which folder belongs to this database. The folder holds the same id in a file."""

    site_id = models.UUIDField(default=uuid.uuid4)
    is_marked = models.BooleanField(default=False)

    def __str__(self) -> str:
        return str(self.site_id)
