"""The panel on a failed run's page: which datasets are out of date below it, and how to bring them up to date."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobs.definitions.models import JobTrigger
from jobs.runs.lookups import load_run
from jobs.runs.models import Mode, Run, Status
from jobs.runs.parts import Parts
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import load_project
from jobsite.core.documents import MAIN
from jobsite.core.faults import Conflict
from jobsite.core.web.http import Request, done
from schedules.builds.actions import may_operate
from schedules.builds.models import Build, BuildStatus
from schedules.builds.new_builds import BuildRequest, build_once
from schedules.planning.graph import Graph, among, load_graph
from schedules.planning.outlook import Staleness, staleness
from schedules.planning.reasons import Names
from schedules.planning.selections import lacking
from transformations.datasets.models import Dataset

MOST_SHOWN = 20


def panel(request: Request, run_id: int) -> HttpResponse:
    user, run = request.user, load_run(request.user, run_id)
    if run.status != Status.FAILED or run.mode != Mode.PRODUCTION:
        return HttpResponse()
    graph = load_graph(run.branch)
    stale = _out_of_date(user, run, graph)
    later = run.job.runs.filter(pk__gt=run.pk, branch=run.branch, mode=Mode.PRODUCTION, status=Status.SUCCEEDED)
    # That for the same period comes first, as it is the one that has cured it.
    since = later.filter(period_text=run.period_text).order_by("pk").first() or later.order_by("pk").first()
    success = since if run.lacks is None else None
    build = _build_to_retry(user, run) if stale or not success else None
    producers = {job for dataset in stale for job in graph.producers[dataset.pk]}
    context = {
        "run": run,
        "stale": list(stale.items())[:MOST_SHOWN],
        "count": len(stale),
        "more": max(0, len(stale) - MOST_SHOWN),
        "writes_tables": (spec := graph.specs.get(run.job_id)) and spec.outputs != spec.stored_outputs,
        "success": success,
        "other_success": None if success else since,
        "followers": Names(user, run.project_id, followers := _followers(run)).of(followers),
        "build": build,
        "may_retry": build and may_operate(user, build),
        "may_build": stale and since and (success or not run.overrides) and not lacking(user, producers, Role.OPERATOR),
    }
    return render(request, "schedules/lineage/fallout.html", context)


@require_POST
def catch_up(request: Request, run_id: int) -> HttpResponse:
    run = load_run(request.user, run_id, Role.OPERATOR)
    stale = _out_of_date(request.user, run, load_graph(run.branch))
    if not stale:
        raise Conflict("Nothing below this run is out of date any more.")
    targets = [dataset.reference_from(run.project_id) for dataset in stale]
    day = run.period.day
    when: dict[str, Any] = {"start": day, "end": day} if _goes_by_period(run) else {"logical_time": run.logical_time}
    asked = BuildRequest.checked({"branch": run.branch, "build": {"targets": targets}, "timezone": run.zone} | when)
    build = build_once(request.user, load_project(request.user, run.project.name), asked)
    return done(request, build, f"Started build #{build.pk}.")


def _goes_by_period(run: Run) -> bool:
    version = run.job.head(run.branch)
    return bool(version and version.by_period and not Parts(version).replaces_whole)


def _out_of_date(user: User, run: Run, graph: Graph) -> dict[Dataset, Staleness]:
    """The job's outputs and all that is made of them, nearest first, each with why it is out of date."""
    below = list(graph.specs[run.job_id].outputs) if run.job_id in graph.specs else []
    seen = set(below)
    for dataset in below:
        made = {made for job in graph.readers[dataset] for made in graph.specs[job].outputs} - seen
        below += sorted(made)
        seen |= made
    found = staleness(user, run.project_id, graph, below)
    reasons = {pk: each for pk, each in found.items() if each.state == "out_of_date"}
    datasets = {each.pk: each for each in Dataset.objects.filter(pk__in=among(reasons)).select_related("project")}
    return {datasets[pk]: reason for pk, reason in reasons.items() if pk in datasets}


def _build_to_retry(user: User, run: Run) -> Build | None:
    stopped = Build.objects.permitted(user).filter(status__in=[BuildStatus.FAILED, BuildStatus.CANCELLED])
    return stopped.filter(steps__run=run).first()


def _followers(run: Run) -> list[int]:
    """The jobs that a success would have started through Trigger By."""
    triggers = JobTrigger.objects.filter(upstream=run.job_id, on_success=True, job__active=True)
    return list(triggers.order_by("job__name").values_list("job", flat=True)) if run.branch == MAIN else []
