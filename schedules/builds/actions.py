"""Finding, cancelling and retrying a build."""

from django.db import transaction

from jobsite.core.access.models import Role, User
from jobsite.core.audit import recording as audit
from jobsite.core.database import notify
from jobsite.core.events.emitting import EVENTS_CHANNEL
from jobsite.core.faults import Conflict, Forbidden, NotFound
from schedules.builds.advancing import Advance, locked_builds
from schedules.builds.models import UNDONE, Build, BuildStatus, Step, StepStatus
from schedules.builds.starting import with_trigger_order
from schedules.definitions.actions import hold
from schedules.definitions.firing import require_authors_rights
from schedules.planning.graph import Graph, load_graph
from schedules.planning.planner import Clash, in_order
from schedules.planning.reasons import Names, Why
from schedules.planning.selections import refusal_of, require_right_to_run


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
def retry(user: User, build: Build) -> None:
    """Take up the failed and cancelled steps again: the jobs as they are now, with the same parameters and time."""
    _require_operator(user, build)
    if build.schedule:
        hold(build.schedule)
    build.refresh_from_db(from_queryset=locked_builds())
    if build.status not in (BuildStatus.FAILED, BuildStatus.CANCELLED):
        raise Conflict(f"Only a failed or cancelled build can be retried, and this one's status is `{build.status}`.")
    steps = {step.key: step for step in build.steps.filter(status__in=UNDONE).select_related("version")}
    graph, jobs = load_graph(build.branch), {key for key, step in steps.items() if step.job_id}
    if build.schedule:
        require_authors_rights(build.schedule, jobs)
    else:
        require_right_to_run(user, build.project_id, jobs)
    done = set(build.steps.exclude(status__in=UNDONE).values_list("key", flat=True))
    first = max(build.steps.values_list("position", flat=True)) + 1
    for position, (job, parents) in enumerate(_order(user, build, graph, jobs).items(), first):
        step = steps[job]
        step.position, step.parents = position, [*(key for key in step.parents if key in done), *parents]
        _reopen(step, graph)
    build.steps.filter(status__in=UNDONE).update(status=StepStatus.SKIPPED, why=Why.DELETED, about=None)
    build.status, build.finished_at, build.is_new, build.cancelling = BuildStatus.RUNNING, None, True, False
    build.save()
    audit.record(user, audit.Action.RETRIED, build.schedule or build.project, str(build))
    notify(EVENTS_CHANNEL)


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
    assert step.version is not None
    spec, kept = graph.specs[step.key], step.params or step.version.workflow_json["params"]
    step.params = {name: kept.get(name, default) for name, default in spec.params.items()}
    step.earlier_runs += [step.run_id] if step.run_id else []
    step.version_id, step.run, step.finished_at = spec.version, None, None
    step.status, step.why, step.about = StepStatus.WAITING, "", None
    step.save()
