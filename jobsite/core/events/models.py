from django.db import models

from jobsite.core.access.models import Resource


class Kind(models.TextChoices):
    DATASET_UPDATED = "dataset_updated"
    JOB_SUCCEEDED = "job_succeeded"
    JOB_FAILED = "job_failed"
    LOGIC_CHANGED = "logic_changed"
    SCHEDULE_SUCCEEDED = "schedule_succeeded"
    SCHEDULE_FAILED = "schedule_failed"
    FILE_ARRIVED = "file_arrived"


class Subscription(models.Model):
    listener = models.ForeignKey(Resource, models.CASCADE, related_name="subscriptions")
    key = models.TextField(help_text="What the listener calls it.")
    kind = models.CharField(max_length=32, choices=Kind)
    resource = models.ForeignKey(Resource, models.CASCADE, related_name="+")
    branch = models.CharField(max_length=64)
    prefix = models.TextField(blank=True, help_text="What a file's path starts with.")

    def __str__(self) -> str:
        return f"{self.listener} listens for {self.key}"


class Event(models.Model):
    """One for each subscription. It has no foreign keys, so writing it neither waits for a lock nor can fail."""

    listener_id = models.BigIntegerField(db_index=True)
    subscription_id = models.BigIntegerField()
    path = models.TextField(blank=True)
    run_id = models.BigIntegerField(null=True, help_text="The run that caused it.")
    firing_id = models.BigIntegerField(null=True, help_text="The firing of a schedule that caused it.")
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Event {self.pk}"
