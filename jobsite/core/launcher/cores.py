"""Gives a job the cores with the fewest jobs."""

import contextlib
import fcntl
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from . import linux, tree


@contextlib.contextmanager
def pinned(count: int | None, claims_file: Path) -> Iterator[None]:
    """Pin all that is below this process. The cores count as taken until the block ends."""
    if not count or not linux.LINUX or count >= len(os.sched_getaffinity(0)):
        yield
        return
    with claims_file.open("ab", buffering=0) as claims:
        chosen = _claim(count, claims.fileno())
        # A process that was started ahead may be starting threads meanwhile.
        done: set[int] = set()
        while threads := {thread for pid in tree.descendants() for thread in tree.threads(pid)} - done:
            for thread in threads:
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(thread, chosen)
            done |= threads
        yield


def _claim(count: int, claims: int) -> set[int]:
    """A claim is a lock on one byte."""
    current = linux.libc.sched_getcpu()
    cores = sorted(os.sched_getaffinity(0), key=lambda core: core != current)
    chosen: set[int] = set()
    for core, place in ((core, place) for place in itertools.count() for core in cores if core not in chosen):
        with contextlib.suppress(BlockingIOError, PermissionError):
            fcntl.lockf(claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, core << 16 | place)
            chosen.add(core)
        if len(chosen) == count:
            break
    return chosen
