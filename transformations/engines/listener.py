"""Keeps other processes away from Sail, whose server has no authentication."""

import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def shut_to_others(address: tuple[str, int]) -> None:
    """Close the listener under the server, which goes on serving the one connection that it has: ours.

    A socket filter would do the same, but newer kernels let only privileged processes put one on a TCP socket.
    """
    for descriptor, connected in sockets_at(address):
        if not connected:
            # The server still owns the number, so it must stay open as something.
            with socket.socket() as unused:
                os.dup2(unused.fileno(), descriptor, inheritable=False)
    if [connected for _, connected in sockets_at(address)] != [True]:
        raise ConnectionError("Another process connected to this run's engine while it was starting.")


def sockets_at(address: tuple[str, int]) -> Iterator[tuple[int, bool]]:
    """This process's sockets with that local address: each one's descriptor, and whether it is connected."""
    for descriptor in [int(entry.name) for entry in Path("/dev/fd").iterdir()]:
        with suppress(OSError):  # not a socket, or closed since it was listed
            own = socket.socket(fileno=descriptor)
            try:
                if own.getsockname() == address:
                    yield descriptor, is_connected(own)
            finally:
                own.detach()


def is_connected(own: socket.socket) -> bool:
    try:
        return bool(own.getpeername())
    except OSError:
        return False
