"""Keeps other processes away from the embedded engine, whose server has no authentication."""

import ctypes
import os
import socket
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

SO_ATTACH_FILTER = 26
DROP_EVERY_PACKET = struct.pack("HBBI", 0x06, 0, 0, 0)  # BPF: return 0


def shut_to_others(address: tuple[str, int]) -> None:
    """Make the listener deaf to new connections. Those already made keep working."""
    if sys.platform != "linux":
        return
    program = ctypes.create_string_buffer(DROP_EVERY_PACKET)
    for own in sockets_at(address):
        if own.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            own.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(program)))


def check_alone(address: tuple[str, int]) -> None:
    """Refuse to go on if somebody else connected before the listener was shut."""
    if sys.platform == "linux" and sum(1 for _ in sockets_at(address)) != 2:  # the listener and our connection
        raise ConnectionError("Another process connected to this run's engine while it was starting.")


def sockets_at(address: tuple[str, int]) -> Iterator[socket.socket]:
    for entry in list(Path("/proc/self/fd").iterdir()):
        try:
            copy = os.dup(int(entry.name))
        except OSError:  # closed since it was listed
            continue
        try:
            # The flag keeps Python from switching the shared socket's blocking mode.
            own = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK, fileno=copy)
        except OSError:  # not a socket
            os.close(copy)
            continue
        with own:
            if own.family == socket.AF_INET and own.getsockname() == address:
                yield own
