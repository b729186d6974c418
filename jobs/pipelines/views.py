import json
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from jobs.edits.save import document_of
from jobs.pipelines.catalog import stage_types
from jobs.runs.lookups import attempt_of, load_run
from jobs.runs.reports import visible_report
from jobsite.core.web.http import Request
from jobsite.core.workers.site_launcher import launcher
from transformations.pipelines.protocol import PRELOAD


def editor(request: Request, context: dict[str, Any]) -> HttpResponse:
    """The Job Editor of a Spark job; `context` is that of `job_context`."""
    job, version = context["job"], context["version"]
    if job.can.edit:
        # The first check follows as soon as the page has loaded.
        launcher().warm(PRELOAD)
    opening = {
        "place": {"project": job.project.name, "job": job.name, "branch": context["branch"]},
        "base": document_of(job, version) | {"branch": version.branch},
        "canEdit": job.can.edit,
        "catalog": stage_types(),
    }
    return render(request, "jobs/pipelines/editor.html", context | {"opening": json.dumps(opening)})


def run_pipeline(request: Request, run_id: int) -> HttpResponse:
    run = load_run(request.user, run_id)
    stages = run.version.workflow_json["stages"] if run.version else []
    if not stages:
        return HttpResponse()
    attempt = attempt_of(run)
    report = visible_report(request.user, run, attempt.report) if attempt else {}
    used = {stage["type"] for stage in stages}
    shown = {"stages": stages, "report": report, "catalog": [found for found in stage_types() if found["type"] in used]}
    return render(request, "jobs/pipelines/run.html", {"shown": json.dumps(shown), "report": report})
