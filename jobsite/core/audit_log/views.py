from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string

from jobsite.core.access.models import Resource
from jobsite.core.access.resources import load_by_rid, load_project
from jobsite.core.audit.models import Entry
from jobsite.core.audit_log import visibility
from jobsite.core.audit_log.exports import Format, export
from jobsite.core.audit_log.filters import EntryFilters, ObjectFilters
from jobsite.core.audit_log.tables import EntryTable, ObjectTable
from jobsite.core.changes import changes_between
from jobsite.core.web.http import Request
from jobsite.core.web.tables import PagedList

FORMATS: tuple[Format, ...] = ("csv", "jsonl")


def site_log(request: Request) -> HttpResponseBase:
    return _log(request, visibility.on_site(request.user), "page", {})


def project_log(request: Request, project: str) -> HttpResponseBase:
    parent = load_project(request.user, project)
    return _log(request, visibility.in_project(request.user, parent), "page", {"project": parent})


def resource_panel(request: Request, rid: str) -> HttpResponseBase:
    entries = visibility.of_resource(load_by_rid(request.user, rid))
    return _log(request, entries, "panel", {}, table=ObjectTable, filters=ObjectFilters, name="audit", panel=True)


def _log(
    request: Request, entries: QuerySet[Entry], template: str, context: dict[str, Any], **options: Any
) -> HttpResponseBase:
    """With `export` in the address, a file of all that the filters let through."""
    options = {"table": EntryTable, "filters": EntryFilters} | options
    rows = PagedList(request, entries.defer("before", "after"), **options)
    if (format := request.GET.get("export")) in FORMATS:
        return export(request.user, rows.filters.qs.defer(None), format, with_bom=True)  # type: ignore[union-attr]
    _link(request, visibility.screen_origins(request.user, rows.records))
    response = rows.respond(f"core/audit_log/{template}.html", context)
    if request.htmx.target == f"{rows.name}-rows":
        response.write(render_to_string("core/audit_log/export.html", {"replaces": True}, request))
    return response


def _link(request: Request, entries: Sequence[Entry]) -> None:
    """To the objects that are still there."""
    named = [entry.resource_id for entry in entries if entry.resource_id]
    resources = Resource.objects.permitted(request.user).filter(pk__in=named)
    urls: dict[int | None, str] = {resource.pk: resource.page_url for resource in resources.select_related("project")}
    for entry in entries:
        entry.url = urls.get(entry.resource_id)


def entry_dialog(request: Request, entry_id: int) -> HttpResponse:
    entry = visibility.load_entry(request.user, entry_id)
    changes = list(changes_between(entry.before, entry.after))
    return render(request, "core/audit_log/entry.html", {"entry": entry, "changes": changes})
