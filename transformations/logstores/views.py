from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from jobsite.core.access.models import Project, Resource, Role
from jobsite.core.access.resources import derive_name, load, load_project
from jobsite.core.alerts.channels import channels_of
from jobsite.core.alerts.forms import MinutesField
from jobsite.core.web.forms import Form, TextField
from jobsite.core.web.http import Request, deleted, done
from jobsite.core.web.job_forms import NamesField, offer
from jobsite.core.web.tables import (
    ActionsColumn,
    BytesColumn,
    Filters,
    NameColumn,
    NumberColumn,
    PagedList,
    Table,
    TimeColumn,
)
from transformations.logstores import actions
from transformations.logstores.actions import LogstoreDocument
from transformations.logstores.models import Logstore
from transformations.logstores.shippers import SHIPPERS, settings_for

MAX_DEPENDANTS_SHOWN = 50


class LogstoreTable(Table):
    name = NameColumn()
    event_count = NumberColumn("Events")
    stored_bytes = BytesColumn("Stored")
    retention_days = NumberColumn("Days kept")
    shard_count = NumberColumn("Shards")
    last_received_at = TimeColumn("Last event", default="None yet")
    actions = ActionsColumn("transformations/logstores/row_actions.html")


class LogstoreForm(Form):
    display_name = forms.CharField(label="Name")
    description = TextField(required=False)
    retention_days = forms.IntegerField(
        label="Retention in days", help_text="Events are removed for good this long after they were received."
    )
    shards = forms.IntegerField(
        help_text="A data transformation job works on this many parts at once. Changing it loses no event."
    )
    join_lines = forms.BooleanField(
        label="Join a stack trace's lines into one event", required=False, help_text="For events sent from now on."
    )
    first_line = forms.CharField(
        label="First line of an event",
        required=False,
        strip=False,
        widget=forms.TextInput({"placeholder": "Any line that is not part of a stack trace", "spellcheck": "false"}),
        help_text="A regular expression, such as `\\d{4}-`. Other lines are joined to the event before.",
    )
    alerts__silence_seconds = MinutesField(
        label="Alert when silent for (minutes)", required=False, min_value=0.01, help_text="Empty: no such alert."
    )
    alerts__failure = NamesField("Channels for that alert", "The project's default channels")

    fault_fields = {"name": "display_name"}


def _page(request: Request, template: str, logstore: Logstore, **context: object) -> HttpResponse:
    context |= {"project": logstore.project, "logstore": logstore}
    return render(request, f"transformations/logstores/{template}.html", context)


def logstore_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    rows = PagedList(request, actions.logstores_of(request.user, parent), LogstoreTable, Filters, live=5)
    return rows.respond("transformations/logstores/list.html", {"project": parent})


def events_page(request: Request, project: str, name: str) -> HttpResponse:
    return _page(request, "events", actions.with_state(load(Logstore, request.user, project, name)))


def sending_page(request: Request, project: str, name: str) -> HttpResponse:
    logstore = load(Logstore, request.user, project, name)
    url = settings.SITE_URL + reverse("api:get_logstore", args=[project, name])
    shippers = [(shipper, settings_for(key, url)) for key, shipper in SHIPPERS.items()]
    return _page(request, "sending", logstore, shippers=shippers)


def audit_page(request: Request, project: str, name: str) -> HttpResponse:
    return _page(request, "audit", load(Logstore, request.user, project, name))


def details_page(request: Request, project: str, name: str) -> HttpResponse:
    logstore = actions.with_state(load(Logstore, request.user, project, name))
    dependants = Resource.objects.permitted(request.user).filter(uses__resource=logstore).select_related("project")
    shown = dependants.order_by("name")[:MAX_DEPENDANTS_SHOWN]
    return _page(request, "details", logstore, shards=logstore.shards.order_by("number"), dependants=shown)


def upload_dialog(request: Request, project: str, name: str) -> HttpResponse:
    logstore = load(Logstore, request.user, project, name, Role.EDITOR)
    return _page(request, "upload", logstore, limit=settings.MAX_UPLOAD_BYTES)


def new_logstore(request: Request, project: str) -> HttpResponse:
    load_project(request.user, project, Role.EDITOR)
    return _form_dialog(request, project, None)


def edit_logstore(request: Request, project: str, name: str) -> HttpResponse:
    return _form_dialog(request, project, load(Logstore, request.user, project, name, Role.EDITOR))


def _form_dialog(request: Request, project: str, logstore: Logstore | None) -> HttpResponse:
    initial = actions.document_of(logstore) | {"display_name": str(logstore)} if logstore else None
    form = LogstoreForm.of(request, initial or LogstoreDocument.checked({}).model_dump(), editing=logstore)
    channels = channels_of(request.user, Project.objects.get(name=project), Role.OPERATOR)
    offer(form["alerts__failure"], channels.values_list("name", flat=True))
    if form.is_valid():
        with form.catching():
            name = logstore.name if logstore else derive_name(form.cleaned_data["display_name"])
            document = LogstoreDocument.checked(form.nested_data)
            actions.put_logstore(request.user, project, name, document, new=logstore is None)
            page = reverse("logstore-details" if logstore else "logstore", args=[project, name])
            return done(request, page, f"{'Saved' if logstore else 'Created'} the Logstore `{name}`.")
    return render(request, "transformations/logstores/form.html", {"form": form, "logstore": logstore})


@require_POST
def delete_logstore(request: Request, project: str, name: str) -> HttpResponse:
    actions.delete_logstore(request.user, project, name)
    return deleted(request, project, "logstores", f"the Logstore `{name}`")
