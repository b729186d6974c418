"""The fork server. It never reads a launch, so that no job inherits anything of another."""

import atexit
import contextlib
import datetime  # noqa: F401  (for the jobs, nearly all of which need it)
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import time
import traceback
from pathlib import Path

from . import child, keeper, landlock, linux, mounts, surroundings, tree, wire
from .folders import remove_tree
from .signals import Signals

# Forking the next spare would compete with the job that is starting.
_SPARE_DELAY_SECONDS = 0.008


def main() -> None:
    options = json.loads(sys.argv.pop())
    os.write(options["lock"], str(os.getpid()).encode())
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    folder = wire.ServerFolder(Path(options["folder"]))
    remove_tree(folder.temporary)
    folder.temporary.mkdir()
    own_mounts = landlock.can_confine() and mounts.available(str(folder.temporary))
    linux.hide_process()
    linux.adopt_orphans()
    surroundings.system_paths()
    atexit.register(child.forget_modules)
    for module in filter(None, [*options["common"], options["preload"]]):
        importlib.import_module(module)
    child.inherited.update(sys.modules)
    # Otherwise each fork's collector would write to, and so copy, every page of the heap.
    gc.freeze()
    _Server(socket.socket(fileno=options["listener"]), folder, own_mounts).run(options["owner"], options["idle"])
    os._exit(0)


class _Server:
    def __init__(self, listener: socket.socket, folder: wire.ServerFolder, own_mounts: bool) -> None:
        self._listener = listener
        self._folder = folder
        self._own_mounts = own_mounts
        self._signals = Signals()
        # Each keeper's line to us, then its client. A client sees its connection end only once we let go of it.
        self._keepers: dict[int, list[socket.socket]] = {}
        self._spare: int | None = None
        self._spare_due: float | None = None

    def run(self, owner: int, idle_seconds: float | None) -> None:
        try:
            self._serve(owner, idle_seconds)
        finally:
            self._listener.close()
            for line, *_ in self._keepers.values():
                line.close()
            while self._keepers:
                self._signals.take()
                self._reap()

    def _serve(self, owner: int, idle_seconds: float | None) -> None:
        poller = select.poll()
        poller.register(self._listener, select.POLLIN)
        poller.register(self._signals, select.POLLIN)
        longest_wait = None
        try:
            poller.register(os.pidfd_open(owner), select.POLLIN)
        except (AttributeError, OSError):
            longest_wait = 1.0
        self._spare = self._fork_keeper()
        last_busy = time.monotonic()
        while tree.is_alive(owner):
            busy = self._keepers.keys() - {self._spare}
            wait = longest_wait
            if idle_seconds is not None and not busy:
                left = last_busy + idle_seconds - time.monotonic()
                if left <= 0:
                    return
                wait = min(left, wait or left)
            if self._spare_due is not None and (wait := self._spare_due - time.monotonic()) <= 0:
                self._spare, self._spare_due = self._fork_keeper(), None
                continue
            for source, _ in poller.poll(wait and wait * 1000):
                if source == self._listener.fileno():
                    self._hand_over(self._listener.accept()[0])
                elif source == self._signals.fileno() and signal.SIGTERM not in self._signals.take():
                    self._reap()
                else:
                    return
                last_busy = time.monotonic()

    def _hand_over(self, client: socket.socket) -> None:
        if not (pid := self._spare or self._fork_keeper(client)):
            client.close()
            return
        self._keepers[pid].append(client)
        with contextlib.suppress(ConnectionError):
            socket.send_fds(self._keepers[pid][0], [b"c"], [client.fileno()])
        self._spare, self._spare_due = None, time.monotonic() + _SPARE_DELAY_SECONDS

    def _fork_keeper(self, *also_close: socket.socket) -> int | None:
        try:
            line, keepers_line = socket.socketpair()
            pid = os.fork()
        except OSError as error:
            # A machine out of processes refuses new launches, but those that run go on.
            print(error, file=sys.stderr)
            return None
        if pid:
            keepers_line.close()
            self._keepers[pid] = [line]
            return pid
        try:
            self._signals.close()
            for each in (self._listener, line, *also_close, *(s for held in self._keepers.values() for s in held)):
                each.close()
            keeper.keep(keepers_line, self._folder, self._own_mounts)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _reap(self) -> None:
        for pid in list(self._keepers):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if not ended:
                continue
            sockets = self._keepers.pop(pid)
            if status:
                self._kill_orphans()
                remove_tree(self._folder.temporary / str(pid))
            if pid == self._spare:
                self._spare = None
            for each in sockets:
                each.close()

    def _kill_orphans(self) -> None:
        """A keeper that was killed leaves its job's processes to us."""
        while orphans := tree.descendants(except_below=self._keepers):
            tree.send(orphans, signal.SIGKILL)
            time.sleep(0.001)
            for pid in orphans:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(pid, os.WNOHANG)
