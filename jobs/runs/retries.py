"""Taking up only what a run has left undone: some of its children, or some of its dbt models."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from jobs.definitions.models import Version
from jobs.runs.children import DONE, add_children, item_of, params_for
from jobs.runs.models import Run, Status
from jobs.runs.new_runs import RerunDocument, run_again
from jobs.runs.parts import Parts
from jobsite.core.access.models import User
from jobsite.core.documents import same_json
from jobsite.core.faults import Conflict

# What a child has made is kept a day longer than this.
RETRY_WITHIN = timedelta(days=7)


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
    new = _retry_children(user, failed, document) if failed.fans_out else run_again(user, failed.job, failed, document)
    new.retry_of, new.only = failed.pk, failed.only
    new.save(update_fields=["retry_of", "only"])
    return new


def _retry_children(user: User, failed: Run, document: RerunDocument) -> Run:
    """A new parent, which takes over the children that are done and runs the other items again."""
    children = list(failed.children.select_related("version").order_by("item"))
    head = failed.job.head(failed.branch)
    if not children or [child.item for child in children] != list(range(len(children))):
        raise Conflict("It has no children to go on from.", hint="Run it again.")
    if not (head and failed.version and same_json(_shape(head), _shape(failed.version))):
        raise Conflict("The job's outputs or its `for_each` have changed since.", hint="Run it again.")
    parent = run_again(user, failed.job, failed, document)
    # If none has failed, it is what they made that could not be published.
    is_any_undone = any(child.status not in DONE for child in children)
    kept = {c.pk for c in children if is_any_undone and _still_stands(c, parent)}
    Run.objects.filter(pk__in=kept).update(parent=parent)
    add_children(parent, {child.item or 0: item_of(child) for child in children if child.pk not in kept})
    return parent


def _still_stands(child: Run, parent: Run) -> bool:
    is_recent = child.finished_at is not None and child.finished_at > timezone.now() - RETRY_WITHIN
    return child.status in DONE and is_recent and same_json(child.params, params_for(parent, item_of(child)))


def _shape(version: Version) -> list[Any]:
    """What the children of two versions must share, to be published together."""
    for_each = version.workflow.for_each
    writes = [[target.name, target.mode, target.template] for target in Parts(version).targets]
    return [for_each and for_each.model_dump(exclude={"parallel"}), writes]
