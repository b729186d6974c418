"""Starting and chaining runs. Every job prints the time as its first line, and nothing else."""

import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import pairwise
from statistics import mean, median

from benchmarks.table import Row
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

STAMP = "import time; print(time.time())"
SLOTS, SAMPLES, CHAIN, BURST, TICKS = 4, 40, 10, 100, 10


def measure() -> Iterator[Row]:
    with Site(slots=SLOTS) as site:
        live = LiveProject(site)
        live.save("single", STAMP)
        burst(live, 2 * SLOTS)
        yield spread("API request to a Python job's first line", latencies(live), under=150)
        yield spread("One job's first line to that of the job it triggers", hops(live), under=200)
        yield Row(f"{BURST} trivial runs, first request to last success", burst(live, BURST), "runs/s")
        lateness = tick_lateness(live)
        assert min(lateness) >= 0, "A tick came early."
        yield spread("Tick to the job's first line", lateness, under=250)


def spread(work: str, seconds: list[float], under: float) -> Row:
    detail = f"mean {mean(seconds) * 1000:.0f}, slowest {max(seconds) * 1000:.0f}"
    return Row(f"{work}, median of {len(seconds)}", median(seconds) * 1000, "ms", under=under, detail=detail)


def first_line(live: LiveProject, run_id: int) -> float:
    assert live.site.wait_for_run(run_id)["status"] == "succeeded"
    return float(live.log(run_id))


def latencies(live: LiveProject) -> list[float]:
    found, pauses = [], random.Random(1)
    for _ in range(SAMPLES):
        asked = time.time()
        run_id = live.start("single")
        # Asking for the result at once would compete with the run for the cores.
        time.sleep(pauses.uniform(0.1, 0.3))
        found.append(first_line(live, run_id) - asked)
    return found


def hops(live: LiveProject) -> list[float]:
    names = [f"link-{number}" for number in range(CHAIN)]
    for previous, name in pairwise([None, *names]):
        live.save(name, STAMP, active=True, trigger_by={"success": [previous] if previous else []})
    found = []
    for rounds in range(1, 4):
        live.start(names[0])
        time.sleep(1)
        live.site.wait_for(lambda rounds=rounds: len(live.runs(names[-1])) == rounds)
        stamps = [first_line(live, live.runs(name)[-1]["id"]) for name in names]
        found += [later - earlier for earlier, later in pairwise(stamps)]
    return found


def burst(live: LiveProject, count: int) -> float:
    """Runs a second, asked for from four threads."""
    began = time.time()
    with ThreadPoolExecutor(4) as threads:
        ids = set(threads.map(lambda _: live.start("single"), range(count)))
    live.site.wait_for_run(max(ids))
    live.site.wait_for(lambda: not live.call("GET", "/runs?status=running&limit=0")["count"])
    runs = [run for run in live.runs("single") if run["id"] in ids]
    assert [run["status"] for run in runs] == ["succeeded"] * count
    return count / (max(datetime.fromisoformat(run["finished_at"]).timestamp() for run in runs) - began)


def tick_lateness(live: LiveProject) -> list[float]:
    live.save("ticking", STAMP, active=True, schedule={"cron": "*/2 * * * * *"})
    time.sleep(2 * TICKS + 0.5)
    live.call("POST", "/jobs/ticking/deactivate")
    runs = live.runs("ticking")
    return [first_line(live, run["id"]) - datetime.fromisoformat(run["logical_time"]).timestamp() for run in runs]
