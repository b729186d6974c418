"""The Linux calls that the standard library lacks."""

import ctypes
import os
import re
import signal
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

LINUX = sys.platform == "linux"
libc = ctypes.CDLL(None, use_errno=True)

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_MADV_POPULATE_WRITE = 23
_PRIVATE_MEMORY = re.compile(rb"^(\w+)-(\w+) rw-p", re.MULTILINE)
_CAPABILITY_VERSION_3 = 0x20080522


def call(function: str, *arguments: Any) -> int:
    result: int = getattr(libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _prctl(option: int, value: int) -> None:
    if LINUX:
        call("prctl", option, value, 0, 0, 0)


def hide_process(hidden: bool = True) -> None:
    """Keep this process's memory and environment from other processes of the same user."""
    _prctl(_PR_SET_DUMPABLE, not hidden)


def unshare_memory(most_bytes: int, is_wanted: Callable[[], bool]) -> None:
    """A fork copies each page when it first writes to it, which is slow. This copies them all, while nobody waits."""
    if not LINUX:
        return
    found = _PRIVATE_MEMORY.findall(Path("/proc/self/maps").read_bytes())
    spans = [(int(start, 16), int(end, 16) - int(start, 16)) for start, end in found]
    for start, size in spans if sum(size for _, size in spans) <= most_bytes else ():
        if is_wanted():
            return
        libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), _MADV_POPULATE_WRITE)


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent(by: signal.Signals = signal.SIGKILL) -> None:
    _prctl(_PR_SET_PDEATHSIG, by)


def drop_privileges() -> None:
    """Give up every capability, and every way to regain one."""
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    call("capset", ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION_3, 0)), bytes(24))
