"""Keeps the polls of open pages to a small share of the machine, however many pages there are."""

import threading
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

# Of a core, for each of the web server's two processes.
SHARE = 0.1
LONGEST_PAUSE_SECONDS = 10
# One person's few tabs never wait.
CROWD = 5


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
        began = time.monotonic()
        response = respond(request)
        now = time.monotonic()
        if response.status_code < 300 and (pause := pacer.pause_after(now - began, now)):
            response["Jobsite-Pause"] = f"{pause:.2f}"
        return response

    return paced
