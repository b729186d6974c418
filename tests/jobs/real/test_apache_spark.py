"""Whole runs on a real standalone Apache Spark cluster, and the start of one on YARN."""

import json
import re
import socket
import zipfile
from pathlib import Path

import httpx
import psutil
import pytest

from tests.chromium import log_in
from tests.git_host import git_host
from tests.running_site import is_gone
from tests.spark_cluster import SparkCluster

pytestmark = pytest.mark.spark

RESOURCES = {"driver": {"cores": 1, "memory_mb": 1500}, "executor": {"cores": 1, "memory_mb": 600, "instances": 2}}
QUICK_START = "-XX:TieredStopAtLevel=1"
# One partition is written, and the other then hangs in a Python worker.
HANG_IN_MID_WRITE = """
    import json, os, time
    from pyspark.sql import functions as F

    def main(ctx):
        out = str(ctx.outputs["totals"])

        @F.udf("long")
        def slowly(n):
            if n == 1:
                open(out + "/../hanging", "w").write(str(os.getpid()))
                time.sleep(600)
            return n

        context = ctx.spark.sparkContext
        print(json.dumps({"squares": context.parallelize(range(4), 2).map(lambda n: n * n).sum(), "pid": os.getpid()}))
        ctx.spark.range(0, 2, 1, 2).select(slowly("id").alias("n")).write.mode("overwrite").parquet(out)
"""
REPOSITORY = {
    "rates/__init__.py": "",
    "rates/today.txt": "3",
    "etl/helpers.py": """
import importlib.util, os, sys
import native, rates

def look(_):
    rate = open(os.path.join(rates.__path__[0], "today.txt")).read()
    places = [os.path.realpath(file) for file in (__file__, rates.__file__, native.compiled.__file__)]
    return [rate, sys.executable, str(importlib.util.find_spec("transformations")), *places]

def refuse(n):
    raise ValueError(f"no rate for {n}")
""",
    "etl/load.py": """
import json
from pyspark.sql import SparkSession, functions as F
from helpers import look, refuse

spark = SparkSession.builder.getOrCreate()
print(json.dumps({"seen": spark.range(1).select(F.udf(look, "array<string>")("id")).first()[0]}))
spark.range(7, 8).select(F.udf(refuse)("id")).collect()
""",
}
DOUBLE = """
from pyspark.sql import functions as F
def twice(n): return 2 * n
def transform(df): return df.withColumn("n", F.udf(twice, "long")("n"))
"""
YARN_SITE = """<configuration>
    <property><name>yarn.resourcemanager.hostname</name><value>127.0.0.1</value></property>
    <property><name>yarn.resourcemanager.address</name><value>127.0.0.1:{}</value></property>
</configuration>"""
ON_LOOPBACK = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": QUICK_START,
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, site):
    with SparkCluster(tmp_path_factory.mktemp("spark")) as running:
        settings = ON_LOOPBACK | {
            "spark.pyspark.python": str(running.python),
            "spark.task.maxFailures": "1",
            "spark.sql.shuffle.partitions": "2",
            "spark.executor.extraJavaOptions": QUICK_START,
        }
        pool = {"all_projects": True, "spark_master": running.url, "spark_settings": settings}
        site.api.put("/node-pools/cluster", json=pool).raise_for_status()
        worker = site.start_part("worker", "--pool", "cluster", "--slots", "1", env={"SPARK_LOCAL_IP": "127.0.0.1"})
        yield running
        worker.terminate()
        worker.wait()


def on_cluster(live, name, code=None, **document):
    live.save(name, code, engine="spark", node_pool="cluster", resources=RESOURCES, **document)


def test_a_spark_job_runs_on_the_cluster_with_its_executor_values(live, site, cluster):
    sales = b"zip;amount;more\n01220;5,5;[1]\n94107;7,25;[2]\n01220;1,5;[3]\n"
    site.api.put(f"{live.path}/files/sales.csv", content=sales)
    flatten = {"column": "more", "fields": [{"path": "[0]", "name": "n", "type": "int"}]}
    query = "select zip, sum(amount) as total, sum(n) as n from doubled group by zip order by zip"
    stages = [
        {"name": "sales", "type": "read_file", "config": {"path": "sales.csv"}},
        {"name": "flat", "type": "flatten_json", "inputs": ["sales"], "config": flatten},
        {"name": "doubled", "type": "python", "inputs": ["flat"], "config": {"code": DOUBLE}},
        {"name": "totals", "type": "sql", "inputs": ["doubled"], "config": {"query": query}},
        {"name": "out", "type": "write_dataset", "inputs": ["totals"], "config": {"dataset": "totals"}},
    ]
    on_cluster(live, "totals", type="spark", stages=stages)
    run = live.succeed("totals")
    assert live.rows("totals") == [{"zip": "01220", "total": 7.0, "n": 8}, {"zip": "94107", "total": 7.25, "n": 4}]
    [app] = [app for app in cluster.state()["completedapps"] if app["name"] == f"totals (run {run['id']})"]
    assert (app["state"], app["memoryperexecutor"]) == ("FINISHED", 600)


def write_native_wheel(folder):
    compiled, info = Path(psutil._psplatform.cext.__file__), "native-1.dist-info"
    with zipfile.ZipFile(folder / "native-1-py3-none-any.whl", "w") as wheel:
        wheel.write(compiled, f"native/{compiled.name}")
        wheel.writestr("native/__init__.py", f"from . import {compiled.name.partition('.')[0]} as compiled")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: native\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return Path(wheel.filename).name


def test_executors_get_a_jobs_modules_and_requirements_and_a_udfs_error_keeps_its_cause(live, cluster, tmp_path):
    with git_host(tmp_path / "served") as host:
        host.repository("etl.git").commit(REPOSITORY)
        source = {"url": f"{host.url}/etl.git", "path": "etl/load.py"}
        wheel = f"native @ {host.url}/{write_native_wheel(host.folder)}"
        on_cluster(live, "load", type="pyspark", git=source, requirements=[wheel])
        run = live.run("load")
    log = live.log(run["id"])
    assert run["error"].endswith("ValueError: no rate for 7") and "ValueError: no rate for 7" in log, log
    rate, python, jobsite, *places = json.loads(re.search(r'\{"seen.*', log)[0])["seen"]
    assert (rate, python, jobsite) == ("3", str(cluster.python), "None")
    assert all(Path(place).is_relative_to(cluster.folder) for place in places), places


def test_only_a_run_on_yarn_gets_the_workers_hadoop_folder_and_calls_its_resource_manager(live, site, tmp_path):
    pool = {"all_projects": True, "spark_master": "yarn", "spark_settings": ON_LOOPBACK}
    site.api.put("/node-pools/yarn", json=pool).raise_for_status()
    # Should the file not arrive, the job ends before Spark can try its default address.
    code = """
        import os
        from pyspark.sql import SparkSession
        open(os.environ["HADOOP_CONF_DIR"] + "/yarn-site.xml")
        SparkSession.builder.getOrCreate()
    """
    live.save("on-yarn", code, "pyspark", engine="spark", node_pool="yarn")
    peek = f"import os; print(os.environ.get('HADOOP_CONF_DIR')); open('{tmp_path}/yarn-site.xml')"
    live.save("elsewhere", peek, node_pool="yarn")
    with socket.create_server(("127.0.0.1", 0)) as manager:
        (tmp_path / "yarn-site.xml").write_text(YARN_SITE.format(manager.getsockname()[1]))
        variables = {"HADOOP_CONF_DIR": str(tmp_path), "SPARK_LOCAL_IP": "127.0.0.1"}
        worker = site.start_part("worker", "--pool", "yarn", "--slots", "1", env=variables)
        try:
            run = live.run("elsewhere")
            assert "yarn-site.xml" in run["error"] and "None" in live.log(run["id"]).splitlines()
            run_id = live.start("on-yarn")
            manager.settimeout(180)
            with manager.accept()[0] as caller:
                assert caller.recv(4) == b"hrpc"
                live.cancel(run_id)
                site.wait_for_run(run_id)
        finally:
            worker.terminate()
            worker.wait()


def test_cancelling_a_pyspark_job_in_mid_write_ends_everything_and_changes_nothing(live, site, cluster, page):
    before = (
        "import pandas as pd\ndef main(ctx): pd.DataFrame({'n': [7]}).to_parquet(ctx.outputs['totals'] / 'a.parquet')"
    )
    live.save("totals", before, outputs=["totals"])
    live.succeed("totals")
    on_cluster(live, "totals", HANG_IN_MID_WRITE, type="pyspark", outputs=["totals"])
    run_id = live.start("totals")

    def hanging():
        assert live.get(run_id)["finished_at"] is None, live.log(run_id)
        return next(filter(None, (file.read_text() for file in site.home.glob("data/work/*/outputs/hanging"))), None)

    python_worker = psutil.Process(int(site.wait_for(hanging, 240)))
    printed = json.loads(re.search(r"\{.*\}", live.log(run_id))[0])
    driver = psutil.Process(printed["pid"])
    processes = [driver, *driver.children(recursive=True), *cluster.executors()]
    [app] = cluster.state()["activeapps"]
    assert (printed["squares"], app["cores"], app["memoryperexecutor"]) == (14, 2, 600)
    assert python_worker in cluster.executors() and "java" in [child.name() for child in driver.children()]

    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}/runs/{run_id}")
    ui = page.get_by_role("link", name="Spark UI").get_attribute("href")
    assert httpx.get(f"{ui}/api/v1/applications", trust_env=False, timeout=60).json()[0]["id"] == app["id"]

    live.cancel(run_id)
    assert site.wait_for_run(run_id)["status"] == "cancelled" and is_gone(driver)
    site.wait_for(lambda: not cluster.state()["activeapps"] and all(map(is_gone, processes)))
    assert live.rows("totals") == [{"n": 7}]


def test_on_a_cluster_only_admins_code_runs_until_the_pool_is_trusted(live, site, cluster):
    author = f"author-{live.name}"
    site.api.put(f"/users/{author}", json={"password": "long enough"}).raise_for_status()
    live.call("PUT", f"/members/{author}", {"role": "editor"})
    as_author = {"Authorization": f"Bearer {site.command('token', author, check=True).stdout.strip()}"}
    document = {"type": "pyspark", "code": "pass", "engine": "spark", "node_pool": "cluster"}
    site.api.put(f"{live.path}/jobs/theirs", json=document, headers=as_author).raise_for_status()
    assert "mark the pool as trusted" in live.run("theirs")["error"]
