"""Long-lived child processes: forked after Django is loaded, restarted when they die, and ended with their parent."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from multiprocessing import active_children, get_context, parent_process
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import cast

from django.conf import settings
from django.db import connections

from jobsite.core.launcher import linux

logger = logging.getLogger(__name__)

_STOP_SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGQUIT]
# A closed terminal, unless `nohup` said to carry on.
if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
    _STOP_SIGNALS.append(signal.SIGHUP)
_PR_SET_NAME = 15
# A child that dies as it starts must not be restarted in a tight loop.
_MIN_LIFE_SECONDS = 1.0
# A wrapper such as `timeout` passes on a signal that its whole group has had already.
_ECHO_SECONDS = 0.5
_STOPPING_POLL_SECONDS = 0.2


class StopRequest:
    """Set by a signal to stop, and readable from then on, so that a `select` wakes for it.

    Work in hand may go on until `deadline`. A second signal, or SIGQUIT, brings that forward to now.
    """

    def __init__(self) -> None:
        self.since: float | None = None
        self.deadline: float | None = None
        self.at_once = False
        self._readable, self._writable = os.pipe()
        for number in _STOP_SIGNALS:
            signal.signal(number, self._on_signal)

    def __bool__(self) -> bool:
        return self.since is not None

    def fileno(self) -> int:
        return self._readable

    def set(self) -> None:
        if self.since is None:
            self.since = time.monotonic()
            self.deadline = self.since + settings.DRAIN_SECONDS
            os.write(self._writable, b"!")

    def is_overdue(self, margin: float) -> bool:
        return self.deadline is not None and time.monotonic() > self.deadline + margin

    def _on_signal(self, number: int, _: object) -> None:
        now = time.monotonic()
        # A child hears of one Ctrl-C twice, from the terminal and from its parent, so only SIGQUIT hurries it.
        is_second = self.since is not None and now > self.since + _ECHO_SECONDS and parent_process() is None
        self.set()
        if (is_second or number == signal.SIGQUIT) and not self.at_once:
            self.at_once, self.deadline = True, min(now, self.deadline or now)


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

    def stop(
        self, stop: StopRequest, margin: float, *names: str, meanwhile: Callable[[], object] = lambda: None
    ) -> None:
        """SIGTERM to those children, or to all, and SIGKILL to any that outlast the stop's deadline by the margin."""
        stop.set()
        children = [child for name, child in self._children.items() if name in names or not names]
        for child in children:
            child.terminate()
        hurried = False
        while (alive := [child for child in children if child.is_alive()]) and not stop.is_overdue(margin):
            if stop.at_once and not hurried:
                hurried = True
                for child in alive:
                    os.kill(cast(int, child.pid), signal.SIGQUIT)
            meanwhile()
            wait([child.sentinel for child in alive], _STOPPING_POLL_SECONDS)
        for child in alive:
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
        try:
            part()
        except Exception:
            logger.exception("`%s` failed.", name)
            sys.exit(1)


def _watch_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGKILL)
