"""The buttons and dialogs of a job."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from jobs.definitions.models import Job
from jobs.edits import actions, branches
from jobs.edits.activation import set_active
from jobs.edits.row_doubts import doubts_about
from jobs.pages.forms.dialogs import BranchForm, CloneForm, PromoteForm, RunForm
from jobs.pages.job_context import job_context, job_url
from jobs.pages.plain_changes import plain_changes
from jobs.pages.questions import Question, ask_first, respond
from jobs.runs.models import Mode, Run
from jobs.runs.new_runs import RunDocument, start_by_hand
from jobsite.core.access.models import Role
from jobsite.core.access.resources import derive_name, load
from jobsite.core.web.http import Request, deleted, done

RUN_DIALOG = "jobs/pages/run_dialog.html"


def open_run(request: Request, run: Run) -> HttpResponse:
    return HttpResponseClientRedirect(run.get_absolute_url()) if request.htmx else redirect(run)


def start_or_ask(request: Request, job: Job, document: RunDocument) -> HttpResponse | Question:
    def start_run(confirm: bool) -> HttpResponse:
        return open_run(request, start_by_hand(request.user, job, document.model_copy(update={"confirm": confirm})))

    # A save meanwhile may have changed the defaults.
    version = job.head(document.branch)
    return ask_first(request, [version and version.pk, document.model_dump()], start_run)


@require_POST
def start(request: Request, project: str, name: str) -> HttpResponse:
    """Run now: at once, unless there are parameters to ask for."""
    context = job_context(request, project, name, Role.OPERATOR)
    if context["version"].workflow.settable_params(Mode.PRODUCTION) and "confirm" not in request.POST:
        return redirect(reverse("job-run", args=[project, name]) + context["on_branch"])
    result = start_or_ask(request, context["job"], RunDocument(branch=context["branch"]))
    return respond(request, result, RUN_DIALOG, context)


def run_dialog(request: Request, project: str, name: str) -> HttpResponse:
    context = job_context(request, project, name, Role.OPERATOR)
    initial = {"mode": request.GET.get("mode", Mode.PRODUCTION), "branch": context["branch"]}
    form = RunForm.of(request, initial, defaults=context["version"].workflow.params)
    context |= {"form": form}
    if form.is_valid():
        with form.catching():
            result = start_or_ask(request, context["job"], RunDocument.checked(form.document()))
            return respond(request, result, RUN_DIALOG, context)
    return render(request, RUN_DIALOG, context)


@require_POST
def switch(request: Request, project: str, name: str, active: bool) -> HttpResponse:
    job = load(Job, request.user, project, name)
    set_active(job, active)
    origin = request.headers.get("Referer", "")
    back = origin if url_has_allowed_host_and_scheme(origin, {request.get_host()}) else job
    return done(request, back, f"`{name}` now starts by itself." if active else f"`{name}` no longer starts by itself.")


def clone(request: Request, project: str, name: str) -> HttpResponse:
    job = load(Job, request.user, project, name, Role.EDITOR)
    form = CloneForm.of(request, {"display_name": f"{job} copy"})
    if form.is_valid():
        with form.catching():
            display_name = form.cleaned_data["display_name"]
            copy = actions.clone(request.user, job, derive_name(display_name), display_name)
            return done(request, copy, f"Cloned `{name}` as `{copy.name}`.")
    context = {"form": form, "title": f"Clone {job}", "submit": "Clone"}
    return render(request, "jobs/pages/naming_dialog.html", context)


@require_POST
def delete(request: Request, project: str, name: str) -> HttpResponse:
    actions.delete_job(request.user, load(Job, request.user, project, name))
    return deleted(request, project, "jobs", f"the job `{name}`")


def new_branch(request: Request, project: str, name: str) -> HttpResponse:
    job = load(Job, request.user, project, name, Role.EDITOR)
    form = BranchForm.of(request)
    if form.is_valid():
        with form.catching():
            branch = form.cleaned_data["branch"]
            branches.copy_to_branch(request.user, job, branch)
            return done(request, job_url(job, branch), f"Copied the workflow to `{branch}`.")
    context = {"form": form, "title": "New branch", "submit": "Create"}
    return render(request, "jobs/pages/naming_dialog.html", context)


def promote(request: Request, project: str, name: str, branch: str) -> HttpResponse:
    promotion = branches.Promotion(load(Job, request.user, project, name, Role.EDITOR), branch)
    form = PromoteForm.of(request, current=promotion.seen)
    if form.is_valid():
        with form.catching():
            job = promotion.carry_out(request.user, form.cleaned_data["on_conflict"] or "refuse")
            return done(request, job, f"Promoted `{branch}` to `main`.")
    context = {
        "form": form,
        "promotion": promotion,
        "warnings": promotion.warnings(request.user),
        "own_changes": plain_changes(promotion.own_changes),
        "their_changes": plain_changes(promotion.their_changes),
        "outputs": [(dataset, doubts_about(promotion, dataset)) for dataset in promotion.outputs(request.user)],
    }
    return render(request, "jobs/pages/promote_dialog.html", context)


@require_POST
def delete_branch(request: Request, project: str, name: str, branch: str) -> HttpResponse:
    job = load(Job, request.user, project, name)
    branches.delete_branch(request.user, job, branch)
    return done(request, job, f"Took the job off the branch `{branch}`.")
