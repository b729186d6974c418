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
NEEDS_JAVA = [pytest.mark.spark, pytest.mark.skipif(not shutil.which("java"), reason="needs Java")]


@pytest.mark.parametrize("kind", ["embedded", pytest.param("spark", marks=NEEDS_JAVA)])
def test_an_ordinary_script_with_a_udf_runs_unchanged(job, host, kind):
    host.repository("jobs.git").commit({"load.py": ORDINARY_SCRIPT, "helpers.py": "def double(n): return 2 * n"})
    source = GitSource(url=f"{host.url}/jobs.git", path="load.py")
    outcome = job(type="pyspark", git=source, engine=EngineSettings(kind=kind), outputs=["doubles"], memory_mb=2048)
    assert outcome.error is None, outcome.log
    assert sorted(pyarrow.parquet.read_table(outcome.folder / "outputs/doubles")["n"].to_pylist()) == [0, 2, 4]


def test_main_gets_a_session(job):
    code = "def main(ctx): print(ctx.spark.sql('select 1 + 1').first()[0])"
    assert job(code, type="pyspark", engine=EngineSettings()).last_line == "2"


@pytest.mark.parametrize("use", ["ctx.spark.sparkContext.master", "ctx.spark.range(1).rdd", "pyspark.SparkContext()"])
def test_what_the_embedded_engine_lacks_says_to_switch(job, use):
    outcome = job(f"import pyspark\ndef main(ctx): {use}", type="pyspark", engine=EngineSettings())
    assert outcome.error.endswith("Switch the job's engine to Apache Spark.")
