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
    form = ComparisonForm(request.GET)
    asked = form.cleaned_data if form.is_valid() else {}
    new = actions.version_numbered(context["job"], asked.get("to") or context["version"].number)
    old = actions.version_numbered(context["job"], asked["since"]) if asked.get("since") else history.predecessor(new)
    comparison = ComparisonForm(initial={"since": old and old.number, "to": new.number})
    context |= {"old": old, "new": new, "lines": history.difference(old, new), "form": comparison}
    if request.htmx.target == "difference":
        return render(request, "jobs/definitions/comparison.html", context)
    return rows.respond("jobs/definitions/history.html", context)


def audit_log(request: Request, project: str, name: str) -> HttpResponse:
    return render(request, "jobs/definitions/audit.html", job_context(request, project, name))


@require_POST
def restore(request: Request, project: str, name: str, number: int) -> HttpResponse:
    job = actions.restore(request.user, load(Job, request.user, project, name, Role.EDITOR), number)
    return done(request, job_url(job, actions.version_numbered(job, number).branch), f"Restored version {number}.")
