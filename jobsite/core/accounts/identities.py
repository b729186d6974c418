"""From what an identity provider says about someone to their account, groups and admin status."""

import logging
import re
from itertools import count

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import transaction

from jobsite.core.access.models import User
from jobsite.core.access.resources import lock_name
from jobsite.core.accounts import invitations
from jobsite.core.accounts.claims import Claims
from jobsite.core.accounts.models import Identity
from jobsite.core.audit import entries as audit
from jobsite.core.faults import Conflict, Forbidden
from jobsite.core.teams import users

logger = logging.getLogger(__name__)

WITHHELD = "The identity provider did not list the groups, as there are too many."


@transaction.atomic
def sign_in(claims: Claims, invitation_token: str = "") -> User:
    lock_name("access")
    identity = Identity.objects.filter(**claims.identity).first()
    user = identity.user if identity else _holder_of_address(claims) or _newcomer(claims, invitation_token)
    if not user.is_active:
        raise Forbidden("Your account has been deactivated.", hint="Ask a site admin.")
    connect(user, claims)
    if invitation_token:
        invitations.accept(user, invitation_token)
    return user


@transaction.atomic
def connect(user: User, claims: Claims) -> None:
    """Tie the identity to a user who is known to own it, and give them what the provider says."""
    lock_name("access")
    if Identity.objects.filter(**claims.identity).exclude(user=user).exists():
        raise Conflict(f"This {settings.OIDC_NAME} account belongs to another user here.")
    if user.identities.filter(issuer=claims.identity["issuer"]).exclude(**claims.identity).exists():
        raise Conflict(f"`{user}` is connected to another {settings.OIDC_NAME} account.")
    user.refresh_from_db()
    before = audit.state_of(user)
    Identity.objects.get_or_create(user=user, **claims.identity)
    if claims.verified_email:
        user.email, user.email_trusted = claims.verified_email, True
    if claims.withholds_groups:
        logger.warning("%s Those of %s, and their admin status, stay as they were.", WITHHELD, user)
    else:
        _follow_admin_group(user, settings.OIDC_ADMIN_GROUP in claims.groups - {""})
        _follow_groups(user, claims.groups)
    user.save(update_fields=["email", "email_trusted", "is_superuser", "is_staff", "provided_admin"])
    audit.saved(user, user, before, "By single sign-on")


def _holder_of_address(claims: Claims) -> User | None:
    """Both sides must vouch for the address, or someone could prepare an account and wait for its owner to use it."""
    if not claims.verified_email:
        return None
    holders = User.objects.filter(email__iexact=claims.verified_email, email_trusted=True, is_service=False)
    # An address may pass to someone else, so an account that has an identity takes no second one.
    match list(holders.exclude(identities__issuer=claims.identity["issuer"])[:2]):
        case [only]:
            return only
    return None


def _newcomer(claims: Claims, invitation_token: str) -> User:
    in_group = claims.groups & {*settings.OIDC_ALLOWED_GROUPS, settings.OIDC_ADMIN_GROUP} - {""}
    in_domain = claims.domains and claims.domains <= set(settings.OIDC_ALLOWED_DOMAINS)
    is_invited = invitation_token and invitations.load_open(invitation_token).invited_by.may_invite_newcomers
    if not (in_group or in_domain or is_invited):
        raise Forbidden(
            "You have no account here yet." + f" {WITHHELD}" * claims.withholds_groups,
            hint="Ask a site admin for one. If you have a password, log in and connect the two under Your account.",
        )
    names = (claims.wished_name + f"-{number}" * (number > 1) for number in count(1))
    user = users.new_user(next(name for name in names if not User.objects.filter(username__iexact=name).exists()))
    user.save()
    audit.saved(user, user, None, "By single sign-on")
    return user


def _follow_admin_group(user: User, in_group: bool) -> None:
    if in_group != user.is_superuser and (in_group or user.provided_admin):
        user.is_superuser = user.is_staff = user.provided_admin = in_group


def _follow_groups(user: User, claimed: set[str]) -> None:
    usable = {name for name in claimed if re.fullmatch(users.GROUP_PATTERN, name)}
    if claimed - usable:
        logger.info("These groups of %s have no valid name: %r", user, sorted(claimed - usable))
    Group.objects.bulk_create([Group(name=name) for name in usable], ignore_conflicts=True)
    left = list(user.provided_groups.exclude(name__in=usable))
    joined = list(Group.objects.filter(name__in=usable).exclude(user=user))
    for memberships in (user.groups, user.provided_groups):
        memberships.remove(*left)
        memberships.add(*joined)
