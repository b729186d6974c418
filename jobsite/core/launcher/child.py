"""The process that becomes a job. It is forked ahead of need, and confines itself when its launch arrives."""

import contextlib
import ctypes
import gc
import importlib
import io
import json
import os
import pickle
import select
import signal
import socket
import sys
import tempfile
import time
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from . import landlock, linux, mounts, surroundings, wire
from .launch import MB, RESULT_LIMIT

_RESULT = 3
_CANNOT_START = 125
_CANNOT_RUN = 127
# Enough for a bare Python. A server with an engine has far more than a job writes to.
_MOST_COPIED = 32 * MB
# The modules that were there before the job.
inherited: dict[str, ModuleType] = {}


def run(channel: socket.socket, output: int, folder: wire.ServerFolder, temporary: str, own_mounts: bool) -> NoReturn:
    """Take a launch from `channel`, which then carries the result back."""
    try:
        channel = _detach(channel, output)
        if own_mounts:
            mounts.enter()
        linux.unshare_memory(_MOST_COPIED, is_wanted)
        order = wire.receive(channel)
        channel.detach()
        _confine(order, str(folder.packages), temporary, own_mounts)
    except Exception as error:
        _fail(f"Could not start the process: {error}", _CANNOT_START)
    if order["argv"]:
        _execute(order["argv"])
    _call(order)


def _detach(channel: socket.socket, output: int) -> socket.socket:
    """Leave behind the keeper's session, signal handlers and descriptors."""
    os.setsid()
    linux.die_with_parent()
    linux.hide_process(False)
    with contextlib.suppress(OSError):
        # When the machine runs out of memory, the kernel should take a job rather than the platform.
        Path("/proc/self/oom_score_adj").write_bytes(b"500")
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.dup2(channel.detach(), _RESULT, inheritable=False)
    os.closerange(_RESULT + 1, os.sysconf("SC_OPEN_MAX"))
    return socket.socket(fileno=_RESULT)


def _confine(order: dict[str, Any], packages: str, temporary: str, own_mounts: bool) -> None:
    read, write = [*surroundings.system_paths(), packages, *order["read"]], order["write"]
    for path in write:
        os.stat(path)  # noqa: PTH116
    if own_mounts:
        mounts.arrange(temporary, read=read, write=write, memory_mb=order["memory_mb"])
        temporary = mounts.TMP
    if landlock.can_confine():
        landlock.restrict(
            [
                (read, landlock.READ),
                (surroundings.NAME_SERVICES, landlock.READ_AND_CONNECT),
                ([*write, temporary, *surroundings.DEVICES], landlock.WRITE),
                # multiprocessing needs it. Where it is shared, a job at least cannot find the others' segments.
                ([mounts.SHARED_MEMORY], landlock.WRITE if own_mounts else landlock.WRITE_UNLISTED),
            ]
        )
    os.chdir(order["cwd"])
    environment = {"HOME": temporary, "TMPDIR": temporary, "PYTHONPATH": packages, **order["env"]}
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)


def _execute(argv: list[str]) -> NoReturn:
    # Python ignores these two, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except (OSError, ValueError) as error:
        _fail(f"Could not run `{argv[0]}`: {getattr(error, 'strerror', error)}", _CANNOT_RUN)


def _call(order: dict[str, Any]) -> NoReturn:
    pid = os.getpid()
    try:
        _forget_the_server()
        result = _result_of(order)
        if order["serves"]:
            # As in the server: ending should not have to go through all that was made ready.
            inherited.update(sys.modules)
            gc.freeze()
            result = _result_of(_next_order())
        while order["serves"] == "many" and os.getpid() == pid:
            _answer(result + wire.ANSWERED)
            result = _result_of(_next_order())
        if os.getpid() == pid:
            _answer(result)
    except SystemExit as request:
        code = request.code or 0
        if not isinstance(code, int):
            print(code, file=sys.stderr)
            code = 1
    except BaseException:
        _fail(traceback.format_exc().rstrip(), 1)
    else:
        os._exit(0)
    # Raising would unwind into the server's code. This joins threads, runs exit handlers and closes files.
    ctypes.pythonapi.Py_Exit(code & 0xFF)
    raise AssertionError("Py_Exit returned")


def _result_of(order: dict[str, Any]) -> bytes:
    module, _, function = order["entry"].partition(":")
    result = json.dumps(getattr(importlib.import_module(module), function)(pickle.loads(order["payload"]))).encode()
    if len(result) > RESULT_LIMIT:
        _fail(f"The result is larger than {RESULT_LIMIT // MB} MB.", 1)
    return result


def _answer(result: bytes) -> None:
    with os.fdopen(_RESULT, "wb", closefd=False) as channel:
        channel.write(result)


def _next_order() -> dict[str, Any]:
    """For a process that was started ahead. It takes none if something that it started has died meanwhile."""
    with socket.socket(fileno=os.dup(_RESULT)) as channel:
        wire.receive_exactly(channel, len(wire.WANTED))
        with contextlib.suppress(ChildProcessError):
            if os.waitpid(-1, os.WNOHANG)[0]:
                os._exit(_CANNOT_START)
        channel.sendall(wire.ANSWERED)
        order: dict[str, Any] = wire.receive(channel)
    os.chdir(order["cwd"])
    os.environ.update(order["env"])
    return order


def is_wanted() -> bool:
    """In a process that is getting ready: a launch is already waiting for it."""
    return bool(select.select([_RESULT], [], [], 0)[0])


def forget_modules() -> None:
    """As the last exit handler, so that Python tears down only the job's own modules.

    Tearing down the server's would copy all the memory that the job shares with it.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
    for name in inherited.keys() - {"sys", "builtins", "__main__"}:
        if sys.modules.get(name) is inherited[name]:
            del sys.modules[name]


def _forget_the_server() -> None:
    """Reset what modules worked out before the fork. `random` reseeds itself."""
    tempfile.tempdir = None
    time.tzset()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if multiprocessing := sys.modules.get("multiprocessing"):
        multiprocessing.current_process().authkey = os.urandom(32)
    # The server's streams were files, and would try to seek in the pipe that they now are.
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        raw = io.FileIO(descriptor, "w", closefd=False)
        stream = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def _fail(message: str, code: int) -> NoReturn:
    os.write(2, f"{message}\n".encode(errors="replace"))
    os._exit(code)
