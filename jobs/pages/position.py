from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django_htmx.http import HTMX_STOP_POLLING

from jobs.definitions.models import Job
from jobs.runs import positions
from jobsite.core.access.resources import load
from jobsite.core.documents import MAIN
from jobsite.core.web.requests import Request
from jobsite.core.web.responses import done


def job_position(request: Request, project: str, name: str) -> HttpResponse:
    """A panel, which is empty for a job that reads nothing incrementally. A POST resets the position."""
    job, branch = load(Job, request.user, project, name), request.GET.get("branch") or MAIN
    if request.method == "POST":
        # The button has asked.
        positions.reset_position(job, branch, confirm=True)
        page = reverse("job-runs", args=[project, name]) + ("" if branch == MAIN else f"?{request.GET.urlencode()}")
        return done(request, page, f"The next run of `{name}` reads everything again.")
    version = job.head(branch)
    if not (version and version.incremental):
        return HttpResponse(status=HTMX_STOP_POLLING)
    context = {
        "job": job,
        "inputs": positions.progress_of(request.user, job, branch),
        "question": f"Read everything again on the next run? {positions.cost_of_reset(job, branch)}".replace("`", ""),
    }
    return render(request, "jobs/runs/position.html", context)
