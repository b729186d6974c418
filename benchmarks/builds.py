"""Planning, drawing and building. Each dataset has a job of its own, which reads up to two earlier ones."""

import random
import time
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from statistics import median
from typing import Any

from playwright.sync_api import Page, sync_playwright

from benchmarks.contenders import SLOTS
from benchmarks.table import Row, spread
from tests.chromium import find_chromium, log_in
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

CHAIN, DRAWN, PLANNED, SAMPLES = 10, 500, 2000, 7
# A job reads from so many of the datasets before it.
REACH = 100
PATIENCE_SECONDS = 1800
# Playwright's own waits look again only after up to half a second.
AWAIT_ELEMENTS = """async ([selector, count]) => {
    while (document.querySelectorAll(selector).length < count) {
        if (performance.now() > 60000) throw new Error(`Too few of ${selector}`);
        await new Promise(requestAnimationFrame);
    }
    await new Promise(requestAnimationFrame);
}"""


def measure() -> Iterator[Row]:
    with Site(slots=SLOTS) as site:
        took = median(chain_builds(LiveProject(site)))
        yield Row(f"Build of a chain of {CHAIN} trivial Python jobs, median of {SAMPLES}", took, "s", under=2)
        live, choices = LiveProject(site), random.Random(1)
        add_jobs(live, range(DRAWN), choices)
        took = median(openings(live))
        yield Row(
            f"Graph of {DRAWN} nodes, from request to a clicked node's details, median of {SAMPLES}", took, "s", under=2
        )
        add_jobs(live, range(DRAWN, PLANNED), choices)
        yield spread(f"Plan of a full build of {PLANNED:,} built datasets, with freshness", plans(live), under=200)


def add_jobs(live: LiveProject, numbers: range, choices: random.Random) -> None:
    for number in numbers:
        earlier = range(max(number - REACH, 0), number)
        inputs = {f"data-{choices.choice(earlier)}" for _ in range(2) if earlier}
        live.save(f"job-{number}", "true", type="script", inputs=sorted(inputs), outputs=[f"data-{number}"], pure=True)


def build(live: LiveProject, **options: Any) -> float:
    """Seconds from the request to the build's end."""
    asked = time.time()
    live.call("POST", "/builds", {"build": {"type": "full", **options}})
    # Frequent asking would compete with the runs for the cores.
    while (latest := live.call("GET", "/builds?limit=1")["items"][0])["status"] == "running":
        assert time.time() < asked + PATIENCE_SECONDS
        time.sleep(0.5)
    assert latest["status"] == "succeeded"
    return datetime.fromisoformat(latest["finished_at"]).timestamp() - asked


def chain_builds(live: LiveProject) -> list[float]:
    names = [f"link-{number}" for number in range(CHAIN)]
    for previous, name in pairwise([None, *names]):
        live.save(name, "pass", inputs=[previous] if previous else [], outputs=[name])
    return [build(live, targets=names[-1:]) for _ in range(SAMPLES)]


def openings(live: LiveProject) -> list[float]:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=find_chromium()) as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        log_in(page, live.site.url, "admin", live.site.admin_password)
        return [opening(page, f"{live.site.url}{live.path}/lineage") for _ in range(SAMPLES)]


def opening(page: Page, url: str) -> float:
    page.goto("about:blank")
    asked = time.time()
    page.goto(url, wait_until="commit")
    page.evaluate(AWAIT_ELEMENTS, ["[data-node]", DRAWN])
    box = page.locator(f"[data-node=data-{DRAWN // 2}]").bounding_box()
    assert box
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.evaluate(AWAIT_ELEMENTS, [".lineage-title", 1])
    return time.time() - asked


def plans(live: LiveProject) -> list[float]:
    targets = [f"data-{number}" for number in range(PLANNED)]
    build(live, targets=targets)
    live.call("PUT", "/schedules/all", {"build": {"type": "full", "targets": targets}})
    found = []
    for _ in range(3 * SAMPLES):
        asked = time.time()
        plan = live.call("GET", "/schedules/all/plan")
        found.append(time.time() - asked)
        assert [node["fresh"] for node in plan["nodes"]] == [True] * PLANNED
    return found
