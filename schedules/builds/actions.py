"""Finding, cancelling and retrying a build."""

from django.db import transaction

from jobs.runs.gate import NeedsConfirmation
from jobsite.core.access.models import Role, User
from jobsite.core.audit import entries as audit
from jobsite.core.database import notify
from jobsite.core.events.delivery import EVENTS_CHANNEL
from jobsite.core.faults import Conflict, Forbidden, NotFound
from schedules.builds.advance import Advance, locked_builds
from schedules.builds.models import UNDONE, Build, BuildStatus, Step, StepStatus
from schedules.builds.needs import Needs
from schedules.builds.new_builds import with_trigger_order
from schedules.builds.rights import require_authors_rights
from schedules.definitions.models import hold
from schedules.planning.graph import Graph, load_graph
from schedules.planning.planner import Clash, in_order
from schedules.planning.reasons import Names, Why
from schedules.planning.selections import refusal_of, require_right_to_run

_REOPENED = (
    "position",
    "parents",
    "confirmed",
    "earlier_runs",
    "run",
    "why",
    "about",
    "version",
    "status",
    "finished_at",
)


def load_build(user: User, build_id: int) -> Build:
    found = Build.objects.permitted(user).select_related("project", "schedule", "started_by").filter(pk=build_id)
    if build := found.first():
        return build
    raise NotFound(f"There is no build {build_id}.")


def may_operate(user: User, build: Build) -> bool:
    return Build.objects.permitted(user, Role.OPERATOR).filter(pk=build.pk).exists()


@transaction.atomic
def cancel(user: User, build: Build) -> None:
    """It stays running until its runs' processes are gone."""
    _require_operator(user, build)
    build.refresh_from_db(from_queryset=locked_builds())
    if build.status == BuildStatus.RUNNING:
        if not build.cancelling:
            audit.record(user, audit.Action.CANCELLED, build.schedule or build.project, str(build))
        build.cancelling = True
        Advance(build).perform()
    elif build.status != BuildStatus.CANCELLED:
        raise Conflict(f"The build has already ended: it {build.status}.")


@transaction.atomic
def retry(user: User, build: Build, confirm: bool = False) -> None:
    """Judge every step afresh, by the jobs as they are now. What has succeeded runs again only if it is out of date."""
    _require_operator(user, build)
    if build.schedule:
        hold(build.schedule)
    build.refresh_from_db(from_queryset=locked_builds())
    if build.status not in (BuildStatus.FAILED, BuildStatus.CANCELLED):
        raise Conflict(f"Only a failed or cancelled build can be retried, and this one's status is `{build.status}`.")
    graph, every = load_graph(build.branch), list(build.steps.all())
    steps = [step for step in every if step.job_id and (step.status in UNDONE or step.key in graph.specs)]
    jobs = {step.key for step in steps}
    if build.schedule:
        require_authors_rights(build.schedule, jobs)
    else:
        require_right_to_run(user, build.project_id, jobs)
    order = _order(user, build, graph, jobs)
    if not confirm:
        _refuse_if_overtaken(build, [step for step in steps if step.status in UNDONE])
    places = {job: place for place, job in enumerate(order)}
    for position, step in enumerate(sorted(steps, key=lambda step: (places[step.key], step.position))):
        step.position, step.parents = position, order[step.key]
        step.confirmed = confirm and step.status in UNDONE
        _reopen(step, graph)
    Step.objects.bulk_update(steps, _REOPENED, batch_size=500)
    build.steps.filter(status__in=UNDONE).update(status=StepStatus.SKIPPED, why=Why.DELETED, about=None)
    build.status, build.finished_at, build.is_new, build.cancelling = BuildStatus.RUNNING, None, True, False
    build.is_retried = True
    build.backfill = None if build.backfill and build.backfill.cancelled else build.backfill
    build.save()
    build.tell_backfill()
    audit.record(user, audit.Action.RETRIED, build.schedule or build.project, str(build))
    notify(EVENTS_CHANNEL)


def _refuse_if_overtaken(build: Build, undone: list[Step]) -> None:
    needs = Needs(build, undone, undone)
    if undone and all(later := [needs.success_since(step) for step in undone]):
        raise NeedsConfirmation(
            f"There is nothing to do: every step that did not succeed has been made since, as by run #{later[-1]}. "
            f"A retry would run them for {build.moment.period.key} all the same, and may replace or double newer rows."
        )


def _require_operator(user: User, build: Build) -> None:
    if not may_operate(user, build):
        raise Forbidden(f"This needs the operator role on the build's {'schedule' if build.schedule else 'project'}.")


def _order(user: User, build: Build, graph: Graph, jobs: set[int]) -> dict[int, list[int]]:
    """Afresh, since the fix may have changed what they read."""
    if drafts := sorted(jobs - graph.specs.keys()):
        names = Names(user, build.project_id, drafts).of(drafts)
        job = f"The job `{names[0]}`" if names else "One of the jobs"
        raise Conflict(f"{job} is a draft now.", hint="Finish it in the Job Editor and save it.")
    try:
        return with_trigger_order(build, in_order(graph, jobs))
    except Clash as clash:
        raise refusal_of(user, build.project_id, clash) from None


def _reopen(step: Step, graph: Graph) -> None:
    """One that has succeeded keeps its run, until it is found out of date."""
    if step.status != StepStatus.SUCCEEDED:
        step.earlier_runs += [step.run_id] if step.run_id else []
        step.run, step.why, step.about = None, "", None
    step.version_id, step.status, step.finished_at = graph.specs[step.key].version, StepStatus.WAITING, None
