from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import Exists, Min, OuterRef, Q, QuerySet, Subquery

from jobs.definitions.models import Job, Version
from jobs.runs.models import RESULTS, Attempt, DatasetAccess, Mode, Position, Run, Status, Trigger
from jobs.runs.retries import RETRY_WITHIN
from jobsite.core.database import database_now
from jobsite.core.retention import Sweep, remove_files, whole_folder
from transformations.datasets.models import PendingOutput, Transaction
from transformations.datasets.retention import old_transactions


def old_runs(sweep: Sweep) -> QuerySet[Run]:
    """On each branch a job keeps its last run, its last result and its last success."""
    alike = Run.objects.filter(job=OuterRef("job"), branch=OuterRef("branch"), mode=Mode.PRODUCTION)
    is_superseded = (
        ~Q(mode=Mode.PRODUCTION)
        | _is_before_last(alike.filter(status=Status.SUCCEEDED))
        | (~Q(status=Status.SUCCEEDED) & _is_before_last(alike.filter(status=Status.FAILED)))
        | (~Q(status__in=RESULTS) & _is_before_last(alike))
    )
    old = Run.objects.filter(is_superseded, finished_at__lt=sweep.before(settings.KEEP_RUNS_DAYS))
    old = old.exclude(parent__isnull=False, parent__finished_at=None)
    # After the database's clock was set back, these keep their ticks from coming again.
    return old.exclude(trigger=Trigger.SCHEDULE, logical_time__gt=sweep.now)


def _is_before_last(runs: QuerySet[Run]) -> Q:
    """The last is at the head of an index, whereas a search for any later one may read the table."""
    return Q(pk__lt=Subquery(runs.order_by("-id").values("pk")[:1]))


def remove_runs(runs: QuerySet[Run]) -> None:
    keys = list(runs.select_for_update(of=["self"], skip_locked=True).values_list("pk", flat=True))
    _remove_log_files(Attempt.objects.filter(run__in=keys, log_removed=False))
    Run.objects.filter(pk__in=keys).only("pk").delete()


def old_pending_outputs(sweep: Sweep) -> QuerySet[PendingOutput]:
    """What the children of a failed parent have made, once it is too late to retry the others."""
    awaited = Run.objects.filter(pk=OuterRef("run_id"), parent__isnull=False, parent__finished_at=None)
    return PendingOutput.objects.filter(~Exists(awaited), created_at__lt=sweep.now - RETRY_WITHIN - timedelta(days=1))


def old_logs(sweep: Sweep) -> QuerySet[Attempt]:
    return Attempt.objects.filter(log_removed=False, finished_at__lt=sweep.before(settings.KEEP_LOGS_DAYS))


def remove_logs(attempts: QuerySet[Attempt]) -> None:
    _remove_log_files(attempts)
    attempts.update(log_removed=True, log_tail="")


def _remove_log_files(attempts: QuerySet[Attempt]) -> None:
    """No backup can begin until the open transaction ends, so none finds a row without its file."""
    found = attempts.select_related("run").only("number", "run__job")
    if paths := [path for attempt in found for path in (attempt.log_path, attempt.artifacts_folder)]:
        remove_files(paths)


def logs_of_deleted_job(sweep: Sweep, folder: Path) -> list[Path]:
    if not folder.name.isdecimal() or Job.objects.filter(pk=int(folder.name)).exists():
        return []
    return whole_folder(sweep, folder)


def unused_trials(sweep: Sweep) -> QuerySet[Version]:
    """Unsaved work that was run in development, once its run has gone."""
    return Version.objects.filter(
        ~Exists(Run.objects.filter(version=OuterRef("pk"))),
        number=None,
        saved_at__lt=sweep.before(settings.KEEP_RUNS_DAYS),
    )


def unused_transactions(sweep: Sweep) -> QuerySet[Transaction]:
    """An old transaction stays on record for as long as a run or a position refers to it."""
    positions = Position.objects.values_list("transactions", flat=True)
    reached = {pk for position in positions for pk in position.values() if pk}
    accesses = DatasetAccess.objects.filter(transaction=OuterRef("pk"))
    return old_transactions(sweep).filter(~Exists(accesses)).exclude(pk__in=reached)


def begin_sweep(errors: list[str], *, dry_run: bool = False) -> Sweep:
    now = database_now()
    oldest = Attempt.objects.filter(finished_at=None).aggregate(start=Min("started_at"))["start"]
    return Sweep(now, min(oldest or now, now), errors, dry_run)
