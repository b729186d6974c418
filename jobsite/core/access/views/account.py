"""Logging in, and a user's own password and API tokens."""

from typing import Any

import django_tables2 as tables
from django import forms
from django.conf import settings
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from jobsite.core.access import users
from jobsite.core.access.models import User
from jobsite.core.faults import Invalid
from jobsite.core.web.forms import Form
from jobsite.core.web.requests import Request
from jobsite.core.web.responses import done
from jobsite.core.web.tables import ActionsColumn, PagedList, Table, TimeColumn


class LoginForm(Form, AuthenticationForm):
    error_messages = {**AuthenticationForm.error_messages, "invalid_login": "The username or password is wrong."}


class PasswordField(forms.CharField):
    def __init__(self, autocomplete: str = "new-password", **options: object) -> None:
        super().__init__(widget=forms.PasswordInput({"autocomplete": autocomplete}), strip=False, **options)  # type: ignore[arg-type]


class PasswordForm(Form):
    current_password = PasswordField("current-password")
    password = PasswordField(label="New password", help_text="At least 8 characters.")
    repeated = PasswordField(label="New password again")


def change_password(request: Request) -> HttpResponse:
    form = PasswordForm.of(request)
    if form.is_valid():
        with form.catching():
            typed = form.nested_data
            if typed.pop("repeated") != typed["password"]:
                raise Invalid("The two new passwords differ.", "repeated")
            users.change_password(request.user, users.PasswordChange.checked(typed))
            update_session_auth_hash(request, request.user)
            return done(request, "home", "Your password is changed, and your other logins have ended.")
    return render(request, "core/access/password.html", {"form": form})


class TokenTable(Table):
    name = tables.Column(attrs={"td": {"class": "row-name"}})
    logstore = tables.TemplateColumn(template_name="core/access/token_limit.html", verbose_name="May", orderable=False)
    created_at = TimeColumn("Created")
    last_used_at = TimeColumn("Last used", default="Never")
    actions = ActionsColumn("core/access/token_actions.html")


class TokenForm(Form):
    name = forms.CharField(help_text="What it is for, such as `CI` or `laptop`.")
    logstore = forms.TypedChoiceField(label="It may", required=False, empty_value=None)

    def __init__(self, user: User, **options: Any) -> None:
        super().__init__(**options)
        names = [logstore.reference_from(None) for logstore in users.writable_logstores(user)]
        limits = [(name, f"Only send events to {name}") for name in names]
        self.fields["logstore"].choices = [("", "Do all that you may"), *limits]  # type: ignore[attr-defined]


def tokens(request: Request) -> HttpResponse:
    return PagedList(request, users.tokens_of(request.user), TokenTable).respond("core/access/tokens.html")


@never_cache
def new_token(request: Request) -> HttpResponse:
    form = TokenForm.of(request, {"logstore": request.GET.get("logstore")}, user=request.user)
    if form.is_valid():
        with form.catching():
            row, token = users.issue_token(request.user, users.TokenDocument.checked(form.nested_data))
            context = {"token": token, "limit": row.limit, "site_url": settings.SITE_URL}
            return render(request, "core/access/token_shown.html", context | {"on_list": "logstore" not in request.GET})
    return render(request, "core/access/token_new.html", {"form": form})


@require_POST
def revoke_token(request: Request, token_id: int) -> HttpResponse:
    token = users.load_token(request.user, token_id)
    token.delete()
    return done(request, "tokens", f"Revoked the token `{token}`.")
