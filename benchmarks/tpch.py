"""TPC-H's 22 queries as pipelines, from the API request to the published dataset, beside a warm Apache Spark."""

import json
import math
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.pipelines import ratio, seconds
from benchmarks.plain_spark import plain_spark_seconds
from benchmarks.table import Row
from tests.jobs_on_site import LiveProject
from tests.running_site import Site
from tests.transformations.proof import tpc

# Both sides go through the queries twice, and the second round counts.
ON_SPARK = """
    import json, time
    for table in {tables!r}:
        spark.read.parquet(table + ".parquet").createOrReplaceTempView(table)
    for _ in range(2):
        began = time.perf_counter()
        for name, query in {queries!r}.items():
            spark.sql(query).write.mode("overwrite").parquet(name)
        with open("seconds.json", "w") as file:
            json.dump(time.perf_counter() - began, file)
"""


def measure() -> Iterator[Row]:
    queries = {f"q{number}": tpc.statements("tpch", number)[0] for number in range(1, tpc.COUNTS["tpch"] + 1)}
    with tempfile.TemporaryDirectory() as scratch, Site() as site:
        folder, live = Path(scratch), LiveProject(site)
        tables = tpc.generate("tpch", folder, "1")
        for table, path in tables.items():
            load(live, table, path)
        for name, query in queries.items():
            save(live, name, query, [table for table in tables if re.search(rf"\b{table}\b", query)])
        for _ in range(2):
            ours = sum(seconds(live, name) for name in queries)
        plain_spark_seconds(ON_SPARK.format(tables=list(tables), queries=queries), folder)
        for name in queries:
            assert live.runs(name)[-1]["engine_used"] == "sail", live.runs(name)[-1]["engine_reason"]
            compare(live, name, folder)
        theirs = json.loads((folder / "seconds.json").read_text())
    yield ratio("TPC-H's 22 queries at scale 1, beside an Apache Spark that is already warm", ours, theirs, 4.5)


def load(live: LiveProject, table: str, path: Path) -> None:
    with path.open("rb") as content:
        live.site.api.put(f"{live.path}/files/{path.name}", content=content).raise_for_status()
    stages = [
        {"name": "rows", "type": "read_file", "config": {"path": path.name}},
        {"name": "out", "type": "write_dataset", "inputs": ["rows"], "config": {"dataset": table}},
    ]
    live.save(f"load-{table}", type="spark", stages=stages)
    seconds(live, f"load-{table}")


def save(live: LiveProject, name: str, query: str, tables: list[str]) -> None:
    stages = [
        *({"name": table, "type": "read_dataset", "config": {"dataset": table}} for table in tables),
        {"name": "result", "type": "sql", "inputs": tables, "config": {"query": query}},
        {"name": "out", "type": "write_dataset", "inputs": ["result"], "config": {"dataset": name}},
    ]
    live.save(name, type="spark", stages=stages, resources={"preset": "medium"})


def compare(live: LiveProject, name: str, folder: Path) -> None:
    reply = live.site.api.get(f"{live.path}/datasets/{name}/download?format=parquet").raise_for_status()
    (folder / "ours.parquet").write_bytes(reply.content)
    ours, theirs = (
        sorted(tuple(row.values()) for row in pq.read_table(folder / each).to_pylist())
        for each in ("ours.parquet", name)
    )
    for our_row, their_row in zip(ours, theirs, strict=True):
        for one, other in zip(our_row, their_row, strict=True):
            assert one == other or (isinstance(one, float) and math.isclose(one, other)), name
