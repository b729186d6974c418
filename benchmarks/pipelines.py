"""Spark jobs, from the API request to the published dataset, beside plain PySpark."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

import pyarrow.parquet as pq

from benchmarks.plain_spark import plain_spark_seconds
from benchmarks.table import Row, spread
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

BY_CITY = "select city, count(*) as n, sum(amount) as total from sales group by city"
BY_PRIORITY = """
    select o_orderpriority, count(*) as n, sum(l_quantity) as total, avg(l_extendedprice * (1 - l_discount)) as price
    from lineitem join orders on l_orderkey = o_orderkey group by o_orderpriority
"""
LARGE_BYTES = 4 * 10**9
REPEATS = 15


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, Site() as site:
        folder, live = Path(scratch), LiveProject(site)
        yield from small(live, folder)
        yield from checks(live)
        yield preview(live)
        generator = Path(sys.executable).with_name("tpcgen-cli")
        tables = ["--tables", "lineitem,orders", "--output-dir", scratch]
        subprocess.run([generator, "tpch", "csv", "--scale-factor", "0.5", *tables], check=True, capture_output=True)
        yield join(live, folder)
        yield large(live, folder)


def small(live: LiveProject, folder: Path) -> Iterator[Row]:
    numbers = random.Random(1)
    rows = (f"{row},city {numbers.randrange(20)},{numbers.randrange(1000)}\n" for row in range(1000))
    (folder / "sales.csv").write_text("id,city,amount\n" + "".join(rows))
    save(live, "small", BY_CITY, folder, ["sales"])
    live.site.stop()
    live.site.start()
    cold = seconds(live, "small")
    # Enough that the first run of each slot, which loads Arrow, does not decide the median.
    warm = median(seconds(live, "small") for _ in range(15))
    plain = plain_seconds(live, "small", BY_CITY, folder, ["sales"])
    yield ratio("1,000-row CSV beside plain PySpark", warm, plain, 20)
    yield ratio("The same with no engine warm", cold, plain, 5)


def chain(seed: int) -> list[dict[str, Any]]:
    """Filters, formulas and queries. Two seeds share no stage's name or SQL."""
    stages = [{"name": f"s{seed}_0", "type": "read_file", "config": {"path": "sales.csv"}}]
    for number in range(1, 20):
        name, above = f"s{seed}_{number}", stages[-1]["name"]
        kind, config = [
            ("filter", {"condition": f"amount > {number} - {seed}"}),
            ("formula", {"columns": [{"name": f"c{name}", "expression": f"amount * {number} + {seed}"}]}),
            ("sql", {"query": f"select *, upper(city) as u{name} from {above}"}),
        ][number % 3]
        stages.append({"name": name, "type": kind, "inputs": [above], "config": config})
    return stages


def edited(seed: int) -> list[dict[str, Any]]:
    """The first formula has another name, and so every stage below it has other columns."""
    stages = chain(0)
    stages[1]["config"]["columns"][0]["name"] += f"_{seed}"
    return stages


def mixed(seed: int) -> list[dict[str, Any]]:
    """With stages whose columns only the engine can tell."""
    stages = chain(seed)
    stages[3] |= {"type": "select", "config": {"columns": [{"column": "id", "type": "int"}], "keep_others": True}}
    stages[6] |= {"type": "deduplicate", "config": {"columns": ["id"]}}
    stages[9] |= {"type": "join", "config": {"keys": [{"left": "id"}]}}
    stages[9]["inputs"].append(stages[0]["name"])
    stages[19] |= {"type": "aggregate", "config": {"group_by": ["city"], "measures": [{"function": "count"}]}}
    return stages


def checks(live: LiveProject) -> Iterator[Row]:
    def check(stages: list[dict[str, Any]]) -> float:
        time.sleep(0.3)
        began = time.perf_counter()
        reply = live.call("POST", "/pipelines/validate", {"stages": stages})
        assert (len(reply["schemas"]), reply["errors"], reply["engine_used"]) == (20, [], "sail")
        return time.perf_counter() - began

    check(chain(0))
    work = "Checking 20 stages through the API"
    yield repeated(f"{work}, one just edited", lambda seed: check(edited(seed)), 60)
    yield repeated(f"{work}, none seen before", lambda seed: check(chain(seed)), 60)
    yield repeated(f"{work}, with a cast, a join and an aggregate", lambda seed: check(mixed(seed)), 60)


def preview(live: LiveProject) -> Row:
    """Of unsaved work, from the request to the end of its run."""

    def once(seed: int) -> float:
        stages = chain(seed)[:4]
        stages.append({"name": "out", "type": "write_dataset", "inputs": [stages[-1]["name"]]})
        stages[-1]["config"] = {"dataset": "small"}
        took = seconds(live, "small", mode="development", workflow={"type": "spark", "stages": stages})
        assert len(live.get(live.runs("small")[-1]["id"])["attempts"][0]["report"]["previews"]) == len(stages)
        return took

    return repeated("Previewing 5 stages on a 1,000-row CSV", once, 300)


def repeated(work: str, seconds_of: Callable[[int], float], under: float) -> Row:
    return spread(work, [seconds_of(seed) for seed in range(1, REPEATS + 1)], under)


def join(live: LiveProject, folder: Path) -> Row:
    tables = ["lineitem", "orders"]
    save(live, "join", BY_PRIORITY, folder, tables)
    ours = median(seconds(live, "join") for _ in range(3))
    plain = plain_seconds(live, "join", BY_PRIORITY, folder, tables)
    return ratio("TPC-H 0.5 join and aggregate beside plain PySpark", ours, plain, 5)


def large(live: LiveProject, folder: Path) -> Row:
    """Every row and column goes through to a dataset."""
    header, _, body = (folder / "lineitem.csv").read_bytes().partition(b"\n")
    copies = LARGE_BYTES // len(body) + 1
    chunks = iter([header + b"\n", *[body] * copies])
    live.site.api.put(f"{live.path}/files/large.csv", content=chunks).raise_for_status()
    stages = [
        {"name": "rows", "type": "read_file", "config": {"path": "large.csv"}},
        {"name": "kept", "type": "filter", "inputs": ["rows"], "config": {"condition": "l_quantity > 0"}},
        {"name": "out", "type": "write_dataset", "inputs": ["kept"], "config": {"dataset": "large"}},
    ]
    live.save("large", type="spark", stages=stages, resources={"preset": "medium"})
    took = seconds(live, "large")
    assert live.call("GET", "/datasets/large")["row_count"] == copies * body.count(b"\n")
    peak = live.get(live.runs("large")[-1]["id"])["attempts"][0]["peak_memory_mb"]
    work = f"Peak memory of a {copies * len(body) / 10**9:.1f} GB CSV through the Medium preset"
    return Row(work, peak, "MB", under=4096, detail=f"in {took:.0f} s")


def save(live: LiveProject, name: str, query: str, folder: Path, tables: list[str]) -> None:
    stages: list[dict[str, Any]] = []
    for table in tables:
        with (folder / f"{table}.csv").open("rb") as content:
            live.site.api.put(f"{live.path}/files/{table}.csv", content=content).raise_for_status()
        stages.append({"name": table, "type": "read_file", "config": {"path": f"{table}.csv"}})
    stages.append({"name": "result", "type": "sql", "inputs": tables, "config": {"query": query}})
    stages.append({"name": "out", "type": "write_dataset", "inputs": ["result"], "config": {"dataset": name}})
    live.save(name, type="spark", stages=stages)


def seconds(live: LiveProject, name: str, **request: object) -> float:
    time.sleep(0.5)
    began = time.time()
    run = live.site.wait_for_run(live.start(name, **request), 900)
    assert run["status"] == "succeeded", run["error"]
    return datetime.fromisoformat(run["finished_at"]).timestamp() - began


def plain_seconds(live: LiveProject, name: str, query: str, folder: Path, tables: list[str]) -> float:
    """It also checks that the two agree."""
    script = f"""
        for table in {tables!r}:
            spark.read.csv(table + ".csv", header=True, inferSchema=True).createOrReplaceTempView(table)
        spark.sql({query!r}).write.parquet({name!r})
    """
    took = plain_spark_seconds(script, folder)
    theirs, ours = pq.read_table(folder / name).to_pylist(), live.rows(name)
    assert sorted((row["n"], row["total"]) for row in theirs) == sorted((row["n"], row["total"]) for row in ours)
    return took


def ratio(work: str, ours: float, plain: float, target: float) -> Row:
    return Row(work, plain / ours, "x", at_least=target, detail=f"{ours:.2f} s against {plain:.1f} s")
