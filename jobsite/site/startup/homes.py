"""Making a home ready, and keeping it to one `jobsite up`."""

import fcntl
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

import psutil

from jobsite.core.home import Home, keep_secret
from jobsite.core.launcher import hide_process, readable_roots
from jobsite.site.startup import CannotStart
from jobsite.site.startup.postgres import Postgres

# For the web server's threads, the clock, commands, and parts that are started beside `jobsite up`.
_BASE_CONNECTIONS = 200
_CONNECTIONS_PER_SLOT = 3
_LEFTOVER_SECONDS = 10


class HomeInUse(CannotStart):
    pass


@contextmanager
def open_home() -> Iterator[Home]:
    hide_process()
    # Until a part takes the signal over, it unwinds the start as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    home = Home.from_environment()
    _refuse_if_jobs_could_read(home)
    try:
        for folder in (home.path, home.data, home.cache):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.environ.get("JOBSITE_SECRET_KEY"):
            keep_secret(home.secret_key_file)
        yield home
    except OSError as error:
        if error.filename is None:
            raise
        raise CannotStart(f"Cannot use `{error.filename}`: {error.strerror}.") from error


@contextmanager
def hold(home: Home) -> Iterator[None]:
    with home.lock_file.open("a+") as lock:
        _take(home, lock)
        yield


@contextmanager
def private_database(home: Home, slots: int | None = None) -> Iterator[Postgres | None]:
    """For whoever holds the home. There is none if DATABASE_URL names another."""
    if os.environ.get("DATABASE_URL"):
        yield None
        return
    connections = _BASE_CONNECTIONS + _CONNECTIONS_PER_SLOT * (slots or os.cpu_count() or 1)
    database = Postgres(home, {"max_connections": connections})
    try:
        database.start()
        yield database
    finally:
        database.stop()


def _refuse_if_jobs_could_read(home: Home) -> None:
    for variable, folder in (("JOBSITE_HOME", home.path), ("JOBSITE_DATA", home.data)):
        for root in readable_roots():
            if folder.resolve().is_relative_to(root):
                raise CannotStart(f"`{folder}` is inside `{root}`, which every job can read. Set {variable} elsewhere.")


def _take(home: Home, lock: TextIO) -> None:
    """Forked parts share the lock. Those of a holder that was killed take a moment to follow it."""
    deadline = time.monotonic() + _LEFTOVER_SECONDS
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        holder = home.lock_file.read_text().strip()
        if is_running(holder) or time.monotonic() > deadline:
            raise HomeInUse(f"`{home.path}` is in use by process {holder}. Stop that, or set JOBSITE_HOME elsewhere.")
        time.sleep(0.02)
    lock.truncate(0)
    print(os.getpid(), file=lock, flush=True)


def is_running(pid: str) -> bool:
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, ValueError):
        return False
