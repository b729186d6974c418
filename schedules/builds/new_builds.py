"""Creating a build's rows. The clock then starts its runs."""

from graphlib import TopologicalSorter
from typing import Any, Self

from django.db import transaction
from pydantic import Field, model_validator

from jobs.backfills.plans import Day
from jobs.definitions.models import JobTrigger
from jobs.runs.gate import NeedsConfirmation, far_ahead
from jobs.runs.models import Run, Trigger
from jobsite.core.access.models import Project, User
from jobsite.core.audit import entries as audit
from jobsite.core.cron import Instant, TimeZone
from jobsite.core.database import database_now, notify
from jobsite.core.documents import MAIN, Name, Part
from jobsite.core.events.delivery import EVENTS_CHANNEL
from jobsite.core.faults import Conflict
from jobsite.core.periods import Moment, midnight, period_at
from schedules.builds.models import Build, Step
from schedules.definitions.documents import BuildDocument
from schedules.planning.graph import among, load_graph
from schedules.planning.outlook import stale_upstream, staleness
from schedules.planning.planner import Plan, reach
from schedules.planning.reasons import Names, Reason, Why
from schedules.planning.selections import plan_for, require_right_to_run, select
from schedules.planning.work import Work


class BuildRequest(Part):
    branch: Name = MAIN
    build: BuildDocument
    logical_time: Instant | None = Field(None, description="The instant that its runs are for; by default, now.")
    timezone: TimeZone = Field("UTC", description="That of the logical date, for jobs with no schedule of their own.")
    start: Day | None = Field(None, description="With `end`: build the periods of these days.")
    end: Day | None = Field(None, description="The last day, included.")
    confirm: bool = Field(False, description="Go ahead even if the logical time is far in the future.")

    @model_validator(mode="after")
    def _says_when_once(self) -> Self:
        if bool(self.start) != bool(self.end) or (self.start and (self.logical_time or self.build.recent)):
            raise ValueError("Give both `start` and `end`, and then neither `logical_time` nor `recent`.")
        return self


def work_for(user: User, project: Project, request: BuildRequest) -> tuple[Work, Plan]:
    """`project` comes from `load_project`; the rights that count are those on the jobs."""
    request.build.require_complete()
    refuse_while_surveyed(project.pk, request.branch)
    graph = load_graph(request.branch)
    planned = plan_for(user, project.pk, graph, select(user, project, request.build))
    require_right_to_run(user, project.pk, planned.parents)
    if not planned.parents:
        target, reason = next(iter(planned.unreachable.items()))
        raise Conflict(f"`{Names(user, project.pk, [target])[target]}` cannot be built. {reason}", "build.targets")
    time, zone = request.logical_time or database_now(), request.timezone
    time = min(time, midnight(request.end, zone)) if request.end else time
    work = Work(graph, planned.parents, Moment(time, period_at(time, zone), zone), planned.only)
    if request.start and request.end:
        work.add_days(request.start, request.end)
    work.add_recent(request.build.recent)
    return work, planned


def refuse_while_surveyed(project_id: int | None, branch: str) -> None:
    """A build would leave out a dbt job whose tables are not known yet, and still succeed."""
    surveys = Run.objects.filter(project=project_id, trigger=Trigger.SAVE, finished_at=None, branch__in=[branch, MAIN])
    if run := surveys.filter(version__ports__isnull=True).first():
        raise Conflict(
            f"A new dbt project is still being read, by run #{run.pk}.", hint="Try again when that has ended."
        )


@transaction.atomic
def build_once(user: User, project: Project, request: BuildRequest) -> Build:
    """A build with no schedule."""
    work, planned = work_for(user, project, request)
    if not request.confirm and (reason := far_ahead(work.moment.time)):
        raise NeedsConfirmation(reason)
    if work.days and not any(work.periods.get(job, True) for job in work.parents):
        raise Conflict("These days hold no past period of these jobs.", "start", hint="Choose other days.")
    if not request.build.force and work.is_fresh():
        _refuse_to_leave_stale(user, project, request, work, planned)
    build = Build(project=project, started_by=user, is_for_now=not (request.logical_time or request.start))
    start_build(build, request.build, work)
    audit.record(user, audit.Action.BUILT, project, str(build))
    return build


def _refuse_to_leave_stale(user: User, project: Project, request: BuildRequest, work: Work, planned: Plan) -> None:
    """It would succeed having done nothing, with its targets still out of date."""
    if request.build.type == "single" and (behind := stale_upstream(work.graph, planned)):
        subject = Names(user, project.pk, behind).explain(Reason(Why.UPSTREAM, behind[0]))
        raise Conflict(f"There is nothing to build yet. {subject}", "build.type", hint="Start a full build instead.")
    if request.logical_time or request.start or not work.judge.periodic:
        return
    for dataset, found in staleness(user, project.pk, work.graph, planned.datasets).items():
        if found.periods:
            message = f"The present period is fresh, but `{Names(user, project.pk, [dataset])[dataset]}` has "
            hint = "Repair those days on the dataset's page, or give `start` and `end`."
            raise Conflict(f"{message}{found.periods}.", "start", hint=hint)


def start_build(build: Build, options: BuildDocument, work: Work) -> Build:
    build.type, build.branch = options.type, work.graph.branch
    build.force, build.abort_on_failure, build.parallel = options.force, options.abort_on_failure, options.parallel
    build.logical_time, build.period_text, build.zone = work.moment.time, str(work.moment.period), work.moment.zone
    build.start, build.end = work.days or (None, None)
    build.save()
    steps = [
        Step(build=build, job_id=job, key=job, parents=parents, version_id=work.graph.specs[job].version, **when)
        for job, parents in with_trigger_order(build, work.parents).items()
        for when in (map(_for_period, work.periods[job]) if job in work.periods else [{}])
    ]
    for position, step in enumerate(steps):
        step.position, step.only = position, work.only.get(step.key)
    Step.objects.bulk_create(steps, batch_size=1000)
    notify(EVENTS_CHANNEL)
    return build


def _for_period(moment: Moment) -> dict[str, Any]:
    return {"logical_time": moment.time, "period_text": str(moment.period), "zone": moment.zone}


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
