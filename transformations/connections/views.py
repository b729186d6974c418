import django_filters
import django_tables2 as tables
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from jobsite.core.access.models import Project, Resource, Role
from jobsite.core.access.resources import derive_name, load, load_project
from jobsite.core.web.http import Request, deleted, done
from jobsite.core.web.tables import Filters, NameColumn, PagedList, Table, TimeColumn
from transformations.connections import actions
from transformations.connections.documents import ConnectionDocument
from transformations.connections.drivers.settings import KINDS, settings_from
from transformations.connections.forms import ConnectionForm
from transformations.connections.models import Connection

MAX_DEPENDANTS_SHOWN = 50
LABELS = [(name, kind.label) for name, kind in KINDS.items()]


class ConnectionTable(Table):
    name = NameColumn()
    service = tables.Column("Kind")
    address = tables.Column(orderable=False, attrs={"td": {"class": "font-monospace text-break"}})
    updated_at = TimeColumn("Updated")

    def render_service(self, value: str, record: Connection) -> str:
        return format_html('{} <span class="tag">Not verified</span>', value) if record.is_unverified else value


class ConnectionFilters(Filters):
    service = django_filters.ChoiceFilter(label="Kind", choices=LABELS, empty_label="All kinds")


def connection_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    rows = PagedList(request, actions.connections_of(request.user, parent), ConnectionTable, ConnectionFilters)
    return rows.respond("transformations/connections/list.html", {"project": parent})


def connection_page(request: Request, project: str, name: str) -> HttpResponse:
    connection = load(Connection, request.user, project, name)
    dependants = Resource.objects.permitted(request.user).filter(uses__resource=connection).select_related("project")
    context = {
        "project": connection.project,
        "connection": connection,
        "can_change": _can_change(request, connection),
        "production": _facts(connection.settings),
        "development": connection.development_settings and _facts(connection.development_settings),
        "dependants": dependants.order_by("name")[:MAX_DEPENDANTS_SHOWN],
    }
    return render(request, "transformations/connections/connection.html", context)


def _can_change(request: Request, connection: Connection) -> bool:
    return connection.can.manage and (request.user.is_superuser or not connection.needs_admin)


def _facts(stored: dict[str, object]) -> dict[str, object]:
    kind = KINDS[str(stored["kind"])]
    shown = {
        key: {True: "Yes", False: "No"}[value] if isinstance(value, bool) else value for key, value in stored.items()
    }
    shown |= {key: stored.get(key) and "Stored" for key in (*kind.secret_keys, "ca_certificate")}
    rows = [(setting.title, shown[key]) for key, setting in kind.model_fields.items() if shown.get(key)]
    return {"rows": rows, "caution": settings_from(stored).caution}


def new_connection(request: Request, project: str) -> HttpResponse:
    kinds = [(name, label) for name, label in LABELS if name != "folder" or request.user.is_superuser]
    kind = request.GET.get("kind", "")
    parent = load_project(request.user, project, Role.OWNER)
    return _form_page(request, parent, kind if kind in dict(kinds) else kinds[0][0], None, kinds)


def edit_connection(request: Request, project: str, name: str) -> HttpResponse:
    connection = load(Connection, request.user, project, name, Role.OWNER)
    assert connection.project is not None
    return _form_page(request, connection.project, connection.service, connection, [])


def _form_page(
    request: Request, project: Project, kind: str, connection: Connection | None, tabs: list[tuple[str, str]]
) -> HttpResponse:
    initial = ConnectionForm.initial_for(connection) if connection else None
    form = ConnectionForm.of(
        request, initial, editing=connection, kind=kind, connection=connection, is_admin=request.user.is_superuser
    )
    if form.is_valid():
        with form.catching():
            name = connection.name if connection else derive_name(form.cleaned_data["display_name"])
            document = ConnectionDocument.checked(form.document())
            saved = actions.put_connection(request.user, project.name, name, document, new=connection is None)
            return done(request, saved, f"Saved the connection `{name}`.")
    cancel_url = connection.get_absolute_url() if connection else reverse("connections", args=[project.name])
    context = {"project": project, "connection": connection, "form": form, "kinds": tabs, "cancel_url": cancel_url}
    return render(request, "transformations/connections/form.html", context)


@require_POST
def test_connection(request: Request, project: str, name: str) -> HttpResponse:
    verdict = actions.try_connection(request.user, project, name, production="development" not in request.GET)
    connection = load(Connection, request.user, project, name)
    context = {"verdict": verdict, "connection": connection, "can_change": _can_change(request, connection)}
    return render(request, "transformations/connections/verdict.html", context)


@require_POST
def delete_connection(request: Request, project: str, name: str) -> HttpResponse:
    actions.delete_connection(request.user, project, name)
    return deleted(request, project, "connections", f"the connection `{name}`")
