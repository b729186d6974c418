"""What 200 stalled and slow clients cost everyone else, and the web server."""

import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from statistics import median

import httpx
import psutil

from benchmarks.table import Row
from tests.running_site import Site
from tests.slow_clients import DOWNLOADS, UPLOADS, Transfers

CLIENTS, TIMES = 200, 200
# 200 MB, so that each download holds as much as any can.
ROWS = 200_000


def measure() -> Iterator[Row]:
    with Site(env={"JOBSITE_SILENCE_SECONDS": 600}) as site:
        transfers = Transfers(site, ROWS, group_rows=ROWS)
        events, text = f"{transfers.live.path}/logstores/events/events", {"Content-Type": "text/plain"}
        asked: dict[str, Callable[[], httpx.Response]] = {
            "The login page": lambda: site.api.get(f"{site.url}/login"),
            "A small post of events": lambda: site.api.post(events, content="a line", headers=text),
        }
        for name, kinds in {"all kinds": DOWNLOADS + UPLOADS, "dataset downloads": ["csv", "parquet"]}.items():
            alone = {work: _milliseconds(ask) for work, ask in asked.items()}
            with transfers.held(list(islice(cycle(kinds), CLIENTS)), crawling=CLIENTS // 2):
                for work, ask in asked.items():
                    now = _milliseconds(ask)
                    detail = f"{alone[work]:.1f} to {now:.1f} ms"
                    yield Row(
                        f"{work} beside {CLIENTS} slow clients, {name}", now / alone[work], "x", 1.5, None, detail
                    )
                detail = f"{transfers.statuses.count(503)} downloads told to try again"
                yield Row("Meanwhile, the web server's memory (PSS)", _web_megabytes(site), "MB", detail=detail)
                yield Row("Meanwhile, the site's database connections", transfers.connections(), "connections")


def _milliseconds(ask: Callable[[], httpx.Response]) -> float:
    seconds = []
    for _ in range(TIMES):
        began = time.perf_counter()
        ask().raise_for_status()
        seconds.append(time.perf_counter() - began)
    return 1000 * median(seconds)


def _web_megabytes(site: Site) -> float:
    web = psutil.Process(site.processes()["web"])
    return sum(each.memory_full_info().pss for each in [web, *web.children()]) / 2**20
