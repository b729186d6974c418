"""Processes that were started ahead of need, and wait, already confined, for a launch that fits them."""

import contextlib
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from . import wire
from .client import Launcher, Process, request_for
from .folders import remove_tree
from .launch import Launch, LaunchError, Standby


@dataclass(frozen=True)
class Waiting:
    shape: str
    """Its starter's word for what it fits."""
    memory_mb: int
    folder: str

    @property
    def name(self) -> str:
        return f"{self.shape}-{self.memory_mb}-{self.folder}"


class Taken:
    """One caller's alone until it is closed. That ends the process, unless it is reusable and between launches."""

    def __init__(self, waiting: Waiting, connection: socket.socket) -> None:
        self.waiting, self._connection = waiting, connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def start(self, launch: Launch) -> Process:
        """The launch's `entry`, once the process is ready. Its rights and memory stay those that it started with."""
        try:
            self._connection.sendall(request_for(launch))
            wire.receive_exactly(self._connection, len(wire.STARTED))
        except OSError as error:
            raise LaunchError("The process that was started ahead has gone.") from error
        return Process(self._connection.dup(), launch)

    def end(self) -> None:
        """Return once all its processes are dead."""
        with self._connection, contextlib.suppress(OSError):
            self._connection.settimeout(wire.PATIENCE_SECONDS)
            self._connection.sendall(wire.pack(None))
            self._connection.recv(1)


class Shelf:
    """A socket in `path` for each process, and a folder in `folders`. All processes of a machine may share it."""

    def __init__(self, path: Path, folders: Path, token: Callable[[], bytes]) -> None:
        """`token` keeps out jobs, which on older kernels can connect to the sockets."""
        self.path, self._folders, self._token = path, folders, token

    def waiting(self) -> list[Waiting]:
        """The one that has waited longest comes first."""
        found = []
        with contextlib.suppress(FileNotFoundError), os.scandir(self.path) as entries:
            for entry in entries:
                with contextlib.suppress(ValueError, FileNotFoundError):
                    shape, memory_mb, folder = entry.name.split("-")
                    found.append((entry.stat().st_mtime, Waiting(shape, int(memory_mb), folder)))
        return [waiting for _, waiting in sorted(found, key=lambda pair: pair[0])]

    def add(
        self,
        launcher: Launcher,
        launch: Launch,
        waiting: Waiting,
        idle_seconds: float,
        *,
        owner_pid: int | None = None,
        reusable: bool = False,
    ) -> None:
        """The launch's `entry` makes the process ready. What it prints or returns is dropped."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        place, folder = self.path / waiting.name, self._folders / waiting.folder
        launcher.start_ahead(launch, Standby(place, self._token(), folder, idle_seconds, owner_pid, reusable))

    def take(self, waiting: Waiting, timeout: float = wire.PATIENCE_SECONDS) -> Taken | None:
        """None if it has gone. Callers queue for a reusable one, and get a TimeoutError if their turn does not come."""
        with contextlib.ExitStack() as on_failure, contextlib.suppress(ConnectionError, FileNotFoundError):
            connection = on_failure.enter_context(self._connect(waiting, timeout))
            connection.sendall(self._token())
            wire.receive_exactly(connection, len(wire.STARTED))
            connection.settimeout(None)
            with contextlib.suppress(FileNotFoundError):
                os.utime(self.path / waiting.name)
            on_failure.pop_all()
            return Taken(waiting, connection)
        return None

    def dismiss(self, waiting: Waiting, timeout: float = wire.PATIENCE_SECONDS) -> None:
        if taken := self.take(waiting, timeout):
            taken.end()
            remove_tree(self._folders / waiting.folder)

    def tidy(self) -> None:
        """Clear up after those that were killed along with their keepers."""
        for waiting in self.waiting():
            with contextlib.suppress(OSError):
                self._connect(waiting, wire.PATIENCE_SECONDS).close()

    def _connect(self, waiting: Waiting, timeout: float) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(timeout)
        try:
            with wire.address(self.path / waiting.name) as address:
                connection.connect(address)
        except OSError as error:
            connection.close()
            if isinstance(error, ConnectionRefusedError):
                # This raises if its keeper has just given it to another, who then needs the folder.
                (self.path / waiting.name).unlink()
                remove_tree(self._folders / waiting.folder)
            raise
        return connection
