import subprocess
import sys
from datetime import UTC, datetime

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from uv import find_uv_bin

from jobsite.core.launcher import Launch, Launcher
from tests.running_site import is_gone
from tests.transformations.pipelines.documents import places, read, stage, write
from tests.transformations.pipelines.processes import ROOT, finish, start
from transformations.engines import EngineSettings
from transformations.pipelines.protocol import (
    PRELOAD,
    RUN,
    VALIDATE,
    DatasetSupply,
    RunReport,
    RunRequest,
    Supplies,
    ValidateRequest,
    Validation,
)

SPARK = EngineSettings(kind="spark")
WAITER = """
from transformations.pipelines.fields import Config
from transformations.pipelines.stage import Transform

class Wait(Transform[Config]):
    type_name = label = "wait"

    def transform(self, context):
        if context.computing:
            print("waiting", flush=True)
            context.spark.sql("select max(hash(id)) from range(1000000000000000)").collect()
        return context.input

    def on_run_finish(self, succeeded, context):
        print("finished", succeeded)
"""


def request_for(folder, *stages, **options):
    outputs = {name: folder / name for name in ("out", "bad")}
    for output in outputs.values():
        output.mkdir()
    return RunRequest(stages=list(stages), logical_time=datetime.now(UTC), outputs=outputs, scratch=folder, **options)


def add_plugin(folder, name, target):
    information = folder / "plugin-1.dist-info"
    information.mkdir()
    (information / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (information / "entry_points.txt").write_text(f"[jobsite.stages]\n{name} = {target}\n")


@pytest.mark.packaging
@pytest.mark.spark
def test_the_example_package_once_installed_adds_a_stage_that_runs(tmp_path):
    install = [find_uv_bin(), "pip", "install", "-q", "-p", sys.executable, "--target", tmp_path / "site"]
    subprocess.run([*install, ROOT / "examples/mask-stage"], check=True)
    cards = stage("cards", "sql", query="select * from values ('4111111111111111'), ('12') as t(card)")
    stages = [cards, stage("hide", "mask", "cards", column="card"), write("hide"), write("hide.errors", "bad")]
    log, result = finish(start(RUN, request_for(tmp_path, *stages, engine=SPARK), path=[tmp_path / "site"]))
    assert RunReport.model_validate(result).error is None
    assert pq.read_table(tmp_path / "out").to_pylist() == [{"card": "****1111"}]
    assert log[:3] == ["hide: rejected 1 row", "out: wrote 1 row", "bad: wrote 1 row"]


@pytest.mark.long
def test_a_plugin_that_does_not_load_is_a_fault_of_only_the_stages_that_use_it(tmp_path):
    add_plugin(tmp_path, "broken", "no_such_module:Stage")
    request = ValidateRequest(stages=[stage("a", "broken"), stage("b", "sql", query="select 1 as n")])
    result = Validation.model_validate(finish(start(VALIDATE, request, path=[tmp_path]))[1])
    assert (places(result.errors), list(result.schemas)) == ([("a", "type")], ["b"])
    assert "no_such_module" in result.errors[0].message


@pytest.mark.long
@pytest.mark.parametrize("engine", ["sail", pytest.param("spark", marks=pytest.mark.spark)])
def test_a_cancel_during_a_query_finishes_the_stages_and_ends_the_engine(tmp_path, engine):
    add_plugin(tmp_path, "wait", "waiter:Wait")
    (tmp_path / "waiter.py").write_text(WAITER)
    # A plugin runs on Apache Spark alone, so on Sail the long query is a stage's own.
    pq.write_table(pa.table({"n": range(3_000_000)}), tmp_path / "n.parquet")
    slow = stage("w", "sql", "t", query=f"select {'md5(' * 20}cast(n as string){')' * 20} as hash from t")
    last = [stage("w", "wait", "t")] if engine == "spark" else [slow, write("w", "bad")]
    stages = [read(), write("t"), *last]
    request = request_for(
        tmp_path,
        *stages,
        engine=EngineSettings(kind=engine),
        supplies=Supplies(datasets={"t": DatasetSupply(folder=tmp_path)}),
    )
    process = start(RUN, request, path=[tmp_path])
    assert ("waiting\n" if engine == "spark" else "t: read 3,000,000 rows\n") in iter(process.stdout.readline, "")
    own = psutil.Process(process.pid)
    children = own.children(recursive=True)

    def cpu_seconds():
        return sum(each.cpu_times().user for each in [own, *children])

    busy = cpu_seconds() + 0.5
    while cpu_seconds() < busy:  # until the query is well under way
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.05)
    process.terminate()
    log, result = finish(process)
    assert (log, result["error"]["message"]) == (["finished False"] * (engine == "spark"), "The run was cancelled.")
    assert not list((tmp_path / "out").iterdir())
    assert not [child for child in children if not is_gone(child)]


@pytest.mark.long
def test_a_pipeline_runs_in_a_confined_process_forked_after_the_preload(tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    payload = request_for(work, stage("one", "sql", query="select 1 as n"), write("one")).model_dump(mode="json")
    launcher = Launcher(tmp_path / "launcher")
    try:
        exit = launcher.call(Launch(cwd=work, entry=RUN, payload=payload, preload=PRELOAD, write=[work]), timeout=200)
    finally:
        launcher.shutdown()
    assert exit.ok, exit.tail
    assert pq.read_table(work / "out").to_pylist() == [{"n": 1}]


@pytest.mark.long
def test_a_join_too_large_for_sails_memory_is_left_to_apache_spark(tmp_path):
    pq.write_table(pa.table({"id": range(2_500_000)}), tmp_path / "ids.parquet")
    rows = stage("rows", "sql", "t", query="select id, md5(cast(id as string)) as text from t")
    join = stage("j", "sql", "rows", query="select count_if(a.text = b.text) n from rows a join rows b using (id)")
    options = {
        "engine": EngineSettings(driver_memory_mb=250, executor_memory_mb=250),
        "supplies": Supplies(datasets={"t": DatasetSupply(folder=tmp_path)}),
    }
    _, result = finish(start(RUN, request_for(tmp_path, read(), rows, join, write("j"), **options)))
    assert result["needs_spark"] == "Sail ran out of memory" and not list((tmp_path / "out").iterdir())
