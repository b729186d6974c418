"""The site's one launcher, which starts all user code."""

from functools import cache

from django.conf import settings

from jobsite.core.launcher import Launcher


@cache
def launcher() -> Launcher:
    return Launcher(settings.HOME.launcher, owner_pid=settings.HOME.owner, idle_seconds=settings.ENGINE_IDLE_SECONDS)
