"""Limits a process, and all it starts, to the files that it is given."""

import functools
import os
import stat
import struct
from collections.abc import Iterable

from . import linux

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 1 << 1, 1 << 2, 1 << 3
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE, _IOCTL_DEVICE, _CONNECT = 1 << 14, 1 << 15, 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEVICE | _CONNECT
_RIGHTS_SINCE_ABI = {2: 14, 3: 15, 5: 16, 9: 17}
_SCOPES_SINCE_ABI = 6
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

READ = _EXECUTE | _READ_FILE | _READ_DIR
READ_AND_CONNECT = READ | _CONNECT
WRITE = ((1 << 17) - 1) & ~_MAKE_DEVICES
WRITE_UNLISTED = WRITE & ~_READ_DIR & ~_CONNECT


@functools.cache
def abi() -> int:
    try:
        return linux.call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION) if linux.LINUX else 0
    except OSError:
        return 0


def can_confine() -> bool:
    # The first ABI forbids every rename between folders, which git, uv and Spark all need.
    return abi() >= min(_RIGHTS_SINCE_ABI)


def restrict(rules: Iterable[tuple[Iterable[str], int]]) -> None:
    """Allow only these rights, beneath these paths. Threads that already run are not affected."""
    known = (1 << max(count for since, count in _RIGHTS_SINCE_ABI.items() if since <= abi())) - 1
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if abi() >= _SCOPES_SINCE_ABI else 0
    attributes = struct.pack("QQQ", known, 0, scopes)
    ruleset = linux.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for paths, rights in rules:
        for path in paths:
            _allow(ruleset, path, rights & known)
    linux.drop_privileges()
    linux.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except (FileNotFoundError, PermissionError):
        return
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= _FILE_RIGHTS
    linux.call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)
