"""What the pages of lower layers show of jobs and runs."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django_htmx.http import HTMX_STOP_POLLING

from jobs.definitions.columns import columns_in, lineage_of_column
from jobs.definitions.models import Job, Port, Version
from jobs.pages.job_context import branch_query
from jobs.runs import joins, positions, states
from jobs.runs.models import DatasetAccess, Run
from jobs.runs.tables import RunTable, run_list
from jobsite.core.access.resources import load
from jobsite.core.documents import MAIN
from jobsite.core.web.http import Request, done, whole_number
from jobsite.core.workers.pools import load_pool
from transformations.datasets.models import Dataset


def pool_runs(request: Request, name: str) -> HttpResponse:
    runs = Run.objects.permitted(request.user).filter(pool=load_pool(request.user, name), finished_at=None)
    running_first = runs.order_by("-status", "id")
    return run_list(request, running_first, RunTable, None, name="runs", panel=True).respond(
        "jobs/pages/runs/pool_runs.html"
    )


def dataset_jobs(request: Request, project: str, name: str) -> HttpResponse:
    dataset = load(Dataset, request.user, project, name)
    ports = Port.objects.filter(dataset=dataset, version__in=Version.objects.in_force(MAIN))
    jobs = Job.objects.permitted(request.user).select_related("project").order_by("name")
    context = {
        "dataset": dataset,
        "producers": jobs.filter(pk__in=ports.filter(is_output=True).values("version__job")),
        "readers": jobs.filter(pk__in=ports.filter(is_output=False).values("version__job")),
    }
    return render(request, "jobs/pages/runs/dataset_jobs.html", context)


def dataset_column(request: Request, project: str, name: str) -> HttpResponse:
    dataset, branch = load(Dataset, request.user, project, name), request.GET.get("branch") or MAIN
    known = columns_in(dataset, branch)
    if not (
        column := next((each for each in known if each["name"].lower() == request.GET.get("column", "").lower()), None)
    ):
        return redirect("dataset-schema", project, name)
    lineage = lineage_of_column(request.user, dataset, column["name"], branch)
    context = {"project": dataset.project, "dataset": dataset, "column": column, "branch": branch, "lineage": lineage}
    return render(request, "jobs/pages/column.html", context)


def transaction_runs(request: Request, project: str, name: str) -> HttpResponse:
    """Fills in the run that made each of the transactions in `id`."""
    dataset = load(Dataset, request.user, project, name)
    ids = [whole_number(text, "id") for text in request.GET.getlist("id")]
    writes = DatasetAccess.objects.filter(dataset=dataset, is_output=True, transaction__in=ids)
    visible = writes.filter(run__job__in=Job.objects.permitted(request.user).values("pk"))
    return render(request, "jobs/pages/runs/transaction_runs.html", {"writes": visible.select_related("run__job")})


def job_position(request: Request, project: str, name: str) -> HttpResponse:
    """A panel, which is empty for a job that reads nothing incrementally. A POST resets the position."""
    job, branch = load(Job, request.user, project, name), request.GET.get("branch") or MAIN
    if request.method == "POST":
        # The button has asked.
        positions.reset_position(job, branch, confirm=True)
        return done(request, _runs_page(job, branch), f"The next run of `{name}` reads everything again.")
    version = job.head(branch)
    if not (version and version.incremental):
        return HttpResponse(status=HTMX_STOP_POLLING)
    context = {
        "job": job,
        "inputs": positions.progress_of(request.user, job, branch),
        "question": f"Read everything again on the next run? {positions.cost_of_reset(job, branch)}".replace("`", ""),
    }
    return render(request, "jobs/pages/runs/position.html", context)


def job_state(request: Request, project: str, name: str) -> HttpResponse:
    """A panel, which is empty until a run has left a state. A POST resets it."""
    job, branch = load(Job, request.user, project, name), request.GET.get("branch") or MAIN
    if request.method == "POST":
        # The button has asked.
        states.reset_state(job, branch, confirm=True)
        return done(request, _runs_page(job, branch), f"The next run of `{name}` starts with an empty state.")
    if not (state := states.state_of(job, branch)).pk:
        return HttpResponse()
    question = f"Start the next run with an empty state? {states.cost_of_reset(job, branch)}".replace("`", "")
    return render(request, "jobs/pages/runs/state.html", {"job": job, "state": state, "question": question})


def job_open_periods(request: Request, project: str, name: str) -> HttpResponse:
    job = load(Job, request.user, project, name)
    return render(request, "jobs/pages/runs/open_periods.html", {"periods": joins.open_periods(request.user, job)})


def _runs_page(job: Job, branch: str) -> str:
    assert job.project is not None
    return reverse("job-runs", args=[job.project.name, job.name]) + branch_query(branch)
