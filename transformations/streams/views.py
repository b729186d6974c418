from typing import Any

import django_filters
import django_tables2 as tables
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import derive_name, load, load_project
from jobsite.core.web import display
from jobsite.core.web.requests import Request
from jobsite.core.web.responses import done
from jobsite.core.web.tables import (
    ActionsColumn,
    Filters,
    NameColumn,
    NumberColumn,
    PagedList,
    Table,
    TimeColumn,
)
from jobsite.core.workers.models import DEFAULT_POOL
from transformations.logstores.actions import LogstoreDocument, put_logstore
from transformations.logstores.models import Logstore
from transformations.streams import actions, figures
from transformations.streams.documents import DEFAULT_SET, StreamAlerts, StreamDocument
from transformations.streams.examples import EXAMPLES
from transformations.streams.forms import StreamForm
from transformations.streams.models import Link, Status, Stream

CHANGES_SHOWN = 20
CONTROLS = {
    "stop": (actions.stop_stream, "Stopped `{}` at its checkpoint."),
    "start": (actions.start_stream, "Started `{}` from its checkpoint."),
    "restart": (actions.restart_stream, "Restarted `{}` with its saved settings."),
}


class StreamTable(Table):
    name = NameColumn()
    status = tables.Column()
    source = tables.Column("Source Logstore", accessor="applied_json__source", orderable=False)
    destinations = tables.Column("Storage Destination", accessor="applied__destinations", orderable=False)
    read = NumberColumn("Events read")
    lag = NumberColumn("Lag", accessor="behind_since", empty_values=())
    updated_at = TimeColumn("Modified")
    actions = ActionsColumn("transformations/streams/row_actions.html")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.columns["actions"].column.verbose_name = "Actions"

    def render_status(self, record: Stream) -> str:
        return display.status(record.status, record.get_status_display())

    def render_destinations(self, value: list[Any]) -> str:
        more = f" and {len(value) - 2} more" if len(value) > 2 else ""
        return ", ".join(destination.reference for destination in value[:2]) + more

    def render_lag(self, record: Any) -> str:
        seconds = figures.lag_seconds(record, record.behind_since, record.now)
        return "None" if seconds == 0 else display.duration(seconds)


class StreamFilters(Filters):
    status = django_filters.ChoiceFilter(choices=Status.choices, empty_label="All statuses")


def stream_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    rows = PagedList(request, figures.streams_of(request.user, parent), StreamTable, StreamFilters, live=3)
    return rows.respond("transformations/streams/list.html", {"project": parent})


def overview(request: Request, project: str, name: str) -> HttpResponse:
    stream: Any = figures.with_state(load(Stream, request.user, project, name))
    applied = stream.applied
    linked = stream.links.exclude(kind=Link.Kind.SAVED)
    visible = Logstore.objects.permitted(request.user).select_related("project")
    urls = {
        (each.project.name, each.name): each.get_absolute_url()  # type: ignore[union-attr]
        for each in visible.filter(pk__in=linked.values("destination"))
    }
    context = {
        "project": stream.project,
        "stream": stream,
        "applied": applied,
        "source": visible.filter(pk=stream.source_id).first(),
        "destinations": [(each, urls.get((each.project or project, each.logstore))) for each in applied.destinations],
        "tagged": visible.filter(pk__in=linked.filter(kind=Link.Kind.TAGGED).values("destination")).order_by("name"),
        "lag": figures.lag_seconds(stream, stream.behind_since, stream.now),
        "has_no_worker": stream.is_active and not stream.pool.workers.live().exists(),
        "history": stream.history[:CHANGES_SHOWN],
        **figures.progress(request.user, stream),
    }
    return render(request, f"transformations/streams/{'poll' if request.htmx else 'overview'}.html", context)


def new_stream(request: Request, project: str) -> HttpResponse:
    initial = {
        "rule": "* ",
        "destinations": [{"name": "", "logstore": "", "result_sets": [DEFAULT_SET]}],
        "node_pool": DEFAULT_POOL,
        "alerts": StreamAlerts.checked({}).model_dump(),
    }
    return _editor(request, load_project(request.user, project, Role.EDITOR), None, initial)


def edit_stream(request: Request, project: str, name: str) -> HttpResponse:
    stream = load(Stream, request.user, project, name, Role.EDITOR)
    return _editor(request, load_project(request.user, project), stream, stream.document)


def _editor(request: Request, project: Project, stream: Stream | None, initial: dict[str, Any]) -> HttpResponse:
    form = StreamForm.of(request, initial, user=request.user, project=project)
    if form.is_valid():
        with form.catching(), transaction.atomic():
            name = stream.name if stream else derive_name(form.cleaned_data["display_name"])
            document = form.document()
            news = _create_destinations(request.user, project, document)
            saved = actions.put_stream(request.user, project.name, name, document, new=not stream)
            return done(request, saved, f"{'Saved' if stream else 'Created and started'} the job `{name}`.{news}")
    context = {"project": project, "stream": stream, "form": form, "examples": EXAMPLES}
    return render(request, "transformations/streams/editor.html", context)


def _create_destinations(user: User, project: Project, document: StreamDocument) -> str:
    """Those of this project that are not there yet. Gives what to tell the user of them."""
    named = {each.logstore for each in document.destinations if each.project in (None, project.name)}
    existing = Logstore.objects.filter(project=project, name__in=named).values_list("name", flat=True)
    new = sorted(named.difference(existing))
    for name in new:
        put_logstore(user, project.name, name, LogstoreDocument.checked({}), new=True)
    return "".join(f" Created the Logstore `{name}`." for name in new)


@require_POST
def control(request: Request, project: str, name: str, verb: str) -> HttpResponse:
    action, news = CONTROLS[verb]
    return done(request, action(request.user, project, name), news.format(name))


def rerun_dialog(request: Request, project: str, name: str) -> HttpResponse:
    if request.method == "POST":
        return done(request, actions.rerun_stream(request.user, project, name), f"`{name}` starts from the beginning.")
    stream = load(Stream, request.user, project, name, Role.OPERATOR)
    return render(request, "transformations/streams/rerun.html", {"stream": stream})


@require_POST
def delete_stream(request: Request, project: str, name: str) -> HttpResponse:
    actions.delete_stream(request.user, project, name)
    stays = Project.visible_to(request.user).filter(name=project).exists()
    return done(request, reverse("transformations", args=[project]) if stays else "/", f"Deleted the job `{name}`.")
