from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_POST
from django.views.decorators.vary import vary_on_headers

from jobs.backfills import actions
from jobs.backfills.forms import BackfillForm
from jobs.backfills.plans import plan, schedule_of
from jobs.backfills.progress import attach_progress
from jobs.backfills.tables import BackfillTable
from jobs.definitions.models import Job
from jobs.runs.models import Run, Status
from jobs.runs.tables import POLL_SECONDS, JobRunTable, RunTable, StatusFilters, run_list
from jobsite.core import cron
from jobsite.core.access.models import Role
from jobsite.core.access.resources import load
from jobsite.core.cron import zone_named
from jobsite.core.web.http import Request, done
from jobsite.core.web.tables import PagedList

LISTED_BACKFILLS = 5


def new_backfill(request: Request, project: str, name: str) -> HttpResponse:
    job = load(Job, request.user, project, name, Role.OPERATOR)
    schedule = schedule_of(job)
    today = timezone.localdate(timezone=zone_named(schedule.timezone))
    form = BackfillForm.of(request, {"start": today - timedelta(days=7), "end": today - timedelta(days=1)})
    if form.is_valid():
        with form.catching():
            backfill, _ = actions.start(request.user, job, form.document())
            return done(request, backfill, f"Started backfill #{backfill.pk}.")
    context = {"job": job, "form": form, "schedule": schedule, "in_words": cron.describe(schedule.cron)}
    return render(request, "jobs/backfills/dialog.html", context)


def backfill_plan(request: Request, project: str, name: str) -> HttpResponse:
    job = load(Job, request.user, project, name, Role.OPERATOR)
    form, planned = BackfillForm(request.GET), None
    if form.is_valid():
        with form.catching():
            planned = plan(request.user, job, form.document())
    times = planned and [run.logical_time for run in planned.runs]
    context = {"form": form, "plan": planned, "times": times, "zone": schedule_of(job).timezone}
    return render(request, "jobs/backfills/plan.html", context)


@vary_on_headers("HX-Target")
def backfill_page(request: Request, backfill_id: int) -> HttpResponse:
    backfill = actions.load_backfill(request.user, backfill_id)
    attach_progress(request.user, [backfill])
    runs = Run.objects.permitted(request.user).filter(backfill=backfill).order_by("logical_time", "id")
    context = {
        "project": backfill.job.project,
        "section": "runs",
        "backfill": backfill,
        "cured": runs.filter(status=Status.FAILED, lacks=None).count(),
    }
    if request.htmx.target == "backfill":
        return render(request, "jobs/backfills/backfill_poll.html", context)
    live = POLL_SECONDS if backfill.progress.is_running else 0
    rows = run_list(request, runs, RunTable if backfill.downstream else JobRunTable, StatusFilters, live=live)
    return rows.respond("jobs/backfills/backfill.html", context)


@require_POST
def cancel(request: Request, backfill_id: int) -> HttpResponse:
    backfill = actions.load_backfill(request.user, backfill_id)
    actions.cancel(request.user, backfill)
    return done(request, backfill, f"Cancelled backfill #{backfill.pk}.")


def job_backfills(request: Request, project: str, name: str) -> HttpResponse:
    job = load(Job, request.user, project, name)
    backfills = job.backfills.select_related("created_by").order_by("-id")
    rows = PagedList(request, backfills, BackfillTable, per_page=LISTED_BACKFILLS, name="backfills", panel=True)
    attach_progress(request.user, rows.records)
    rows.live = POLL_SECONDS if any(backfill.progress.is_running for backfill in rows.records) else 0
    return rows.respond("jobs/backfills/job_backfills.html")
