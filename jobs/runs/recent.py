"""Jobs' latest runs. Each job's are read from the head of the index `runs_of_job`, however many it has."""

from collections.abc import Sequence

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Case, Exists, OuterRef, QuerySet, Subquery, Value, When

from jobs.definitions.models import Job
from jobs.runs import failures
from jobs.runs.models import Run, Status

STRIP_LENGTH = 12

# What a job did in development or on a branch says nothing of its health.
_PRODUCTION_RUNS = {"job": OuterRef("pk"), "mode": "production", "branch": "main"}


def _newest_first() -> QuerySet[Run]:
    return Run.objects.filter(**_PRODUCTION_RUNS).order_by("-id")


def _failures() -> QuerySet[Run]:
    return failures.standing().filter(job=OuterRef("pk"), branch="main", backfill=None).order_by("-id")


def with_last_run(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """Aliases, so that they cost nothing unless the list is filtered or sorted by them."""
    return jobs.alias(
        last_result=Case(
            When(Exists(_failures()), then=Value(Status.FAILED)), default=Subquery(_newest_first().values("status")[:1])
        ),
        last_run_id=Subquery(_newest_first().values("id")[:1]),
    )


def attach_recent_runs(jobs: Sequence[Job]) -> None:
    """Sets `recent_runs`, newest first, and `failure`: the id of the last one that no success has cured."""
    recent = ArraySubquery(_newest_first().values("id")[:STRIP_LENGTH])
    found = Job.objects.filter(pk__in=[job.pk for job in jobs])
    rows = list(found.values_list("pk", recent, Subquery(_failures().values("id")[:1])))
    ids_of, failed = {pk: ids for pk, ids, _ in rows}, {pk: failure for pk, _, failure in rows}
    shown = Run.objects.only("status", "trigger", "created_at", "started_at", "finished_at")
    runs = shown.in_bulk([pk for ids in ids_of.values() for pk in ids])
    for job in jobs:
        job.failure = failed.get(job.pk)  # type: ignore[attr-defined]
        job.recent_runs = [runs[pk] for pk in ids_of.get(job.pk, []) if pk in runs]  # type: ignore[attr-defined]
