"""Whole runs on Apache Spark: on a real standalone cluster, and on the worker's own machine."""

import json
import re

import httpx
import psutil
import pytest

from tests.chromium import log_in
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


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, site):
    with SparkCluster(tmp_path_factory.mktemp("spark")) as running:
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.sql.shuffle.partitions": "2",
            "spark.driver.extraJavaOptions": QUICK_START,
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
    site.api.put(f"{live.path}/files/sales.csv", content=b"zip;amount\n01220;5,5\n94107;7,25\n01220;1,5\n")
    query = "select zip, sum(amount) as total from sales group by zip order by zip"
    stages = [
        {"name": "sales", "type": "read_file", "config": {"path": "sales.csv"}},
        {"name": "totals", "type": "sql", "inputs": ["sales"], "config": {"query": query}},
        {"name": "out", "type": "write_dataset", "inputs": ["totals"], "config": {"dataset": "totals"}},
    ]
    on_cluster(live, "totals", type="spark", stages=stages)
    run = live.succeed("totals")
    assert live.rows("totals") == [{"zip": "01220", "total": 7.0}, {"zip": "94107", "total": 7.25}]
    [app] = [app for app in cluster.state()["completedapps"] if app["name"] == f"totals (run {run['id']})"]
    assert (app["state"], app["memoryperexecutor"]) == ("FINISHED", 600)


def test_r7_cancelling_a_pyspark_job_in_mid_write_ends_everything_and_changes_nothing(live, site, cluster, page):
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


def test_what_the_embedded_engine_lacks_says_to_switch_engine(live):
    live.save("rdd", "def main(ctx): ctx.spark.sparkContext.parallelize([1])", "pyspark")
    assert "Apache Spark" in live.run("rdd")["error"]
