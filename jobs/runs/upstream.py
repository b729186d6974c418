"""The runs that come before a run, whose results it gets."""

from typing import Any

from django.db.models import F, Q, QuerySet

from jobs.definitions.models import Job, Port, Version
from jobs.runs.models import Mode, Run, RunResult, Status, Trigger
from jobsite.core.access.models import User
from jobsite.core.compiled import Argument, Compiled
from jobsite.core.documents import MAIN
from jobsite.core.periods import Period


def successes(job: int, branch: str = MAIN) -> QuerySet[Run]:
    """The last first."""
    return Run.objects.filter(job=job, branch=branch, mode=Mode.PRODUCTION, status=Status.SUCCEEDED).order_by("-id")


def for_period(period: Period) -> Q:
    """A stretch is the same one in whichever time zone it is written."""
    if period.start and period.end:
        return Q(period_text__contains="/", logical_time__gte=period.start, logical_time__lt=period.end)
    return Q(period_text=str(period))


def last_success(job: int, run: Run) -> int | None:
    """For the run's period, or else for an earlier one. A branch falls back on `main`."""
    for branch in dict.fromkeys([run.branch, MAIN]):
        found = successes(job, branch).values_list("pk", flat=True)
        earlier = found.filter(logical_time__lte=run.logical_time).order_by("-logical_time", "-id")
        if pk := found.filter(for_period(run.period)).first() or earlier.first():
            return pk
    return None


def pin(run: Run) -> list[int]:
    """They are looked up when first needed and then kept, so that an approver and each attempt see the same."""
    if run.upstream_ids is not None:
        return run.upstream_ids
    if not (jobs := _jobs_before(run)):
        return []
    found = [pk for job in jobs if (pk := last_success(job, run))]
    Run.objects.filter(pk=run.pk, upstream_ids__isnull=True).update(upstream_ids=found)
    run.refresh_from_db(fields=["upstream_ids"])
    return run.upstream_ids or []


def pinned_anew(run: Run) -> list[int] | None:
    """For a run that has gone over to another period: those of the same jobs for that. A failure stays."""
    if not run.upstream_ids:
        return run.upstream_ids
    pinned = Run.objects.filter(pk__in=run.upstream_ids).order_by("pk").values_list("pk", "job", "status")
    return [(last_success(job, run) or pk) if status == Status.SUCCEEDED else pk for pk, job, status in pinned]


def first_trigger(run: Run) -> str:
    """What started it, or the run that it repeats, through however many reruns."""
    while run.repeats and (earlier := Run.objects.only("trigger", "repeats").filter(pk=run.repeats).first()):
        run = earlier
    return run.trigger


def _jobs_before(run: Run) -> list[int]:
    trigger_by, jobs = run.job.settings.trigger_by, set()
    if trigger_by.success or trigger_by.all:
        jobs |= set(run.job.triggers.filter(on_success=True).values_list("upstream", flat=True))
    if first_trigger(run) == Trigger.BUILD:
        inputs = Port.objects.filter(version=run.version_id, is_output=False).values("dataset")
        makers = Version.objects.in_force(run.branch).filter(ports__dataset__in=inputs, ports__is_output=True)
        jobs |= set(makers.exclude(job=run.job_id).values_list("job", flat=True))
    return sorted(jobs)


def results_for(run: Run, ids: list[int] | None = None) -> dict[str, Any]:
    """Of its pinned runs, or of those. By job, as its own project names it; None if it failed or returned nothing.

    Of another project's jobs, only those that the job's user may still see.
    """
    ids = pin(run) if ids is None else ids
    found = _with_results(ids) if ids else []
    hidden = {each.job_id for each in found if each.project_id != run.project_id}
    if hidden and run.version and (author := run.version.runs_as) and author.is_active:
        hidden -= set(Job.objects.permitted(author).filter(pk__in=hidden).values_list("pk", flat=True))
    return {each.job.reference_from(run.project_id): each.returned for each in found if each.job_id not in hidden}


def given_to(run: Run, state: dict[str, Any], attempt: int) -> dict[str, Any]:
    """What its code and its macros get."""
    about = {"id": run.pk, "attempt": attempt, "branch": run.branch, "mode": run.shown_mode, "files": run.files}
    return {"state": state, "upstream": results_for(run), "run": about}


def result_of(run: Run) -> Any:
    return RunResult.objects.filter(run=run).values_list("value", flat=True).first()


def visible_upstream(user: User, run: Run) -> list[tuple[Run, Any]]:
    """With their results, once they have been chosen."""
    if not run.upstream_ids:
        return []
    visible = Run.objects.permitted(user).filter(pk__in=run.upstream_ids).values_list("pk", flat=True)
    return [(each, each.returned) for each in _with_results(list(visible))]


@Compiled
def _with_results(ids: Argument) -> QuerySet[Any]:
    runs = Run.objects.filter(pk__in=ids.each).select_related("job__project")
    return runs.annotate(returned=F("result__value")).order_by("pk")
