from django.http import HttpResponse
from django.shortcuts import render

from jobs.definitions.views.context import job_context
from jobsite.core.web.requests import Request


def editor(request: Request, project: str, name: str) -> HttpResponse:
    context = job_context(request, project, name)
    if context["version"].workflow.type == "spark":
        from jobs.pipelines import views

        return views.editor(request, context)
    return render(request, "jobs/definitions/job_base.html", context)
