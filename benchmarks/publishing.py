"""From the last line of a job that has written many small files, to its success."""

from collections.abc import Iterator
from datetime import datetime

from benchmarks.table import Row
from benchmarks.waiting import wait_for
from benchmarks.workloads import cpu_of
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

ROWS_IN_EACH = 10
JOB = f"""
import time, pyarrow as pa, pyarrow.parquet as pq

def main(ctx):
    for number in range(ctx.params["files"]):
        ids = range(number * {ROWS_IN_EACH}, (number + 1) * {ROWS_IN_EACH})
        rows = pa.table({{"id": ids, "name": [f"name {{n}}" for n in ids], "amount": [n / 4 for n in ids]}})
        folder = ctx.outputs["many"] / (f"shop={{number % 500}}" if ctx.params["by_key"] else "")
        folder.mkdir(exist_ok=True)
        pq.write_table(rows, folder / f"part-{{number}}.parquet")
    return time.time()
"""


def measure() -> Iterator[Row]:
    with Site(slots=1) as site:
        live = LiveProject(site)
        live.save("write", JOB, outputs=["many"], params={"files": 1, "by_key": False})
        live.succeed("write")
        for files, target in ((5000, 10), (50_000, 90)):
            yield publish(live, files, target)
        yield publish(live, 5000, 10, by_key=True)


def publish(live: LiveProject, files: int, target: float, by_key: bool = False) -> Row:
    before, run_id = cpu_of(live.site), live.start("write", params={"files": files, "by_key": by_key})
    run = wait_for(lambda: (found := live.get(run_id))["finished_at"] and found, pause=0.5)
    assert live.call("GET", "/datasets/many")["row_count"] == files * ROWS_IN_EACH, run["error"]
    seconds = datetime.fromisoformat(run["finished_at"]).timestamp() - run["result"]
    # Folders are converted by a process that has ended by now.
    detail = "" if by_key else f"{cpu_of(live.site) - before:.1f} s of CPU"
    return Row(
        f"Publishing {files:,} small files{' in `key=value` folders' * by_key}",
        seconds,
        "s",
        under=target,
        detail=detail,
    )
