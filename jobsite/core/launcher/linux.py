"""The Linux calls that the standard library lacks."""

import ctypes
import os
import signal
import struct
import sys
from typing import Any

LINUX = sys.platform == "linux"
libc = ctypes.CDLL(None, use_errno=True)

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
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


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent(by: signal.Signals = signal.SIGKILL) -> None:
    _prctl(_PR_SET_PDEATHSIG, by)


def drop_privileges() -> None:
    """Give up every capability, and every way to regain one."""
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    call("capset", ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION_3, 0)), bytes(24))
