"""Changes merged into a large table, by Jobsite and by the `deltalake` library."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.pipelines import seconds
from benchmarks.table import Row
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

VERSION = "1.8.*"
LIBRARY = Path(sys.prefix, "deltalake")
ROWS, CHANGES, ROUNDS = 20_000_000, 1000, 11
SPREADS = {"among the newest 100,000": 100_000, "anywhere": ROWS}
ROWS_OF = f"""
import numpy as np, pyarrow as pa, pyarrow.parquet as pq

def rows(version, spread):
    chance = np.random.default_rng(version)
    ids = {ROWS} - 1 - chance.choice(spread, {CHANGES}, replace=False) if version else np.arange({ROWS})
    amounts, shops = chance.integers(1, 10**5, len(ids)) / 100, chance.integers(0, 500, len(ids))
    notes = pa.array([f"shop number {{n}}" for n in range(500)]).take(shops)
    return pa.table({{"id": ids, "version": np.full(len(ids), version), "amount": amounts, "note": notes}})
"""
JOB = f"""{ROWS_OF}
def main(ctx):
    pq.write_table(rows(ctx.params["version"], ctx.params["spread"]), ctx.outputs["orders"] / "rows.parquet")
"""
SCRIPT = f"""{ROWS_OF}
import sys, time
from deltalake import DeltaTable, write_deltalake

folder, version, spread = sys.argv[1], *map(int, sys.argv[2:])
new, start = rows(version, spread), time.perf_counter()
if version:
    merge = DeltaTable(folder).merge(new, "t.id = s.id", source_alias="s", target_alias="t", streamed_exec=False)
    merge.when_matched_update_all("s.version >= t.version").when_not_matched_insert_all().execute()
else:
    write_deltalake(folder, new)
print(time.perf_counter() - start)
"""


def measure() -> Iterator[Row]:
    if not LIBRARY.exists():
        install = [
            "pip",
            "install",
            "--quiet",
            "--python",
            sys.executable,
            "--target",
            LIBRARY,
            f"deltalake=={VERSION}",
        ]
        subprocess.run([Path(sys.executable).with_name("uv"), *install], check=True)
    with Site() as site, tempfile.TemporaryDirectory() as folder:
        live, version = LiveProject(site), 0
        output = {"dataset": "orders", "mode": "merge", "keys": ["id"], "order_by": "version"}
        live.save("load", JOB, outputs=[output], params={"version": 0, "spread": 0}, resources={"preset": "medium"})
        first, (_, theirs) = seconds(live, "load"), by_library(folder, 0, 0)
        yield Row(
            f"First load of {ROWS:,} rows as a merge", first, "s", detail=f"`deltalake` writes them in {theirs:.1f}"
        )
        for where, spread in SPREADS.items():
            rounds = []
            for _ in range(ROUNDS):
                version += 1
                ours = seconds(live, "load", params={"version": version, "spread": spread})
                rounds.append((ours, *by_library(folder, version, spread)))
            ours, whole, call = map(median, zip(*rounds, strict=True))
            assert live.call("GET", "/datasets/orders")["row_count"] == ROWS
            work = f"{CHANGES:,} changes {where}, beside `deltalake`'s"
            yield Row(f"{work} script", whole / ours, "x", at_least=2, detail=f"{ours:.2f} s against {whole:.2f}")
            yield Row(f"{work} merge call alone", call / ours, "x", at_least=1, detail=f"against {call:.2f} s")


def by_library(folder: str, version: int, spread: int) -> tuple[float, float]:
    """The seconds of the whole script, and of the call in it."""
    command = [sys.executable, "-c", SCRIPT, folder, str(version), str(spread)]
    start = time.perf_counter()
    printed = subprocess.run(command, env={"PYTHONPATH": str(LIBRARY)}, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, float(printed)
