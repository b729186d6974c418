"""The Job Editor. HTMX sends its form and swaps the page around the code, so the cursor and undo outlast a save."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django_htmx.http import reselect, reswap, retarget

from jobs.definitions.documents import JobDocument, Workflow
from jobs.edits.branches import start_branch
from jobs.edits.save import save_job
from jobs.pages.forms.workflow import WorkflowForm
from jobs.pages.job_actions import start_or_ask
from jobs.pages.job_context import branch_query, job_context, job_url, role_for
from jobs.pages.questions import Question
from jobs.pipelines import views as pipelines
from jobs.runs import logs, terminal
from jobs.runs.lookups import attempt_of, load_run
from jobs.runs.new_runs import RunDocument, start_by_hand
from jobsite.core.documents import MAIN
from jobsite.core.faults import Conflict, Refusal
from jobsite.core.periods import splits_days
from jobsite.core.web.http import Request, done
from jobsite.core.web.job_forms import lock, references
from transformations.datasets.models import Dataset
from transformations.logstores.models import Logstore

TRIAL_LOG_LINES = 30


# It saves without loading a page, so Back would show the browser's copy from before the save.
@never_cache
def editor(request: Request, project: str, name: str) -> HttpResponse:
    context = job_context(request, project, name, role_for(request))
    if context["version"].workflow.type == "spark":
        if request.htmx.trigger == "job-editor":
            raise Conflict("This has become a Spark Job since you opened it.", hint="Copy your code, then reload.")
        return pipelines.editor(request, context)
    form = _form(request, context)
    is_trial = request.POST.get("intent") == "try"
    form.is_saving = not is_trial
    if form.is_valid():
        with form.catching():
            return (_try_out if is_trial else _save)(request, context, form)
    return _page(request, context, form)


def trial(request: Request, run_id: int) -> HttpResponse:
    """How a development run of unsaved work is going."""
    run = load_run(request.user, run_id)
    lines: list[str] = []
    if attempt := attempt_of(run):
        piece = logs.last_piece(attempt.log_path)
        lines = terminal.plain(piece.text + piece.open_line).splitlines()[-TRIAL_LOG_LINES:]
    return render(request, "jobs/pages/trial.html", {"run": run, "log": "\n".join(lines)})


def _form(request: Request, context: dict[str, Any]) -> WorkflowForm:
    initial = context["version"].workflow_json | {"version": context["version"].number}
    return WorkflowForm.of(request, initial, editing=context["job"], user=request.user, project=context["project"])


def _page(request: Request, context: dict[str, Any], form: WorkflowForm) -> HttpResponse:
    if not context["job"].can.edit:
        lock(form)
    suggested = {
        key: references(model, request.user, context["project"])
        for key, model in {"datasets": Dataset, "logstores": Logstore}.items()
    }
    more = {"form": form, "splits_days": splits_days(context["job"].cadence())}
    return render(request, "jobs/pages/editor.html", context | suggested | more)


def _try_out(request: Request, context: dict[str, Any], form: WorkflowForm) -> HttpResponse:
    workflow = Workflow.checked(form.workflow(draft=False))
    document = RunDocument(mode="development", branch=context["branch"], workflow=workflow)
    return _page(request, context | {"run": start_by_hand(request.user, context["job"], document)}, form)


def _run_saved(request: Request, context: dict[str, Any], branch: str) -> HttpResponse:
    """A question comes as a dialog over the page, which is loaded anew when that is closed."""
    job = context["job"]
    result = start_or_ask(request, job, RunDocument(branch=branch))
    if not isinstance(result, Question):
        return result
    saved = {"question": result, "version": job.head(branch), "on_branch": branch_query(branch)}
    dialog = render(request, "jobs/pages/saved_dialog.html", context | saved)
    return reselect(reswap(retarget(dialog, "#dialog"), "innerHTML"), "form")


def _save(request: Request, context: dict[str, Any], form: WorkflowForm) -> HttpResponse:
    job, intent, note = context["job"], request.POST.get("intent"), form.cleaned_data["note"]
    workflow = form.workflow(draft=intent == "draft")
    branch = form.cleaned_data["branch"] or context["branch"]
    if branch == context["branch"]:
        document = (job.settings_json if branch == MAIN else {}) | workflow | {"version": form.cleaned_data["version"]}
        save_job(request.user, job.project.name, job.name, JobDocument.checked(document), branch=branch, note=note)
    else:
        start_branch(request.user, job, branch, workflow, note)
    if intent == "run":
        try:
            return _run_saved(request, context, branch)
        except Refusal as refusal:
            messages.error(request, f"It was saved, but not run. {refusal}")
    saved = job.head(branch)
    message = "Nothing has changed." if saved == context["version"] else f"Saved version {saved.number}."
    if saved == context["version"] and saved.runs_as_id != context["version"].runs_as_id:
        message = "The job is unchanged, and now has your rights."
    if branch != context["branch"] or not request.htmx:
        return done(request, job_url(job, branch), message)
    messages.success(request, message)
    context = job_context(request, job.project.name, job.name)
    fresh = _form(request, context)
    # Show what was stored, not what was sent.
    fresh.is_bound = False
    return _page(request, context, fresh)
