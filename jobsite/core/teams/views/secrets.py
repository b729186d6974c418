from typing import Any

import django_tables2 as tables
from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobsite.core.access.models import Role, Secret
from jobsite.core.access.resources import load, load_project
from jobsite.core.faults import Invalid
from jobsite.core.teams import secrets
from jobsite.core.web.forms import Form, SecretField, TextField
from jobsite.core.web.http import Request, deleted, done
from jobsite.core.web.tables import ActionsColumn, Filters, PagedList, Table, TimeColumn

DEVELOPMENT_CHOICES = {"none": "No value", "own": "Its own value", "same": "Same as production"}


def _development_choice(secret: Secret) -> str:
    return "same" if secret.same_in_development else "none" if secret.development_value is None else "own"


class SecretTable(Table):
    name = tables.TemplateColumn(template_name="core/teams/secret_name.html")
    development = tables.Column("In development", empty_values=(), orderable=False)
    updated_at = TimeColumn("Changed")
    actions = ActionsColumn("core/teams/secret_actions.html")

    def render_development(self, record: Secret) -> str:
        return DEVELOPMENT_CHOICES[_development_choice(record)]


class SecretForm(Form):
    name = forms.CharField(
        help_text="Jobs that name this secret get it as an environment variable.",
        widget=forms.TextInput({"class": "font-monospace", "placeholder": "WAREHOUSE_PASSWORD", "autocomplete": "off"}),
    )
    value = SecretField(help_text="Stored encrypted, and never shown again.")
    development = forms.ChoiceField(
        label="In development-mode and branch runs",
        choices=DEVELOPMENT_CHOICES,
        initial="none",
        widget=forms.RadioSelect,
    )
    development_value = SecretField()
    description = TextField(label="Description (optional)", required=False)

    show_when = {"development_value": "development=own"}

    def document(self) -> secrets.SecretDocument:
        typed = self.cleaned_data
        document: dict[str, Any] = {
            "value": typed["value"] or None,
            "description": typed["description"],
            "same_in_development": typed["development"] == "same",
        }
        if typed["development"] != "own":
            document["development_value"] = None
        elif typed["development_value"]:
            document["development_value"] = typed["development_value"]
        elif self.initial.get("development") != "own":
            raise Invalid("Enter the value for development.", "development_value")
        return secrets.SecretDocument.checked(document)


def secret_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    rows = PagedList(request, secrets.secrets_of(request.user, parent).select_related("project"), SecretTable, Filters)
    return rows.respond("core/teams/secrets.html", {"project": parent})


def edit_secret(request: Request, project: str, name: str = "") -> HttpResponse:
    if name:
        secret = load(Secret, request.user, project, name, Role.OWNER)
        initial = {"description": secret.description, "development": _development_choice(secret)}
        form = SecretForm.of(request, initial, editing=secret)
        del form.fields["name"]
        form.fields["value"].help_text = "Left empty, the values stay as they are."
    else:
        load_project(request.user, project, Role.OWNER)
        form = SecretForm.of(request)
    if form.is_valid():
        with form.catching():
            secret = secrets.put_secret(
                request.user, project, name or form.cleaned_data["name"], form.document(), new=not name
            )
            return done(request, secret, f"Saved the secret `{secret.name}`.")
    return render(request, "core/teams/edit_dialog.html", {"form": form, "kind": "secret", "name": name})


@require_POST
def delete_secret(request: Request, project: str, name: str) -> HttpResponse:
    secrets.delete_secret(request.user, project, name)
    return deleted(request, project, "secrets", f"the secret `{name}`")
