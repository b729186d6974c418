"""The site's one launcher, which starts all user code."""

import os
from functools import cache

from django.conf import settings

from jobsite.core.launcher import Launcher

# Set when Django loads, so that all that is forked from `jobsite up` shares that owner.
_OWNER = os.getpid()


@cache
def launcher() -> Launcher:
    return Launcher(settings.HOME.launcher, owner_pid=_OWNER, idle_seconds=settings.ENGINE_IDLE_SECONDS)
