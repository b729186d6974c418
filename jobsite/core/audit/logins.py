"""Django announces logins and logouts, whichever page they came through."""

from typing import Any

from django.contrib.auth import user_logged_in, user_logged_out, user_login_failed
from django.dispatch import receiver

from jobsite.core.access.models import User
from jobsite.core.audit.entries import Action, record


@receiver(user_logged_in)
def _logged_in(user: User, **_: Any) -> None:
    record(user, Action.LOGGED_IN, user)


@receiver(user_logged_out)
def _logged_out(user: User | None, **_: Any) -> None:
    if user:
        record(user, Action.LOGGED_OUT, user)


@receiver(user_login_failed)
def _login_failed(credentials: dict[str, str], **_: Any) -> None:
    """An unknown name is not kept, as people type passwords into the wrong field."""
    account = User.objects.filter(username=credentials.get("username")).first()
    record(None, Action.LOGIN_FAILED, account or User(), "" if account else "No user has that name")
