"""What every contender is timed on."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import httpx
import psutil

from benchmarks.contenders import CHAIN, ITEMS, SINGLE, SLOTS, TICKING, WIDE, Contender
from benchmarks.waiting import wait_for
from tests.running_site import Site

BURST, CHAIN_ROUNDS, IDLE_SECONDS, RESTARTS = 100, 3, 20, 3


def warm_up(contender: Contender) -> None:
    burst(contender, 2 * SLOTS)


def latencies(contender: Contender) -> list[float]:
    """From just before the request to the job's first line. The pauses vary, so as not to lock on to a poll."""
    asked, pauses = [], random.Random(1)
    before = contender.count_successes(SINGLE)
    for count in range(contender.samples):
        asked.append(time.time())
        contender.start(SINGLE)
        _await(contender, SINGLE, before + count + 1, runs=3)
        time.sleep(pauses.uniform(0.05, 0.3))
    return [line - request for request, line in zip(asked, contender.first_lines(SINGLE)[before:], strict=True)]


def hops(contender: Contender) -> list[float]:
    for count in range(CHAIN_ROUNDS):
        contender.start(CHAIN[0])
        _await(contender, CHAIN[-1], count + 1, runs=len(CHAIN) + 3)
    rounds = zip(*map(contender.first_lines, CHAIN), strict=True)
    return [later - earlier for lines in rounds for earlier, later in pairwise(lines)]


def burst(contender: Contender, count: int = BURST) -> float:
    """Runs a second, from the first request to the last success. They are asked for from four threads."""
    before, began = contender.count_successes(SINGLE), time.time()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(contender.start, [SINGLE] * count))
    _await(contender, SINGLE, before + count, runs=10)
    return count / (contender.last_success(SINGLE) - began)


def fan_out(contender: Contender) -> float:
    """Children a second, from the request to their parent's success."""
    before, began = contender.count_successes(WIDE), time.time()
    contender.start(WIDE)
    time.sleep(ITEMS * contender.seconds_per_run / SLOTS)
    _await(contender, WIDE, before + 1, runs=10)
    return ITEMS / (contender.last_success(WIDE) - began)


def lateness(contender: Contender) -> list[float]:
    """Negative for a job that started early."""
    period = contender.tick_seconds
    contender.set_ticking(True)
    # A schedule may begin with the tick that has just passed.
    first = ((time.time() + period / 4) // period + 1) * period
    ticks = [first + number * period for number in range(max(20 // period, 2))]
    time.sleep(ticks[-1] + 10 * contender.seconds_per_run - time.time())
    contender.set_ticking(False)
    lines = contender.first_lines(TICKING)
    return [min((line - tick for line in lines), key=abs) for tick in ticks]


def idle(contender: Contender) -> tuple[float, float]:
    """The MB held without PostgreSQL, and the percent of a core used with it."""
    time.sleep(3)
    before = {each: sum(each.cpu_times()[:4]) for each in contender.processes()}
    time.sleep(IDLE_SECONDS)
    alive = [each for each in before if each.is_running()]
    used = sum(sum(each.cpu_times()[:4]) - before[each] for each in alive)
    held = sum(each.memory_full_info().pss for each in alive if each.name() != "postgres")
    return held / 2**20, 100 * used / IDLE_SECONDS


def restarts(contender: Contender) -> list[float]:
    """From launch, the database's included, to the first page."""
    found = []
    with httpx.Client(trust_env=False) as browser:
        for _ in range(RESTARTS):
            contender.shut_down()
            began = time.perf_counter()
            contender.launch()
            wait_for(lambda: browser.get(contender.url).is_success, pause=0.01)
            found.append(time.perf_counter() - began)
    return found


def _await(contender: Contender, job: str, successes: int, runs: int) -> None:
    """Look only after about that many runs' time."""
    pause = runs * contender.seconds_per_run
    time.sleep(pause)
    wait_for(lambda: contender.count_successes(job) >= successes, pause)


def cpu_of(site: Site) -> float:
    """Seconds, of the site's processes that are alive, so not of a job that has ended."""
    return cpu_seconds(psutil.Process(site.process.pid).children(recursive=True))


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)
