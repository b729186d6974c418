"""A user's own time zone and password, and the reset links that site admins issue."""

from typing import Any

from django import forms
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from jobsite.core.accounts import passwords
from jobsite.core.accounts.views.login import NewPasswordForm, provider_name
from jobsite.core.cron import time_zones
from jobsite.core.teams import users
from jobsite.core.web.forms import Form, PasswordField, SearchSelect
from jobsite.core.web.http import Request, done


class TimeZoneField(forms.ChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(choices=lambda: [(zone, zone) for zone in time_zones()], **options)


class AccountForm(Form):
    time_zone = TimeZoneField(widget=SearchSelect, help_text="Pages show times in it. Each schedule keeps its own.")


class PasswordForm(NewPasswordForm):
    current_password = PasswordField("current-password")

    field_order = ["current_password"]


def account(request: Request) -> HttpResponse:
    form = AccountForm.of(request, {"time_zone": request.user.time_zone}, editing=request.user)
    if form.is_valid():
        users.put_preferences(request.user, users.Preferences.checked(form.nested_data))
        return done(request, "account", f"Times are now shown in `{request.user.time_zone}`.")
    context = {"form": form, "provider": provider_name(), "connected": request.user.identities.exists()}
    return render(request, "core/accounts/account.html", context)


def change_password(request: Request) -> HttpResponse:
    form = PasswordForm.of(request)
    if form.is_valid():
        with form.catching():
            passwords.change_password(request.user, passwords.PasswordChange.checked(form.nested_data))
            update_session_auth_hash(request, request.user)
            return done(request, "home", "Your password is changed, and your other logins have ended.")
    return render(request, "core/accounts/password.html", {"form": form})


@require_POST
@never_cache
def reset_link(request: Request, username: str) -> HttpResponse:
    link, expires_at = passwords.issue_reset_link(request.user, username)
    context = {"name": username, "link": link, "expires_at": expires_at}
    return render(request, "core/accounts/reset_link.html", context)
