"""The first user, and the ways in that need no browser."""

import os
import secrets

from django.conf import settings
from django.db import transaction

from jobsite.core.access.models import ApiToken, User
from jobsite.core.audit import recording as audit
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
    audit.saved(None, User.objects.create_superuser(ADMIN, password=password), None, "The first admin")
    return advice


def login_reminder() -> str:
    if not User.objects.filter(username=ADMIN, is_active=True).exists():
        return "Log in with your account. To add a site admin: jobsite manage createsuperuser"
    file = settings.HOME.admin_password_file
    first = f" The first password is in {file}." if file.exists() else ""
    return f"Log in as {ADMIN}.{first} To set another: jobsite manage changepassword {ADMIN}"


@transaction.atomic
def issue_token(username: str) -> str:
    user = User.objects.filter(username=username, is_active=True).first()
    if user is None:
        raise CannotStart(f"There is no active user `{username}`.")
    token, text = ApiToken.issue(user, "jobsite token")
    audit.saved(None, token, None)
    return text
