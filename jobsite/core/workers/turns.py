"""Who gets a pool's next free slot.

The project that holds the fewest of its slots; of those, the one that has used them least of late. Within that project,
ordinary work before background work, then the higher priority, and then its jobs by the same two measures.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import inf
from typing import NamedTuple

from jobsite.core.workers.models import Share, Ticket, Worker


class Waiter(NamedTuple):
    number: int
    """A job's own work goes by this."""
    project: int
    job: int
    priority: int = 0
    is_background: bool = False


def in_turn(waiters: Iterable[Waiter], held: Mapping[int, int], used: Mapping[int, float]) -> list[Waiter]:
    """The order in which they start, if nothing ends or arrives. `held` and `used` are by project and by job.

    `fair_queue._FAIREST` picks the first of this order inside the database.
    """
    slots = Counter(held)

    def take_slot(owner: int) -> tuple[int, float]:
        slots[owner] += 1
        return slots[owner], used.get(owner, -inf)

    by_project = defaultdict(list)
    for each in sorted(waiters, key=lambda each: (each.is_background, -each.priority, each.number)):
        by_project[each.project].append((each.is_background, -each.priority, take_slot(each.job), each))
    turns = [(take_slot(project), project, each) for project, own in by_project.items() for *_, each in sorted(own)]
    return [each for *_, each in sorted(turns)]


def slots_held(pool_id: int) -> Counter[int]:
    taken = Ticket.objects.filter(worker__in=Worker.objects.alive().filter(pool=pool_id))
    return Counter(owner for owners in taken.values_list("project", "job") for owner in owners)


def recent_use(pool_id: int, waiters: Iterable[Waiter]) -> dict[int, float]:
    owners = {owner for each in waiters for owner in (each.project, each.job)}
    return dict(Share.objects.filter(pool=pool_id, owner__in=owners).values_list("owner", "used"))
