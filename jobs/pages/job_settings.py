from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from jobs.definitions.documents import JobDocument, Settings
from jobs.edits.actions import head_of
from jobs.edits.save import document_of, save_job
from jobs.pages.forms.settings import JobForm
from jobs.pages.job_context import job_context, role_for
from jobsite.core.access.models import Role
from jobsite.core.access.resources import derive_name, load_project
from jobsite.core.web.http import Request, done
from jobsite.core.web.job_forms import lock


def new_job(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project, Role.EDITOR)
    form = JobForm.of(request, Settings().model_dump(mode="json"), user=request.user, project=parent, job=None)
    if form.is_valid():
        with form.catching():
            name = derive_name(form.cleaned_data["display_name"])
            job = save_job(request.user, project, name, JobDocument.checked(form.document({})), new=True)
            return done(request, job, f"The job `{name}` has been created. Now design its workflow.")
    context = {"project": parent, "form": form, "cancel_url": reverse("jobs", args=[project])}
    return render(request, "jobs/pages/new.html", context)


def job_settings(request: Request, project: str, name: str) -> HttpResponse:
    context = job_context(request, project, name, role_for(request))
    job = context["job"]
    head = head_of(job)
    form = JobForm.of(request, document_of(job, head), editing=job, user=request.user, project=job.project, job=job)
    if not job.can.edit:
        lock(form, *form.inner_forms)
    if form.is_valid():
        with form.catching():
            save_job(request.user, project, name, JobDocument.checked(form.document(head.workflow_json)))
            return done(request, job, f"Saved the settings of `{name}`.")
    context |= {"form": form, "read_only": not job.can.edit}
    return render(request, "jobs/pages/settings.html", context)
