"""One project's single run, while another has many queued."""

import time
from collections.abc import Iterator
from datetime import datetime

from benchmarks.table import Row, spread
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

QUEUED, SLOTS, RUN_SECONDS = 590, 4, 1


def measure() -> Iterator[Row]:
    with Site(slots=SLOTS) as site:
        busy, quiet = LiveProject(site), LiveProject(site)
        small = {"driver": {"memory_mb": 256}}
        busy.save("many", f"sleep {RUN_SECONDS}", "script", resources=small)
        quiet.save("single", "true", "script", resources=small)
        for _ in range(QUEUED):
            busy.start("many")
        waits = [waited(quiet.succeed("single")) for _ in range(7)]
        work = f"A run's wait beside another project's {QUEUED} runs of {RUN_SECONDS} s"
        yield spread(work, waits, under=RUN_SECONDS * 1000)
        began = time.perf_counter()
        ids = busy.call("GET", "/runs/cancel")["runs"]
        cancelled = len(busy.call("POST", "/runs/cancel", {"runs": ids})["runs"])
        yield Row(f"Cancelling {cancelled} runs at once", time.perf_counter() - began, "s")
        began = time.perf_counter()
        started = len(busy.call("POST", "/runs/rerun", {"runs": ids})["started"])
        yield Row(f"Running {started} of them again", time.perf_counter() - began, "s")


def waited(run: dict[str, str]) -> float:
    return (datetime.fromisoformat(run["started_at"]) - datetime.fromisoformat(run["created_at"])).total_seconds()
