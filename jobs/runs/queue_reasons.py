"""Why a run is queued. Worked out when someone asks, so that it cannot go stale."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.conf import settings
from django.db.models import OuterRef, Subquery, prefetch_related_objects
from django.utils import timezone

from jobs.runs.admission import in_lanes
from jobs.runs.lines import places_in
from jobs.runs.models import Run, Status, Wait
from jobsite.core.web.display import exact_time
from jobsite.core.workers.models import Worker


@dataclass(frozen=True)
class QueueReason:
    text: str
    waits_for: int | None = None
    place: int | None = None


def reasons_of(runs: Iterable[Run], *, with_places: bool = True) -> dict[int, QueueReason]:
    """By run id, for those that have one: the queued, and those that were skipped or stopped.

    It takes a few queries, and for places a few more for each pool.
    """
    runs = list(runs)
    reasons = {run.pk: QueueReason(run.reason) for run in runs if run.reason}
    if not (queued := [run for run in runs if run.status == Status.QUEUED]):
        return reasons
    # Each of a backfill's thousands of runs would search past all the others.
    in_line = [run.pk for run in queued if not (run.admitted or run.is_repair or run.is_child)]
    ahead = _runs_ahead(in_line) if in_line else {}
    served = set(Worker.objects.live().values_list("pool", flat=True))
    prefetch_related_objects(queued, "pool")
    places: dict[int, int] = {}
    for pool in {run.pool for run in queued if with_places and run.pool and run.admitted and not run.held}:
        places |= places_in(pool)
    reasons |= {run.pk: _reason(run, ahead.get(run.pk), run.pool_id in served, places.get(run.pk)) for run in queued}
    held = [run.pk for run in queued if run.held and run.admitted]
    return reasons | {wait.pk: _awaited(wait) for wait in Wait.objects.filter(pk__in=held).defer("query")}


def _awaited(wait: Wait) -> QueueReason:
    what = f"the approval of an {wait.role.word}" if wait.role else f"a row from `{wait.condition.connection}`"
    problem = f" The last look failed: {wait.problem}" if wait.problem else ""
    return QueueReason(f"Waiting for {what}, until {exact_time(wait.deadline)}.{problem}")


def _runs_ahead(ids: list[int]) -> dict[int, int | None]:
    lane = in_lanes(Run.objects.filter(job=OuterRef("job"), branch=OuterRef("branch")))
    ahead = Subquery(lane.filter(pk__lt=OuterRef("pk")).order_by("-id").values("pk")[:1])
    return dict(Run.objects.filter(pk__in=ids).values_list("pk", ahead))


def _reason(run: Run, ahead: int | None, has_worker: bool, place: int | None) -> QueueReason:
    pool = run.pool.name if run.pool else ""
    if not run.admitted and run.is_child:
        return QueueReason("Waiting for its turn among the children.")
    if not run.admitted and run.is_repair and run.backfill_id:
        return QueueReason("Waiting for its turn in the backfill.")
    if not run.admitted:
        awaited = f"run #{ahead}" if ahead else "its turn"
        return QueueReason(f"Waiting for {awaited}, as this job runs one at a time.", ahead)
    if run.retry_at and run.retry_at > timezone.now():
        return QueueReason(f"Attempt {run.attempt} failed. The next starts at {exact_time(run.retry_at)}.")
    if settings.HOME.is_on_hold:
        return QueueReason("This copy of the site is on hold, and starts no run.")
    if not has_worker:
        return QueueReason(f"The node pool `{pool}` has no worker. Start one with `jobsite worker --pool {pool}`.")
    if run.awaited_connection:
        return QueueReason("Waiting for a connection that has as many runs as its `max_runs` allows.")
    lacking = f"{run.memory_mb:,} MB of memory" if run.short_of_memory else "a free slot"
    in_line = f" It is {'next' if place == 1 else f'number {place:,}'} in line." if place else ""
    return QueueReason(f"Waiting for {lacking} in the node pool `{pool}`.{in_line}", place=place)
