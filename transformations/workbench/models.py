from django.db import models

from jobsite.core.access.models import Project, Resource, User


class SavedQuery(Resource):
    """Only its text is shared. Whoever opens it runs it with their own rights."""

    rid_service = "queries"

    query = models.TextField()
    chart = models.JSONField(null=True)
    pinned = models.BooleanField(default=False, help_text="It shows on the project's overview.")

    class Meta:
        verbose_name = "query"
        verbose_name_plural = "queries"


class PastQuery(models.Model):
    """An entry of one user's history. While the query runs, this is how a cancel reaches it."""

    class Status(models.TextChoices):
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    key = models.UUIDField(help_text="Chosen by the caller, who needs it before the answer comes.")
    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    branch = models.CharField(max_length=200)
    query = models.TextField()
    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING)
    started_at = models.DateTimeField(auto_now_add=True, db_index=True)
    seconds = models.FloatField(null=True)

    class Meta:
        verbose_name_plural = "past queries"
        indexes = [models.Index(fields=["user", "project", "started_at"], name="history_of_a_user")]

    def __str__(self) -> str:
        return f"Query {self.key}"
