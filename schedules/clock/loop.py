import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from threading import Thread

from jobs.runs import connection_limits
from jobs.runs.claims import lease_length
from jobs.runs.leases import give_up_expired, offer_runs_short_of_memory
from jobs.runs.waits import tend_waits
from jobsite.core.alerts.policies import DEADLINES_CHANNEL, check_late
from jobsite.core.database import (
    CLOCK_CHANNEL,
    OUTAGES,
    RECONNECT_SECONDS,
    Listener,
    database_now,
    drop_connection,
)
from jobsite.core.events.delivery import EVENTS_CHANNEL
from jobsite.core.workers.processes import StopRequest
from schedules.builds.advance import advance_builds
from schedules.clock.ticks import fire_ticks
from schedules.scheduler.duty import fire_schedules
from schedules.scheduler.file_watches import queue_polls
from transformations.logstores.silence import check_silence
from transformations.streams.lag import check_lag

logger = logging.getLogger(__name__)

# A duty does what is due at the given time, and says when it next has something to do.
Duty = Callable[[datetime], datetime | None]

SWEEPS_PER_LEASE = 6
# Something that is due but was not done is in another transaction's hands.
SHORTEST_SLEEP_SECONDS = 0.002


class LeaseSweep:
    """After a gap of its own, workers could not renew either, so it lets a full lease pass before it gives any up."""

    def __init__(self) -> None:
        self._last: datetime | None = None
        self._watching_since: datetime | None = None

    def __call__(self, now: datetime) -> datetime:
        lease = lease_length()
        interval = lease / SWEEPS_PER_LEASE
        if self._last and self._last <= now < self._last + interval:
            return self._last + interval
        if self._last is None or self._watching_since is None or abs(now - self._last) > 3 * interval:
            self._watching_since = now
        if now - self._watching_since >= lease:
            give_up_expired(now)
        offer_runs_short_of_memory()
        connection_limits.offer_all()
        self._last = now
        return now + interval


class Vital:
    """A duty without which the clock does not count as working."""

    def __init__(self, name: str, duty: Duty) -> None:
        self.name, self._duty = name, duty
        self.has_been_done = False
        self._done_at = time.monotonic()

    def __call__(self, now: datetime) -> datetime | None:
        due = self._duty(now)
        self.has_been_done, self._done_at = True, time.monotonic()
        return due

    @property
    def is_overdue(self) -> bool:
        """Every duty has its turn at least once a lease."""
        return time.monotonic() > self._done_at + 2 * lease_length().total_seconds()


class Watch:
    """A check that is made every few seconds, however often the clock is woken."""

    INTERVAL = timedelta(seconds=5)

    def __init__(self, check: Callable[[datetime], None]) -> None:
        self._check = check
        self._last: datetime | None = None

    def __call__(self, now: datetime) -> datetime:
        if not (self._last and self._last <= now < self._last + self.INTERVAL):
            self._last = now
            self._check(now)
        return self._last + self.INTERVAL


def serve(
    stop: StopRequest, chores: list[Duty], pulse: Callable[[list[Vital]], Duty], check: Callable[[], object]
) -> None:
    """Until told to stop, or until `check` raises. The chores are the duties of the site as a whole."""
    # On a thread and connection of their own, so that planning never holds up a job's tick.
    planning = [Vital("schedules", fire_schedules), Vital("builds", advance_builds), Vital("waits", tend_waits)]
    Thread(target=_keep_doing, args=[planning, [EVENTS_CHANNEL], stop], daemon=True).start()
    Thread(target=_keep_doing, args=[chores, [], stop], daemon=True).start()
    timely = [
        Vital("ticks", fire_ticks),
        Vital("late alerts", check_late),
        Vital("lost runs", LeaseSweep()),
        Vital("lag alerts", Watch(check_lag)),
        Vital("silence alerts", Watch(check_silence)),
        Vital("file triggers", queue_polls),
    ]
    _keep_doing([*timely, pulse([*timely, *planning])], [CLOCK_CHANNEL, DEADLINES_CHANNEL], stop, check)


def _keep_doing(
    duties: list[Duty], channels: list[str], stop: StopRequest, check: Callable[[], object] = lambda: None
) -> None:
    listener = Listener(channels)
    while not stop:
        check()
        try:
            seconds = max(do_duties(duties).total_seconds(), SHORTEST_SLEEP_SECONDS)
        except OUTAGES:
            drop_connection()
            seconds = RECONNECT_SECONDS
        listener.wait(seconds, stop)


def do_duties(duties: list[Duty]) -> timedelta:
    """How long until one of them is next due. One that fails does not hold up the others."""
    now = database_now()
    wake = now + lease_length()
    for duty in duties:
        try:
            wake = min(wake, duty(now) or wake)
        except OUTAGES:
            raise
        except Exception:
            logger.exception("One of the clock's duties failed.")
    return wake - database_now()
