"""The site's one launcher, which starts all user code."""

from functools import cache

from django.conf import settings

from jobsite.core.launcher import Launcher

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
