"""The runs that come before a run, whose results it gets."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Q, QuerySet

from jobs.definitions.models import Job
from jobs.runs.models import Mode, Run, RunResult, Status, Trigger
from jobsite.core.access.models import User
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


def _jobs_before(run: Run) -> Iterable[int]:
    trigger_by, jobs = run.job.settings.trigger_by, set()
    if trigger_by.success or trigger_by.all:
        jobs |= set(run.job.triggers.filter(on_success=True).values_list("upstream", flat=True))
    if run.trigger == Trigger.BUILD and hasattr(run, "step"):
        jobs |= set(run.step.parents)
    return sorted(jobs)


def upstream_runs(run: Run) -> QuerySet[Run]:
    """In another project, only those that the job's user may still see."""
    if not (ids := pin(run)):
        return Run.objects.none()
    runs = Run.objects.filter(pk__in=ids).select_related("job__project").order_by("pk")
    if all(each.project_id == run.project_id for each in runs):
        return runs
    author = run.version.runs_as if run.version else None
    visible = Job.objects.permitted(author) if author and author.is_active else Job.objects.none()
    return runs.filter(Q(project=run.project_id) | Q(job__in=visible.values("pk")))


def results_for(run: Run, runs: Iterable[Run] | None = None) -> dict[str, Any]:
    """By job, as the run's own project names it. A run that failed or returned nothing has None."""
    names = {
        each.pk: each.job.reference_from(run.project_id) for each in (upstream_runs(run) if runs is None else runs)
    }
    values = dict(RunResult.objects.filter(run__in=names).values_list("run", "value")) if names else {}
    return {name: values.get(pk) for pk, name in names.items()}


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
    runs = Run.objects.permitted(user).filter(pk__in=run.upstream_ids).select_related("job__project", "result")
    return [(each, each.result.value if hasattr(each, "result") else None) for each in runs.order_by("pk")]
