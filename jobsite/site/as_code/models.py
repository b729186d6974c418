from django.db import models

from jobsite.core.access.encryption import EncryptedField
from jobsite.core.access.models import Resource


class LastApply(models.Model):
    """An object as the last apply left it, by which the next one tells what was changed on the site."""

    resource = models.ForeignKey(Resource, models.CASCADE, related_name="+", db_index=False)
    branch = models.CharField(max_length=64)
    # Encrypted, as some are those of secret values.
    digests = EncryptedField(null=True, help_text="Of the value of each key.")
    applied_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["resource", "branch"], name="one_last_apply_per_branch")]

    def __str__(self) -> str:
        return f"Last apply of {self.resource} on {self.branch}"
