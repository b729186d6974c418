"""The first user, and the ways in that need no browser."""

import os
import secrets

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction

from jobsite.core.access.models import ApiToken, User
from jobsite.core.accounts import logins
from jobsite.core.audit import entries as audit
from jobsite.core.home import write_private
from jobsite.site.startup import CannotStart

ADMIN = "admin"


@transaction.atomic
def create_admin() -> str:
    """Gives the line that says how to log in."""
    password = os.environ.get("JOBSITE_ADMIN_PASSWORD")
    advice = f"Log in as {ADMIN} with the password in JOBSITE_ADMIN_PASSWORD."
    if not password:
        password = secrets.token_hex(10)
        write_private(settings.HOME.admin_password_file, password)
        advice = f"Log in as {ADMIN} with the password {password} (kept in {settings.HOME.admin_password_file})."
    try:
        admin = User.objects.create_superuser(ADMIN, password=password)
    except ValidationError as error:
        raise CannotStart(f"JOBSITE_ADMIN_PASSWORD will not do. {error.messages[0]}") from None
    audit.saved(None, admin, None, "The first admin")
    return advice


def login_reminder() -> str:
    if not User.objects.filter(username=ADMIN, is_active=True).exists():
        return "Log in with your account. To add a site admin: jobsite manage createsuperuser"
    if settings.PASSWORD_LOGIN == "nobody":
        return f"Log in with {settings.OIDC_NAME}. If that fails: jobsite login-link {ADMIN}"
    file = settings.HOME.admin_password_file
    first = f" The first password is in {file}." if file.exists() else ""
    return f"Log in as {ADMIN}.{first} To set another: jobsite manage changepassword {ADMIN}"


@transaction.atomic
def issue_token(username: str) -> str:
    token, text = ApiToken.issue(_active_user(username), "jobsite token")
    audit.saved(None, token, None)
    return text


def issue_login_link(username: str) -> str:
    user = _active_user(username)
    if user.is_service:
        raise CannotStart(f"`{username}` is a service account, which cannot log in.")
    audit.record(None, audit.Action.RESET_LINK_ISSUED, user, "A link that logs in once, from the command line")
    return logins.issue_link(user)


def _active_user(username: str) -> User:
    if user := User.objects.filter(username=username, is_active=True).first():
        return user
    raise CannotStart(f"There is no active user `{username}`.")
