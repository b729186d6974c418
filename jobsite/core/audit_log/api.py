from datetime import date
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from jobsite.core.access.resources import load_by_rid, load_project
from jobsite.core.audit.models import Action, Entry, Kind
from jobsite.core.audit_log import visibility
from jobsite.core.audit_log.exports import AuditEntry, Format, describe, export
from jobsite.core.audit_log.filters import EntryFilters
from jobsite.core.web.api import Listing, Window, listing
from jobsite.core.web.http import Request

router = Router(tags=["Audit"])


class AuditFilter(BaseModel):
    user: str | None = Field(None, description="A username.")
    action: Action | None = None
    kind: Kind | None = None
    object: str | None = Field(None, description="The start of a name, display name, `project/name` or path.")
    since: date | None = Field(None, description="The first day, in UTC.")
    until: date | None = Field(None, description="The last day, in UTC.")

    def applied_to(self, entries: QuerySet[Entry]) -> QuerySet[Entry]:
        return EntryFilters(self.model_dump(mode="json", exclude_none=True), entries).qs


class AuditPage(AuditFilter, Window):
    pass


class AuditExport(AuditFilter):
    format: Format = "csv"


def _list(request: Request, entries: QuerySet[Entry], query: AuditPage) -> dict[str, Any]:
    page = listing(query.applied_to(entries), query, lambda entry: entry)
    return page | {"items": [describe(entry) for entry in visibility.screen(request.user, page["items"])]}


def _export(request: Request, entries: QuerySet[Entry], query: AuditExport) -> StreamingHttpResponse:
    return export(request.user, query.applied_to(entries), query.format)


@router.get("/audit", response=Listing[AuditEntry])
def list_site_entries(request: Request, query: Query[AuditPage]) -> Any:
    """The whole site's audit log, newest first. For site admins."""
    return _list(request, visibility.on_site(request.user), query)


@router.get("/audit/export")
def export_site_entries(request: Request, query: Query[AuditExport]) -> StreamingHttpResponse:
    """The same as one file of CSV or JSON lines."""
    return _export(request, visibility.on_site(request.user), query)


@router.get("/projects/{project}/audit", response=Listing[AuditEntry])
def list_project_entries(request: Request, project: str, query: Query[AuditPage]) -> Any:
    """What you may see of a project's audit log, newest first."""
    return _list(request, visibility.in_project(request.user, load_project(request.user, project)), query)


@router.get("/projects/{project}/audit/export")
def export_project_entries(request: Request, project: str, query: Query[AuditExport]) -> StreamingHttpResponse:
    """The same as one file of CSV or JSON lines."""
    return _export(request, visibility.in_project(request.user, load_project(request.user, project)), query)


@router.get("/resources/{rid}/audit", response=Listing[AuditEntry])
def list_resource_entries(request: Request, rid: str, query: Query[AuditPage]) -> Any:
    """One object's audit log, newest first."""
    return _list(request, visibility.of_resource(load_by_rid(request.user, rid)), query)


@router.get("/resources/{rid}/audit/export")
def export_resource_entries(request: Request, rid: str, query: Query[AuditExport]) -> StreamingHttpResponse:
    """The same as one file of CSV or JSON lines."""
    return _export(request, visibility.of_resource(load_by_rid(request.user, rid)), query)
