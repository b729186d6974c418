"""Sees one job through, for the client that launched it or, if it was started ahead, for those that take it."""

import contextlib
import hmac
import os
import socket
import time
from typing import Any

from . import child, cores, linux, mounts, tree, wire
from .folders import remove_tree
from .job import Abandoned, Job
from .launch import Standby
from .output import Output

_LOOK_SECONDS = 0.5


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
    job = Job(pid, channel, output, server)
    try:
        # Read only now, so that it is not in the memory that the job inherits.
        token = folder.token.read_bytes()
        with contextlib.suppress(ConnectionError, TimeoutError):
            _serve(server, token, job, folder)
    finally:
        job.kill()
        remove_tree(temporary)


def _serve(server: socket.socket, token: bytes, job: Job, folder: wire.ServerFolder) -> None:
    _, descriptors, _, _ = socket.recv_fds(server, 1, 1)
    if not descriptors or not _knows(client := socket.socket(fileno=descriptors[0]), token):
        return
    terms, order = wire.receive(client)
    job.memory_mb = terms["memory_mb"]
    if not job.reap():
        return
    mounts.outlast(job.pid)
    if terms["standby"]:
        _stand_by(client, job, terms, order, folder)
    else:
        _see_through(client, job, terms, order, folder)


def _knows(client: socket.socket, token: bytes) -> bool:
    try:
        client.settimeout(wire.PATIENCE_SECONDS)
        return hmac.compare_digest(wire.receive_exactly(client, len(token)), token)
    except OSError:
        return False
    finally:
        client.settimeout(None)


def _see_through(
    client: socket.socket,
    job: Job,
    terms: dict[str, Any],
    order: bytes,
    folder: wire.ServerFolder,
    standby: Standby | None = None,
) -> None:
    def watch() -> bool:
        while job.watch(client):
            if client.recv(1) != wire.STOP:
                raise Abandoned
            job.stop(terms["grace_seconds"])
        return job.has_answered

    job.linger_seconds = terms["linger_seconds"]
    output = Output(terms["log"], terms["log_limit"], terms["masks"])
    try:
        with cores.pinned(terms["cores"], folder.cores):
            # A client that has not seen this byte tries again, so it must come before anything runs.
            client.sendall(wire.STARTED)
            if standby:
                job.send(wire.WANTED, goes_on=True)
            if began := not standby or watch():
                job.write_to(output)
                job.send(order, goes_on=bool(standby and standby.reusable))
                watch()
    finally:
        if not job.has_answered:
            job.kill()
        job.write_to(None)
        tail = output.close()
    client.sendall(wire.pack(job.report() | {"tail": tail, "began": began}))


def _stand_by(starter: socket.socket, job: Job, terms: dict[str, Any], order: bytes, folder: wire.ServerFolder) -> None:
    standby: Standby = terms["standby"]
    listener = socket.socket(socket.AF_UNIX)
    handed_over = False
    try:
        # Under another name at first, since a name at which nobody listens is taken for that of a dead process.
        with wire.address(draft := standby.socket.with_name(f".{os.getpid()}")) as address:
            draft.unlink(missing_ok=True)
            listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        draft.rename(standby.socket)
        # It has to see how many cores it will have, but takes none from others while it waits.
        with cores.pinned(terms["cores"], folder.cores):
            starter.sendall(wire.STARTED)
            job.send(order, goes_on=False)
        while not handed_over and (client := _next_taker(listener, job, standby)):
            if handed_over := not standby.reusable:
                standby.socket.unlink(missing_ok=True)
                listener.close()
            if not _serve_taker(client, job, standby, folder):
                break
            client.close()
    finally:
        job.kill()
        if not handed_over:
            remove_tree(standby.folder)
            standby.socket.unlink(missing_ok=True)


def _next_taker(listener: socket.socket, job: Job, standby: Standby) -> socket.socket | None:
    until = time.monotonic() + standby.idle_seconds
    while not job.is_ending and (now := time.monotonic()) < until and tree.is_alive(standby.owner_pid or os.getpid()):
        if job.watch(listener, min(until, now + _LOOK_SECONDS)):
            if _knows(client := listener.accept()[0], standby.token):
                return client
            client.close()
    return None


def _serve_taker(client: socket.socket, job: Job, standby: Standby, folder: wire.ServerFolder) -> bool:
    """Until the client lets go. False if it asks for the end."""
    client.sendall(wire.STARTED)
    while True:
        if not job.watch(client):
            # The folder stays for as long as the client may be using it.
            job.kill()
        try:
            request = wire.receive(client)
        except ConnectionError:
            return standby.reusable
        if request is None:
            return False
        terms, order = request
        _see_through(client, job, terms, order, folder, standby)
        if not standby.reusable:
            return False
