"""Long-lived child processes: forked after Django is loaded, restarted when they die, and ended with their parent."""

import logging
import os
import signal
import time
from collections.abc import Callable, Mapping
from multiprocessing import active_children, get_context
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from threading import Thread

from django.db import connections

from jobsite.core.launcher import linux

logger = logging.getLogger(__name__)

_STOP_SIGNALS = [signal.SIGTERM, signal.SIGINT]
# A closed terminal, unless `nohup` said to carry on.
if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
    _STOP_SIGNALS.append(signal.SIGHUP)
_PR_SET_NAME = 15
# A child that dies as it starts must not be restarted in a tight loop.
_MIN_LIFE_SECONDS = 1.0


class StopRequest:
    """Set by a signal to stop, and readable from then on, so that a `select` wakes for it."""

    def __init__(self) -> None:
        self.since: float | None = None
        self._readable, self._writable = os.pipe()
        for number in _STOP_SIGNALS:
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
        for name, part in self._parts.items():
            child = self._children.get(name)
            if child is not None and not child.is_alive():
                if stop:
                    return
                if (too_soon := self._started[name] + _MIN_LIFE_SECONDS - time.monotonic()) > 0:
                    seconds = min(seconds, too_soon)
                    continue
                level = logging.WARNING if child.exitcode else logging.INFO
                logger.log(level, "`%s` ended (exit code %s); starting it again.", name, child.exitcode)
                child = None
            sentinels.append((child or self._start(name, part)).sentinel)
        wait([stop.fileno(), *sentinels], seconds)
        # This also collects what `run_once` has left.
        active_children()

    def run_once(self, name: str, task: Callable[[], object]) -> None:
        """In a child that is stopped with the others, but never restarted."""
        self._start(name, task)

    def stop(self, seconds: float) -> None:
        """SIGTERM to every child, and SIGKILL to those that are still there after that time."""
        for child in self._children.values():
            child.terminate()
        deadline = time.monotonic() + seconds
        for child in self._children.values():
            child.join(max(deadline - time.monotonic(), 0))
            child.kill()
            child.join()

    def _start(self, name: str, part: Callable[[], object]) -> BaseProcess:
        connections.close_all()
        child = get_context("fork").Process(target=_live, args=(name, part, os.getpid()), name=name)
        hold_stop_signals()
        try:
            child.start()
        finally:
            release_stop_signals()
        self._children[name], self._started[name] = child, time.monotonic()
        return child


def hold_stop_signals() -> None:
    """Across a fork, as a signal is lost if it reaches the child while that still has its parent's handlers."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)


def release_stop_signals() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


def _live(name: str, part: Callable[[], object], parent: int) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    release_stop_signals()
    if linux.LINUX:
        linux.die_with_parent()
        # What `ps` and `top` show.
        linux.call("prctl", _PR_SET_NAME, name.encode())
    else:
        Thread(target=_watch_parent, args=[parent], daemon=True).start()
    if os.getppid() == parent:
        part()


def _watch_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGKILL)
