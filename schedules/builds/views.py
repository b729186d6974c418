import json
from collections import Counter

import django_filters
import django_tables2 as tables
from django.core.paginator import Paginator
from django.db.models import F, Q
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST
from django.views.decorators.vary import vary_on_headers

from jobs.backfills.actions import load_backfill
from jobs.pages.questions import ask_first, respond
from jobs.runs.lookups import load_run
from jobs.runs.models import Backfill
from jobsite.core.access.resources import load_project
from jobsite.core.database import database_now
from jobsite.core.web.http import Request, done
from jobsite.core.web.tables import DurationColumn, Filters, IdColumn, PagedList, StatusColumn, Table, TimeColumn
from schedules.builds import actions
from schedules.builds.gantt import Gantt
from schedules.builds.models import Build, BuildStatus, Step
from schedules.builds.progress import Progress
from schedules.planning.reasons import Names

PAGES = "schedules/builds"
# A page is polled once a second for each so many steps.
STEPS_A_SECOND = 500
PAGE_STEPS = 100


class BuildTable(Table):
    id = IdColumn("Build")
    status = StatusColumn()
    origin = tables.TemplateColumn(template_name=f"{PAGES}/origin.html", verbose_name="Started by", orderable=False)
    type = tables.Column()
    branch = tables.Column()
    created_at = TimeColumn("Started")
    took = DurationColumn("Duration")

    def render_type(self, value: str) -> str:
        return value.capitalize()


class BuildFilters(Filters):
    search_fields = ("schedule__name", "schedule__display_name", "started_by__username")

    status = django_filters.ChoiceFilter(choices=BuildStatus.choices, empty_label="Any status")


def build_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    builds = (
        Build.objects.permitted(request.user).filter(project=parent).annotate(took=F("finished_at") - F("created_at"))
    )
    # A join would be made for every row that is sorted.
    builds = builds.prefetch_related("schedule__project", "started_by").order_by("-id")
    rows = PagedList(request, builds, BuildTable, BuildFilters, live=3)
    return rows.respond(f"{PAGES}/list.html", {"project": parent, "section": "schedules"})


@vary_on_headers("HX-Target")
def build_page(request: Request, build_id: int) -> HttpResponse:
    build = actions.load_build(request.user, build_id)
    progress, job, status = Progress(request.user, build), request.GET.get("job"), request.GET.get("status")
    nodes = progress.nodes()
    of_job = [step for step in progress.steps if not job or str(step.key) == job]
    wanted = [step for step in of_job if not status or step.status == status]
    page = Paginator(wanted, PAGE_STEPS).get_page(request.GET.get("page"))
    steps = progress.views(page.object_list)
    context = {
        "project": build.project,
        "section": "schedules",
        "build": build,
        "may_operate": actions.may_operate(request.user, build),
        "gantt": Gantt(steps, build.created_at, build.finished_at or database_now()),
        "counts": dict(Counter(step.status for step in of_job)),
        "page": page,
        "is_filtered": bool(job or status),
        "has_periods": any(step.period for step in steps),
        "drawn": json.dumps(nodes),
        "poll_seconds": 1 + len(progress.steps) // STEPS_A_SECOND,
        "backfill": build.backfill_id and Backfill.objects.permitted(request.user).filter(pk=build.backfill_id).first(),
    }
    return render(request, f"{PAGES}/{'poll' if request.htmx.target == 'build-steps' else 'build'}.html", context)


@require_POST
def cancel(request: Request, build_id: int) -> HttpResponse:
    build = actions.load_build(request.user, build_id)
    actions.cancel(request.user, build)
    return done(request, build, f"Cancelled build #{build.pk}.")


@require_POST
def retry(request: Request, build_id: int) -> HttpResponse:
    build = actions.load_build(request.user, build_id)

    def go_on(confirm: bool) -> HttpResponse:
        actions.retry(request.user, build, confirm)
        return done(request, build, f"Build #{build.pk} now runs what did not succeed, and what is out of date.")

    return respond(request, ask_first(request, build.pk, go_on), f"{PAGES}/retry_dialog.html", {"build": build})


def backfill_build(request: Request, backfill_id: int) -> HttpResponse:
    """Empty unless the user may see a build that repairs what is downstream of the backfill."""
    backfill = load_backfill(request.user, backfill_id)
    build = Build.objects.permitted(request.user).filter(backfill=backfill).first()
    return render(request, f"{PAGES}/backfill_build.html", {"build": build})


def run_build(request: Request, run_id: int) -> HttpResponse:
    """Empty for someone who may see the run, but not its build."""
    run = load_run(request.user, run_id)
    steps = Step.objects.filter(Q(run=run) | Q(earlier_runs__contains=[run.pk]), job=run.job_id)
    step = steps.filter(build__in=Build.objects.permitted(request.user)).select_related("build").first()
    if step is None:
        return HttpResponse()
    reason = step.reason if step.run_id == run.pk else None
    why = reason and Names(request.user, run.project_id, [reason.about]).explain(reason)
    return render(request, f"{PAGES}/run_build.html", {"build": step.build, "why": why})
