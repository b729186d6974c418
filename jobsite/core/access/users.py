"""Accounts and groups, which site admins manage, and each user's own password and tokens."""

import re
from typing import Annotated

from django.contrib.auth.models import Group
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from jobsite.core.access.grants import keep_owners, lock_access
from jobsite.core.access.models import ApiToken, Resource, Role, User
from jobsite.core.access.resources import require_admin
from jobsite.core.documents import Document
from jobsite.core.faults import Conflict, Fault, Invalid, NotFound

USERNAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9@.+_-]{0,149}"
USERNAME_RULE = "Use up to 150 letters, digits and `@.+_-`, starting with a letter or digit."
GROUP_PATTERN = r"[^\W_]([\w .-]{0,148}\w)?"
GROUP_RULE = "Use up to 150 letters, digits, spaces and `._-`, starting and ending with a letter or digit."

Password = Annotated[str, Field(max_length=1000)]


class UserDocument(Document):
    """Keys left out keep their value, so that setting a password changes nothing else."""

    read_only = frozenset({"name", "groups", "created_at", "last_login_at"})

    password: Password | None = Field(None, description="Without one, a new user can use API tokens only.")
    email: str | None = Field(None, max_length=254)
    admin: bool | None = None
    active: bool | None = Field(None, description="False ends the user's logins and tokens.")


class GroupDocument(Document):
    members: list[str] = Field([], max_length=10_000)


class PasswordChange(Document):
    current_password: Password
    password: Password


class TokenDocument(Document):
    read_only = frozenset()

    name: str = Field(min_length=1, max_length=100, description="What it is for.")
    logstore: str | None = Field(None, description="`project/name`: the token may only send events to this Logstore.")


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
    user = all_users(admin).filter(username=username).first()
    if user is None or new:
        _check_new_username(username)
        user = User(username=username)
        user.set_unusable_password()
    if user == admin and False in (document.admin, document.active):
        raise Conflict("You cannot take away your own access.", hint="Ask another site admin.")
    changes = {
        "email": document.email,
        "is_active": document.active,
        "is_superuser": document.admin,
        "is_staff": document.admin,
    }
    for field, value in changes.items():
        if value is not None:
            setattr(user, field, value)
    try:
        User._meta.get_field("email").clean(user.email, user)
    except ValidationError as error:
        raise _invalid(error, "email") from None
    # A new hash of the same password would end the user's logins.
    if document.password is not None and not (user.has_usable_password() and user.check_password(document.password)):
        _set_password(user, document.password)
    user.save()
    return user


@transaction.atomic
def delete_user(admin: User, username: str) -> None:
    lock_access(admin)
    user = load_user(admin, username)
    if user == admin:
        raise Conflict("You cannot delete your own account.", hint="Ask another site admin.")
    keep_owners(user.grants.all())
    user.delete()


def change_password(user: User, change: PasswordChange) -> None:
    """This ends the user's other logins. Tokens stay."""
    if not user.check_password(change.current_password):
        raise Invalid("This is not your current password.", "current_password")
    _set_password(user, change.password)
    user.save(update_fields=["password"])


def _check_new_username(username: str) -> None:
    if not re.fullmatch(USERNAME_PATTERN, username):
        raise Invalid(f"`{username[:80]}` is not a valid username.", "name", hint=USERNAME_RULE)
    if namesake := User.objects.filter(username__iexact=username).first():
        raise Invalid(f"There is already a user `{namesake}`.", "name", hint="Choose another username.")


def _set_password(user: User, password: str) -> None:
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
    group.user_set.set(members.values())
    return group


@transaction.atomic
def delete_group(admin: User, name: str) -> None:
    lock_access(admin)
    load_group(admin, name).delete()


def writable_logstores(user: User) -> QuerySet[Resource]:
    found = Resource.objects.permitted(user, Role.EDITOR).filter(kind="logstore")
    return found.select_related("project").order_by("project__name", "name")


def issue_token(user: User, document: TokenDocument) -> tuple[ApiToken, str]:
    if document.logstore is None:
        return ApiToken.issue(user, document.name)
    project, _, name = document.logstore.partition("/")
    if limit := writable_logstores(user).filter(project__name=project, name=name).first():
        return ApiToken.issue(user, document.name, limit)
    raise Invalid(
        f"There is no Logstore `{document.logstore[:130]}` on which you have the editor role.",
        "logstore",
        hint="Name it as `project/name`.",
    )


def tokens_of(user: User) -> QuerySet[ApiToken]:
    return user.tokens.select_related("limit__project").order_by("-pk")


def load_token(user: User, token_id: int) -> ApiToken:
    if token := user.tokens.filter(pk=token_id).first():
        return token
    raise NotFound(f"You have no API token `{token_id}`.")
