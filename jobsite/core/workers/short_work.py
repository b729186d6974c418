"""One cap for what requests start on this machine and wait for: queries, checks of pipelines, previews and tests.

A place is a lock on a file, so all web processes share them, and a process that dies gives its places back.
"""

import fcntl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import psutil
from django.conf import settings

from jobsite.core.audit.entries import caller
from jobsite.core.faults import Unavailable
from jobsite.core.web.seats import seats

PLACE_MB = 1024
MOST_PLACES = 8
WAIT_SECONDS = 10
_PAUSE_SECONDS = 0.02
# In one web process. So many have little hope of a place in time.
MOST_WAITING = 32
_waiting = threading.BoundedSemaphore(MOST_WAITING)


def places() -> int:
    """A quarter of the machine's memory. Two at least, so that one user never holds all."""
    return min(max(settings.WORKER_MEMORY_MB // 4 // PLACE_MB, 2), MOST_PLACES)


@contextmanager
def place(meanwhile: Callable[[], object] = lambda: None) -> Iterator[None]:
    """For the length of the block. Work that no request waits for needs none, as a worker's slots bound it."""
    if (user := caller()) is None:
        yield
        return
    with _take(user.pk) or _wait(user.pk, meanwhile):
        yield


def _wait(user_id: int, meanwhile: Callable[[], object]) -> ExitStack:
    if _waiting.acquire(blocking=False):
        try:
            deadline = time.monotonic() + WAIT_SECONDS
            while time.monotonic() < deadline:
                with seats.vacated():
                    time.sleep(_PAUSE_SECONDS)
                meanwhile()
                if held := _take(user_id):
                    return held
        finally:
            _waiting.release()
    raise Unavailable(
        f"The server is busy with other queries, checks and previews. It runs {places()} at a time, "
        f"and {places() // 2} for one user, as far as its memory allows.",
        hint="Try again in a moment.",
    )


def _take(user_id: int) -> ExitStack | None:
    # Runs may have taken the memory. One place stays even then, or nobody could look into why.
    usable = places() if psutil.virtual_memory().available >= PLACE_MB * 2**20 else 1
    with ExitStack() as held:
        if _lock_one(f"user-{user_id}", places() // 2, held) and _lock_one("place", usable, held):
            return held.pop_all()
    return None


def _lock_one(name: str, count: int, held: ExitStack) -> bool:
    (folder := settings.HOME.standby / "places").mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in range(count):
        lock = held.enter_context((folder / f"{name}-{number}").open("ab"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            continue
        return True
    return False
