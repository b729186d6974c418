import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from threading import Thread

from jobs.runs.claiming import lease_length
from jobs.runs.leases import give_up_expired, offer_runs_short_of_memory
from jobsite.core.alerts.policies import DEADLINES_CHANNEL, check_late
from jobsite.core.database import (
    CLOCK_CHANNEL,
    OUTAGES,
    RECONNECT_SECONDS,
    Listener,
    database_now,
    drop_connection,
    limit_stalls,
)
from jobsite.core.events.emitting import EVENTS_CHANNEL
from jobsite.core.workers.processes import StopRequest
from schedules.builds.advancing import advance_builds
from schedules.clock.ticks import fire_ticks
from schedules.definitions.duty import fire_schedules
from schedules.definitions.watching import queue_polls
from transformations.streams.lag import LagWatch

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
        self._last = now
        return now + interval


def serve(chores: list[Duty]) -> None:
    """Until SIGTERM. The chores are the duties of the site as a whole."""
    stop = StopRequest()
    # On a thread and connection of their own, so that planning never holds up a job's tick.
    planning: list[Duty] = [fire_schedules, advance_builds]
    Thread(target=_keep_doing, args=[planning, [EVENTS_CHANNEL], stop], daemon=True).start()
    Thread(target=_keep_doing, args=[chores, [], stop], daemon=True).start()
    duties: list[Duty] = [fire_ticks, check_late, LeaseSweep(), LagWatch(), queue_polls]
    _keep_doing(duties, [CLOCK_CHANNEL, DEADLINES_CHANNEL], stop)


def _keep_doing(duties: list[Duty], channels: list[str], stop: StopRequest) -> None:
    listener = Listener(channels)
    while not stop:
        try:
            limit_stalls()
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
