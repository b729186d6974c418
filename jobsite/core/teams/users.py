"""Accounts and groups, which site admins manage."""

import re
from typing import Annotated

from django.contrib.auth.models import Group
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from jobsite.core.access.models import User
from jobsite.core.access.resources import require_admin
from jobsite.core.audit import entries as audit
from jobsite.core.cron import TimeZone
from jobsite.core.documents import Document
from jobsite.core.faults import Conflict, Fault, Invalid, NotFound
from jobsite.core.teams.grants import keep_owners, lock_access
from jobsite.core.teams.handover import hand_over
from jobsite.core.teams.revocations import revoke_all

USERNAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9@.+_-]{0,149}"
USERNAME_RULE = "Use up to 150 letters, digits and `@.+_-`, starting with a letter or digit."
GROUP_PATTERN = r"[^\W_]([\w .-]{0,148}\w)?"
GROUP_RULE = "Use up to 150 letters, digits, spaces and `._-`, starting and ending with a letter or digit."

Password = Annotated[str, Field(max_length=1000)]


class Succession(Document):
    hand_to: str | None = Field(None, max_length=150, description="Who takes over all that relies on the user.")
    give_roles: bool = Field(False, description="Also give them the roles that they lack for that.")


class UserDocument(Succession):
    """Keys left out keep their value, so that setting a password changes nothing else."""

    read_only = frozenset({"name", "groups", "created_at", "last_login_at"})

    password: Password | None = Field(None, description="Without one, a new user can use API tokens only.")
    email: str | None = Field(None, max_length=254)
    admin: bool | None = None
    creates_projects: bool | None = Field(None, description="May create projects without being a site admin.")
    invites_newcomers: bool | None = Field(None, description="Likewise, their invitations may make new accounts.")
    active: bool | None = Field(None, description="False ends the user's logins and tokens for good.")
    service: bool | None = Field(None, description="An account for a program, which cannot log in. It is permanent.")
    time_zone: TimeZone | None = None


class GroupDocument(Document):
    members: list[str] = Field([], max_length=10_000)


class Preferences(Document):
    read_only = UserDocument.read_only | (UserDocument.model_fields.keys() - {"time_zone", "password"})

    time_zone: TimeZone


def all_users(admin: User) -> QuerySet[User]:
    require_admin(admin)
    return User.objects.order_by("username").prefetch_related("groups")


def load_user(admin: User, username: str) -> User:
    if user := all_users(admin).filter(username=username).first():
        return user
    raise NotFound(f"There is no user `{username}`.")


@transaction.atomic
def put_user(admin: User, username: str, document: UserDocument, *, new: bool = False) -> User:
    lock_access(admin)
    user = all_users(admin).select_for_update(no_key=True).filter(username=username).first()
    if user is None or new:
        user = new_user(username, service=bool(document.service))
    if user == admin and False in (document.admin, document.active):
        raise Conflict("You cannot take away your own access.", hint="Ask another site admin.")
    if document.service not in (None, user.is_service):
        raise Invalid("A person cannot become a service account, nor the reverse.", "service")
    before = audit.snapshot(user)
    if document.email not in (None, user.email):
        _set_email(user, document.email)
    if document.admin is not None and document.admin != user.is_superuser:
        user.is_superuser = user.is_staff = document.admin
        user.provided_admin = False
    for right, is_given in document.model_dump(include={"creates_projects", "invites_newcomers"}).items():
        if is_given is not None:
            setattr(user, right, is_given)
    if document.active is not None and document.active != user.is_active:
        _set_active(admin, user, document.active)
    # A new hash of the same password would end the user's logins.
    if document.password is not None and not (user.has_usable_password() and user.check_password(document.password)):
        set_password(user, document.password)
    user.time_zone = document.time_zone or user.time_zone
    user.save()
    audit.saved(admin, user, before)
    _hand_over(admin, user, document)
    return user


def _hand_over(admin: User, user: User, succession: Succession) -> None:
    if succession.hand_to:
        hand_over(admin, user, succession.hand_to, give_roles=succession.give_roles)


def _set_email(user: User, email: str | None) -> None:
    try:
        user.email, user.email_trusted = User._meta.get_field("email").clean(email, user), True
    except ValidationError as error:
        raise _invalid(error, "email") from None


def _set_active(admin: User, user: User, active: bool) -> None:
    """Activating clears up too, for what a request made while the user was being deactivated."""
    user.is_active = active
    user.generation += 1
    if user.pk:
        revoke_all(admin, user, f"`{user}` was deactivated")


@transaction.atomic
def delete_user(admin: User, username: str, succession: Succession) -> None:
    lock_access(admin)
    user = load_user(admin, username)
    if user == admin:
        raise Conflict("You cannot delete your own account.", hint="Ask another site admin.")
    _hand_over(admin, user, succession)
    keep_owners(user.grants.all())
    revoke_all(admin, user, f"`{user}` was deleted")
    audit.record(admin, audit.Action.DELETED, user, before=audit.state_of(user))
    user.delete()


@transaction.atomic
def put_preferences(user: User, preferences: Preferences) -> None:
    before = audit.state_of(user)
    user.time_zone = preferences.time_zone
    user.save(update_fields=["time_zone"])
    audit.saved(user, user, before)


def new_user(username: str, *, service: bool = False) -> User:
    """Unsaved, and with no password. The caller holds the lock on access."""
    if not re.fullmatch(USERNAME_PATTERN, username):
        raise Invalid(f"`{username[:80]}` is not a valid username.", "name", hint=USERNAME_RULE)
    if namesake := User.objects.filter(username__iexact=username).first():
        raise Invalid(f"There is already a user `{namesake}`.", "name", hint="Choose another username.")
    user = User(username=username, is_service=service)
    user.set_unusable_password()
    return user


def set_password(user: User, password: str) -> None:
    if user.is_service:
        raise Invalid("A service account has no password.", "password", hint="Issue it a token.")
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise _invalid(error, "password") from None
    user.set_password(password)


def _invalid(error: ValidationError, field: str) -> Invalid:
    return Invalid.of(Fault(message, field) for message in error.messages)


def all_groups(admin: User) -> QuerySet[Group]:
    require_admin(admin)
    return Group.objects.order_by("name").prefetch_related("user_set")


def load_group(admin: User, name: str) -> Group:
    if group := all_groups(admin).filter(name=name).first():
        return group
    raise NotFound(f"There is no group `{name}`.")


@transaction.atomic
def put_group(admin: User, name: str, document: GroupDocument, *, new: bool = False) -> Group:
    lock_access(admin)
    require_admin(admin)
    if not re.fullmatch(GROUP_PATTERN, name):
        raise Invalid(f"`{name[:80]}` is not a valid name for a group.", "name", hint=GROUP_RULE)
    members = User.objects.in_bulk(document.members, field_name="username")
    if unknown := sorted(set(document.members) - members.keys()):
        raise Invalid.of(Fault(f"There is no user `{username}`.", "members") for username in unknown)
    group, created = Group.objects.get_or_create(name=name)
    if new and not created:
        raise Invalid(f"There is already a group `{name}`.", "name", hint="Choose another name.")
    before = None if created else audit.state_of(group)
    group.user_set.set(members.values())
    audit.saved(admin, group, before)
    group.provided_users.set(group.provided_users.filter(username__in=members))
    return group


@transaction.atomic
def delete_group(admin: User, name: str) -> None:
    lock_access(admin)
    group = load_group(admin, name)
    audit.record(admin, audit.Action.DELETED, group, before=audit.state_of(group))
    group.delete()
