"""Every page, poll and API call, on a small site and on a large one. With EVERY_ADDRESS=1, a row for each."""

import json
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import httpx

from benchmarks import tabs
from benchmarks.asking import Ask, reads, writes
from benchmarks.contenders import SLOTS
from benchmarks.table import Row
from tests.running_site import Site

FEW_SAMPLES, SAMPLES, SECONDS_FOR_SAMPLES, MISSES_SHOWN = 3, 20, 5, 10
# In milliseconds. An export takes as long as there is data.
TARGETS = {"Pages": 100, "Polls": 100, "API reads": 100, "Admin lists": 100, "Previews": 500}
# They look at a whole project, and get rows of their own.
WATCHED = {
    "Overview": r"`(/api/v1)?/projects/sales(/overview)?[`?]",
    "Lineage": r"`/api/v1/projects/sales/lineage",
    "Freshness": r"`/api/v1/projects/sales/freshness",
}


def measure() -> Iterator[Row]:
    with filled("SMALL") as (site, plan):
        yield from timings("small site", site, plan)
    with filled("LARGE") as (site, plan):
        yield from timings("large site", site, plan)
        yield from tabs.measure(site, plan)


@contextmanager
def filled(size: str) -> Iterator[tuple[Site, dict[str, Any]]]:
    with Site(slots=SLOTS) as site:
        site.stop()
        filler = [sys.executable, "-m", "benchmarks.large_site", size]
        plan = json.loads(subprocess.run(filler, env=site.env, check=True, stdout=subprocess.PIPE).stdout)
        os.sync()
        site.start()
        yield site, plan


def timings(label: str, site: Site, plan: dict[str, Any]) -> Iterator[Row]:
    by_kind: dict[str, list[Row]] = {}
    for person, headers in plan["headers"].items():
        with httpx.Client(base_url=site.url, headers=headers, timeout=120, trust_env=False) as client:
            for ask in (*reads(client, plan["addresses"]), *writes()):
                target = TARGETS.get(ask.kind)
                if milliseconds := _percentile(client, ask, target):
                    work = f"`{re.sub('[0-9a-f-]{36}', '…', str(ask))}` as {person}"
                    by_kind.setdefault(ask.kind, []).append(Row(work, milliseconds, "ms", under=target))
    for kind, rows in by_kind.items():
        rows.sort(key=attrgetter("value"), reverse=True)
        misses = [row for row in rows if row.under and row.value >= row.under]
        detail = f"{rows[0].work}; median {rows[len(rows) // 2].value:.0f}" + f", {len(misses)} miss" * bool(misses)
        work = f"{kind}, {label}: the slowest of {len(rows)}, 95th percentile"
        yield Row(work, rows[0].value, "ms", under=rows[0].under, detail=detail)
        yield from rows if os.environ.get("EVERY_ADDRESS") else misses[1:MISSES_SHOWN]
    for name, address in WATCHED.items():
        rows = [row for some in by_kind.values() for row in some if re.match(address, row.work)]
        worst = max(rows, key=attrgetter("value"))
        yield Row(f"{name}, {label}: the slowest of {len(rows)}", worst.value, "ms", under=100, detail=worst.work)


def _percentile(client: httpx.Client, ask: Ask, target: float | None) -> float | None:
    """None if this person may not ask. Well below its target, the slowest of a few samples counts."""
    taken: list[float] = []
    while len(taken) < SAMPLES and sum(taken) < SECONDS_FOR_SAMPLES * 1000:
        began = time.perf_counter()
        if not ask.send(client):
            return None
        taken.append((time.perf_counter() - began) * 1000)
        if len(taken) >= FEW_SAMPLES and max(taken) < 0.7 * (target or 0):
            break
    return sorted(taken)[math.ceil(0.95 * len(taken)) - 1]
