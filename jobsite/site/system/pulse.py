"""How a clock shows that it works: its row for the site, and JOBSITE_HEARTBEAT_URL for the world outside."""

import logging
import urllib.error
import urllib.request
from datetime import datetime
from threading import Thread

from django.conf import settings

from jobsite.core.workers.models import BEAT
from jobsite.core.workers.presence import beat
from jobsite.site.system.models import ClockProcess
from schedules.clock.loop import Vital

logger = logging.getLogger(__name__)

PING_SECONDS = 10


class Pulse:
    """The last duty of the thread that fires ticks."""

    def __init__(self, clock: ClockProcess, vitals: list[Vital]) -> None:
        self._clock, self._vitals = clock, vitals
        self._ping = Thread()
        self._pinged: datetime | None = None
        self._beaten: datetime | None = None

    def __call__(self, now: datetime) -> datetime:
        if not (self._beaten and self._beaten <= now < self._beaten + BEAT):
            self._beaten = now
            self._clock.overdue = [vital.name for vital in self._vitals if vital.is_overdue]
            beat(self._clock)
            self._ping_if_due(now)
        return self._beaten + BEAT

    def _ping_if_due(self, now: datetime) -> None:
        if not settings.HEARTBEAT_URL or self._clock.overdue or self._ping.is_alive():
            return
        if not all(vital.has_been_done for vital in self._vitals):
            return
        if self._pinged is None or abs(now - self._pinged).total_seconds() >= settings.HEARTBEAT_SECONDS:
            self._pinged = now
            self._ping = Thread(target=self._call, args=[now], daemon=True)
            self._ping.start()

    def _call(self, now: datetime) -> None:
        """The next beat saves how it went."""
        error = _ping_error()
        if not error:
            self._clock.pinged_at = now
        elif error != self._clock.ping_error:
            logger.warning("JOBSITE_HEARTBEAT_URL could not be called. %s", error)
        self._clock.ping_error = error


def _ping_error() -> str:
    """The address is a credential, and errors may repeat it, so their own words are not used."""
    request = urllib.request.Request(settings.HEARTBEAT_URL, headers={"User-Agent": "Jobsite"})
    try:
        urllib.request.urlopen(request, timeout=PING_SECONDS).close()
    except urllib.error.HTTPError as error:
        error.close()
        return f"The server answered {error.code}."
    except Exception as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        return f"The server was not reached ({type(cause).__name__})."
    return ""
