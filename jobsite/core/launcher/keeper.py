"""Watches one job: its output, its memory, and the end of every process that it starts."""

import contextlib
import fcntl
import hmac
import itertools
import math
import os
import select
import signal
import socket
import sys
import time
from typing import Any

from . import child, linux, tree, wire
from .folders import remove_tree
from .launch import MB, RESULT_LIMIT
from .output import Output
from .signals import Signals

_HANDSHAKE_SECONDS = 10
# Long enough for a filter such as `tee` to pass on its last lines after the main process has ended.
_LINGER_SECONDS = 0.25
_SHARE_OF_GRACE = 0.9  # the rest is for SIGKILL to take effect
_QUICKEST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.05, 1
_POLL_SHARE_OF_A_CORE = 0.01
_READ_BYTES = 1 << 16


def keep(server: socket.socket, folder: wire.ServerFolder, own_mounts: bool) -> None:
    """Fork a child, wait for the server to pass on a client, and see that client's launch through."""
    os.setsid()
    linux.adopt_orphans()
    temporary = folder.temporary / str(os.getpid())
    temporary.mkdir()
    channel, childs_channel = socket.socketpair()
    output, childs_output = os.pipe()
    pid = os.fork()
    if pid == 0:
        child.run(childs_channel, childs_output, folder, str(temporary), own_mounts)
    childs_channel.close()
    os.close(childs_output)
    job = _Job(pid, channel, output)
    try:
        # Read only now, so that it is not in the memory that the job inherits.
        token = folder.token.read_bytes()
        with contextlib.suppress(ConnectionError, TimeoutError):
            _serve(server, token, job, folder)
    finally:
        job.kill()
        remove_tree(temporary)


def _serve(server: socket.socket, token: bytes, job: "_Job", folder: wire.ServerFolder) -> None:
    _, descriptors, _, _ = socket.recv_fds(server, 1, 1)
    if not descriptors:
        return
    client = socket.socket(fileno=descriptors[0])
    client.settimeout(_HANDSHAKE_SECONDS)
    if not hmac.compare_digest(wire.receive_exactly(client, wire.TOKEN_BYTES), token):
        return
    client.settimeout(None)
    terms, order = wire.receive(client)
    signals = Signals()
    if not job.reap():
        return
    output = Output(terms["log"], terms["log_limit"], terms["masks"])
    try:
        if terms["cores"] and linux.LINUX:
            os.sched_setaffinity(job.pid, _claim_cores(terms["cores"], folder))
        # A client that has not seen this byte tries again, so it must come before anything runs.
        client.sendall(wire.STARTED)
        job.channel.sendall(order)
        finished = job.watch(client, server, signals, output, terms)
    finally:
        job.kill()
        job.drain(output)
        tail = output.close()
    if finished:
        client.sendall(wire.pack(job.report() | {"tail": tail}))


def _claim_cores(count: int, folder: wire.ServerFolder) -> set[int]:
    """Choose the cores with the fewest jobs. A claim is a lock on one byte, which ends with this process."""
    current = linux.libc.sched_getcpu()
    cores = sorted(os.sched_getaffinity(0), key=lambda core: core != current)
    if count >= len(cores):
        return set(cores)
    claims = os.open(folder.cores, os.O_WRONLY | os.O_CREAT, 0o600)
    chosen: set[int] = set()
    for core, place in ((core, place) for place in itertools.count() for core in cores if core not in chosen):
        with contextlib.suppress(BlockingIOError, PermissionError):
            fcntl.lockf(claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, core << 16 | place)
            chosen.add(core)
        if len(chosen) == count:
            break
    return chosen


class _Job:
    def __init__(self, pid: int, channel: socket.socket, output: int) -> None:
        self.pid = pid
        self.channel = channel
        self._output = output
        self._result = bytearray()
        self._status: int | None = None
        self._peak = 0
        self._peak_of_one_process = 0
        self._out_of_memory = False

    def watch(
        self, client: socket.socket, server: socket.socket, signals: Signals, output: Output, terms: dict[str, Any]
    ) -> bool:
        """Return once the job has ended or has to. False means that nobody is left to tell."""
        poller = select.poll()
        for source in (client.fileno(), server.fileno(), signals.fileno(), self._output, self.channel.fileno()):
            poller.register(source, select.POLLIN)
        kill_at, measure_at = math.inf, time.monotonic() + _QUICKEST_POLL_SECONDS
        while (now := time.monotonic()) < kill_at and not self._out_of_memory:
            if now >= measure_at:
                measure_at = now + self._measure(terms["memory_mb"])
                continue
            for source, _ in poller.poll(1000 * (min(kill_at, measure_at) - now)):
                if source == server.fileno():
                    return False
                if source == client.fileno():
                    if client.recv(1) != wire.STOP:
                        return False
                    if kill_at == math.inf:
                        self._signal(signal.SIGTERM)
                        kill_at = time.monotonic() + _SHARE_OF_GRACE * terms["grace_seconds"]
                elif source == signals.fileno():
                    if signal.SIGTERM in signals.take():
                        return False
                    if not self.reap():
                        return True
                    if self._status is not None and kill_at == math.inf:
                        kill_at = time.monotonic() + _LINGER_SECONDS
                elif not self._pump(source, output):
                    poller.unregister(source)
        return True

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
        while self.reap():
            self._signal(signal.SIGKILL)
            time.sleep(0.001)
        if not linux.LINUX:
            # Orphans are not adopted here, so their group is the only way to find them.
            tree.send([-self.pid], signal.SIGKILL)

    def drain(self, output: Output) -> None:
        for source in (self._output, self.channel.fileno()):
            os.set_blocking(source, False)
            while self._pump(source, output):
                pass

    def report(self) -> dict[str, Any]:
        assert self._status is not None
        return {
            "code": self._status if self._status >= 0 else None,
            "signal": -self._status if self._status < 0 else None,
            "out_of_memory": self._out_of_memory,
            "peak_memory_mb": math.ceil((self._peak or self._peak_of_one_process) / MB),
            "result": bytes(self._result),
        }

    def _signal(self, number: signal.Signals) -> None:
        if number == signal.SIGKILL:
            # A whole group dies at once, however quickly its members fork.
            tree.send([-self.pid], number)
        tree.send(tree.descendants(), number)

    def _pump(self, source: int, output: Output) -> bool:
        try:
            chunk = os.read(source, _READ_BYTES)
        except (BlockingIOError, ConnectionError):
            return False
        if source == self._output:
            output.write(chunk)
        elif len(self._result) < RESULT_LIMIT:
            self._result += chunk
        return bool(chunk)

    def _measure(self, limit_mb: int | None) -> float:
        """Check the tree's memory, and return the seconds until the next check."""
        started = time.process_time()
        pids = tree.descendants()
        used = tree.resident_bytes(pids)
        limit = limit_mb * MB if limit_mb else math.inf
        if used > limit or (used > self._peak and len(pids) > 1):
            used = tree.proportional_bytes(pids)
        self._peak = max(self._peak, used)
        self._out_of_memory = used > limit
        affordable = (time.process_time() - started) / _POLL_SHARE_OF_A_CORE
        return min(max(_QUICKEST_POLL_SECONDS, affordable), _SLOWEST_POLL_SECONDS)
