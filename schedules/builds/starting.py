"""Creating a build's rows. The clock then starts its runs."""

from graphlib import TopologicalSorter

from django.db import transaction
from pydantic import Field

from jobs.definitions.models import JobTrigger
from jobsite.core.access.models import Project, User
from jobsite.core.audit import recording as audit
from jobsite.core.cron import Instant, TimeZone
from jobsite.core.database import database_now, notify
from jobsite.core.documents import MAIN, Name, Part
from jobsite.core.events.emitting import EVENTS_CHANNEL
from jobsite.core.faults import Conflict
from schedules.builds.models import Build, Step
from schedules.planning.graph import Graph, among, load_graph
from schedules.planning.planner import Plan, reach
from schedules.planning.reasons import Names
from schedules.planning.selections import BuildDocument, plan_for, require_right_to_run, select


class BuildRequest(Part):
    branch: Name = MAIN
    build: BuildDocument
    logical_time: Instant | None = Field(None, description="The instant that its runs are for; by default, now.")
    timezone: TimeZone = Field("UTC", description="That of the logical date, for jobs with no schedule of their own.")


@transaction.atomic
def build_once(user: User, project: Project, request: BuildRequest) -> Build:
    """A build with no schedule. `project` comes from `load_project`; the rights that count are those on the jobs."""
    request.build.require_complete()
    graph = load_graph(request.branch)
    planned = plan_for(user, project.pk, graph, select(user, project, request.build))
    require_right_to_run(user, project.pk, planned.parents)
    if not planned.parents:
        target, reason = next(iter(planned.unreachable.items()))
        raise Conflict(f"`{Names(user, project.pk, [target])[target]}` cannot be built. {reason}", "build.targets")
    logical_time = request.logical_time or database_now()
    build = Build(project=project, started_by=user, logical_time=logical_time, zone=request.timezone)
    start_build(build, request.build, graph, planned)
    audit.record(user, audit.Action.BUILT, project, str(build))
    return build


def start_build(build: Build, options: BuildDocument, graph: Graph, planned: Plan) -> Build:
    build.type, build.branch = options.type, graph.branch
    build.force, build.abort_on_failure = options.force, options.abort_on_failure
    build.save()
    Step.objects.bulk_create(
        Step(build=build, job_id=job, key=job, position=position, parents=parents, version_id=graph.specs[job].version)
        for position, (job, parents) in enumerate(with_trigger_order(build, planned.parents).items())
    )
    notify(EVENTS_CHANNEL)
    return build


def with_trigger_order(build: Build, parents: dict[int, list[int]]) -> dict[int, list[int]]:
    """The build stands in for Trigger By among its jobs, so it keeps that order too, unless the data needs another."""
    if build.branch != MAIN:
        return parents
    jobs, parents = among(parents), dict(parents)
    triggers = JobTrigger.objects.filter(job__in=jobs, upstream__in=jobs, on_success=True, job__active=True)
    for job, upstream in triggers.order_by("pk").values_list("job", "upstream"):
        if upstream not in parents[job] and job not in reach([upstream], parents.__getitem__):
            parents[job] = [*parents[job], upstream]
    return {job: parents[job] for job in TopologicalSorter(parents).static_order()}
