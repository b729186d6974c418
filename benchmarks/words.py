"""The index of words: what it costs intake, and what it saves a search."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.searches import FILL, first_and_all
from benchmarks.table import Row
from benchmarks.workloads import cpu_of
from jobsite.site.access_log import LINE, requests
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

EVENTS, DAY, POSTS, REPEATS = 10_000_000, 86_400, 20, 5
RULES = {"a word that one event has": "7654321", "a word that none has": "timeout"}
COMPACT = """
from transformations.logstores import compaction
for shard in Shard.objects.all(): compaction.compact(shard.pk)
"""


def searches(live: LiveProject, when: str, under: float | None, repeats: int) -> Iterator[Row]:
    for name, rule in RULES.items():
        before = cpu_of(live.site)
        times = [first_and_all(live, "search", {"rule": rule})[1] for _ in range(repeats)]
        detail = f"{(cpu_of(live.site) - before) / repeats:.2f} s of CPU"
        yield Row(f"Searching {EVENTS:,} events for {name}, {when}", median(times) / 1000, "s", under, detail=detail)


def intake(live: LiveProject, name: str, body: bytes) -> float:
    live.call("PUT", f"/logstores/{name}", {})
    began, headers = time.perf_counter(), {"Content-Type": "text/plain"}
    for _ in range(POSTS):
        live.site.api.post(f"{live.path}/logstores/{name}/events", content=body, headers=headers).raise_for_status()
    return POSTS * len(body) / 2**20 / (time.perf_counter() - began)


def measure() -> Iterator[Row]:
    with Site() as site:
        live, now = LiveProject(site), int(time.time())
        live.call("PUT", "/logstores/web", {})
        code = FILL.format(root=str(Path(__file__).parents[1]), arguments=(EVENTS, now - DAY, now))
        site.command("manage", "shell", "-c", code, check=True)
        yield from searches(live, "before they are indexed", None, 1)
        [folder] = (site.home / "data/logstores").iterdir()
        body = "".join(LINE.format_map(each) + "\n" for each in requests([now] * 100_000)).encode()
        intake(live, "warm", body[: body.index(b"\n", 2**20)])
        alone = intake(live, "alone", body)
        live.call("DELETE", "/logstores/alone")
        began = time.perf_counter()
        site.command("manage", "shell", "-c", COMPACT, check=True)
        site.wait_for(lambda: list(folder.glob("*.words")))
        beside = intake(live, "beside", body)
        live.call("DELETE", "/logstores/beside")
        detail = f"{beside:.0f} against {alone:.0f} MB/s"
        yield Row(
            "Intake while they are being indexed, against before", beside / alone, "x", at_least=0.8, detail=detail
        )
        site.wait_for(lambda: len(list(folder.glob("*.words"))) == len(list(folder.glob("*.parquet"))), 600)
        words, events = (sum(file.stat().st_size for file in folder.glob(name)) for name in ("*.words", "*.parquet"))
        yield Row("Indexing them", time.perf_counter() - began, "s", detail=f"{words / events:.0%} more on disk")
        yield from searches(live, "with the index", 0.3, REPEATS)
