from typing import Self

from django.db import models
from django.db.models.functions import Now


class Round(models.Model):
    """One pass through all the steps of retention. The last few are kept."""

    started_at = models.DateTimeField(db_default=Now())
    called_at = models.DateTimeField(db_default=Now(), help_text="When a clock last queued work on it.")
    finished_at = models.DateTimeField(null=True)
    step = models.CharField(max_length=100, blank=True, help_text="The one under way.")
    mark = models.JSONField(null=True, help_text="Where that step goes on.")
    removed = models.JSONField(default=dict, help_text="How many things went, by step.")
    errors = models.JSONField(default=list)
    met_backup = models.BooleanField(default=False, help_text="Files were left for the next round.")

    def __str__(self) -> str:
        return f"Round {self.pk}"

    @classmethod
    def last(cls) -> Self | None:
        """The last that has ended."""
        return cls.objects.exclude(finished_at=None).order_by("pk").last()

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{step} ({count:,})" for step, count in self.removed.items())
        backup = " Files were left for the next round, as a backup was under way." if self.met_backup else ""
        return f"Removed {counts or 'nothing'}.{backup}"

    @property
    def error(self) -> str:
        return " ".join(self.errors)

    def save_progress(self) -> None:
        self.save(update_fields=["finished_at", "step", "mark", "removed", "errors", "met_backup"])

    def count(self, step: str, number: int) -> None:
        if number:
            self.removed[step] = self.removed.get(step, 0) + number
