"""The pages that need no login: logging in, and resetting a password."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, UsernameField
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from jobsite.core.access.models import User
from jobsite.core.access.password_rule import PASSWORD_RULE
from jobsite.core.access.resources import require_admin
from jobsite.core.accounts import logins, passwords
from jobsite.core.accounts.throttles import TooManyTries, counting_failures
from jobsite.core.audit import entries as audit
from jobsite.core.faults import NotFound
from jobsite.core.web.forms import Form, PasswordField


class LoginForm(Form, AuthenticationForm):
    username = UsernameField(label="Username or email address", widget=forms.TextInput({"autofocus": True}))

    error_messages = {**AuthenticationForm.error_messages, "invalid_login": "The username or password is wrong."}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.fields["username"].widget.attrs |= {"maxlength": 254, "autocapitalize": "none", "autocomplete": "username"}

    def clean(self) -> dict[str, Any]:
        if self.errors or self.request is None:
            return self.cleaned_data
        typed, password = self.cleaned_data["username"], self.cleaned_data["password"]
        accounts = User.objects.answering_to(typed)
        # Tries count for the account, however it is spelled.
        names = [account.username for account in accounts] or [typed.lower()]
        try:
            with counting_failures(*logins.login_limits(self.request, names)):
                # Among several, the password decides.
                fitting = (each.username for each in accounts if len(accounts) > 1 and each.check_password(password))
                self.cleaned_data["username"] = next(fitting, names[0])
                return super().clean()
        except TooManyTries as refusal:
            raise forms.ValidationError(str(refusal), "throttled") from None

    def confirm_login_allowed(self, user: Any) -> None:
        """The answer is that to a wrong password, so that the form does not confirm one."""
        super().confirm_login_allowed(user)
        if not user.may_use_password:
            audit.record(None, audit.Action.LOGIN_FAILED, user, "This user may not log in with a password")
            raise self.get_invalid_login_error()


class NewPasswordForm(Form):
    password = PasswordField(label="New password", help_text=PASSWORD_RULE, max_length=1000)
    repeated = PasswordField(label="New password again")

    def clean(self) -> dict[str, Any]:
        if not self.errors and self.cleaned_data.pop("repeated") != self.cleaned_data["password"]:
            self.add_error("repeated", "The two passwords differ.")
        return self.cleaned_data


class ForgottenForm(Form):
    email = forms.EmailField(label="Email address", widget=forms.EmailInput({"autofocus": True}))


def plain_page(request: HttpRequest, name: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    ways_in = {"provider": provider_name(), "password_login": settings.PASSWORD_LOGIN}
    return render(request, f"core/accounts/{name}.html", context | ways_in, status=status)


def provider_name() -> str:
    return settings.OIDC_NAME if settings.OIDC_ISSUER else ""


@login_not_required
@never_cache
def log_in(request: HttpRequest) -> HttpResponse:
    form = LoginForm(request=request, data=request.POST if request.method == "POST" else None)
    if form.is_valid():
        return logins.log_in(request, form.get_user(), logins.next_page(request))
    status = TooManyTries.status if form.has_error("__all__", "throttled") else 200
    return plain_page(request, "login", {"form": form, "next": logins.next_page(request)}, status)


@login_not_required
@never_cache
def log_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    try:
        user = logins.load_link(token)
    except NotFound as refusal:
        return plain_page(request, "dead_link", {"refusal": refusal}, refusal.status)
    if request.method == "POST":
        return logins.log_in(request, user, "/")
    return plain_page(request, "login_link", {"account": user})


@login_not_required
def admin_login(request: HttpRequest) -> HttpResponse:
    """It stands in for the Django admin's own form, so that there is one way in, with one set of limits."""
    if not isinstance(request.user, User):
        return redirect_to_login(request.GET.get("next", "/admin/"))
    require_admin(request.user)
    return redirect("admin:index")


@login_not_required
def forgotten(request: HttpRequest) -> HttpResponse:
    form = ForgottenForm.of(request)
    if settings.SMTP_URL and form.is_valid():
        with form.catching():
            passwords.ask_for_reset(form.cleaned_data["email"], logins.network_of(request))
            return plain_page(request, "forgotten", {"asked": True})
    return plain_page(request, "forgotten", {"form": form, "can_mail": bool(settings.SMTP_URL)})


@login_not_required
@never_cache
def reset(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    try:
        user = passwords.load_reset(user_id, token)
    except NotFound as refusal:
        return plain_page(request, "dead_link", {"refusal": refusal}, refusal.status)
    form = NewPasswordForm.of(request)
    if form.is_valid():
        with form.catching():
            user = passwords.reset_password(user_id, token, form.cleaned_data["password"])
            messages.success(request, "Your password is set, and your other logins have ended.")
            return logins.log_in(request, user, "/")
    return plain_page(request, "reset", {"form": form, "account": user})
