import hashlib
import secrets
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

if TYPE_CHECKING:
    from jobsite.core.access.models.resources import Resource

TOKEN_PREFIX = "jobsite_"
# Writing the time of every use would put a commit in front of every API call.
LAST_USE_PRECISION = timedelta(minutes=1)


class User(AbstractUser):
    """A site admin is a Django superuser."""


class ApiToken(models.Model):
    """Only a hash is stored. Tokens are long and random, so a fast hash is enough."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    # The only thing that this token may do is to send events to this Logstore.
    limit = models.ForeignKey("Resource", models.CASCADE, null=True, blank=True, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name

    @property
    def logstore(self) -> str | None:
        return self.limit.reference_from(None) if self.limit else None

    @classmethod
    def issue(cls, user: User, name: str, limit: "Resource | None" = None) -> tuple[Self, str]:
        """The new row, and the token itself, which cannot be shown again."""
        token = TOKEN_PREFIX + secrets.token_urlsafe(32)
        return cls.objects.create(user=user, name=name, limit=limit, digest=_digest(token)), token

    @classmethod
    def authenticate(cls, token: str) -> Self | None:
        try:
            found = cls.objects.select_related("user", "limit__project").get(
                digest=_digest(token), user__is_active=True
            )
        except cls.DoesNotExist:
            return None
        now = timezone.now()
        if found.last_used_at is None or now - found.last_used_at > LAST_USE_PRECISION:
            cls.objects.filter(pk=found.pk).update(last_used_at=now)
        return found


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
