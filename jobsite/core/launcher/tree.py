"""Finds, measures and ends the processes below this one."""

import contextlib
import os
import re
import signal
import time
from collections.abc import Collection, Iterable

_KERNEL_LISTS_CHILDREN = os.access("/proc/thread-self/children", os.R_OK)
_RESIDENT = re.compile(rb"^Rss(?:Anon|Shmem):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^Pss_(?:Anon|Shmem):\s+(\d+)", re.MULTILINE)
_PARENT, _STARTED, _SIZE = 1, 19, 20
_LOADING_SECONDS = 1

if not _KERNEL_LISTS_CHILDREN:
    import psutil


def descendants(except_below: Collection[int] = ()) -> list[int]:
    found = [pid for pid in _children(os.getpid()) if pid not in except_below]
    for pid in found:
        found += _children(pid)
    return found


def send(pids: Iterable[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def threads(pid: int) -> list[int]:
    try:
        return list(map(int, os.listdir(f"/proc/{pid}/task")))  # noqa: PTH208
    except OSError:
        return []


def resident_bytes(pids: Iterable[int]) -> int:
    """Quick, but counts a page once for each process that shares it. The file cache is not counted."""
    return sum(map(_resident, pids))


def proportional_bytes(pids: Iterable[int]) -> int:
    """Exact, but takes time in proportion to the memory."""
    own = [pid for pid in pids if not (_KERNEL_LISTS_CHILDREN and _borrows_memory(pid))]
    return sum(_total(_PROPORTIONAL, f"/proc/{pid}/smaps_rollup") or _resident(pid) for pid in own)


def _borrows_memory(pid: int) -> bool:
    """Java starts a program in a process that shows all of Java's memory as its own, until the program is loaded."""
    with contextlib.suppress(IndexError):
        fields = _status(pid)
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[_STARTED]) / os.sysconf("SC_CLK_TCK")
        return age < _LOADING_SECONDS and fields[_SIZE] == _status(int(fields[_PARENT]))[_SIZE]
    return False


def _status(pid: int) -> list[bytes]:
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _children(pid: int) -> list[int]:
    if not _KERNEL_LISTS_CHILDREN:
        with contextlib.suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children()]
        return []
    return [int(child) for each in threads(pid) for child in _read(f"/proc/{pid}/task/{each}/children").split()]


def _resident(pid: int) -> int:
    if not _KERNEL_LISTS_CHILDREN:
        with contextlib.suppress(psutil.Error):
            return psutil.Process(pid).memory_info().rss
    return _total(_RESIDENT, f"/proc/{pid}/status")


def _total(kilobytes: re.Pattern[bytes], path: str) -> int:
    return 1024 * sum(map(int, kilobytes.findall(_read(path))))


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except OSError:
        return b""
