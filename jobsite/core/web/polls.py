"""Keeps the polls of open pages to a small share of the machine, however many pages there are."""

import threading
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

# Of a core, for each of the web server's two processes.
SHARE = 0.1
LONGEST_PAUSE_SECONDS = 10
# Up to this many polls go at their own pace.
CROWD = 5
# A poll's time includes the database's, but also any wait for a core, which is no cost of its own.
MOST_TIME_PER_CPU_TIME = 3


class Pacer:
    """The polls that are pausing divide the share among them, so a cheap one comes back sooner than a costly one."""

    def __init__(self) -> None:
        self._pause_ends: list[float] = []
        self._lock = threading.Lock()

    def pause_after(self, seconds_taken: float, now: float) -> float:
        with self._lock:
            self._pause_ends = [end for end in self._pause_ends if end > now]
            pausing = len(self._pause_ends) + 1
            pause = min(seconds_taken * pausing / SHARE, LONGEST_PAUSE_SECONDS)
            self._pause_ends.append(now + pause)
        return pause if pausing > CROWD else 0


def pacing_middleware(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Tells the script that sent a poll how many seconds to let pass before its next."""
    pacer = Pacer()

    def paced(request: HttpRequest) -> HttpResponse:
        if "Jobsite-Poll" not in request.headers:
            return respond(request)
        began, cpu_before = time.monotonic(), time.thread_time()
        response = respond(request)
        now = time.monotonic()
        taken = min(now - began, MOST_TIME_PER_CPU_TIME * (time.thread_time() - cpu_before))
        if response.status_code < 300 and (pause := pacer.pause_after(taken, now)):
            response["Jobsite-Pause"] = f"{pause:.2f}"
        return response

    return paced
