"""Every kind of stage and file format on inputs of awkward shapes, beside the bare library, at two sizes.

Each measurement has a process of its own, forked as a run's is. It counts that process's CPU time, so not a server's.
Python stages need Apache Spark: they share one process, and its Java's CPU time counts too.
`python -m benchmarks.stages [WORD…]` prints every measurement, or those with all these words in their names.
"""

import gc
import logging
import multiprocessing
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
import pyarrow.parquet as pq

from benchmarks.stage_cases import CASES, SQLITE_FILE, TABLES, Case, Given
from benchmarks.stage_inputs import MANY_FILES, SHAPES, files_of
from benchmarks.table import Row
from benchmarks.workloads import cpu_seconds
from tests import servers
from tests.transformations.pipelines.documents import read, stage
from tests.transformations.pipelines.stand_in import SMALL, Pipeline
from transformations.engines import EngineSettings, open_session
from transformations.pipelines import registry
from transformations.pipelines.protocol import PRELOAD, DatasetSupply, FileSupply, LogstoreSupply
from transformations.pipelines.stage import Source

WORST_SHOWN = 3
# Below these, a ratio says more about the clock and the allocator than about the work.
LEAST_SECONDS, LEAST_MB = 0.05, 20
# These read one thing, or from a stand-in that takes longer over each file than its client does.
ONE_FILE_ONLY = ("read_file S3", "read_file HTTP", *(f"read_{kind}" for kind in TABLES))
FORKS = multiprocessing.get_context("forkserver")
_never_closed = ExitStack()


class Cost(NamedTuple):
    seconds: float
    mb: float


@dataclass
class Result:
    name: str
    small: Cost
    large: Cost
    bare: Cost

    @property
    def ratio(self) -> float:
        return self.large.seconds / max(self.bare.seconds, LEAST_SECONDS)

    @property
    def time_growth(self) -> float:
        return self.large.seconds / max(self.small.seconds, LEAST_SECONDS)

    @property
    def memory_growth(self) -> float:
        return self.large.mb / max(self.small.mb, LEAST_MB)

    def __str__(self) -> str:
        costs = (f"{cost.seconds:.2f} s, {cost.mb:.0f} MB" for cost in (self.small, self.large, self.bare))
        return f"| {self.name} | {' | '.join(costs)} | {self.ratio:.1f}x |"


def measure() -> Iterator[Row]:
    found = list(results([]))
    work = f"CPU time of a stage over its bare library's, median of {len(found)} stages and shapes"
    yield Row(work, median(each.ratio for each in found), "x")
    for each in sorted(found, key=lambda each: -each.ratio)[:WORST_SHOWN]:
        detail = f"{each.large.seconds:.2f} s against {each.bare.seconds:.2f} s"
        yield Row(f"Among the worst: {each.name}", each.ratio, "x", detail=detail)
    slow, large = max(found, key=lambda each: each.time_growth), max(found, key=lambda each: each.memory_growth)
    yield Row(f"Most growth in CPU time at ten times the size: {slow.name}", slow.time_growth, "x", under=12)
    yield Row(f"Most growth in peak memory at ten times the size: {large.name}", large.memory_growth, "x", under=10)


def results(words: Sequence[str]) -> Iterator[Result]:
    FORKS.set_forkserver_preload(
        [PRELOAD, Case.__module__, servers.__name__, Pipeline.__module__, cpu_seconds.__module__]
    )
    with ExitStack() as stack:
        bench = Bench(stack)
        for shape in SHAPES:
            for case in CASES.values():
                name = f"{case.name}, {shape}"
                reads_files = issubclass(registry.stage_class(case.kind), Source) and case.name not in ONE_FILE_ONLY
                if all(re.search(word, name) for word in words) and (reads_files or shape != MANY_FILES):
                    small = bench.cost(ours, case, bench.given(case, shape, 1))
                    given = bench.given(case, shape, 10)
                    yield Result(name, small, bench.cost(ours, case, given), bench.cost(bare, case, given))


class Bench:
    def __init__(self, stack: ExitStack) -> None:
        def start(fixture: Any, *needs: Any) -> Any:
            return stack.enter_context(contextmanager(fixture.__wrapped__)(*needs))

        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.pool = stack.enter_context(ProcessPoolExecutor(1, FORKS, max_tasks_per_child=1))
        self.spark_pool = stack.enter_context(ProcessPoolExecutor(1, FORKS))
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        certificate = servers.certificate.__wrapped__()  # type: ignore[attr-defined]
        self.web = start(servers.start_web)()
        mariadb = start(servers.mariadb_server, certificate)
        # Otherwise it refuses a table whose rows could be longer than 8 KB.
        mariadb.query("set global innodb_strict_mode = off")
        self.servers = {
            "postgresql": start(servers.postgres, start(servers.postgres_server, certificate)),
            "mysql": start(servers.mariadb, mariadb),
            "s3": servers.s3.__wrapped__(start(servers.s3_server)),  # type: ignore[attr-defined]
        }

    def cost(self, work: Any, case: Case, given: Given) -> Cost:
        pool, measurement = (self.spark_pool, on_spark) if case.on_spark else (self.pool, on_sail)
        return pool.submit(measurement, work, case.name, given).result()

    def given(self, case: Case, shape: str, scale: int) -> Given:
        files = files_of(self.root, shape, scale, case.format)
        columns = pq.read_schema(files_of(self.root, shape, scale, "parquet")[0]).names
        connections = {kind: server.supply for kind, server in self.servers.items()}
        tables = self.root / "tables"
        connections |= {
            kind: {"kind": "folder", "path": str(tables), "writable": True} for kind in ("delta", "iceberg")
        }
        connections["sqlalchemy"] = {"kind": "sqlalchemy", "url": f"sqlite:///{tables / SQLITE_FILE}", "writable": True}
        given = Given(files, columns, self.root, connections, f"{self.web.url}/a.csv")
        if case.variant == "HTTP":
            self.web.files["/a.csv"] = files[0].read_bytes()
        elif case.name == "read_file S3":
            s3, key = self.servers["s3"], f"team/{files[0].parent.name}/{files[0].name}"
            s3.client.put_object(Bucket=s3.settings["bucket"], Key=key, Body=files[0].read_bytes())
        elif (kind := case.kind.partition("_")[2]) in TABLES:
            shutil.rmtree(tables, ignore_errors=True)
            tables.mkdir()
            if database := self.servers.get(kind):
                database.sql("drop table if exists source, target")
            self.cost(fill_table, case, given)
        return given


def on_sail(work: Any, name: str, given: Given) -> Cost:
    with tempfile.TemporaryDirectory(dir=given.out) as folder, open_session(EngineSettings(), Path(folder)) as spark:
        spark.range(1).write.parquet(f"{folder}/warm")
        return timed(work, name, given, spark)


def on_spark(work: Any, name: str, given: Given) -> Cost:
    spark = lasting_spark(given.out)
    timed(work, name, given, spark)  # for Java to compile what it needs
    return timed(work, name, given, spark)


@cache
def lasting_spark(root: Path) -> Any:
    return _never_closed.enter_context(open_session(EngineSettings(kind="spark", conf=SMALL), root / "spark"))


def timed(work: Any, name: str, given: Given, spark: Any) -> Cost:
    gc.freeze()  # as the launcher does
    java = psutil.Process().children(recursive=True)
    with tempfile.TemporaryDirectory(dir=given.out) as folder, redirect_stdout(None):
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        seconds, mb = time.process_time() + cpu_seconds(java), memory_mb("VmRSS")
        work(CASES[name], replace(given, out=Path(folder, "out")), spark)
        return Cost(time.process_time() + cpu_seconds(java) - seconds, memory_mb("VmHWM") - mb)


def memory_mb(field: str) -> float:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def bare(case: Case, given: Given, spark: Any) -> None:
    case.bare(given, spark)


def ours(case: Case, given: Given, spark: Any) -> None:
    run(case.stages(given), given, spark)


def fill_table(case: Case, given: Given, spark: Any) -> None:
    kind = case.kind.partition("_")[2]
    run([read(), stage("s", f"write_{kind}", "t", connection=kind, table="source")], given, spark)


def run(stages: list[Any], given: Given, spark: Any) -> None:
    pipeline, folder = Pipeline(spark, given.out), given.files[0].parent
    pipeline.supplies.connections = given.connections
    pipeline.supplies.datasets["t"] = DatasetSupply(folder=folder)
    pipeline.supplies.files = FileSupply(folder=folder, versions={file.name: 1 for file in given.files})
    parts = [(file, 0, sys.maxsize) for file in given.files]
    pipeline.supplies.logstores["s"] = LogstoreSupply(
        parts=parts, recent=[], first_second=0, last_second=2**32, fields=[], missed=0, position={}
    )
    report = pipeline.run(*stages)
    if failure := report.error or report.needs_spark:
        raise RuntimeError(str(failure))


if __name__ == "__main__":
    print("| Stage and shape | Small | Ten times that | Bare library | Ratio |\n|---|---|---|---|---|")
    for result in results(sys.argv[1:]):
        print(result, flush=True)
