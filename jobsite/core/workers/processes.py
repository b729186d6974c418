"""Long-lived child processes: forked after Django is loaded, restarted when they die, and ended with their parent."""

import ctypes
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from multiprocessing import get_context
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from django.db import connections

logger = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1
# A child that dies as it starts must not be restarted in a tight loop.
_MIN_LIFE_SECONDS = 1.0


class StopRequest:
    """Set by SIGTERM or SIGINT, and readable from then on, so that a `select` wakes for it."""

    def __init__(self) -> None:
        self.since: float | None = None
        self._readable, self._writable = os.pipe()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._set)

    def __bool__(self) -> bool:
        return self.since is not None

    def fileno(self) -> int:
        return self._readable

    def _set(self, *_: object) -> None:
        if self.since is None:
            self.since = time.monotonic()
            os.write(self._writable, b"!")


class Supervisor:
    def __init__(self, parts: Mapping[str, Callable[[], object]]) -> None:
        self._parts = parts
        self._children: dict[str, BaseProcess] = {}
        self._started: dict[str, float] = {}

    def tend(self, stop: StopRequest, seconds: float) -> None:
        """Start the children that are not running, then sleep until one dies, a stop is asked for or time is up."""
        sentinels = []
        for name in self._parts:
            child = self._children.get(name)
            if child is not None and not child.is_alive():
                if (too_soon := self._started[name] + _MIN_LIFE_SECONDS - time.monotonic()) > 0:
                    seconds = min(seconds, too_soon)
                    continue
                logger.warning("The %s ended (exit code %s); starting another.", name, child.exitcode)
                child = None
            sentinels.append((child or self._start(name)).sentinel)
        wait([stop.fileno(), *sentinels], seconds)

    def stop(self, seconds: float) -> None:
        """SIGTERM to every child, and SIGKILL to those that are still there after that time."""
        for child in self._children.values():
            child.terminate()
        deadline = time.monotonic() + seconds
        for child in self._children.values():
            child.join(max(deadline - time.monotonic(), 0))
            child.kill()
            child.join()

    def _start(self, name: str) -> BaseProcess:
        connections.close_all()
        child = get_context("fork").Process(target=_live, args=(self._parts[name], os.getpid()), name=name)
        child.start()
        self._children[name], self._started[name] = child, time.monotonic()
        return child


def _live(part: Callable[[], object], parent: int) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() == parent:
        part()
