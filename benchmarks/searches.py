"""The first page of a search over an hour, and its histogram, in a Logstore of 20 million events."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from benchmarks.table import Row
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

HOUR, REPEATS = 3600, 3
RULES = {
    "no rule": "",
    "a common word": "* | where content like '%iPhone%'",
    "a rare word": "* | where content like '%/flights/4242?%'",
    "a word that none has": "* | where content like '%timeout%'",
    "two fields": "* | where status = '503' and method = 'POST'",
    "a value that one has": "* | where id = '7'",
    "a regex and a cast": r"* | parse-regexp path, '/(\d+)\?to=(\w+)' as flight, port | where cast(flight as int) < 9",
}
# Oldest first: events, hours, and events in a post. Each has its last hour searched.
PERIODS = {
    "a quiet hour of 25,000 events": (16_800_000, 672, 50_000),
    "a busy hour of 3 million": (3_000_000, 1, 50_000),
    "an hour of 5,000 small posts, not yet compacted": (200_000, 1, 40),
}
# The segments stay as they are written, because compaction seems to be queued already.
FILL = """
import sys
from datetime import UTC, datetime
sys.path.insert(0, {root!r})
from benchmarks.log_events import fill
from transformations.logstores.models import Logstore
logstore = Logstore.objects.get()
logstore.shards.update(compaction_due_at=datetime.max.replace(year=9000, tzinfo=UTC))
fill(logstore, *{arguments!r})
"""


def fill(site: Site) -> dict[str, dict[str, str]]:
    """The hour to search in each period."""
    hours, end = {}, int(time.time()) - sum(length for _, length, _ in PERIODS.values()) * HOUR
    for period, (count, length, post) in PERIODS.items():
        start, end = end, end + length * HOUR
        code = FILL.format(root=str(Path(__file__).parents[1]), arguments=(count, start, end, post))
        assert site.start_part("manage", "shell", "-c", code).wait() == 0, site.output
        times = (datetime.fromtimestamp(second, UTC).isoformat() for second in (end - HOUR, end))
        hours[period] = dict(zip(("from_time", "to_time"), times, strict=True))
    return hours


def first_and_all(project: LiveProject, call: str, query: dict[str, str]) -> tuple[float, float]:
    """Milliseconds to the first reply, and until there are a hundred results or the hour is exhausted."""
    ends: list[float] = []
    began, cursor, results = time.perf_counter(), None, 0
    while not ends or (cursor and results < 100):
        reply = project.call("POST", f"/logstores/web/{call}", query | {"cursor": cursor})
        cursor, results = reply["cursor"], results + len(reply.get("items", []))
        ends.append((time.perf_counter() - began) * 1000)
    return ends[0], ends[-1]


def time_hour(project: LiveProject, period: str, hour: dict[str, str]) -> Iterator[Row]:
    for call, end in {"search": "a full page or the hour's end", "histogram": "the whole hour"}.items():
        firsts, wholes = {}, {}
        for name, rule in RULES.items():
            tries = [first_and_all(project, call, hour | {"rule": rule}) for _ in range(REPEATS)]
            firsts[name], wholes[name] = map(median, zip(*tries, strict=True))
        yield Row(f"Logstore {call}, {period}: first reply, slowest rule", max(firsts.values()), "ms", under=500)
        detail = ", ".join(f"{name} {milliseconds:,.0f}" for name, milliseconds in wholes.items())
        yield Row(f"The same, going on to {end}", max(wholes.values()), "ms", detail=detail)


def measure() -> Iterator[Row]:
    with Site() as site:
        project = LiveProject(site)
        project.call("PUT", "/logstores/web", {})
        for period, hour in fill(site).items():
            yield from time_hour(project, period, hour)
