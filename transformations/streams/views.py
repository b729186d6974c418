from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import django_filters
import django_tables2 as tables
from django.db import transaction
from django.db.models import Max, Min
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import derive_name, load, load_project, resolve
from jobsite.core.database import database_now
from jobsite.core.faults import Refusal
from jobsite.core.web import display
from jobsite.core.web.http import Request, deleted, done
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
from transformations.logstores.models import Logstore, Segment
from transformations.streams import actions, figures
from transformations.streams.documents import DEFAULT_SET, StreamAlerts, StreamDocument
from transformations.streams.examples import EXAMPLES
from transformations.streams.forms import RangeForm, StreamForm
from transformations.streams.models import Status, Stream
from transformations.streams.queries import REASON, FailedEvent, FailedSearch
from transformations.streams.unrouted import unrouted_warning

CHANGES_SHOWN, FAILED_SHOWN = 20, 50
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
    kept = NumberColumn("Failed")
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

    def render_kept(self, record: Any, value: int) -> str:
        url = reverse("stream-failed", args=[record.project.name, record.name])
        return format_html('<a class="text-danger" href="{}">{}</a>', url, display.number(value)) if value else "0"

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
    destinations = figures.destinations(request.user, stream)
    context = {
        "project": stream.project,
        "stream": stream,
        "applied": stream.applied,
        "unrouted": unrouted_warning(stream.applied),
        "source": Logstore.objects.permitted(request.user)
        .select_related("project")
        .filter(pk=stream.source_id)
        .first(),
        "destinations": destinations,
        # To picked Logstores that the user may not see, or from before they were counted apart.
        "written_unlisted": stream.written - sum({each.reference: each.written for each in destinations}.values()),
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
    form = StreamForm.of(request, initial, editing=stream, user=request.user, project=project)
    if form.is_valid():
        with form.catching(), transaction.atomic():
            name = stream.name if stream else derive_name(form.cleaned_data["display_name"])
            document = form.document()
            news = _create_destinations(request.user, project, document)
            saved = actions.put_stream(request.user, project.name, name, document, new=not stream)
            news = f"{news} {unrouted_warning(document)}".rstrip()
            if not stream:
                return done(request, saved, f"Created and started the job `{name}`.{news}")
            saved = actions.put_in_effect(request.user, project.name, name)
            effect = "Re-run it to put that into effect." if saved.pending else "Its settings are in effect."
            is_fix = "failed" in request.GET and not saved.pending
            to = reverse("stream-failed", args=[project.name, name]) if is_fix else saved.get_absolute_url()
            return done(request, to, f"Saved the job `{name}`. {effect}{news}")
    kept = stream and figures.kept_count(stream)
    context = {"project": project, "stream": stream, "form": form, "examples": EXAMPLES, "kept": kept}
    return render(request, "transformations/streams/editor.html", context)


def time_range(request: Request, project: str) -> HttpResponse:
    """For the editor: what the range that is typed there holds."""
    from transformations.streams import ranges

    parent, form, context = load_project(request.user, project), RangeForm(request.GET), {}
    if form.is_valid():
        span = form.cleaned_data
        with suppress(Refusal):
            source = resolve(Logstore, request.user, parent, span["source"], Role.VIEWER, "source")
            received = Segment.objects.filter(shard__logstore=source)
            context = received.aggregate(first=Min("first_received_at"), last=Max("last_received_at")) | {
                "source": source,
                "inside": ranges.event_count(source, span["from_time"], span["to_time"]),
                "total": ranges.event_count(source),
                "is_open": not span["to_time"] or span["to_time"] > database_now(),
            }
    return render(request, "transformations/streams/time_range.html", context)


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
    from transformations.streams import ranges

    if request.method == "POST":
        return done(request, actions.rerun_stream(request.user, project, name), f"`{name}` starts from the beginning.")
    stream = load(Stream, request.user, project, name, Role.OPERATOR)
    context = {"stream": stream, "plan": ranges.rerun_plan(request.user, stream), "kept": figures.kept_count(stream)}
    return render(request, "transformations/streams/rerun.html", context)


def failed_events(request: Request, project: str, name: str) -> HttpResponse:
    from transformations.streams import failed_list

    stream: Any = figures.with_state(load(Stream, request.user, project, name))
    text, cursor = request.GET.get("q", ""), request.GET.get("cursor")
    context = {"project": stream.project, "stream": stream, "q": text, "is_later_page": bool(cursor)}
    if stream.resending:
        context["has_no_worker"] = not stream.pool.workers.live().exists()
    elif stream.kept:
        try:
            found = failed_list.search(request.user, stream, FailedSearch(q=text, cursor=cursor, limit=FAILED_SHOWN))
        except Refusal as refusal:
            context["fault"] = str(refusal)
        else:
            reasons = [(reason, count, _search_for(reason)) for reason, count in found.reasons.items()]
            context |= {"found": found, "reasons": reasons, "items": list(map(_shown, found.items))}
        context["forecast"] = stream.pending != "rerun" and failed_list.forecast(request.user, stream)
    return render(request, "transformations/streams/failed.html", context)


def _search_for(reason: str) -> str:
    escaped = reason.replace("\\", "\\\\").replace('"', '\\"')
    return f'{REASON} = "{escaped}"'


def _shown(item: FailedEvent) -> tuple[FailedEvent, str, list[tuple[str, Any]]]:
    """With its time, and its other fields."""
    fields = [pair for pair in item.event.items() if pair[0] not in ("__time__", "__time_ns_part__")]
    return item, _moment(item.event["__time__"]), fields


def _moment(seconds: Any) -> str:
    """An event may carry any number as its time."""
    try:
        return display.exact_time(datetime.fromtimestamp(seconds, UTC))
    except (OverflowError, ValueError, OSError):
        return str(seconds)


@require_POST
def resend_failed(request: Request, project: str, name: str) -> HttpResponse:
    actions.resend_failed(request.user, project, name)
    return done(request, reverse("stream-failed", args=[project, name]), "Sending the failed events again.")


@require_POST
def discard_failed(request: Request, project: str, name: str) -> HttpResponse:
    return done(request, actions.discard_failed(request.user, project, name), "Discarded the failed events.")


@require_POST
def delete_stream(request: Request, project: str, name: str) -> HttpResponse:
    actions.delete_stream(request.user, project, name)
    return deleted(request, project, "transformations", f"the job `{name}`")
