"""Messages between the launcher's own processes. They are pickles, so none is ever taken from a job."""

import contextlib
import os
import pickle
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import linux

TOKEN_BYTES = 32
PATIENCE_SECONDS = 10
STARTED = b"+"
STOP = b"s"
# To and from a process that was started ahead. No JSON of ours holds a line break.
WANTED, ANSWERED = b"?", b"\n"
_LENGTH_BYTES = 8


class ServerFolder:
    """The files of one fork server."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.socket = path / "socket"
        self.token = path / "token"
        self.log = path / "log"
        self.lock = path / "lock"  # held while the server or any of its keepers lives; holds the server's pid
        self.temporary = path / "t"
        self.packages = path / "packages"
        self.cores = path.parent / "cores"


@contextlib.contextmanager
def address(path: Path) -> Iterator[str]:
    """A name for a socket that fits the limit of about 100 bytes, however deep its folder lies."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}" if linux.LINUX else str(path)
    finally:
        os.close(folder)


def pack(message: Any) -> bytes:
    body = pickle.dumps(message)
    return len(body).to_bytes(_LENGTH_BYTES) + body


def receive(connection: socket.socket) -> Any:
    length = int.from_bytes(receive_exactly(connection, _LENGTH_BYTES))
    return pickle.loads(receive_exactly(connection, length))


def receive_exactly(connection: socket.socket, length: int) -> bytearray:
    data = bytearray()
    while len(data) < length:
        chunk = connection.recv(min(length - len(data), 1 << 18))
        if not chunk:
            raise ConnectionResetError("The other side has gone.")
        data += chunk
    return data
