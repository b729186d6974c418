"""Each type of job, through the API, a real worker and a confined process."""

import json
import subprocess

import pytest

from tests.jobs_on_site import LiveProject

WRITE_NUMBERS = """
    import pandas as pd

    def main(ctx):
        pd.DataFrame({"n": range(ctx.params["count"])}).to_parquet(ctx.outputs["numbers"] / "part.parquet")
"""


@pytest.fixture
def numbers(live):
    live.save("numbers", WRITE_NUMBERS, params={"count": 3}, outputs=["numbers"])
    return live.succeed("numbers")


def test_a_python_job_writes_a_dataset_and_the_run_records_it(live, numbers):
    assert live.rows("numbers") == [{"n": 0}, {"n": 1}, {"n": 2}]
    assert [(write["dataset"], write["transaction"], write["rows"]) for write in numbers["writes"]] == [
        ("numbers", 1, 3)
    ]
    assert numbers["created_at"] <= numbers["started_at"] <= numbers["finished_at"]


@pytest.mark.essential
def test_a_script_gets_its_parameters_as_data_and_its_inputs_as_folders(live, numbers):
    code = """
        printf '%s\\n' "$JOBSITE_PARAM_NOTE"
        cp "$JOBSITE_INPUT_NUMBERS"/*.parquet "$JOBSITE_OUTPUT_THE_COPY"
    """
    live.save("copy", code, "script", params={"note": ""}, inputs=["numbers"], outputs=["the-copy"])
    note = "$(echo no); `echo no` '\" * \\"
    run = live.succeed("copy", params={"note": note})
    assert live.log(run["id"]) == note + "\n"
    assert live.rows("the-copy") == live.rows("numbers")
    assert [(read["dataset"], read["transaction"]) for read in run["reads"]] == [("numbers", 1)]


def test_an_ordinary_pyspark_script_runs_unchanged(live, numbers):
    code = """
        import os
        from pyspark.sql import SparkSession

        spark = SparkSession.builder.appName("sum").master("local[*]").getOrCreate()
        total = spark.read.parquet(os.environ["JOBSITE_INPUT_NUMBERS"]).selectExpr("sum(n) as total")
        total.write.mode("overwrite").parquet(os.environ["JOBSITE_OUTPUT_TOTAL"])
        spark.stop()
    """
    live.save("sum", code, "pyspark", inputs=["numbers"], outputs=["total"])
    live.succeed("sum")
    assert live.rows("total") == [{"total": 3}]


@pytest.mark.slowest
def test_a_spark_job_takes_a_parameter_as_one_literal(live, numbers):
    stages = [
        {"name": "all", "type": "read_dataset", "config": {"dataset": "numbers"}},
        {"name": "some", "type": "filter", "inputs": ["all"], "config": {"condition": "string(n) = string(${n})"}},
        {"name": "out", "type": "write_dataset", "inputs": ["some"], "config": {"dataset": "chosen"}},
    ]
    live.save("choose", type="spark", params={"n": 1}, stages=stages)
    live.succeed("choose")
    assert live.rows("chosen") == [{"n": 1}]
    live.succeed("choose", params={"n": "1) or (true"})
    assert live.rows("chosen") == []


def test_saving_a_spark_job_pins_every_fault_to_its_stage(live, numbers, site):
    stages = [
        {"name": "all", "type": "read_dataset", "config": {"dataset": "numbers"}},
        {"name": "some", "type": "filter", "inputs": ["all"], "config": {"condition": "nn > 1"}},
        {"name": "gone", "type": "read_dataset", "config": {"dataset": "numbrs"}},
    ]
    reply = site.api.put(f"{live.path}/jobs/choose", json={"type": "spark", "stages": stages})
    hints = {(error["stage"], error["field"]): error["hint"] for error in reply.json()["errors"]}
    assert reply.status_code == 422
    assert hints == {("some", "condition"): "Did you mean `n`?", ("gone", "dataset"): "Did you mean `numbers`?"}


@pytest.mark.essential
def test_files_as_people_save_them_reach_the_dataset_right(live, site):
    files = {"a.csv": "\ufeffaddrId,zip,delay,country\r\n1,01220,11,US\r\n2,94107,NA,NA\r\n3,10001,,DE\r\n",
             "b.csv": "addrId,qty\n1,5\n2,7\n3,9\n"}  # fmt: skip
    for name, text in files.items():
        site.api.put(f"{live.path}/files/{name}", content=text.encode()).raise_for_status()
    query = "select zip, qty, delay, country from a join b using (addrId) order by addrId"
    stages = [
        *({"name": name, "type": "read_file", "config": {"path": f"{name}.csv"}} for name in "ab"),
        {"name": "both", "type": "sql", "inputs": ["a", "b"], "config": {"query": query}},
        {"name": "out", "type": "write_dataset", "inputs": ["both"], "config": {"dataset": "joined"}},
    ]
    live.save("join", type="spark", stages=stages)
    live.succeed("join")
    assert [tuple(row.values()) for row in live.rows("joined")] == [
        ("01220", 5, 11, "US"),
        ("94107", 7, None, "NA"),
        ("10001", 9, None, "DE"),
    ]


def test_a_run_from_git_records_its_commit(start_site, tmp_path):
    (tmp_path / "job.sh").write_text("echo from git > note; cat note")
    git = ["git", "-C", str(tmp_path), "-c", "user.name=editor", "-c", "user.email=editor@example.com"]
    for command in (["init", "-b", "trunk"], ["add", "."], ["commit", "-m", "Add the job"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    live = LiveProject(start_site(slots=1, env={"JOBSITE_LOCAL_GIT_FOLDERS": tmp_path}))
    live.save("from-git", type="script", git={"url": str(tmp_path), "ref": "trunk", "path": "job.sh"})
    run = live.succeed("from-git")
    assert run["commit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert live.log(run["id"]).endswith("from git\n")


@pytest.mark.essential
def test_each_attempt_has_its_own_log(live):
    live.save("flaky", "echo $$; exit 3", "script", retries=1, retry_delay_seconds=0)
    run = live.run("flaky")
    assert (run["status"], run["attempt"], run["error"]) == ("failed", 2, "Exited with code 3")
    logs = [live.log(run["id"], attempt=number) for number in (1, 2)]
    assert [attempt["log_tail"].strip() for attempt in run["attempts"]] == [log.strip() for log in logs]
    assert live.log(run["id"]) == logs[1] and logs[0].count("\n") == 1


def test_resources_set_the_cores_of_the_process(live):
    code = "import os, json; print(json.dumps(len(os.sched_getaffinity(0))))"
    live.save("cores", code, resources={"driver": {"cores": 1}})
    assert json.loads(live.log(live.succeed("cores")["id"])) == 1


def test_stages_with_a_parameter_validate_alone_but_not_beside_parameters_that_lack_it(live):
    stages = [{"name": "one", "type": "sql", "config": {"query": "select 5 > ${minutes} as late"}}]
    alone = live.call("POST", "/pipelines/validate", {"stages": stages})
    assert (alone["errors"], alone["schemas"]) == ([], {"one": [{"name": "late", "type": "boolean"}]})
    [error] = live.call("POST", "/pipelines/validate", {"stages": stages, "params": {}})["errors"]
    assert error["message"] == "No parameter `minutes`."
