"""Scripts as they are written for Apache Spark, confined and with default settings. Each test starts one Java."""

import json
from pathlib import Path

import pyarrow.parquet
import pytest

from jobs.runtime.code import GitSource
from transformations.engines import EngineSettings

pytestmark = pytest.mark.spark

KNOWN_CASES = Path(__file__).parents[4] / "shared/engines"
HELPERS = """
import os
def double(n): return int(os.environ["JOBSITE_PARAM_FACTOR"]) * n
def secret(_): return os.environ["KEY"][::-1] + open("data.csv").read()
"""
ORDINARY_SCRIPT = """
import json, os
import pandas as pd, pyarrow.compute as pc
from pyspark import SparkConf, SparkContext
from pyspark.ml.linalg import Vectors
from pyspark.ml.regression import LinearRegression
from pyspark.sql import SparkSession, functions as F
from helpers import double, secret

found = {}
sc = SparkContext(conf=SparkConf().setAppName("Own").set("spark.default.parallelism", "3"))
count, shared = sc.accumulator(0), sc.broadcast(10)
sc.setCheckpointDir("checkpoints")
numbers = sc.parallelize(range(4)).map(lambda n: n + shared.value)
numbers.checkpoint()
numbers.foreach(count.add)
found["rdd"] = [sc.appName, numbers.getNumPartitions(), count.value, numbers.isCheckpointed()]
found["worker"] = sc.textFile("data.csv").map(secret).first()
assert SparkContext.getOrCreate() is sc
sc.stop()

spark = SparkSession.builder.master("local[1]").config("spark.sql.ansi.enabled", False).getOrCreate()
found["own settings"] = [spark.sparkContext.master, spark.sql("select 1 / 0").first()[0]]

@F.pandas_udf("long")
def plus_one(n: pd.Series) -> pd.Series: return n + 1

rows = spark.range(3).select(F.udf(double, "long")("id").alias("n"))
rows.write.mode("overwrite").parquet(os.environ["JOBSITE_OUTPUT_DOUBLES"])
rows.write.saveAsTable("doubles")
stream = spark.readStream.table("doubles").select(plus_one("n"), F.arrow_udf(lambda n: pc.negate(n), "long")("n"))
stream.toDF("a", "b").writeStream.option("checkpointLocation", "stream").trigger(availableNow=True).toTable(
    "streamed"
).awaitTermination()
found["streamed"] = sorted(spark.table("streamed").collect())
points = spark.createDataFrame([(Vectors.dense(n), 3.0 * n) for n in range(4)], ["features", "label"])
found["slope"] = round(LinearRegression().fit(points).coefficients[0], 6)
spark.stop()
print(json.dumps(found))
"""
FAILING_IN_A_WORKER = """
from pyspark.sql import functions as F

ONE = F.lit(1)

def refuse(n):
    raise ValueError(f"no rate for {n}")

def main(ctx):
    rows = ctx.spark.range(1).select(ONE.alias("n"))
    rows.%s.collect()
"""
ANSWERING = """
import json
from pyspark.sql import SparkSession, functions as F

def main(ctx):
    ctx.spark.sql(ctx.params["table"]).coalesce(1).write.parquet("t")
    t = ctx.spark.read.parquet("t")
    t.createTempView("t")
    answers = {}
    for case in ctx.params["cases"]:
        if case.startswith("t."):
            answers[case] = eval(case, {"t": t, "F": F}).collect()
        else:
            answers[case] = [row[1] for row in ctx.spark.sql(f"select id, {case} from t order by id").collect()]
    print(json.dumps(answers, default=lambda value: float(value) if hasattr(value, "as_tuple") else str(value)))
"""


@pytest.fixture
def pyspark_job(job):
    return lambda code="", **more: job(
        code, type="pyspark", engine=EngineSettings(kind="spark"), memory_mb=2048, **more
    )


def test_a_master_that_a_script_names_for_its_session_has_no_effect(pyspark_job):
    code = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[7]").config("spark.sql.ansi.enabled", False).getOrCreate()
print(spark.sparkContext.master, spark.sql("select 1 / 0").first()[0])
"""
    assert pyspark_job(code).last_line == "local[2] None"


def test_an_ordinary_script_runs_unchanged(pyspark_job, host):
    host.repository("jobs.git").commit({"load.py": ORDINARY_SCRIPT, "helpers.py": HELPERS, "data.csv": "7"})
    source = GitSource(url=f"{host.url}/jobs.git", path="load.py")
    outcome = pyspark_job(git=source, outputs=["doubles"], params={"factor": 2}, secrets={"KEY": "desserts"})
    assert json.loads(outcome.last_line) == {
        "rdd": ["Own", 3, 46, True],
        "worker": "stressed7",
        "own settings": ["local[1]", None],
        "streamed": [[1, 0], [3, -2], [5, -4]],
        "slope": 3,
    }
    assert sorted(pyarrow.parquet.read_table(outcome.folder / "outputs/doubles")["n"].to_pylist()) == [0, 2, 4]


@pytest.mark.parametrize("use", ["select(F.udf(refuse)('n'))", "rdd.map(lambda row: refuse(row.n))"])
def test_an_error_in_a_worker_is_the_runs_error(pyspark_job, use):
    outcome = pyspark_job(FAILING_IN_A_WORKER % use)
    assert outcome.error == "ValueError: no rate for 1", outcome.log
    assert "line 7, in refuse" in outcome.log and "ValueError: no rate for 1" in outcome.log


@pytest.mark.skipif(not KNOWN_CASES.is_dir(), reason="needs the cases in ../shared/engines")
def test_what_sail_gets_wrong_has_sparks_answer(pyspark_job):
    lines = (KNOWN_CASES / "differences.jsonl").read_text().splitlines()
    expected = {known["case"]: known["spark"] for known in map(json.loads, lines)}
    outcome = pyspark_job(ANSWERING, params={"table": (KNOWN_CASES / "table.sql").read_text(), "cases": [*expected]})
    answers = json.loads(outcome.last_line, parse_float=lambda text: float(f"{float(text):.12g}"))

    def comparable(results):
        return {case: sorted(rows, key=repr) if case.startswith("t.") else rows for case, rows in results.items()}

    assert expected and comparable(answers) == comparable(expected)
