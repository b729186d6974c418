"""Data transformation jobs, Logstore to Logstore. `python -m benchmarks.streams --lines 200000` is a smaller try."""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import count

import psutil

from benchmarks.plain_spark import plain_spark_seconds
from benchmarks.table import HEADER, Row, spread
from benchmarks.workloads import cpu_seconds
from jobsite.site.access_log import LINE, requests
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

LINES, POSTS, SAMPLES, MB = 2_000_000, 10, 30, 10**6
SMALL_POSTS = 400
TARGET_MB_PER_SECOND = 110
FIELDS = ["ip", "user", "time", "method", "path", "status", "bytes", "referer", "agent"]
PATTERN = r'^(\S+) \S+ (\S+) \[([^\]]+)\] "(\S+) (\S+) [^"]*" (\d+) (\d+) "([^"]*)" "([^"]*)"'
# It keeps nine lines in ten.
THEN = "| project-away content | extend status = cast(status as bigint) | where status < 400"
REGEXP = f"* | parse-regexp content, '{PATTERN}' as {', '.join(FIELDS)} {THEN}"
IN_SPARK = f"""
    fields = [F.regexp_extract("value", {PATTERN!r}, group).alias(name) for group, name in enumerate({FIELDS!r}, 1)]
    parsed = spark.read.text("lines").select(fields).withColumn("status", F.col("status").cast("bigint"))
    parsed.where("status < 400").write.parquet("parsed")
"""
Spelling = Callable[[dict[str, object]], str]
OTHERS: dict[str, tuple[str, Spelling]] = {
    "parse-json": (f"* | parse-json content {THEN}", lambda fields: json.dumps(fields, separators=(",", ":"))),
    "parse-kv": (
        f"* | parse-kv content, '|', '=' {THEN}",
        lambda fields: "|".join(f"{name}={value}" for name, value in fields.items()),
    ),
}


@dataclass(frozen=True)
class Outcome:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


class Bench(LiveProject):
    def __init__(self, site: Site, lines: int) -> None:
        super().__init__(site)
        self.lines, self.kept, self._numbers = lines, 0, count()

    def bodies(self, spell: Spelling) -> list[bytes]:
        size, found, self.kept = self.lines // POSTS, [], 0
        for seed in range(POSTS):
            part = list(requests([1_700_000_000 + (seed * size + line) // 50 for line in range(size)], seed))
            self.kept += sum(request["status"] < 400 for request in part)
            found.append("\n".join(map(spell, part)).encode() + b"\n")
        return found

    def logstore(self) -> str:
        return self.call("PUT", f"/logstores/store-{next(self._numbers)}", {})["name"]

    def post(self, logstore: str, bodies: list[bytes]) -> float:
        began = time.perf_counter()
        for body in bodies:
            path, headers = f"{self.path}/logstores/{logstore}/events", {"Content-Type": "text/plain"}
            self.site.api.post(path, content=body, headers=headers).raise_for_status()
        return time.perf_counter() - began

    def start_job(self, source: str, rule: str, **more: str) -> str:
        """Its name is that of its destination."""
        name = self.logstore()
        document = {"source": source, "rule": rule, "destinations": [{"name": "main", "logstore": name}], **more}
        return self.call("PUT", f"/transformations/{name}", document)["name"]

    def transform(self, source: str, rule: str, copies: int = 1) -> Outcome:
        """From the request that creates a job to its success."""
        slots = [psutil.Process(pid) for name, pid in self.site.processes().items() if name.startswith("stream slot")]
        used, began, peak = cpu_seconds(slots), datetime.now(UTC), 0
        job = f"/transformations/{self.start_job(source, rule, to_time=began.isoformat())}"
        while (state := self.call("GET", job))["status"] not in ("succeeded", "failed"):
            for _ in range(25):
                peak = max(peak, sum(slot.memory_info().rss for slot in slots))
                time.sleep(0.02)
        totals = state["totals"]
        assert (totals["read"], totals["written"]) == (copies * self.lines, copies * self.kept), state
        ended = datetime.fromisoformat(self.call("GET", f"{job}/history")["items"][0]["time"])
        return Outcome((ended - began).total_seconds(), cpu_seconds(slots) - used, peak)


def megabytes(bodies: list[bytes]) -> float:
    return sum(map(len, bodies)) / MB


def speed(work: str, bodies: list[bytes], outcome: Outcome, at_least: float) -> Row:
    detail = f"{megabytes(bodies):.0f} MB in {outcome.seconds:.2f} s, {outcome.cpu_seconds:.2f} s of CPU"
    return Row(work, megabytes(bodies) / outcome.seconds, "MB/s", at_least=at_least, detail=detail)


def measure(lines: int = LINES, with_spark: bool = True) -> Iterator[Row]:
    with Site() as site:
        bench = Bench(site, lines)
        yield from nginx(bench, with_spark)
        for name, (rule, spell) in OTHERS.items():
            source, bodies = bench.logstore(), bench.bodies(spell)
            bench.post(source, bodies)
            yield speed(f"`{name}`, cast and filter", bodies, bench.transform(source, rule), TARGET_MB_PER_SECOND / 2)
        yield spread("Post to its event in the destination", list(latencies(bench)), under=500)
        yield from small_posts(bench)


def nginx(bench: Bench, with_spark: bool) -> Iterator[Row]:
    source, bodies = bench.logstore(), bench.bodies(LINE.format_map)
    seconds = bench.post(source, bodies)
    yield Row(f"Intake, {POSTS} posts of text from one client", megabytes(bodies) / seconds, "MB/s", at_least=50)
    cold, warm = bench.transform(source, REGEXP), bench.transform(source, REGEXP)
    yield speed(f"`parse-regexp`, cast and filter, {bench.lines:,} nginx lines", bodies, warm, TARGET_MB_PER_SECOND)
    if with_spark:
        (folder := bench.site.folder / "lines").mkdir()
        (folder / "access.log").write_bytes(b"".join(bodies))
        spark = plain_spark_seconds(IN_SPARK, bench.site.folder)
        detail = f"{cold.seconds:.1f} s against {spark:.1f} s"
        yield Row(
            "The same beside plain PySpark, both loading their engine", spark / cold.seconds, "x", None, 8, detail
        )
    bench.post(source, bodies * 9)
    large = bench.transform(source, REGEXP, copies=10)
    detail = f"{large.peak_bytes / MB:.0f} MB against {warm.peak_bytes / MB:.0f} MB"
    growth = large.peak_bytes / warm.peak_bytes
    yield Row("Peak memory of the stream slots on a backlog ten times as big", growth, "x", under=1.25, detail=detail)


def small_posts(bench: Bench) -> Iterator[Row]:
    events = list(requests(range(10)))
    spellings = {"text/plain": LINE.format_map, "application/x-ndjson": json.dumps}
    site = psutil.Process(bench.site.process.pid).children(recursive=True)
    database = [each for each in site if each.name() == "postgres"]
    for kind, spell in spellings.items():
        path, body = f"{bench.path}/logstores/{bench.logstore()}/events", "\n".join(map(spell, events))
        post = partial(bench.site.api.post, path, content=body, headers={"Content-Type": kind})
        post().raise_for_status()
        before, in_database, began = cpu_seconds(site), cpu_seconds(database), time.perf_counter()
        for _ in range(SMALL_POSTS):
            post().raise_for_status()
        ms, share = 1000 / SMALL_POSTS, cpu_seconds(database) - in_database
        detail = f"and {share * ms:.1f} in PostgreSQL; {(time.perf_counter() - began) * ms:.1f} by the clock"
        used = (cpu_seconds(site) - before - share) * ms
        yield Row(f"CPU time of a post of 10 events, `{kind}`", used, "ms", under=4, detail=detail)


def latencies(bench: Bench) -> Iterator[float]:
    """From before the post to the first reply that counts the event in the destination."""
    source, pauses = bench.logstore(), random.Random(1)
    destination = f"/logstores/{bench.start_job(source, REGEXP)}"
    line = LINE.format_map(next(requests([0])) | {"status": 200}).encode()
    for number in range(SAMPLES):
        time.sleep(pauses.uniform(0.1, 0.3))
        began = time.perf_counter()
        bench.post(source, [line])
        while bench.call("GET", destination)["event_count"] <= number:
            time.sleep(0.005)
        yield time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=LINES, help=f"a multiple of {POSTS}")
    parser.add_argument("--without-spark", action="store_true")
    options = parser.parse_args()
    print(HEADER)
    for row in measure(options.lines, not options.without_spark):
        print(row, flush=True)
