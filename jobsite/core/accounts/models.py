from django.db import models
from django.utils import timezone

from jobsite.core.access.models import Resource, Role, User
from jobsite.core.audit import entries as audit


class Invitation(models.Model):
    """An open one: accepting or revoking deletes the row. Only a hash of the link's token is stored."""

    email = models.EmailField()
    # With none, it gives an account and no role.
    resource = models.ForeignKey(Resource, models.CASCADE, null=True, blank=True, related_name="invitations")
    role = models.PositiveSmallIntegerField(choices=Role.choices[1:], null=True, blank=True)
    invited_by = models.ForeignKey(User, models.CASCADE, related_name="invitations")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.email

    @property
    def expired(self) -> bool:
        return self.expires_at <= timezone.now()

    @property
    def gives_password_account(self) -> bool:
        return self.invited_by.may_invite_newcomers and User().may_use_password

    @property
    def landing_url(self) -> str:
        return self.resource.page_url if self.resource else "/"

    @property
    def offer(self) -> str:
        if self.resource is None:
            return "an account"
        return f"the {self.get_role_display().lower()} role on the {self.resource.kind_label} `{self.resource.name}`"

    def record(self, user: User, action: audit.Action, why: str = "") -> None:
        note = f"The invitation of {self.email}, offering {self.offer}" + (f". {why}" if why else "")
        audit.record(user, action, self.resource or self, note, role=Role.OWNER)

    def revoke(self, user: User, why: str = "") -> None:
        self.record(user, audit.Action.REVOKED, why)
        self.delete()


class Identity(models.Model):
    """Who a user is at the identity provider. Unlike a name or an address, a subject is never given to another."""

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    issuer = models.TextField()
    subject = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "identities"
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_identity"),
            models.UniqueConstraint(fields=["issuer", "user"], name="one_identity_per_user"),
        ]

    def __str__(self) -> str:
        return f"{self.user} at {self.issuer}"


class Throttle(models.Model):
    """How often something was tried lately. The key is a keyed hash, as people type passwords into the wrong field."""

    key = models.CharField(max_length=64, primary_key=True)
    kind = models.CharField(max_length=32)
    tries = models.IntegerField()
    ends_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.kind
