"""Starting and chaining runs, and firing ticks."""

import time
from collections.abc import Iterator
from statistics import median

import psycopg

from benchmarks import workloads
from benchmarks.contenders import jobsite
from benchmarks.table import Row, spread
from tests.jobs_on_site import LiveProject

DUE_TOGETHER = 1000


def measure() -> Iterator[Row]:
    with jobsite.running() as site:
        workloads.warm_up(site)
        yield spread("API request to a Python job's first line", workloads.latencies(site), under=33)
        yield spread("One job's first line to that of the job it triggers", workloads.hops(site), under=36)
        rate = median(workloads.burst(site) for _ in range(3))
        work = f"{workloads.BURST} trivial runs, first request to last success, median of 3"
        yield Row(work, rate, "runs/s", at_least=37)
        lateness = workloads.lateness(site)
        assert min(lateness) >= 0, "A tick came early."
        yield spread("Tick to the job's first line", lateness, under=100)
        yield from due_together(site.live)


def due_together(live: LiveProject) -> Iterator[Row]:
    """No two of the jobs have the same schedule, and all fire at the start of every minute."""
    crons = {f"due-{n}": f"* * * * 0-6,{n % 7},{n // 7 % 7},{n // 49 % 7},{n // 343}" for n in range(DUE_TOGETHER)}
    jobs = {
        name: {"type": "python", "code": "pass", "active": True, "schedule": {"cron": cron, "timezone": "Asia/Tokyo"}}
        for name, cron in crons.items()
    }
    began = time.time()
    live.call("POST", "/apply", {"jobs": jobs})
    yield Row(f"First `apply` of {DUE_TOGETHER:,} jobs", time.time() - began, "s")
    with psycopg.connect((live.site.home / "database_url").read_text().strip(), autocommit=True) as database:
        # Those that were saved before the last minute began have just fired.
        while database.execute("SELECT count(*) FROM runs_run WHERE finished_at IS NULL").fetchone()[0]:
            time.sleep(0.5)
        tick = (time.time() // 60 + 1) * 60
        time.sleep(tick - time.time())
        visible = "SELECT count(*) FROM runs_run WHERE logical_time = to_timestamp(%s)"
        while database.execute(visible, [tick]).fetchone()[0] < DUE_TOGETHER:
            time.sleep(0.01)
        yield Row(f"{DUE_TOGETHER:,} jobs due at once, tick to all queued", time.time() - tick, "s", under=1)
