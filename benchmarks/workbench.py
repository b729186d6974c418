"""The SQL page and its calls, and taking a dataset away by Delta Sharing."""

import json
import uuid
from collections.abc import Iterator
from functools import partial
from statistics import median
from timeit import timeit

import httpx

from benchmarks.partitions import browser_of, timed
from benchmarks.table import Row, spread
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

ROWS, GROUPS, EVENTS = 20_000_000, 1_000_000, 2_000_000
CODE = """
import duckdb
def main(ctx):
    rows, changed = ctx.params["rows"], ctx.params["changed"]
    columns = f"range as id, 'customer ' || hash(range) % {GROUPS} as customer"
    columns += f", range % 997 / 4 + (range < {changed})::int as amount"
    duckdb.execute(f"copy (select {columns} from range({rows})) to '{ctx.outputs['NAME']}/rows.parquet'")
""".replace("{GROUPS}", str(GROUPS))
SMALL = "select floor(small.amount / 50), count(*) from small join lookup using (id) group by 1"


def measure() -> Iterator[Row]:
    with Site() as site, browser_of(site) as browser:
        live = LiveProject(site)
        for name, rows in (("small", 1000), ("lookup", 1000), ("large", ROWS)):
            live.save(name, CODE.replace("NAME", name), outputs=[name], params={"rows": rows, "changed": 0})
            live.succeed(name)
        yield from small_queries(live, browser)
        yield from large_queries(live)
        yield on_events(live)
        yield from sharing(live)


def small_queries(live: LiveProject, browser: httpx.Client) -> Iterator[Row]:
    def on_page() -> None:
        asked = {"query": SMALL, "id": uuid.uuid4().hex}
        reply = browser.post(
            f"{live.path}/sql/answer", data=asked, headers={"X-CSRFToken": browser.cookies["jobsite_csrf"]}
        )
        assert "5 rows" in reply.text

    calls = {
        "A sum over 1,000 rows, by the dataset's call": partial(
            live.call, "POST", "/datasets/small/sql", {"query": "select sum(amount) from dataset"}
        ),
        "A join of two such datasets, by the project's call": partial(live.call, "POST", "/sql", {"query": SMALL}),
        "That join on the SQL page, with its history": on_page,
    }
    first = timeit(next(iter(calls.values())), number=1)
    yield Row("The first query after a pause, if no SQL page is open", first * 1000, "ms")
    for work, seconds in zip(calls, timed(*calls.values()), strict=True):
        yield spread(work, seconds, under=60)


def seconds_of(live: LiveProject, method: str, path: str, body: object = None, repeats: int = 3) -> float:
    return median(timeit(partial(live.call, method, path, body), number=1) for _ in range(repeats))


def large_queries(live: LiveProject) -> Iterator[Row]:
    grouped = {"query": "select customer, sum(amount), count(*) from large group by 1 order by 2 desc"}
    yield Row(f"{ROWS:,} rows into {GROUPS:,} groups, sorted", seconds_of(live, "POST", "/sql", grouped), "s")
    yield Row("A profile of their 3 columns", seconds_of(live, "GET", "/datasets/large/profile", repeats=1), "s")
    live.succeed("large", params={"changed": 1000})
    compared = "/datasets/large/comparison?keys=id"
    yield Row(
        "Comparing two snapshots of them, in which 1,000 rows differ", seconds_of(live, "GET", compared, repeats=1), "s"
    )


def on_events(live: LiveProject) -> Row:
    live.call("PUT", "/logstores/web", {})
    lines = "".join(json.dumps({"status": 200 + n % 7, "path": f"/item/{n}"}) + "\n" for n in range(EVENTS // 10))
    for _ in range(10):
        headers = {"Content-Type": "application/x-ndjson"}
        live.site.api.post(f"{live.path}/logstores/web/events", content=lines, headers=headers).raise_for_status()
    counted = {"query": "select status, count(*) from web group by 1"}
    return Row(f"Counting {EVENTS:,} events of a Logstore by a field", seconds_of(live, "POST", "/sql", counted), "s")


def sharing(live: LiveProject) -> Iterator[Row]:
    def files_of(name: str) -> list[dict]:
        table = f"{live.site.url}/sharing/shares/{live.name}/schemas/main/tables/{name}"
        lines = live.site.api.post(f"{table}/query", json={}).raise_for_status().text.splitlines()
        return [json.loads(line)["file"] for line in lines[2:]]

    def fetch(name: str, headers: dict[str, str]) -> int:
        return sum(
            len(live.site.api.get(file["url"], headers=headers).raise_for_status().content) for file in files_of(name)
        )

    [small] = timed(partial(fetch, "small", {}))
    yield spread("Listing and fetching the small dataset by Delta Sharing", small, under=100)
    for work, headers in (("whole", {}), ("as a range", {"Range": "bytes=0-"})):
        size = fetch("large", headers) / 2**20
        yield Row(f"The large one, {work}", size / timeit(partial(fetch, "large", headers), number=1), "MB/s")
