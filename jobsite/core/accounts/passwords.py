"""Changing a password that one knows, and resetting one that is forgotten."""

import logging
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from jobsite.core.access.models import User
from jobsite.core.accounts.mail import send_mail
from jobsite.core.accounts.throttles import Limit, count, counting_failures
from jobsite.core.audit import entries as audit
from jobsite.core.documents import Document
from jobsite.core.faults import Conflict, Invalid, NotFound
from jobsite.core.teams.users import Password, load_user, set_password
from jobsite.core.workers.broker import ALERTS_QUEUE, enqueue

logger = logging.getLogger(__name__)

TRIES_PER_USER = 10
RESETS_PER_NETWORK = 20
RESETS_PER_ADDRESS = 3


class PasswordChange(Document):
    current_password: Password
    password: Password


class _ResetTokens(PasswordResetTokenGenerator):
    """Django voids one when the password or the address changes, or the user logs in."""

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        return f"{user.generation}:{super()._make_hash_value(user, timestamp)}"


def change_password(user: User, change: PasswordChange) -> None:
    """This ends the user's other logins. Tokens stay."""
    with counting_failures(Limit("password change", str(user.pk), TRIES_PER_USER)):
        if not user.check_password(change.current_password):
            raise Invalid("This is not your current password.", "current_password")
    _store_password(user, change.password)


@transaction.atomic
def _store_password(user: User, password: str, note: str = "") -> None:
    before = audit.state_of(user)
    set_password(user, password)
    user.save(update_fields=["password"])
    audit.saved(user, user, before, note)


def issue_reset_link(admin: User, username: str) -> tuple[str, datetime]:
    """The link, and when it expires."""
    user = load_user(admin, username)
    if user.is_service or not user.is_active:
        raise Conflict(f"`{user}` cannot log in, being {'a service account' if user.is_service else 'deactivated'}.")
    if not user.may_use_password:
        raise Conflict(f"`{user}` may not log in with a password (`JOBSITE_PASSWORD_LOGIN`).")
    audit.record(admin, audit.Action.RESET_LINK_ISSUED, user)
    return _reset_link(user), timezone.now() + timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT)


def ask_for_reset(email: str, network: str) -> None:
    """Only the task looks for accounts, so neither the answer nor its delay tells whether there is one."""
    count(
        [
            Limit("reset from a network", network, RESETS_PER_NETWORK),
            Limit("reset for an address", email.lower(), RESETS_PER_ADDRESS),
        ]
    )
    enqueue(ALERTS_QUEUE, mail_reset_links, email)


def mail_reset_links(email: str) -> None:
    """Who has no password gets none this way: it would outlast their removal at the identity provider."""
    holders = User.objects.filter(email__iexact=email, is_active=True)
    users = [user for user in holders if user.has_usable_password() and user.may_use_password]
    if not users:
        return
    links = "\n\n".join(f"For the username {user}:\n{_reset_link(user)}" for user in users)
    text = (
        f"Someone asked to reset your password at {settings.SITE_URL}. If it was not you, ignore this mail.\n\n"
        f"{links}\n\nA link works once, within {settings.PASSWORD_RESET_TIMEOUT // 3600} hours."
    )
    # Not to what was typed, which may be another mailbox that only compares as equal.
    if reason := send_mail(users[0].email, "Reset your password", text):
        logger.warning("The reset link for %s was not mailed: %s", users[0], reason)


def _reset_link(user: User) -> str:
    return settings.SITE_URL + reverse("password-reset", args=[user.pk, _ResetTokens().make_token(user)])


def load_reset(user_id: int, token: str) -> User:
    user = User.objects.filter(pk=user_id, is_active=True).first()
    if user is None or not user.may_use_password or not _ResetTokens().check_token(user, token):
        raise NotFound("This link has expired or has been used.", hint="Ask for a new one.")
    return user


@transaction.atomic
def reset_password(user_id: int, token: str, password: str) -> User:
    User.objects.select_for_update(no_key=True).filter(pk=user_id).first()
    user = load_reset(user_id, token)
    _store_password(user, password, "With a reset link")
    return user
