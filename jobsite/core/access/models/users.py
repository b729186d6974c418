import hashlib
import secrets
from datetime import timedelta
from typing import Any, ClassVar, Self

from django.conf import settings
from django.contrib.auth.models import AbstractUser, Group, UserManager
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac

from jobsite.core.compiled import Argument, Compiled

TOKEN_PREFIX = "jobsite_"
# Writing the time of every use would put a commit in front of every API call.
LAST_USE_PRECISION = timedelta(minutes=1)
# A login checks the password of each account that has the address.
MOST_NAMESAKES = 5


class Accounts(UserManager["User"]):
    use_in_migrations = False

    def create_superuser(
        self, username: str, email: str | None = None, password: str | None = None, **fields: Any
    ) -> "User":
        """Django's `createsuperuser` would let a weak password pass, and a name that differs only in case."""
        if password is not None:
            validate_password(password, self.model(username=username, email=email or ""))
        if namesake := self.filter(username__iexact=username).first():
            raise ValidationError(f"There is already a user `{namesake}`.")
        return super().create_superuser(username, email, password, **fields)

    def answering_to(self, typed: str) -> list["User"]:
        """Those whom a name or an address, in any case, may mean. A name's exact spelling rules out its others."""
        named = list(self.filter(username__iexact=typed).order_by("pk"))
        addressed = self.filter(email__iexact=typed, is_active=True, is_service=False).order_by("-email_trusted", "pk")
        exact = [user for user in named if user.username == typed]
        return list(dict.fromkeys([*(exact or named), *addressed[:MOST_NAMESAKES]]))[:MOST_NAMESAKES]


class User(AbstractUser):
    """A site admin is a Django superuser."""

    is_service = models.BooleanField("service account", default=False)
    time_zone = models.CharField(max_length=64, default="UTC")
    # An admin or the identity provider gave the address. That of an invitation is anyone's claim.
    email_trusted = models.BooleanField(default=False)
    # What the identity provider gave, and may therefore take away.
    provided_groups = models.ManyToManyField(Group, blank=True, related_name="provided_users")
    provided_admin = models.BooleanField(default=False)
    # Logins and reset links of an earlier generation are void.
    generation = models.PositiveIntegerField(default=0)
    # Rights that a site admin gives.
    creates_projects = models.BooleanField(default=False)
    invites_newcomers = models.BooleanField(default=False)

    objects: ClassVar[Accounts] = Accounts()

    def get_session_auth_hash(self) -> str:
        return salted_hmac("jobsite.login", f"{self.generation}:{self.password}", algorithm="sha256").hexdigest()

    @property
    def may_use_password(self) -> bool:
        return self._is_among(settings.PASSWORD_LOGIN)

    @property
    def may_create_projects(self) -> bool:
        return self.creates_projects or self._is_among(settings.PROJECT_CREATORS)

    @property
    def may_invite_newcomers(self) -> bool:
        return self.invites_newcomers or self._is_among(settings.ACCOUNT_INVITERS)

    def _is_among(self, people: str) -> bool:
        return people == "everyone" or (people == "admins" and self.is_superuser)


class ApiToken(models.Model):
    """Only a hash is stored. Tokens are long and random, so a fast hash is enough."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    # The only thing that this token may do is to send events to this Logstore.
    limit = models.ForeignKey("Resource", models.CASCADE, null=True, blank=True, related_name="tokens")
    only_reads = models.BooleanField(default=False, db_default=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name

    @property
    def logstore(self) -> str | None:
        return self.limit.reference_from(None) if self.limit else None

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @classmethod
    def issue(cls, user: User, name: str, **limits: Any) -> tuple[Self, str]:
        """The new row, and the token itself, which cannot be shown again."""
        token = TOKEN_PREFIX + secrets.token_urlsafe(32)
        return cls.objects.create(user=user, name=name, digest=digest_of(token), **limits), token

    @classmethod
    def authenticate(cls, token: str) -> "ApiToken | None":
        found = next(iter(_tokens(digest_of(token))), None)
        if found is None or found.expired:
            return None
        now = timezone.now()
        if found.last_used_at is None or now - found.last_used_at > LAST_USE_PRECISION:
            cls.objects.filter(pk=found.pk).update(last_used_at=now)
        return found


@Compiled
def _tokens(digest: Argument) -> models.QuerySet[ApiToken]:
    return ApiToken.objects.select_related("user", "limit__project").filter(digest=digest, user__is_active=True)


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
