"""What is wrong with the site that a user should know of, for the banner on every page."""

from django.conf import settings
from django.contrib.postgres.expressions import ArraySubquery
from django.core.cache import cache
from django.db.models import Exists, OuterRef

from jobsite.core import disk
from jobsite.core.access.models import Resource, User
from jobsite.core.workers.models import NodePool, Worker
from jobsite.site.system.models import ClockProcess

CACHED_SECONDS = 5
NAMED_POOLS = 3


def is_nearly_full(space: disk.Space) -> bool:
    return space.free < 2 * space.reserve


def troubles_for(user: User) -> list[str]:
    """A copy on hold is meant to have no clock and no worker."""
    if settings.HOME.is_on_hold:
        return list(filter(None, [_short_of_space(disk.tightest())]))
    return cache.get_or_set(f"troubles:{user.pk}", lambda: _find(user), CACHED_SECONDS) or []


def _find(user: User) -> list[str]:
    """One query. A pool counts if something that the user can see names it."""
    unserved = NodePool.objects.exclude(pk__in=Worker.objects.live().values("pool"))
    needed = unserved.filter(Exists(Resource.objects.permitted(user).filter(uses__resource=OuterRef("pk"))))
    asked = User.objects.filter(pk=user.pk).values_list(
        Exists(ClockProcess.objects.working()), ArraySubquery(needed.order_by("name").values("name"))
    )
    has_clock, pools = asked.first() or (True, [])
    found = [
        "" if has_clock else "No clock is working, so nothing starts on schedule.",
        _without_workers(pools) if pools else "",
        _short_of_space(disk.tightest()),
    ]
    return [trouble for trouble in found if trouble]


def _without_workers(pools: list[str]) -> str:
    names = ", ".join(f"`{name}`" for name in pools[:NAMED_POOLS])
    if len(pools) == 1:
        return f"The node pool {names} has no worker, so its jobs wait."
    more = f" and {len(pools) - NAMED_POOLS} more" if len(pools) > NAMED_POOLS else ""
    return f"The node pools {names}{more} have no worker, so their jobs wait."


def _short_of_space(space: disk.Space) -> str:
    if space.is_full:
        return "The disk is full, so new data is refused."
    return "The disk is nearly full." if is_nearly_full(space) else ""
