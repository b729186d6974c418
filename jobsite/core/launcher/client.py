"""The launcher as its callers see it."""

import contextlib
import fcntl
import hashlib
import json
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self

from . import surroundings, tree, wire
from .launch import Exit, Launch, LaunchError, Standby
from .masks import Masker

_START_SECONDS = 120
_START_ATTEMPTS = 3
_PAUSE_SECONDS = 0.005


class Process:
    """A started launch. Leaving its `with` block kills whatever is left, and so does the caller's death."""

    def __init__(self, connection: socket.socket, launch: Launch) -> None:
        self._connection = connection
        self._launch = launch
        self._exit: Exit | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._connection, contextlib.suppress(OSError):
            if self._exit is None:
                self._connection.shutdown(socket.SHUT_WR)
                while self._connection.recv(1 << 16):
                    pass

    def fileno(self) -> int:
        """Readable when there is an Exit to collect."""
        return self._connection.fileno()

    def wait(self, timeout: float | None = None) -> Exit | None:
        """The Exit, once all the job's processes are dead and its log is written; None if that takes longer."""
        poller = select.poll()
        if self._exit is None:
            poller.register(self, select.POLLIN)
            if poller.poll(None if timeout is None else max(0, timeout) * 1000):
                self._exit = self._collect()
        return self._exit

    def finish(self, timeout: float) -> Exit:
        """Wait for its end, and kill it if that takes longer."""
        with self:
            if ended := self.wait(timeout):
                return ended
        raise TimeoutError("The process did not end in time.")

    def stop(self) -> None:
        """Send SIGTERM to all the job's processes now, and SIGKILL within the grace. Does not block."""
        with contextlib.suppress(OSError):
            self._connection.send(wire.STOP, socket.MSG_DONTWAIT)

    def _collect(self) -> Exit:
        try:
            report = wire.receive(self._connection)
        except OSError as error:
            raise LaunchError("The launcher was stopped while the process ran, and the process with it.") from error
        try:
            report["result"] = Masker(self._launch.masks).mask_json(json.loads(report["result"]))
        except (ValueError, RecursionError):
            report["result"] = None
        return Exit(**report, memory_mb=self._launch.memory_mb)


class Launcher:
    """Starts launches through the fork servers of `folder`, which any number of processes and threads may share.

    A server ends with `owner_pid` (by default, the process that started it), taking its jobs with it.
    One with a preload also ends after `idle_seconds` without work. All import the modules in `common`.
    """

    def __init__(
        self, folder: Path, *, owner_pid: int | None = None, idle_seconds: float = 600, common: Sequence[str] = ()
    ) -> None:
        self._folder = folder.resolve()
        self._owner_pid = owner_pid
        self._idle_seconds = idle_seconds
        self._common = common

    def start(self, launch: Launch) -> Process:
        """Return once the process runs. If its server is not warm, that includes importing the preload."""
        return Process(self._start(launch), launch)

    def start_ahead(self, launch: Launch, standby: Standby) -> None:
        """For a `Shelf`."""
        self._start(launch, standby).close()

    def call(self, launch: Launch, timeout: float) -> Exit:
        deadline = time.monotonic() + timeout
        return Process(self._connection_for(launch, timeout), launch).finish(deadline - time.monotonic())

    def warm(self, preload: str = "") -> None:
        """Start the server for `preload` in the background, unless it runs."""
        server = self._server(preload)
        server.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with server.lock.open("ab") as lock:
            if _take(lock):
                lock.truncate(0)
                self._spawn(server, preload, lock)

    def shutdown(self) -> None:
        """End this folder's servers and their jobs, and wait for that."""
        for path in self._folder.glob("*/lock"):
            with path.open("ab") as lock:
                while not _take(lock):
                    tree.send(map(int, path.read_bytes().split()), signal.SIGTERM)
                    time.sleep(_PAUSE_SECONDS)

    def _server(self, preload: str) -> wire.ServerFolder:
        return wire.ServerFolder(self._folder / hashlib.sha256(preload.encode()).hexdigest()[:8])

    def _start(self, launch: Launch, standby: Standby | None = None) -> socket.socket:
        try:
            return self._connection_for(launch, _START_SECONDS, standby)
        except TimeoutError as error:
            raise LaunchError(f"The launcher did not answer within {_START_SECONDS} s.") from error

    def _connection_for(self, launch: Launch, timeout: float, standby: Standby | None = None) -> socket.socket:
        request = request_for(launch, standby)
        server = self._server(launch.preload)
        deadline = time.monotonic() + timeout
        for _ in range(_START_ATTEMPTS):
            try:
                with contextlib.ExitStack() as on_failure:
                    connection = on_failure.enter_context(self._connect(server, launch.preload, deadline))
                    connection.sendall(server.token.read_bytes() + request)
                    wire.receive_exactly(connection, len(wire.STARTED))
                    connection.settimeout(None)
                    on_failure.pop_all()
                return connection
            except ConnectionError:
                continue
            except TimeoutError:
                raise
            except OSError as error:
                raise LaunchError(f"The launcher could not start: {error}") from error
        cause = server.log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise LaunchError(f"The launcher could not start the process: {cause or 'its server was stopped'}")

    def _connect(self, server: wire.ServerFolder, preload: str, deadline: float) -> socket.socket:
        while (left := deadline - time.monotonic()) > 0:
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(left)
            try:
                with wire.address(server.socket) as address:
                    connection.connect(address)
                return connection
            except (FileNotFoundError, ConnectionRefusedError, BlockingIOError):
                connection.close()
            self.warm(preload)
            time.sleep(_PAUSE_SECONDS)
        raise TimeoutError("The launcher did not answer in time.")

    def _spawn(self, server: wire.ServerFolder, preload: str, lock: BinaryIO) -> None:
        """Listen here and pass the socket on, so that clients can queue while the server imports."""
        server.token.write_bytes(os.urandom(wire.TOKEN_BYTES))
        server.socket.unlink(missing_ok=True)
        # Jobs cannot list a checkout, so Python would not find the packages there.
        server.packages.mkdir(exist_ok=True)
        for package in surroundings.PACKAGES:
            (server.packages / package.name).unlink(missing_ok=True)
            (server.packages / package.name).symlink_to(package)
        with (
            socket.socket(socket.AF_UNIX) as listener,
            wire.address(server.socket) as address,
            server.log.open("wb") as log,
        ):
            listener.bind(address)
            listener.listen(socket.SOMAXCONN)
            options = {
                "folder": str(server.path),
                "common": self._common,
                "preload": preload,
                "listener": listener.fileno(),
                "lock": lock.fileno(),
                "owner": self._owner_pid or os.getpid(),
                "idle": self._idle_seconds if preload else None,
            }
            python = [sys.executable, "-P", "-c", f"from {__package__}.server import main; main()"]
            # The shell ends at once, so the server is nobody's child to wait for.
            subprocess.run(
                ["/bin/sh", "-c", '"$@" &', "sh", *python, json.dumps(options)],
                env=surroundings.base_environment() | {"PYTHONPATH": str(server.packages)},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(listener.fileno(), lock.fileno()),
                start_new_session=True,
                check=True,
            )


def _take(lock: BinaryIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def request_for(launch: Launch, standby: Standby | None = None) -> bytes:
    """The terms that the keeper enforces, and the order that it passes to the child unread."""
    if not (launch.argv or launch.entry):
        raise ValueError("A launch needs `argv` or `entry`.")
    order: dict[str, Any] = {
        "cwd": str(launch.cwd.absolute()),
        "argv": [os.fspath(argument) for argument in launch.argv],
        "entry": launch.entry,
        "payload": pickle.dumps(launch.payload),
        "env": surroundings.base_environment(launch.cores) | dict(launch.env),
        "read": surroundings.operator_paths() + _absolute(launch.read),
        "write": _absolute(launch.write),
        "memory_mb": launch.memory_mb,
        "serves": None if standby is None else "many" if standby.reusable else "one",
    }
    terms = {
        "standby": standby,
        "log": launch.log and launch.log.absolute(),
        "log_limit": launch.log_limit,
        "masks": list(launch.masks),
        "memory_mb": launch.memory_mb,
        "cores": launch.cores,
        "grace_seconds": launch.grace_seconds,
        "linger_seconds": launch.linger_seconds,
    }
    return wire.pack((terms, wire.pack(order)))


def _absolute(paths: Iterable[Path]) -> list[str]:
    """Each path by its real name, and by the name that the job will use."""
    return list({str(name) for path in paths for name in (path.absolute(), path.resolve())})
