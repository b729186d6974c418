"""A job's processes as their keeper sees them: their output, their memory and their end."""

import contextlib
import math
import os
import select
import signal
import socket
import sys
import time
from typing import Any

from . import linux, tree, wire
from .launch import MB, RESULT_LIMIT
from .output import Output
from .signals import Signals

_SHARE_OF_GRACE = 0.9  # the rest is for SIGKILL to take effect
_QUICKEST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.05, 1
_POLL_SHARE_OF_A_CORE = 0.01
_READ_BYTES = 1 << 16


class Abandoned(ConnectionError):
    """Nobody is left to tell how the job ends."""


class Job:
    def __init__(self, pid: int, channel: socket.socket, output: int, server: socket.socket) -> None:
        self.pid = pid
        self.memory_mb: int | None = None
        self.linger_seconds = 0.0
        self._channel, self._pipe, self._server = channel, output, server
        self._signals = Signals()
        self._output: Output | None = None
        self._result = bytearray()
        self._goes_on = False
        self._status: int | None = None
        self._kill_at = math.inf
        self._measure_at = 0.0
        self._peak = 0
        self._peak_of_one_process = 0
        self._out_of_memory = False
        os.set_blocking(output, False)

    @property
    def is_ending(self) -> bool:
        return self._kill_at < math.inf

    @property
    def has_answered(self) -> bool:
        """And now waits for more."""
        return self._goes_on and self._result.endswith(wire.ANSWERED) and not self.is_ending

    def send(self, message: bytes, *, goes_on: bool) -> None:
        self._result.clear()
        self._goes_on = goes_on
        self._measure_at = time.monotonic() + _QUICKEST_POLL_SECONDS
        self._channel.settimeout(wire.PATIENCE_SECONDS)
        # One that has just died is found by `watch`.
        with contextlib.suppress(ConnectionError):
            self._channel.sendall(message)

    def write_to(self, output: Output | None) -> None:
        """From here on. Output with nowhere to go is dropped."""
        if self._goes_on:
            self._pump(self._pipe)
        self._output = output

    def watch(self, caller: socket.socket, until: float = math.inf) -> bool:
        """True once `caller` is readable. False once the job has answered, has ended or has to, or the time is up."""
        poller = select.poll()
        for source in (self._server, self._signals, self._pipe, self._channel, caller):
            poller.register(source, select.POLLIN)
        while (now := time.monotonic()) < (end := min(self._kill_at, until)) and not self.has_answered:
            if now >= self._measure_at:
                self._measure_at = now + self._measure()
                continue
            for source, _ in poller.poll(1000 * (min(end, self._measure_at) - now)):
                if source == self._server.fileno():
                    raise Abandoned
                if source == caller.fileno():
                    return True
                if source == self._signals.fileno():
                    if signal.SIGTERM in self._signals.take():
                        raise Abandoned
                    if not self.reap():
                        self._kill_at = 0
                    elif self._status is not None and not self.is_ending:
                        self._kill_at = time.monotonic() + self.linger_seconds
                elif not self._pump(source):
                    poller.unregister(source)
        return False

    def stop(self, grace_seconds: float) -> None:
        if not self.is_ending:
            self._signal(signal.SIGTERM)
            self._kill_at = time.monotonic() + _SHARE_OF_GRACE * grace_seconds

    def reap(self) -> bool:
        """Collect the processes that have ended, and say whether any are left."""
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                if pid == self.pid:
                    self._status = os.waitstatus_to_exitcode(status)
                    self._peak_of_one_process = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        except ChildProcessError:
            return False
        return True

    def kill(self) -> None:
        """And take the last of what it wrote."""
        self._kill_at = 0
        while self.reap():
            self._signal(signal.SIGKILL)
            time.sleep(0.001)
        if not linux.LINUX:
            # Orphans are not adopted here, so their group is the only way to find them.
            tree.send([-self.pid], signal.SIGKILL)
        self._channel.setblocking(False)
        for source in (self._pipe, self._channel.fileno()):
            while self._pump(source):
                pass

    def report(self) -> dict[str, Any]:
        status, result = self._status or 0, bytes(self._result)
        self._goes_on = False
        return {
            "code": status if status >= 0 else None,
            "signal": -status if status < 0 else None,
            "out_of_memory": self._out_of_memory,
            "peak_memory_mb": math.ceil((self._peak or self._peak_of_one_process) / MB),
            "result": result,
        }

    def _signal(self, number: signal.Signals) -> None:
        if number == signal.SIGKILL:
            # A whole group dies at once, however quickly its members fork.
            tree.send([-self.pid], number)
        tree.send(tree.descendants(), number)

    def _pump(self, source: int) -> bool:
        try:
            chunk = os.read(source, _READ_BYTES)
        except (BlockingIOError, ConnectionError):
            return False
        if source != self._pipe:
            if len(self._result) <= RESULT_LIMIT:
                self._result += chunk
        elif self._output:
            self._output.write(chunk)
        return bool(chunk)

    def _measure(self) -> float:
        """Check the tree's memory, and return the seconds until the next check."""
        started = time.process_time()
        pids = tree.descendants()
        used = tree.resident_bytes(pids)
        limit = self.memory_mb * MB if self.memory_mb else math.inf
        if used > limit or (used > self._peak and len(pids) > 1):
            used = tree.proportional_bytes(pids)
        self._peak = max(self._peak, used)
        if used > limit:
            self._out_of_memory, self._kill_at = True, 0
        affordable = (time.process_time() - started) / _POLL_SHARE_OF_A_CORE
        return min(max(_QUICKEST_POLL_SECONDS, affordable), _SLOWEST_POLL_SECONDS)
