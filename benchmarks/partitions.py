"""One day of many. A job writes one partition, and the earlier days are copies of its record and share its file."""

import re
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median

import httpx

from benchmarks.pipelines import seconds
from benchmarks.table import Row, spread
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

FEW, MANY, SAMPLES = 365, 10_000, 21
LAST_DAY = "2026-03-01"
CODE = """
import pyarrow as pa, pyarrow.parquet as pq
def main(ctx):
    pq.write_table(pa.table({"n": range(1000)}), ctx.outputs["days"] / "rows.parquet")
"""


def measure() -> Iterator[Row]:
    with Site() as site:
        few, many = (with_days(LiveProject(site), count) for count in (FEW, MANY))
        body = {"query": "select sum(n) from dataset", "partition": LAST_DAY}
        short, long = timed(*(partial(live.call, "POST", "/datasets/days/sql", body) for live in (few, many)))
        detail = f"{median(long) * 1000:.0f} ms against {median(short) * 1000:.0f}"
        work = f"SQL call on one day of {MANY:,}, against one of {FEW}, medians of {SAMPLES}"
        yield Row(work, median(long) / median(short), "x", under=1.5, detail=detail)
        yield in_a_job(few, many)
        with browser_of(site) as browser:
            [calendar] = timed(lambda: browser.get(f"{many.path}/datasets/days/calendar").raise_for_status())
        yield spread(f"Calendar of {MANY:,} days, with their freshness", calendar, under=1000)


def in_a_job(few: LiveProject, many: LiveProject) -> Row:
    stages = [
        {"name": "day", "type": "read_dataset", "config": {"dataset": "days", "partition": LAST_DAY}},
        {"name": "out", "type": "write_dataset", "inputs": ["day"], "config": {"dataset": "copy"}},
    ]
    for live in (few, many):
        live.save("copy", type="spark", stages=stages)
    short, long = (median(seconds(live, "copy") for _ in range(SAMPLES)) for live in (few, many))
    detail = f"{long * 1000:.0f} ms against {short * 1000:.0f}"
    return Row("A pipeline that copies that day, likewise", long / short, "x", under=1.5, detail=detail)


def with_days(live: LiveProject, count: int) -> LiveProject:
    live.save("load", CODE, outputs=[{"dataset": "days", "mode": "partition"}], pure=True)
    live.succeed("load", logical_time=f"{LAST_DAY}T00:00Z")
    code = f"from benchmarks.partitions import copy_day; copy_day({live.name!r}, {count - 1})"
    live.site.command("manage", "shell", "-c", code, env={"PYTHONPATH": str(Path(__file__).parents[1])}, check=True)
    assert live.call("GET", "/datasets/days/partitions?limit=1")["count"] == count
    return live


def copy_day(project: str, count: int) -> None:
    """It runs in the site's own process."""
    from jobsite.core.periods import Period
    from transformations.datasets.models import DataFile, Holding

    held, file = (
        dict(rows.filter(dataset__project__name=project).values()[0]) for rows in (Holding.objects, DataFile.objects)
    )
    times = [held["logical_time"] - timedelta(days=back + 1) for back in range(count)]
    days = [(str(each.date()), Holding.fields_for(Period(each.date()), each)) for each in times]
    Holding.objects.bulk_create((Holding(**held | when | {"id": None, "key": key}) for key, when in days), 1000)
    DataFile.objects.bulk_create((DataFile(**file | {"id": None, "partition_key": key}) for key, _ in days), 1000)


@contextmanager
def browser_of(site: Site) -> Iterator[httpx.Client]:
    with httpx.Client(base_url=site.url, timeout=60, trust_env=False) as browser:
        token = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get("/login").text)[0]
        browser.post(
            "/login", data={"username": "admin", "password": site.admin_password, "csrfmiddlewaretoken": token}
        )
        yield browser


def timed(*calls: Callable[[], object]) -> list[list[float]]:
    """In turns, so that other load weighs on each alike. The first round only warms up."""
    rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(SAMPLES + 1)]
    return [list(seconds) for seconds in zip(*rounds[1:], strict=True)]
