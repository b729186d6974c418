from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobs.definitions import actions, history
from jobs.definitions.forms.dialogs import ComparisonForm
from jobs.definitions.models import Job
from jobs.definitions.tables import VersionTable
from jobs.definitions.views.context import job_context, job_url
from jobsite.core.access.models import Role
from jobsite.core.access.resources import load
from jobsite.core.web.requests import Request
from jobsite.core.web.responses import done
from jobsite.core.web.tables import PagedList


def version_list(request: Request, project: str, name: str) -> HttpResponse:
    context = job_context(request, project, name)
    versions = context["job"].versions.exclude(number=None).select_related("saved_by").defer("workflow_json")
    rows = PagedList(request, versions.order_by("-number"), VersionTable, per_page=10)
    since, to = compared_numbers(request)
    new = actions.version_numbered(context["job"], to or context["version"].number)
    old = actions.version_numbered(context["job"], since) if since else history.predecessor(new)
    context |= {"base": "jobs/definitions/job_base.html", "lines": history.difference(old, new)}
    return history_page(rows, old, new, context)


def compared_numbers(request: Request) -> tuple[int | None, int | None]:
    form = ComparisonForm(request.GET)
    return (form.cleaned_data["since"], form.cleaned_data["to"]) if form.is_valid() else (None, None)


def history_page(rows: PagedList, old: Any, new: Any, context: dict[str, Any]) -> HttpResponse:
    """Of a job or a schedule. `context` has its `base` template, and the `lines` between the two versions."""
    comparison = ComparisonForm(initial={"since": old and old.number, "to": new.number})
    context = context | {"old": old, "new": new, "form": comparison}
    if rows.request.htmx.target == "difference":
        return render(rows.request, "jobs/definitions/comparison.html", context)
    return rows.respond("jobs/definitions/history.html", context)


def audit_log(request: Request, project: str, name: str) -> HttpResponse:
    return render(request, "jobs/definitions/audit.html", job_context(request, project, name))


@require_POST
def restore(request: Request, project: str, name: str, number: int) -> HttpResponse:
    job = actions.restore(request.user, load(Job, request.user, project, name, Role.EDITOR), number)
    return done(request, job_url(job, actions.version_numbered(job, number).branch), f"Restored version {number}.")
