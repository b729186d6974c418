"""Why a run is queued. Worked out when someone asks, so that it cannot go stale."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import OuterRef, Subquery, prefetch_related_objects
from django.utils import timezone

from jobs.runs.models import Mode, Run, Status
from jobsite.core.prepared import Prepared
from jobsite.core.web.display import exact_time
from jobsite.core.workers.models import Worker

_SERVED_POOLS = Prepared(lambda: Worker.objects.live().values_list("pool", flat=True))


@dataclass(frozen=True)
class Reason:
    text: str
    waits_for: int | None = None


def reasons_of(runs: Iterable[Run]) -> dict[int, Reason]:
    """By run id, for those that have one: the queued, and those that were skipped or stopped. Three queries at most."""
    runs = list(runs)
    reasons = {run.pk: Reason(run.reason) for run in runs if run.reason}
    if not (queued := [run for run in runs if run.status == Status.QUEUED]):
        return reasons
    # Each of a backfill's thousands of runs would search past all the others.
    in_line = [run.pk for run in queued if not (run.admitted or run.is_repair)]
    ahead = _runs_ahead(in_line) if in_line else {}
    served = set(_SERVED_POOLS())
    prefetch_related_objects(queued, "pool")
    return reasons | {run.pk: _reason(run, ahead.get(run.pk), run.pool_id in served) for run in queued}


def _runs_ahead(ids: list[int]) -> dict[int, int | None]:
    lane = Run.objects.filter(
        job=OuterRef("job"), branch=OuterRef("branch"), mode=Mode.PRODUCTION, is_repair=False, finished_at=None
    )
    ahead = Subquery(lane.filter(pk__lt=OuterRef("pk")).order_by("-id").values("pk")[:1])
    return dict(Run.objects.filter(pk__in=ids).values_list("pk", ahead))


def _reason(run: Run, ahead: int | None, has_worker: bool) -> Reason:
    pool = run.pool.name if run.pool else ""
    if not run.admitted and run.is_repair:
        return Reason("Waiting for its turn in the backfill.")
    if not run.admitted and ahead:
        return Reason(f"Waiting for run #{ahead}, as this job runs one at a time.", ahead)
    if run.retry_at and run.retry_at > timezone.now():
        return Reason(f"Attempt {run.attempt} failed. The next starts at {exact_time(run.retry_at)}.")
    if not has_worker:
        return Reason(f"The node pool `{pool}` has no worker. Start one with `jobsite worker --pool {pool}`.")
    if run.short_of_memory:
        return Reason(f"Waiting for {run.memory_mb:,} MB of memory in the node pool `{pool}`.")
    return Reason(f"Waiting for a free slot in the node pool `{pool}`.")
