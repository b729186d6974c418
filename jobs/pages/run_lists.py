from django.http import HttpResponse
from django.shortcuts import render

from jobs.definitions.models import Job
from jobs.pages.job_context import job_context
from jobs.runs.bulk import operated_jobs
from jobs.runs.lookups import runs_in, runs_of
from jobs.runs.models import RESULTS, Mode, Status
from jobs.runs.tables import JobRunFilters, JobRunTable, RunFilters, RunTable, run_list
from jobsite.core.access.resources import load, load_project
from jobsite.core.documents import MAIN
from jobsite.core.web import display
from jobsite.core.web.http import Request

CHARTED_RUNS = 100


def project_runs(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    rows = run_list(request, runs_in(request.user, parent).order_by("-id"), RunTable, RunFilters)
    return rows.respond(
        "jobs/pages/runs/list.html", {"project": parent, "operated": operated_jobs(request.user, parent)}
    )


def job_runs(request: Request, project: str, name: str) -> HttpResponse:
    context = job_context(request, project, name)
    rows = run_list(request, runs_of(context["job"]).order_by("-id"), JobRunTable, JobRunFilters)
    return rows.respond("jobs/pages/runs/job_runs.html", context)


def job_durations(request: Request, project: str, name: str) -> HttpResponse:
    """The chart is drawn again only when another run has ended."""
    job = load(Job, request.user, project, name)
    results = job.runs.filter(mode=Mode.PRODUCTION, branch=MAIN, status__in=RESULTS)
    runs = list(results.exclude(started_at=None).order_by("-id")[:CHARTED_RUNS])[::-1]
    mark = max((run.finished_at.isoformat() for run in runs if run.finished_at), default="")
    if request.GET.get("drawn") == mark:
        return HttpResponse(status=204)
    points = [
        {
            "id": run.pk,
            "url": run.get_absolute_url(),
            "failed": run.status == Status.FAILED,
            "seconds": run.duration.total_seconds(),
            "label": f"{run} {run.status} in {display.duration(run.duration)}, {display.exact_time(run.finished_at)}",
        }
        for run in runs
        if run.duration is not None
    ]
    lengths = sorted(run.duration for run in runs if run.duration is not None and run.status == Status.SUCCEEDED)
    context = {"points": points, "mark": mark, "median": lengths[len(lengths) // 2] if lengths else None}
    return render(request, "jobs/pages/runs/durations.html", context)
