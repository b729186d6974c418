"""Making a home ready, and keeping it to one `jobsite up`."""

import fcntl
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

import psutil

from jobsite.core import disk
from jobsite.core.home import Home, keep_secret, write_private
from jobsite.core.launcher import hide_process, readable_roots
from jobsite.site.startup import CannotStart
from jobsite.site.startup.postgres import Postgres

# Goes up when a home is laid out in a way that earlier versions would misread.
HOME_FORMAT = 1
# For the web server's seats, the clock, commands, and parts that are started beside `jobsite up`.
_BASE_CONNECTIONS = 200
_CONNECTIONS_PER_SLOT = 3
_LEFTOVER_SECONDS = 10


class HomeInUse(CannotStart):
    pass


@contextmanager
def open_home() -> Iterator[Home]:
    with chosen_home() as home:
        for folder in (home.path, home.data, home.cache):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not home.format_file.exists():
            write_private(home.format_file, str(HOME_FORMAT))
        if not os.environ.get("JOBSITE_SECRET_KEY"):
            keep_secret(home.secret_key_file)
        yield home


@contextmanager
def chosen_home() -> Iterator[Home]:
    """Checked, but not created."""
    hide_process()
    # Until a part takes the signal over, it unwinds the start as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    home = Home.from_environment()
    _refuse_if_jobs_could_read(home)
    try:
        _refuse_if_unfit(home)
        yield home
    except OSError as error:
        if disk.refusal_for(error):
            raise CannotStart(f"The disk of `{home.path}` is full. Make room and try again.") from error
        if error.filename is None:
            raise
        raise CannotStart(f"Cannot use `{error.filename}`: {error.strerror}.") from error


@contextmanager
def hold(home: Home) -> Iterator[None]:
    with home.lock_file.open("a+") as lock:
        _take(home, lock)
        yield


@contextmanager
def private_database(home: Home, slots: int | None = None, major: int | None = None) -> Iterator[Postgres | None]:
    """For whoever holds the home. There is none if DATABASE_URL names another."""
    if os.environ.get("DATABASE_URL"):
        yield None
        return
    connections = _BASE_CONNECTIONS + _CONNECTIONS_PER_SLOT * (slots or os.cpu_count() or 1)
    database = Postgres(home, {"max_connections": connections}, major)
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


def _refuse_if_unfit(home: Home) -> None:
    if home.format_file.exists() and (found := home.format_file.read_text().strip()) != str(HOME_FORMAT):
        raise CannotStart(
            f"`{home.path}` is from a newer version of Jobsite: its format is `{found[:20]}`, and this one knows "
            f"`{HOME_FORMAT}`. Upgrade Jobsite on this machine."
        )
    if home.restoring_file.exists():
        raise CannotStart(
            f"A restore into `{home.path}` has not finished. If it was cut short, empty the home, the data folder "
            "and the database, and restore again."
        )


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
