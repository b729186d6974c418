"""Runs that wait for a pool's slots or memory, or for a connection. All go in the order of `workers.turns`."""

from collections import Counter

from django.db.models import Min, QuerySet

from jobs.runs.models import Attempt, Run
from jobsite.core.workers import fair_queue
from jobsite.core.workers.models import NodePool
from jobsite.core.workers.turns import Waiter, in_turn, recent_use, slots_held

_OF_WAITER = ("project", "job", "job__settings_json__priority", "is_repair")


def first_of(runs: QuerySet[Run], pool_id: int) -> int | None:
    """Of runs that have given their slots back, so that only those under way count as holding one."""
    fronts = [_waiter(first, *alike) for *alike, first in runs.values_list(*_OF_WAITER).annotate(Min("pk"))]
    if len(fronts) > 1:
        fronts = in_turn(fronts, _under_way(pool_id), recent_use(pool_id, fronts))
    return fronts[0].number if fronts else None


def in_order(runs: QuerySet[Run], pool_id: int) -> list[int]:
    """Likewise, all of them."""
    waiters = _waiters(runs)
    return [each.number for each in in_turn(waiters, _under_way(pool_id), recent_use(pool_id, waiters))]


def places_in(pool: NodePool) -> dict[int, int]:
    """By run, from 1, for those that lack only a slot or memory."""
    runs = fair_queue.waiting_in(pool)
    offered = set(runs.values())
    short = _waiters(Run.objects.filter(pool=pool, short_of_memory=True))
    # They have been taken once, so they are ahead of their jobs' tasks.
    runs |= {each._replace(number=each.number - 2**63): each.number for each in short if each.number not in offered}
    line = in_turn(runs, slots_held(pool.pk), recent_use(pool.pk, runs))
    # A run may have been offered twice.
    distinct = dict.fromkeys(run for each in line if (run := runs[each]))
    return {run: place for place, run in enumerate(distinct, 1)}


def _waiters(runs: QuerySet[Run]) -> list[Waiter]:
    return [_waiter(*row) for row in runs.values_list("pk", *_OF_WAITER)]


def _waiter(run: int, project: int, job: int, priority: int | None, is_repair: bool) -> Waiter:
    return Waiter(run, project, job, priority or 0, is_repair)


def _under_way(pool_id: int) -> Counter[int]:
    attempts = Attempt.objects.filter(finished_at=None, run__pool=pool_id)
    return Counter(owner for owners in attempts.values_list("run__project", "run__job") for owner in owners)
