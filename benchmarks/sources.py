"""Lake tables, SFTP and SQLAlchemy: a whole run, beside a script that moves the same rows with the library alone."""

import json
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.pipelines import seconds
from benchmarks.table import Row
from jobsite.site.startup.programs import fetch
from tests import servers
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

SMALL, ROUNDS, GOAL = 1000, 3, 1.3
LARGE = {"delta": 4_000_000, "iceberg": 4_000_000, "sftp": 4_000_000, "sqlalchemy": 250_000}
SCRIPT = Path(__file__).with_name("bare_sources.py")


@dataclass(frozen=True)
class Place:
    label: str
    kind: str
    """Of its stages, and of the script's functions."""
    connection: dict[str, Any]

    @property
    def name(self) -> str:
        return self.label.lower().replace(" ", "-")


def measure(kinds: Collection[str] = tuple(LARGE)) -> Iterator[Row]:
    fetch(servers.MINIO.name, servers.MINIO.major)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Site() as site,
        servers.running_minio() as endpoint,
        servers.running_sftp() as (login, _),
    ):
        folder, live = Path(scratch), LiveProject(site)
        inputs = {"kind": "folder", "settings": {"path": scratch, "writable": True}}
        live.call("PUT", "/connections/inputs", inputs)
        bucket = servers.new_bucket(endpoint).document
        with closing(sqlite3.connect(folder / "shop.db")):
            sqlite = {"kind": "sqlalchemy", "settings": {"url": f"sqlite:///{folder}/shop.db", "writable": True}}
        places = [
            Place("Delta Lake in a folder", "delta", inputs),
            Place("Delta Lake on MinIO", "delta", bucket),
            Place("Iceberg in a folder", "iceberg", inputs),
            Place("Iceberg on MinIO", "iceberg", bucket),
            Place("SFTP", "sftp", {"kind": "sftp", "settings": login | {"path": scratch}}),
            Place("SQLite by SQLAlchemy", "sqlalchemy", sqlite),
        ]
        for count in {SMALL, *LARGE.values()}:
            pq.write_table(rows(np.arange(count)), folder / f"rows{count}.parquet")
        for place in (each for each in places if each.kind in kinds):
            live.call("PUT", f"/connections/{place.name}", place.connection)
            for count in (SMALL, LARGE[place.kind]):
                yield from compared(live, place, count, folder)


def rows(ids: np.ndarray, seed: int = 1) -> pa.Table:
    chance = np.random.default_rng(seed)
    amounts, shops = chance.integers(1, 10**5, len(ids)) / 100, chance.integers(0, 500, len(ids))
    times = pa.array(1_800_000_000_000_000 + ids * 1000, pa.timestamp("us", "UTC"))
    notes = pa.array([f"shop number {n}" for n in range(500)]).take(shops)
    return pa.table({"id": ids, "at": times, "amount": amounts, "note": notes})


def write_changes(folder: Path, count: int, number: int) -> None:
    """The newest thousand rows with other values than in any round before, and as many more."""
    pq.write_table(rows(np.arange(count - SMALL, count + SMALL), 2 + number), folder / f"changes{count}.parquet")


def compared(live: LiveProject, place: Place, count: int, folder: Path) -> Iterator[Row]:
    steps = {"sftp": ["overwrite", "read"], "sqlalchemy": ["overwrite", "read", "append"]}
    # In a bucket an append costs what an overwrite does.
    of_lakes = ["overwrite", "read", "merge", *["append"] * (place.connection["kind"] == "folder")]
    for step in steps.get(place.kind, of_lakes):
        job, file = f"{place.name}-{step}-{count}", f"{'changes' if step == 'merge' else 'rows'}{count}.parquet"
        write_changes(folder, count, 0)
        live.save(job, type="spark", stages=stages(place, step, count, file, job), resources={"preset": "medium"})
        asked = [place.kind, step, json.dumps(place.connection["settings"]), f"bare_{place.kind}{count}", folder / file]
        rounds = []
        # Small inputs show only what each costs to start, which does not vary.
        for number in range(1 if count == SMALL else ROUNDS):
            write_changes(folder, count, number)
            ours, start = seconds(live, job, confirm=True), time.perf_counter()
            printed = subprocess.run(
                [sys.executable, "-PWignore", SCRIPT, *asked], check=True, stdout=subprocess.PIPE
            ).stdout
            rounds.append((ours, time.perf_counter() - start, float(printed)))
        if step == "read":
            assert live.call("GET", f"/datasets/{job}")["row_count"] == count
        ours, whole, call = map(median, zip(*rounds, strict=True))
        detail = f"{ours:.2f} s against {whole:.2f}, of which {call:.2f} after its imports"
        work = f"{place.label}, {step}, {count:,} rows: the run beside the library's script"
        yield Row(work, ours / whole, "x", under=None if count == SMALL else GOAL, detail=detail)


def stages(place: Place, step: str, count: int, file: str, job: str) -> list[dict[str, Any]]:
    kind, config = place.kind, {"connection": place.name, "table": f"{place.kind}{count}"}
    if kind == "sftp":
        kind, config = "file", {"connection": place.name, "path": f"sent{count}.parquet"}
    elif step != "read":
        config |= {"mode": step, "keys": ["id"] * (step == "merge")}
    ends = [("read_file", {"connection": "inputs", "path": file}), (f"write_{kind}", config)]
    source, sink = [(f"read_{kind}", config), ("write_dataset", {"dataset": job})] if step == "read" else ends
    return [
        {"name": "in", "type": source[0], "config": source[1]},
        {"name": "out", "type": sink[0], "config": sink[1], "inputs": ["in"]},
    ]
