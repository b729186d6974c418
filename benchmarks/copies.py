"""Reading and loading a PostgreSQL table: a whole run, beside `psql` copying it to or from a CSV file."""

import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks.pipelines import seconds
from benchmarks.table import Row
from tests.jobs_on_site import LiveProject
from tests.running_site import Site
from tests.servers import listening_postgres

ROWS, ROUNDS = 3_000_000, 3
MAKE = f"""
    create table orders as select n::bigint as id, timestamptz '2027-01-01' + n * interval '1 s' as at,
        (n * 37 % 100000 / 100.0)::numeric(10, 2) as amount, 'shop number ' || n % 500 as note, n % 3 = 0 as is_paid
    from generate_series(1, {ROWS}) n;
    create table loaded (like orders)
"""


def measure() -> Iterator[Row]:
    with listening_postgres() as (login, home), Site() as site:
        yield from compared(LiveProject(site), login, str(home.path / "orders.csv"))


def compared(live: LiveProject, login: dict[str, object], file: str) -> Iterator[Row]:
    live.call("PUT", "/connections/shop", {"kind": "postgresql", "settings": login})
    ask = partial(psql, login)
    ask(MAKE)
    ask("vacuum orders")
    table, dataset = {"connection": "shop", "table": "orders"}, {"dataset": "orders"}
    for job, source, sink, command in [
        ("read", ("read_postgresql", table), ("write_dataset", dataset), f"orders to '{file}'"),
        ("load", ("read_dataset", dataset), ("write_postgresql", table | {"table": "loaded"}), f"loaded from '{file}'"),
    ]:
        stages = [
            {"name": "in", "type": source[0], "config": source[1]},
            {"name": "out", "type": sink[0], "config": sink[1], "inputs": ["in"]},
        ]
        live.save(job, type="spark", stages=stages, resources={"preset": "medium"})
        ours, plain = [], []
        for _ in range(ROUNDS):
            ours.append(seconds(live, job, confirm=True))
            ask("truncate loaded")
            plain.append(ask(rf"\copy {command} csv"))
            ask("truncate loaded")
        detail = f"{median(ours):.2f} s against {median(plain):.2f}"
        work = f"PostgreSQL, {job} {ROWS:,} rows: the run's speed beside `COPY`"
        yield Row(work, median(plain) / median(ours), "x", at_least=0.8, detail=detail)
    assert live.call("GET", "/datasets/orders")["row_count"] == ROWS


def psql(login: dict[str, object], command: str) -> float:
    start, env = time.perf_counter(), {f"PG{key.upper()}": str(value) for key, value in login.items()}
    subprocess.run(["psql", "-qc", command], env=os.environ | env, check=True)
    return time.perf_counter() - start
