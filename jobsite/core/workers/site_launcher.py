"""The site's one launcher, which starts all user code, and who may run code that it cannot confine."""

from functools import cache

from django.conf import settings

from jobsite.core.access.models import User
from jobsite.core.faults import Forbidden
from jobsite.core.launcher import Launcher, can_confine
from jobsite.core.workers.models import DEFAULT_POOL, NodePool

# By name, as it belongs to a higher layer. It needs only the standard library.
PYTHON_JOBS = "jobs.runtime.harness"


@cache
def launcher() -> Launcher:
    return Launcher(
        settings.HOME.launcher,
        owner_pid=settings.HOME.owner,
        # With none, a server would end before its first launch.
        idle_seconds=settings.ENGINE_IDLE_SECONDS or 1,
        common=[PYTHON_JOBS],
    )


def require_confinement(author: User | None, pool: NodePool) -> None:
    """For code that cannot be confined on that pool, and could therefore read everyone's data."""
    if not (pool.trusted or (author and author.is_active and author.is_superuser)):
        raise Forbidden(
            f"Code cannot be confined on the node pool `{pool.name}`, so only site admins' code runs there.",
            hint="A site admin can mark the pool as trusted.",
        )


def require_confinement_here(user: User) -> None:
    """For what the web server launches by itself, such as validation. The default pool's trust covers it."""
    if not can_confine():
        require_confinement(user, NodePool.objects.get(name=DEFAULT_POOL))
