"""A user's own API tokens and, with a username in the address, anyone's for a site admin."""

from datetime import timedelta
from typing import Any

import django_tables2 as tables
from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from jobsite.core.access.models import User
from jobsite.core.teams import tokens
from jobsite.core.web.forms import Form
from jobsite.core.web.http import Request, done
from jobsite.core.web.tables import ActionsColumn, PagedList, Table, TimeColumn

# Among the choices of Logstores, whose references all have a slash.
READING = "reading"


class TokenTable(Table):
    name = tables.Column(attrs={"td": {"class": "row-name"}})
    logstore = tables.TemplateColumn(template_name="core/teams/token_limit.html", verbose_name="May", orderable=False)
    created_at = TimeColumn("Created")
    expires_at = tables.TemplateColumn(template_name="core/teams/expiry.html", verbose_name="Expires")
    last_used_at = TimeColumn("Last used", default="Never")
    actions = ActionsColumn("core/teams/token_actions.html")


class ExpiryForm(Form):
    expires_at = forms.TypedChoiceField(
        label="Expires",
        choices=[*((days, f"In {days} days") for days in (7, 30, 90, 365)), ("", "Never")],
        coerce=lambda days: timezone.now() + timedelta(days=int(days)),
        initial=90,
        required=False,
        empty_value=None,
    )


class TokenForm(ExpiryForm):
    name = forms.CharField(help_text="What it is for, such as `CI` or `laptop`.")
    logstore = forms.TypedChoiceField(label="It may", required=False, empty_value=None)
    field_order = ["name", "logstore"]

    def __init__(self, holder: User, **options: Any) -> None:
        super().__init__(**options)
        names = [logstore.reference_from(None) for logstore in tokens.writable_logstores(holder)]
        limits = [(name, f"Only send events to {name}") for name in names]
        choices = [("", f"Do all that {holder} may"), (READING, f"Only read what {holder} may see"), *limits]
        self.fields["logstore"].choices = choices  # type: ignore[attr-defined]

    def document(self) -> tokens.TokenDocument:
        typed = self.nested_data
        return tokens.TokenDocument.checked(
            typed | {"logstore": None, "only_reads": True} if typed["logstore"] == READING else typed
        )


def _list_url(username: str) -> str:
    return reverse("user-tokens", args=[username]) if username else reverse("tokens")


def token_list(request: Request, username: str = "") -> HttpResponse:
    holder = tokens.load_holder(request.user, username)
    rows = PagedList(request, tokens.tokens_of(holder), TokenTable)
    can_issue = holder.is_active and (holder.is_service or holder == request.user)
    return rows.respond("core/teams/tokens.html", {"holder": holder, "can_issue": can_issue})


@never_cache
def new_token(request: Request, username: str = "") -> HttpResponse:
    holder = tokens.load_holder(request.user, username)
    tokens.check_issuer(request.user, holder)
    # A shipper's token reads nothing, and its expiry would silently stop the logs.
    initial = {"logstore": logstore, "expires_at": ""} if (logstore := request.GET.get("logstore")) else {}
    form = TokenForm.of(request, initial, holder=holder)
    if form.is_valid():
        with form.catching():
            row, token = tokens.issue_token(request.user, holder, form.document())
            context = {"token": token, "limit": row.limit, "site_url": settings.SITE_URL}
            list_url = None if "logstore" in request.GET else _list_url(username)
            return render(request, "core/teams/token_shown.html", context | {"list_url": list_url})
    return render(request, "core/teams/token_new.html", {"form": form})


@require_POST
def revoke_token(request: Request, token_id: int, username: str = "") -> HttpResponse:
    token = tokens.revoke_token(request.user, username, token_id)
    return done(request, _list_url(username), f"Revoked the token `{token}`.")
