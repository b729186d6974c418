import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import httpx

T = TypeVar("T")
LONGEST_SECONDS = 900


def wait_for(condition: Callable[[], T], pause: float = 0.05) -> T:
    """Its first true value. A server that does not answer yet counts as false."""
    deadline = time.monotonic() + LONGEST_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(pause)
    raise TimeoutError(f"Waited {LONGEST_SECONDS} s in vain.")
