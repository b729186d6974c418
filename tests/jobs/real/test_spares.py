"""Apache Spark started ahead of need. Each start of Java takes seconds, so one test goes a long way."""

import json
import os
import signal

import psutil
import pytest

from tests.git_host import Repository
from tests.jobs_on_site import LiveProject
from tests.running_site import is_gone

SCRIPT = """
import json, os, subprocess, psutil
from pyspark.sql import SparkSession

facts = {
    "java": [child.pid for child in psutil.Process().children()],
    "found": sorted(os.listdir()) + [name for name in os.listdir(os.environ["TMPDIR"]) if name == "left"],
    "commit": subprocess.check_output(["git", "log", "-1", "--format=%H"], text=True).strip(),
    "key": os.environ["KEY"],
}
print("facts", json.dumps(facts))
for folder in (".", os.environ["TMPDIR"]):
    open(f"{folder}/left", "w").close()
if os.environ["JOBSITE_PARAM_WORK"] == "yes":
    spark = SparkSession.builder.getOrCreate()
    names = spark.read.csv("names.csv", "n long, name string")
    rows = spark.read.parquet(os.environ["JOBSITE_INPUT_NUMBERS"]).join(names, "n")
    rows.write.parquet(os.environ["JOBSITE_OUTPUT_NAMED"], "overwrite")
"""
NUMBERS = (
    "import pandas\ndef main(ctx): pandas.DataFrame({'n': [1, 2]}).to_parquet(ctx.outputs['numbers'] / 'a.parquet')"
)


def workspaces(site):
    return [folder.name for folder in (site.home / "data/work").iterdir()]


def spares(site):
    return [socket.name.split("-")[2] for socket in (site.home / "standby/spares").glob("*-*")]


def java_of_spare(site):
    def find():
        for process in psutil.process_iter(["cmdline"]):
            words = process.info["cmdline"] or [""]
            is_java = words[0].endswith("java") and "org.apache.spark.launcher.Main" not in words
            if is_java and name in " ".join(words):
                return process
        return None

    [name] = spares(site)
    return site.wait_for(find)


def facts_of(live, run):
    return json.loads(live.log(run["id"]).partition("facts ")[2].partition("\n")[0])


@pytest.mark.slowest
def test_a_spark_run_leaves_a_spare_for_the_next(start_site, tmp_path):
    settings = {"JOBSITE_LOCAL_GIT_FOLDERS": tmp_path, "JOBSITE_WORKER_MEMORY_MB": 3500}
    site = start_site(slots=2, env=settings | {"JOBSITE_SWEEP_GRACE_SECONDS": 0})
    live, repository = LiveProject(site), Repository(tmp_path / "code")
    commit = repository.commit({"job.py": SCRIPT, "names.csv": "2,two\n"})
    live.call("PUT", "/secrets/KEY", {"value": "a secret value"})
    live.save("numbers", NUMBERS, outputs=["numbers"])
    run = live.succeed("numbers")
    assert (run["engine_used"], run["engine_reason"]) == (None, None)
    assert not (site.home / "standby").exists()

    source = {"url": str(repository.folder), "path": "job.py"}
    ports = {"inputs": ["numbers"], "outputs": ["named"]}
    live.save("named", type="pyspark", git=source, secrets=["KEY"], params={"work": "no"}, **ports)
    cold = live.succeed("named")
    assert (cold["engine_used"], cold["engine_reason"]) == ("spark", "PySpark code always runs on Apache Spark")

    # Neither a sweep nor a run that fits beside it ends it.
    java = java_of_spare(site)
    site.command("manage", "retention", check=True)
    live.succeed("numbers")
    site.wait_for(lambda: workspaces(site) == spares(site))

    warm = live.succeed("named", params={"work": "yes"})
    found = [".git", "job.py", "names.csv"]
    assert facts_of(live, warm) == {"java": [java.pid], "found": found, "commit": commit, "key": "***"}
    assert facts_of(live, cold)["found"] == found
    assert live.rows("named") == [{"n": 2, "name": "two"}]
    assert is_gone(java)

    # One that has died costs only time.
    java = java_of_spare(site)
    java.kill()
    assert facts_of(live, live.succeed("named"))["java"] not in ([], [java.pid])

    # It gives way to a run that needs its memory.
    java = java_of_spare(site)
    live.save("large", "pass", resources={"driver": {"memory_mb": 2000}})
    live.succeed("large")
    assert is_gone(java) and not spares(site)
    site.wait_for(lambda: not workspaces(site))

    live.succeed("named")
    java = java_of_spare(site)
    os.kill(site.processes()["worker"], signal.SIGKILL)
    site.wait_for(lambda: is_gone(java) and not spares(site) and not workspaces(site))
