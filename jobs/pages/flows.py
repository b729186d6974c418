"""The parts of a run's page that reach beyond it: its children, its chain and its approval."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobs.pages.forms.dialogs import DecisionForm
from jobs.pages.questions import ask_first, respond
from jobs.runs import chains, retries, upstream, waits
from jobs.runs.lookups import load_run
from jobs.runs.models import UNFINISHED
from jobs.runs.new_runs import RerunDocument
from jobs.runs.tables import POLL_SECONDS, ChildTable, StatusFilters, run_list
from jobsite.core.access.models import Role
from jobsite.core.web.http import Request, done


def child_list(request: Request, run_id: int) -> HttpResponse:
    run = load_run(request.user, run_id)
    options = {"name": "children", "panel": True, "live": 0 if run.is_finished else POLL_SECONDS}
    rows = run_list(
        request, run.children.prefetch_related("version").order_by("item"), ChildTable, StatusFilters, **options
    )
    return rows.respond("jobs/pages/runs/children.html")


@require_POST
def retry(request: Request, run_id: int) -> HttpResponse:
    run = load_run(request.user, run_id, Role.OPERATOR)

    def start(confirm: bool) -> HttpResponse:
        new = retries.retry_failed(request.user, run, RerunDocument(confirm=confirm))
        return done(request, new, f"Started run #{new.pk}.")

    return respond(request, ask_first(request, run.pk, start), "jobs/pages/runs/again_dialog.html", {"run": run})


def chain(request: Request, run_id: int) -> HttpResponse:
    """Its own polls get only the list, which the graph follows."""
    run = load_run(request.user, run_id)
    steps = chains.chain_of(request.user, run)
    nodes = [
        {"id": step.id, "step": step.id, "job": step.job, "parents": step.after}
        | {"status": "waiting" if step.is_held else step.status}
        for step in steps
    ]
    context = {"run": run, "steps": steps, "nodes": nodes, "is_going": any(step.status in UNFINISHED for step in steps)}
    return render(request, f"jobs/pages/runs/{'chain_steps' if 'steps' in request.GET else 'chain'}.html", context)


def decide(request: Request, run_id: int, approves: bool) -> HttpResponse:
    run = load_run(request.user, run_id, Role.OPERATOR)
    form = DecisionForm.of(request)
    if form.is_valid():
        with form.catching():
            waits.decide(request.user, run, waits.Decision.checked(form.cleaned_data), approves=approves)
            return done(request, run, f"{'Approved' if approves else 'Rejected'} run #{run.pk}.")
    context = {"run": run, "form": form, "approves": approves, "upstream": upstream.visible_upstream(request.user, run)}
    return render(request, "jobs/pages/runs/decision_dialog.html", context)
