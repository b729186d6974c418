import json
import subprocess
import sys

import pytest

AHEAD_THEN_A_RUN = r"""
import json, os, sys, psutil
from pathlib import Path
from pyspark.sql import functions as F
from transformations.engines import EngineSettings, open_session, start_ahead

scratch = Path(sys.argv[1])
settings = EngineSettings(kind="spark", driver_cores=2, conf={"spark.x.token": "a\\b é"})
start_ahead(settings, scratch)
[java] = psutil.Process().children()
found = {"files": os.listdir(scratch / "code"), "command": " ".join(java.cmdline())}

os.chdir(scratch / "code")
Path("data.csv").write_text("7")
(scratch / "helpers.py").write_text("import os\ndef seen(_): return os.environ['KEY'] + open('data.csv').read()")
os.environ.update(KEY="hush ", PYTHONPATH=str(scratch))
sys.path.append(str(scratch))
from helpers import seen

with open_session(settings.model_copy(update={"app_name": "Mine"}), scratch) as spark:
    context = spark.sparkContext
    found["same_java"] = psutil.Process().children() == [java]
    found["tables"] = spark.catalog.listTables()
    found["context"] = [context.appName, context.master, context.uiWebUrl]
    found["conf"] = [spark.conf.get(f"spark.{key}") for key in ("authenticate", "sql.session.timeZone", "x.token")]
    found["udf"] = spark.read.csv("data.csv").select("_c0", F.udf(seen)("_c0")).first()
    found["rdd"] = context.parallelize([1]).map(seen).collect()
    found["listed"] = dict(spark.sql("set").collect())["spark.executorEnv.KEY"]
print(json.dumps(found))
"""


@pytest.mark.spark
@pytest.mark.slowest
def test_a_run_takes_over_the_java_that_was_started_ahead_and_finds_nothing_of_the_warming(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", AHEAD_THEN_A_RUN, tmp_path], cwd=tmp_path)
    found = json.loads(printed)
    assert "spark.x.token" not in found.pop("command")
    assert found == {
        "files": [],
        "same_java": True,
        "tables": [],
        "context": ["Mine", "local[3]", None],
        "conf": ["true", "UTC", "a\\b é"],
        "udf": ["7", "hush 7"],
        "rdd": ["hush 7"],
        "listed": "*********(redacted)",
    }
