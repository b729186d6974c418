"""What open pages cost runs. Each tab polls as the page's scripts do, and pauses when it is told to."""

import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice, pairwise
from statistics import median
from typing import Any

import httpx

from benchmarks.contenders.jobsite import Jobsite
from benchmarks.table import Row
from benchmarks.workloads import burst, warm_up
from tests.large_site.polls import Poll, polls_in
from tests.running_site import Site

TABS, ROUNDS, RUNS, SETTLING_SECONDS = 50, 3, 200, 6
PAGES = ["project", "jobs", "running run", "runs", "job-runs"]
LOG_SECONDS = 0.5


def measure(site: Site, plan: dict[str, Any]) -> Iterator[Row]:
    contender, cookie = Jobsite(site), plan["headers"]["admin"]["Cookie"]
    warm_up(contender)
    polls = _polls(site, cookie, plan["addresses"])
    alone, watched, gaps = [], [], []
    for _ in range(ROUNDS):
        alone.append(burst(contender, RUNS))
        with _polling(site, cookie, polls) as times:
            time.sleep(SETTLING_SECONDS)
            watched.append(burst(contender, RUNS))
        gaps += [later - earlier for each in times for earlier, later in pairwise(each)]
    slowed, detail = 100 * (1 - median(watched) / median(alone)), f"{median(alone):.0f} to {median(watched):.0f} runs/s"
    yield Row(f"{TABS} open tabs slow a burst of runs on the large site by", slowed, "%", under=20, detail=detail)
    yield Row("Meanwhile, between a poll's replies, median", median(gaps), "s", detail=f"longest {max(gaps):.1f}")


def _polls(site: Site, cookie: str, addresses: dict[str, str]) -> list[Poll]:
    with httpx.Client(base_url=site.url, headers={"Cookie": cookie}, trust_env=False) as client:
        of_page = {page: polls_in(addresses[page], client.get(addresses[page]).text) for page in PAGES}
    assert all(of_page.values()), of_page
    of_page["running run"].append(Poll(f"{addresses['running log']}?start=0", "", LOG_SECONDS))
    return [poll for page in islice(cycle(PAGES), TABS) for poll in of_page[page]]


@contextmanager
def _polling(site: Site, cookie: str, polls: list[Poll]) -> Iterator[list[list[float]]]:
    """Gives the times of each poll's replies."""
    closed, times = threading.Event(), [[] for _ in polls]  # type: ignore[var-annotated]

    def keep_polling(number: int, poll: Poll) -> None:
        headers = poll.headers | {"Cookie": cookie, "Jobsite-Poll": "true"}
        with httpx.Client(base_url=site.url, headers=headers, timeout=60, trust_env=False, verify=False) as client:
            pause_end, wait = 0.0, random.Random(number).uniform(0, poll.seconds)
            while not closed.wait(wait):
                wait = poll.seconds
                if time.monotonic() < pause_end:
                    continue
                reply = client.get(poll.url).raise_for_status()
                times[number].append(time.monotonic())
                pause_end = time.monotonic() + float(reply.headers.get("Jobsite-Pause", 0))
                if reply.status_code == 286:
                    return

    with ThreadPoolExecutor(len(polls)) as threads:
        polling = [threads.submit(keep_polling, *each) for each in enumerate(polls)]
        try:
            yield times
        finally:
            closed.set()
    for each in polling:
        each.result()
