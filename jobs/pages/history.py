from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from jobs.definitions import history
from jobs.definitions.models import Job
from jobs.edits import actions
from jobs.pages.forms.dialogs import ComparisonForm, ReviewForm
from jobs.pages.job_context import job_context, job_url
from jobs.pages.job_list import VersionTable
from jobsite.core.access.models import Role
from jobsite.core.access.resources import load
from jobsite.core.documents import MAIN
from jobsite.core.web.conflicts import document_changes
from jobsite.core.web.http import Request, done
from jobsite.core.web.tables import PagedList


def version_list(request: Request, project: str, name: str) -> HttpResponse:
    context = job_context(request, project, name)
    versions = context["job"].versions.exclude(number=None).select_related("saved_by", "runs_as").defer("workflow_json")
    rows = PagedList(request, versions.order_by("-number"), VersionTable, per_page=10)
    since, to = compared_numbers(request)
    new = actions.version_numbered(context["job"], to or context["version"].number)
    old = actions.version_numbered(context["job"], since) if since else history.predecessor(new)
    context |= {"base": "jobs/pages/job_base.html", "lines": history.difference(old, new)}
    return history_page(rows, old, new, context)


def compared_numbers(request: Request) -> tuple[int | None, int | None]:
    form = ComparisonForm(request.GET)
    return (form.cleaned_data["since"], form.cleaned_data["to"]) if form.is_valid() else (None, None)


def history_page(rows: PagedList, old: Any, new: Any, context: dict[str, Any]) -> HttpResponse:
    """Of a job or a schedule. `context` has its `base` template, and the `lines` between the two versions."""
    comparison = ComparisonForm(initial={"since": old and old.number, "to": new.number})
    context = context | {"old": old, "new": new, "form": comparison}
    if rows.request.htmx.target == "difference":
        return render(rows.request, "jobs/pages/comparison.html", context)
    return rows.respond("jobs/pages/history.html", context)


def audit_log(request: Request, project: str, name: str) -> HttpResponse:
    return render(request, "jobs/pages/audit.html", job_context(request, project, name))


def restore(request: Request, project: str, name: str, number: int) -> HttpResponse:
    job = load(Job, request.user, project, name, Role.EDITOR)
    old = actions.version_numbered(job, number)
    head = actions.head_of(job, old.branch)
    form = ReviewForm.of(request, current=head.number)
    if form.is_valid():
        with form.catching():
            actions.restore(request.user, job, number, settings="settings" in request.POST, current=head.number)
            return done(request, job_url(job, old.branch), f"Restored version {number}.")
    now, then = (each.settings.model_dump(mode="json") for each in (job, Job(settings_json=old.settings_json)))
    context = {
        "branch": old.branch,
        "is_draft": old.is_draft,
        "changes": document_changes(head.workflow.workflow_json(), old.workflow.workflow_json()),
        "setting_changes": old.branch == MAIN and document_changes(now, then),
        "stops_starting": actions.stops_starting(job, old),
    }
    return restore_dialog(request, form, number, context)


def restore_dialog(request: Request, form: ReviewForm, number: int, context: dict[str, Any]) -> HttpResponse:
    """Of a job or a schedule. `context` has the `changes`."""
    return render(request, "jobs/pages/restore_dialog.html", context | {"form": form, "number": number})
