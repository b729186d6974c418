"""Inviting someone by address. Whoever holds the link may accept it, once, with a new account or their own."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from pydantic import Field

from jobsite.core.access.models import Resource, Role, User
from jobsite.core.access.models.users import digest_of
from jobsite.core.access.resources import require_admin
from jobsite.core.accounts.mail import send_mail
from jobsite.core.accounts.models import Invitation
from jobsite.core.accounts.throttles import Limit, count
from jobsite.core.alerts.kinds.email import check_address
from jobsite.core.audit import entries as audit
from jobsite.core.audit.models import Via
from jobsite.core.audit.origins import coming_from
from jobsite.core.cron import TimeZone
from jobsite.core.documents import Document
from jobsite.core.faults import Forbidden, Invalid, NotFound
from jobsite.core.teams import users
from jobsite.core.teams.grants import GrantDocument, RoleWord, load_shareable, lock_access, put_grant

VALID_FOR = timedelta(days=7)
INVITATIONS_PER_USER = 100


class InvitationDocument(Document):
    read_only = frozenset()

    email: str = Field(max_length=254)
    rid: str | None = Field(None, description="A project or an object. Site admins may leave it out, with the role.")
    role: RoleWord | None = None


class Newcomer(Document):
    username: str
    password: users.Password
    time_zone: TimeZone = "UTC"


@dataclass(frozen=True)
class Sent:
    invitation: Invitation
    link: str
    # Why it was not mailed.
    mail_error: str | None


def load_target(user: User, rid: str | None) -> Resource | None:
    """What the user wants to invite to; None is the site."""
    if rid is not None:
        return load_shareable(user, rid)
    require_admin(user)
    return None


def invitations_for(user: User) -> QuerySet[Invitation]:
    """Those that the user may see and revoke."""
    found = Invitation.objects.select_related("resource__project", "invited_by")
    owned = Resource.objects.permitted(user, Role.OWNER).values("pk")
    return found if user.is_superuser else found.filter(resource__in=owned)


def invite(user: User, document: InvitationDocument) -> Sent:
    """It replaces an earlier invitation of that address to the same thing. The answer is the same for any address."""
    check_address(document.email, "email")
    if (document.rid is None) != (document.role is None):
        raise Invalid("`rid` and `role` go together.", "role")
    load_target(user, document.rid)
    count([Limit("invitation", str(user.pk), INVITATIONS_PER_USER)])
    token = secrets.token_urlsafe(32)
    invitation = _save(user, document, token)
    link = settings.SITE_URL + reverse("invitation", args=[token])
    text = (
        f"{user} offers you {invitation.offer} in Jobsite, at {settings.SITE_URL}. To accept, open this link:\n\n"
        f"{link}\n\nIt works once, within {VALID_FOR.days} days."
    )
    return Sent(invitation, link, send_mail(invitation.email, f"{user} invites you", text.replace("`", '"')))


@transaction.atomic
def _save(user: User, document: InvitationDocument, token: str) -> Invitation:
    lock_access(user)
    resource = load_target(user, document.rid)
    for earlier in Invitation.objects.filter(resource=resource, email__iexact=document.email):
        earlier.revoke(user, "A new one replaces it")
    invitation = Invitation.objects.create(
        email=document.email,
        resource=resource,
        role=document.role and Role[document.role.upper()],
        invited_by=user,
        digest=digest_of(token),
        expires_at=timezone.now() + VALID_FOR,
    )
    invitation.record(user, audit.Action.INVITED)
    return invitation


@transaction.atomic
def revoke(user: User, invitation_id: int) -> Invitation:
    lock_access(user)
    if invitation := invitations_for(user).filter(pk=invitation_id).first():
        invitation.revoke(user)
        return invitation
    raise NotFound(f"There is no open invitation `{invitation_id}`.")


def load_open(token: str) -> Invitation:
    """An invitation holds only while whoever made it could make it again."""
    invitation = Invitation.objects.filter(digest=digest_of(token), invited_by__is_active=True).first()
    if invitation is None or invitation.expired or not invitations_for(invitation.invited_by).contains(invitation):
        raise NotFound("This invitation has expired, or has been used or revoked.", hint="Ask for a new one.")
    return invitation


@transaction.atomic
def accept(user: User, token: str) -> Invitation:
    """It never lowers a role."""
    lock_access(user)
    invitation = load_open(token)
    resource, role = invitation.resource, invitation.role
    if resource and role and not resource.grants.filter(user=user, role__gte=role).exists():
        document = GrantDocument.checked({"role": Role(role).word})
        with coming_from(Via.INVITATION):
            put_grant(invitation.invited_by, resource.rid, "user", user.username, document)
    invitation.record(user, audit.Action.JOINED)
    invitation.delete()
    return invitation


@transaction.atomic
def accept_as_newcomer(token: str, newcomer: Newcomer) -> User:
    invitation = load_open(token)
    lock_access(invitation.invited_by)
    if not invitation.gives_password_account:
        raise Forbidden("This invitation gives no account with a password.", hint="Log in first, or ask a site admin.")
    user = users.new_user(newcomer.username)
    user.email, user.time_zone = invitation.email, newcomer.time_zone
    users.set_password(user, newcomer.password)
    user.save()
    audit.saved(user, user, None, "From an invitation")
    accept(user, token)
    return user
