"""Runs that wait, and a run with as many children as there may be."""

import time
from collections.abc import Iterator
from statistics import median

from benchmarks import workloads
from benchmarks.contenders import jobsite
from benchmarks.table import Row
from benchmarks.waiting import wait_for
from tests.servers import listening_postgres

WAITING, MOST_ITEMS = 1000, 10_000


def measure() -> Iterator[Row]:
    with jobsite.running() as site:
        workloads.warm_up(site)
        yield from waiting(site)
        yield from widest(site)


def waiting(site: jobsite.Jobsite) -> Iterator[Row]:
    live = site.live
    with listening_postgres() as (login, _):
        live.call("PUT", "/connections/shop", {"kind": "postgresql", "settings": login})
        query = {"sql": "select 1 where ${n} < 0", "connection": "shop"}
        for what, wait_for_it in {"an approval": {"approval": "owner"}, "a query each": query}.items():
            live.save("held", "pass", params={"n": 0}, wait_for=wait_for_it)
            runs = [live.start("held", params={"n": number}) for number in range(WAITING)]
            time.sleep(30)
            # Over three of the pauses between two looks.
            cpu = sum(workloads.idle(site)[1] for _ in range(3)) / 3
            work = f"CPU of the site while {WAITING:,} runs wait for {what}, of one core"
            yield Row(work, cpu, "%", under=1 if wait_for_it is not query else None)
            first_line = 1000 * median(workloads.latencies(site))
            yield Row("API request to another job's first line meanwhile", first_line, "ms")
            for run in runs:
                live.cancel(run)


def widest(site: jobsite.Jobsite) -> Iterator[Row]:
    code = "def main(ctx):\n    return ctx.params['item']"
    site.live.save("widest", code, for_each={"items": list(range(MOST_ITEMS)), "parallel": 16})
    began, run = time.time(), site.live.start("widest")
    wait_for(lambda: site.count_successes("widest"), pause=0.5)
    assert site.live.get(run)["result"] == list(range(MOST_ITEMS))
    rate = MOST_ITEMS / (site.last_success("widest") - began)
    yield Row(f"{MOST_ITEMS:,} trivial children, request to their parent's success", rate, "runs/s")
