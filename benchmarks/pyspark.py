"""A small PySpark script, from the API request to the published dataset, beside `python script.py`."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil
import pyarrow.parquet as pq

from benchmarks.pipelines import ratio, seconds
from benchmarks.table import Row
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

SCRIPT = """
import sys
from pyspark.sql import SparkSession, functions as F

spark = SparkSession.builder.appName("Sales by city").getOrCreate()
sales = spark.read.csv(sys.argv[1], header=True, inferSchema=True)
totals = sales.groupBy("city").agg(F.count("*").alias("n"), F.sum("amount").alias("total"))
totals.write.mode("overwrite").parquet(sys.argv[2])
spark.stop()
"""
ROUNDS = 5
_IDLE_PERCENT = 10


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, Site() as site:
        folder, live = Path(scratch), LiveProject(site)
        save(live, folder)
        cold, warm, plain = [], [], []
        for _ in range(ROUNDS):
            site.stop()
            plain.append(plain_seconds(folder))
            site.start()
            cold.append(checked_seconds(live, folder))
            wait_until_idle(site)
            warm.append(checked_seconds(live, folder))
    work = f"PySpark script on a 1,000-row CSV beside `python script.py`, medians of {ROUNDS}"
    yield ratio(work, median(warm), median(plain), 8)
    yield ratio("The same with no spare", median(cold), median(plain), 1)


def save(live: LiveProject, folder: Path) -> None:
    """The job reads the file from a server folder."""
    numbers = random.Random(1)
    rows = (f"{row},city {numbers.randrange(20)},{numbers.randrange(1000)}\n" for row in range(1000))
    (folder / "sales.csv").write_text("id,city,amount\n" + "".join(rows))
    (folder / "script.py").write_text(SCRIPT)
    live.call("PUT", "/connections/sales", {"kind": "folder", "settings": {"path": str(folder)}})
    arguments = f"{folder}/sales.csv ${{output(totals)}}"
    live.save("totals", SCRIPT, type="pyspark", arguments=arguments, connections=["sales"], outputs=["totals"])


def plain_seconds(folder: Path) -> float:
    began = time.perf_counter()
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    command = [sys.executable, "script.py", "sales.csv", "totals"]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def checked_seconds(live: LiveProject, folder: Path) -> float:
    took = seconds(live, "totals")
    theirs, ours = pq.read_table(folder / "totals").to_pylist(), live.rows("totals")
    assert sorted(theirs, key=lambda row: row["city"]) == sorted(ours, key=lambda row: row["city"])
    return took


def wait_until_idle(site: Site) -> None:
    """The spare is warm by then."""

    def is_idle() -> bool:
        javas = [each for each in psutil.process_iter(["cmdline"]) if str(site.home) in str(each.info["cmdline"])]
        javas = [each for each in javas if "org.apache.spark.deploy.SparkSubmit" in each.info["cmdline"]]
        return bool(javas) and all(each.cpu_percent(3) < _IDLE_PERCENT for each in javas)

    site.wait_for(is_idle)
