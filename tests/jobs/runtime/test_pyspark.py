import shutil

import pyarrow.parquet
import pytest

from jobs.runtime.code import GitSource
from transformations.engines import EngineSettings

ORDINARY_SCRIPT = """
import os
from pyspark.sql import SparkSession, functions as F
from helpers import double

spark = SparkSession.builder.appName("Twice").master("local[*]").config("spark.sql.ansi.enabled", True).getOrCreate()
spark.sparkContext.setLogLevel("WARN")
rows = spark.range(3).select(F.udf(double, "long")("id").alias("n"))
rows.write.mode("overwrite").parquet(os.environ["JOBSITE_OUTPUT_DOUBLES"])
spark.stop()
"""
pytestmark = [pytest.mark.spark, pytest.mark.skipif(not shutil.which("java"), reason="needs Java")]


def test_an_ordinary_script_with_a_udf_runs_unchanged(job, host):
    host.repository("jobs.git").commit({"load.py": ORDINARY_SCRIPT, "helpers.py": "def double(n): return 2 * n"})
    source = GitSource(url=f"{host.url}/jobs.git", path="load.py")
    outcome = job(type="pyspark", git=source, engine=EngineSettings(kind="spark"), outputs=["doubles"], memory_mb=2048)
    assert outcome.error is None, outcome.log
    assert sorted(pyarrow.parquet.read_table(outcome.folder / "outputs/doubles")["n"].to_pylist()) == [0, 2, 4]
