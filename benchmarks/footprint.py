"""What a site costs to start and to leave running."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import httpx
import psutil

from benchmarks.table import Row
from tests.jobs_on_site import LiveProject
from tests.running_site import JOBSITE, Site

IDLE_SECONDS = 20


def measure() -> Iterator[Row]:
    with Site(slots=4) as site:
        live = LiveProject(site)
        live.save("single", "pass")
        live.succeed("single")
        yield from idle(site)
        yield Row("Start to first page on an existing home, median of 5", median(restarts(site)), "s", under=5)
    began = time.perf_counter()
    subprocess.run([JOBSITE, "--help"], check=True, capture_output=True)
    yield Row("`jobsite --help`", (time.perf_counter() - began) * 1000, "ms")


def processes_of(home: Path, root: int) -> list[psutil.Process]:
    """The launcher's servers are nobody's children, but name the home."""
    servers = [each for each in psutil.process_iter(["cmdline"]) if str(home) in " ".join(each.info["cmdline"] or [])]
    return list({each for top in (psutil.Process(root), *servers) for each in (top, *top.children(recursive=True))})


def idle(site: Site) -> Iterator[Row]:
    processes = processes_of(site.home, site.process.pid)
    before = sum(sum(each.cpu_times()[:2]) for each in processes)
    time.sleep(IDLE_SECONDS)
    processes = [each for each in processes if each.is_running()]
    used = sum(sum(each.cpu_times()[:2]) for each in processes) - before
    held = sum(each.memory_full_info().pss for each in processes if each.name() != "postgres")
    yield Row("Idle memory (PSS) without PostgreSQL", held / 2**20, "MB")
    yield Row("Idle CPU with PostgreSQL, of one core", 100 * used / IDLE_SECONDS, "%")


def restarts(site: Site) -> Iterator[float]:
    with httpx.Client(trust_env=False) as browser:
        for _ in range(5):
            site.stop()
            began = time.perf_counter()
            site.process = site.start_part("up", "--port", str(site.port))
            while not answers(browser, f"{site.url}/login"):
                time.sleep(0.01)
            yield time.perf_counter() - began


def answers(browser: httpx.Client, url: str) -> bool:
    try:
        return browser.get(url).is_success
    except httpx.TransportError:
        return False
