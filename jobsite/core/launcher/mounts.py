"""A job's own view of the file system: read-only but for its folders, with a private /tmp and /dev/shm.

Landlock does not govern modes, owners or times, and cannot give two jobs different files under one name.
Many containers forbid namespaces, so this is an addition to Landlock and never a replacement.
"""

import contextlib
import os
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import linux

TMP = "/tmp"
SHARED_MEMORY = "/dev/shm"
_PRIVATE = (TMP, SHARED_MEMORY)

_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_NEW_MOUNTS, _NEW_IPC, _NEW_USER = 0x20000, 0x8000000, 0x10000000
_AT_CWD, _AT_EMPTY_PATH, _AT_RECURSIVE = -100, 0x1000, 0x8000
_CLONE = _READ_ONLY = 1
_FROM_DESCRIPTOR, _FOLLOW_TARGET = 0x4, 0x10
_SLAVE = 1 << 19
_NO_SETUID_OR_DEVICES = 0b110


def available(temporary: str) -> bool:
    """Try it in a process of its own, because a namespace that is half entered cannot be left."""
    pid = os.fork()
    if pid == 0:
        try:
            enter()
            arrange(temporary, read=[], write=[], memory_mb=None)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def enter() -> None:
    """Move to a namespace in which everything is read-only."""
    user, group = os.geteuid(), os.getegid()
    linux.call("unshare", _NEW_MOUNTS | _NEW_IPC | (_NEW_USER if user else 0))
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _set_attributes(_AT_CWD, b"/", _AT_RECURSIVE, add=_READ_ONLY, propagation=_SLAVE)
    # A descriptor keeps the writable mount on which it was opened.
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.close(null)


def arrange(temporary: str, *, read: Sequence[str], write: Sequence[str], memory_mb: int | None) -> None:
    """Put `temporary` at /tmp, make `write` writable, and bring back what the private folders would cover."""
    covered = [path for path in read if _within(path, _PRIVATE) and not _within(path, write)]
    trees = {path: _clone(path, writable=False) for path in _outermost(covered) if os.access(path, os.F_OK)}
    trees |= {path: _clone(path, writable=True) for path in _outermost(write)}
    _attach(_clone(temporary, writable=True), TMP)
    options = f"size={memory_mb}m" if memory_mb else ""
    linux.call("mount", b"tmpfs", SHARED_MEMORY.encode(), b"tmpfs", _NO_SETUID_OR_DEVICES, options.encode())
    # Covered paths come first, because links from elsewhere may lead to them.
    for path in sorted(trees, key=lambda path: (not _within(path, _PRIVATE), path)):
        _attach(trees[path], path)


def outlast(pid: int) -> None:
    """Keep its namespace until this process ends. The kernel is slow to take one down, and the job's end would wait."""
    with contextlib.suppress(OSError):
        os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY)


def _within(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def _outermost(paths: Sequence[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split("/")):
        if not _within(path, kept[-1:]):
            kept.append(path)
    return kept


def _clone(path: str, *, writable: bool) -> int:
    tree = linux.call("syscall", _OPEN_TREE, _AT_CWD, os.fsencode(path), _CLONE | _AT_RECURSIVE)
    if writable:
        _set_attributes(tree, b"", _AT_EMPTY_PATH, remove=_READ_ONLY)
    return tree


def _attach(tree: int, path: str) -> None:
    if not os.access(path, os.F_OK):
        point = Path(path)
        point.parent.mkdir(parents=True, exist_ok=True)
        if Path(f"/proc/self/fd/{tree}").is_dir():
            point.mkdir()
        else:
            point.touch()
    linux.call("syscall", _MOVE_MOUNT, tree, b"", _AT_CWD, os.fsencode(path), _FROM_DESCRIPTOR | _FOLLOW_TARGET)
    os.close(tree)


def _set_attributes(at: int, path: bytes, flags: int, *, add: int = 0, remove: int = 0, propagation: int = 0) -> None:
    attributes = struct.pack("QQQQ", add, remove, propagation, 0)
    linux.call("syscall", _MOUNT_SETATTR, at, path, flags, attributes, len(attributes))
