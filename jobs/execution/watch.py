"""Keeps an attempt's lease while its slot is busy, and stops its process when there is cause."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from django.conf import settings

from jobs.runs.claims import renew_lease
from jobs.runs.models import Attempt, Status
from jobsite.core.database import OUTAGES, RECONNECT_SECONDS, drop_connection
from jobsite.core.launcher import Exit, Launch, Process
from jobsite.core.workers.site_launcher import launcher
from jobsite.core.workers.slot import Slot

logger = logging.getLogger(__name__)

RENEWALS_PER_LEASE = 6
# A fast disk takes a few hundred megabytes in this time.
LOOK_SECONDS = 0.25

Start = Callable[[Launch], Process]


@dataclass
class Stopped(Exception):
    status: str
    error: str = ""


class Watch:
    def __init__(self, attempt: Attempt, slot: Slot, timeout: float | None) -> None:
        self._attempt, self._slot, self._timeout = attempt, slot, timeout
        self._began = time.monotonic()
        self._stopped: Stopped | None = None
        self._process: Process | None = None
        self._lock = threading.Lock()
        self._over = False
        self._waker, self._woken = socket.socketpair()
        self._thread = threading.Thread(target=self._keep, name="watch")
        self.last_exit: Exit | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over = True
        self._waker.close()
        self._thread.join()
        self._woken.close()

    def launch(self, launch: Launch, cause_to_stop: Callable[[], str], start: Start | None = None) -> Exit:
        """Run one process to its end. Raises Stopped if it was told to stop, whatever it then exited with."""
        self.raise_if_stopped()
        with (start or launcher().start)(launch) as process:
            with self._lock:
                self._process = process
                if self._stopped:
                    process.stop()
            try:
                # The thread looks at the deadlines too, but a database that hangs would hold it up.
                while (ended := process.wait(min(self._check_deadlines(), LOOK_SECONDS))) is None:
                    if cause := cause_to_stop():
                        self._stop(Stopped(Status.FAILED, cause))
                self.last_exit = ended
            finally:
                with self._lock:
                    self._process = None
        self.raise_if_stopped()
        return ended

    def raise_if_stopped(self) -> None:
        if self._stopped:
            raise self._stopped

    def _keep(self) -> None:
        interval = settings.LEASE_SECONDS / RENEWALS_PER_LEASE
        pause = interval
        try:
            while True:
                shutdown = [] if self._slot.stop else [self._slot.stop]
                self._slot.listener.wait(min(pause, self._check_deadlines()), self._woken, *shutdown)
                if self._over:
                    return
                pause = interval if self._renew() else RECONNECT_SECONDS
        finally:
            drop_connection()

    def _renew(self) -> bool:
        """While the database is away the job goes on: the clock gives nobody up until a lease after it is back."""
        try:
            if status := renew_lease(self._attempt):
                self._stop(Stopped(status))
        except Exception as error:
            # If this thread ended, nothing could stop the process any more.
            if not isinstance(error, OUTAGES):
                logger.error("The lease of run %s could not be renewed: %s", self._attempt.run_id, error)
            drop_connection()
            return False
        return True

    def _check_deadlines(self) -> float:
        """Seconds until the next one."""
        deadlines = []
        if self._timeout:
            deadlines.append((self._began + self._timeout, f"Timed out after {self._timeout:g} s."))
        if self._slot.stop.deadline is not None:
            deadlines.append((self._slot.stop.deadline, "Lost: its worker was shut down."))
        if self._stopped or not deadlines:
            return float("inf")
        deadline, error = min(deadlines)
        if (left := deadline - time.monotonic()) > 0:
            return left
        self._stop(Stopped(Status.FAILED, error))
        return float("inf")

    def _stop(self, cause: Stopped) -> None:
        with self._lock:
            if self._stopped is None:
                self._stopped = cause
                if self._process:
                    self._process.stop()
