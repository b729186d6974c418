"""Taking up only what a run has left undone: some of its children, or some of its dbt models."""

from django.db import transaction

from jobs.runs.children import retry_children
from jobs.runs.models import Run, Status
from jobs.runs.new_runs import RerunDocument, run_again
from jobsite.core.access.models import User
from jobsite.core.faults import Conflict


def has_parts_to_retry(run: Run) -> bool:
    is_dbt = bool(run.version and run.version.is_dbt) and not run.is_development
    return (run.fans_out or is_dbt) and run.status in (Status.FAILED, Status.CANCELLED, Status.REPLACED)


def later_retry(run: Run) -> int | None:
    return run.job.runs.filter(retry_of=run.pk, pk__gt=run.pk).values_list("pk", flat=True).first()


@transaction.atomic
def retry_failed(user: User, failed: Run, document: RerunDocument) -> Run:
    failed.job.lock()
    if not has_parts_to_retry(failed):
        raise Conflict("Only a run with children or dbt models that did not succeed has parts to retry.")
    if later := later_retry(failed):
        raise Conflict(f"It has been retried, by run #{later}.")
    new = retry_children(user, failed, document) if failed.fans_out else run_again(user, failed.job, failed, document)
    new.retry_of, new.only = failed.pk, failed.only
    new.save(update_fields=["retry_of", "only"])
    return new
