"""Going on from a position or starting over, with the test playing the job's process."""

import random
from collections import Counter
from datetime import timedelta
from importlib import import_module

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.apps import apps
from django.utils import timezone

from jobs.definitions.documents import Workflow
from jobs.definitions.models import Job, Version
from jobs.definitions.wiring import wiring_of
from jobs.execution.supplies import gather
from jobs.runs.fed_sinks import ReadSource, earlier_names
from jobs.runs.models import Position, Run
from jobs.runs.outcome import Output
from jobs.runs.positions import loss_ahead, reset_position
from jobs.runs.resumptions import Resumption
from jobs.workspaces.folders import Workspace
from jobsite.core.access.resources import load
from jobsite.core.faults import Conflict, Invalid
from transformations.datasets.commits import commit_output, roll_back, stage_output
from transformations.datasets.contents import row_objects
from transformations.datasets.models import Dataset
from transformations.datasets.snapshots import newest, view_of

NEW = {"dataset": "raw", "incremental": True}


def stage(name, type, *inputs, **config):
    return {"name": name, "type": type, "inputs": list(inputs), "config": config}


def wired(*stages):
    return wiring_of(Workflow(type="spark", stages=list(stages)))


class Copier:
    """A job that appends the new rows of `raw` to each of its outputs."""

    def __init__(self, desk, folder):
        self.desk, self.folder = desk, folder
        Dataset.objects.create(project=desk.project, name="raw")
        self.save("out")

    def save(self, *outputs, **input):
        self.outputs = outputs
        ports = [{"dataset": name, "mode": "append"} for name in outputs]
        self.job = self.desk.save("copy", inputs=[NEW | input], outputs=ports)

    def dataset(self, name):
        return load(Dataset, self.desk.user, self.desk.project.name, name)

    def staged(self, name, rows):
        pq.write_table(pa.table({"n": pa.array(rows, pa.int64())}), self.folder / "rows.parquet")
        return stage_output(self.dataset(name), self.folder)

    def write(self, rows, mode="append", name="raw"):
        commit_output(self.staged(name, rows), branch="main", mode=mode, partition_key="", started_at=timezone.now())

    def roll_back(self, name, position):
        roll_back(self.desk.user, self.dataset(name), "main", position)

    def rows(self, name="out"):
        return sorted(row["n"] for row in row_objects(view_of(self.dataset(name), "main"), 0, 1000))

    def run(self, confirmed=False):
        """Why it was refused, or nothing."""
        run = Run(job=self.job, project=self.job.project, version=self.job.head(), confirmed=confirmed)
        wiring = wiring_of(run.version.workflow)
        if not confirmed and (losses := loss_ahead(run, wiring)):
            with Workspace.named("refused") as workspace, pytest.raises(Conflict, match="confirm"):
                gather(run, wiring, workspace)
            return losses
        attempt = self.desk.claim(self.desk.start(self.job, **({"confirm": True} if confirmed else {})))
        with attempt.workspace as workspace:
            supplies = gather(attempt.run, wiring, workspace)
            rows = [n for file in supplies.inputs["raw"].folder.iterdir() for n in pq.read_table(file)["n"].to_pylist()]
        outputs = [
            Output(self.dataset(each.name), self.staged(each.name, rows), "append", "", supplies.replaces(each))
            for each in wiring.writes
        ]
        assert self.desk.end(attempt, outputs=outputs, position=supplies.new_position({}))
        return ""

    def reset(self, confirm=False):
        reset_position(load(Job, self.desk.user, self.desk.project.name, "copy"), "main", confirm)


@pytest.fixture
def copier(desk, tmp_path):
    copier = Copier(desk, tmp_path)
    copier.write([1])
    copier.run()
    return copier


def test_a_replaced_input_asks_unless_it_is_followed(copier):
    copier.write([2], "snapshot")
    assert "`raw` has not only gained rows" in copier.run()
    copier.save("out", when_changed="start_over")
    assert (copier.run(), copier.rows()) == ("", [2])


def test_a_rollback_of_the_input_asks_only_if_it_took_delivered_rows(copier):
    copier.write([2])
    copier.roll_back("raw", 1)
    copier.write([3])
    assert (copier.run(), copier.rows()) == ("", [1, 3])
    copier.roll_back("raw", 1)
    assert "`raw` has not only gained rows" in copier.run()


def test_code_starts_over_for_a_new_output_where_nothing_is_lost(copier):
    copier.write([2])
    copier.save("out", "second")
    assert (copier.run(), copier.rows(), copier.rows("second")) == ("", [1, 2], [1, 2])


def test_rows_that_came_in_another_way_are_neither_doubled_nor_dropped_unasked(copier):
    copier.write([1, 7], "snapshot", "out")
    assert "written in another way" in copier.run()


def test_a_reset_asks_once_and_only_for_the_datasets_that_it_named(copier):
    with pytest.raises(Conflict, match="replaces the rows of `out`"):
        copier.reset()
    copier.reset(confirm=True)
    Dataset.objects.create(project=copier.desk.project, name="history")
    copier.write([9], name="history")
    copier.save("history")
    assert "replaces the rows of `history`" in copier.run()
    copier.save("out")
    assert (copier.run(), copier.rows()) == ("", [1])


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_whatever_happens_a_success_is_complete_and_drops_nothing_unconfirmed(copier, seed):
    chance = random.Random(seed)
    for number in range(10, 22):
        step = chance.choice(["append", "append", "snapshot", "outputs", "roll back"])
        if step == "outputs":
            copier.save(*chance.sample(["out", "second", "third"], chance.randint(1, 2)))
        elif step != "roll back":
            copier.write([number], step)
        elif head := newest(copier.dataset(name := chance.choice(["raw", *copier.outputs])), "main"):
            copier.roll_back(name, chance.randint(1, head.position))
        before, confirmed = {name: Counter(copier.rows(name)) for name in copier.outputs}, chance.random() < 0.3
        if not copier.run(confirmed):
            for name in copier.outputs:
                assert copier.rows(name) == copier.rows("raw")
                assert confirmed or before[name] <= Counter(copier.rows(name))


def test_sources_of_one_place_are_told_apart_by_their_settings_and_then_their_names():
    def sources(**details):
        return {name: ReadSource(identity="folder", detail=detail) for name, detail in details.items()}

    before = sources(a="a/*", b="b/*")
    assert earlier_names(sources(b="a/*", a="b/*"), before) == {"b": "a", "a": "b"}
    assert earlier_names(sources(a="x/*", c="y/*"), before) == {"a": "a", "c": "b"}
    assert earlier_names(sources(c="x/*", d="y/*"), before) == {}


SINKS = [
    stage("out", "write_dataset", "rows", dataset="out"),
    stage("out", "write_postgresql", "rows", connection="db", table="t", mode="overwrite"),
    stage("out", "write_mysql", "rows", connection="db", table="t", mode="replace", condition="true"),
    stage("out", "write_file", "rows", path="out.csv"),
]
ROWS = stage("rows", "read_postgresql", connection="db", table="source", mark_column="id")


@pytest.mark.parametrize("sink", SINKS, ids=lambda sink: sink["type"])
def test_a_sink_that_keeps_only_the_last_increment_is_a_fault_until_that_is_meant(sink):
    [fault] = wired(ROWS, sink).flows.faults
    assert (fault.stage, "only the last run's rows" in fault.message) == ("out", True)
    meant = wired(ROWS, sink | {"config": sink["config"] | {"latest_only": True}})
    assert ([*meant.flows.faults], [risk.stage for risk in meant.risks]) == ([], ["out"])
    beside = wired(ROWS | {"name": "other"}, stage("rows", "sql", query="select 1 as n"), sink)
    assert [*beside.flows.faults] == []


def test_a_code_jobs_snapshot_of_new_rows_has_to_be_meant(copier, desk):
    with pytest.raises(Invalid, match="only the last run's rows"):
        desk.save("copy", inputs=[NEW], outputs=["out"])
    desk.save("copy", inputs=[NEW], outputs=[{"dataset": "out", "latest_only": True}])
    copier.save("out")
    assert copier.run() == ""


def with_stages(job, *stages):
    """As an earlier version stored them, with no check."""
    workflow = job.head().workflow_json | {"type": "spark", "code": None, "stages": list(stages)}
    Version.objects.filter(pk=job.head().pk).update(workflow_json=workflow, incremental=True)


def resumption(job, **run):
    run = Run(job=job, project=job.project, version=job.head(), **{"logical_time": timezone.now()} | run)
    return Resumption(run, wiring_of(run.version.workflow, run.values).flows)


def test_a_file_named_by_the_day_is_not_written_twice_in_one_day(desk):
    job, now = desk.save("copy"), timezone.now()
    new = stage("rows", "read_file", path="in/*", only_new=True)
    with_stages(job, new, stage("out", "write_file", "rows", path="${logical_date}.csv"))
    sinks = resumption(job, logical_time=now).left_behind()[1]
    Position.objects.create(job=job, branch="main", stages={"rows": {}}, sinks=sinks)
    assert "would replace those that an earlier run wrote" in resumption(job, logical_time=now).losses
    tomorrow = resumption(job, logical_time=now + timedelta(days=1))
    assert (tomorrow.losses, tomorrow.beginning) == ("", {})


def test_a_position_of_version_0_1_0_goes_on_also_after_a_rename(copier, desk):
    job, sink = copier.job, stage("out", "write_dataset", "rows", dataset="out", mode="append")
    with_stages(job, ROWS, sink)
    Position.objects.update(sinks={}, transactions={}, stages={"rows": {"mark": "5"}})
    desk.save("copy", outputs=["out"])
    with_stages(job, ROWS | {"name": "orders"}, sink | {"inputs": ["orders"]})
    found = resumption(job)
    assert (found.beginning, found.stage_positions(found.going_on)) == ({}, {"orders": {"mark": "5"}})


def test_stored_jobs_get_their_old_defaults_and_say_what_those_risk(desk, copier):
    pipeline, code = desk.save("pipeline"), copier.job
    sinks = [sink | {"name": f"out{number}"} for number, sink in enumerate(SINKS)]
    files = stage("files", "read_file", path="*", only_new=True)
    with_stages(pipeline, *sinks, ROWS, files, stage("log", "write_dataset", "files", dataset="log", mode="append"))
    ports = {"inputs": [NEW], "outputs": ["last", {"dataset": "out", "mode": "append", "partition": None}]}
    Version.objects.filter(job=code).update(workflow_json=code.head().workflow_json | ports)
    import_module("jobs.definitions.migrations.0003_incremental_reads").spell_out(apps, None)
    wirings = [wiring_of(job.head().workflow) for job in (pipeline, code)]
    assert [[*each.faults, *each.flows.faults] for each in wirings] == [[], []]
    assert [[risk.field for risk in each.risks] for each in wirings] == [
        ["look_back", *["latest_only"] * 4, None],
        ["outputs", None],
    ]


def test_a_stored_job_that_upserts_totals_can_still_be_saved_and_says_what_that_risks(desk):
    job, upsert = desk.save("pipeline"), {"connection": "db", "mode": "upsert", "keys": ["k"]}
    with_stages(
        job,
        stage("totals", "write_postgresql", "sums", table="totals", **upsert),
        stage("copy", "write_postgresql", "rows", table="copy", **upsert),
        stage("sums", "sql", "rows", query="select k, sum(v) as v from rows group by k"),
        ROWS,
    )
    import_module("jobs.definitions.migrations.0010_totals_of_new_rows").spell_out(apps, None)
    wiring = wiring_of(job.head().workflow)
    assert ([*wiring.flows.faults], [risk.stage for risk in wiring.risks]) == ([], ["totals"])


def test_another_value_of_a_parameter_that_chooses_rows_starts_only_its_sinks_over(copier):
    job, mine = copier.job, stage("mine", "filter", "rows", condition="r = ${r}")
    out = stage("out", "write_dataset", "mine", dataset="out", mode="append")
    upsert = stage("upsert", "write_postgresql", "mine", connection="db", table="t", mode="upsert", keys=["id"])
    every = stage("every", "write_postgresql", "rows", connection="db", table="every")
    with_stages(job, stage("rows", "read_dataset", **NEW), mine, out, upsert, every)
    Position.objects.update(sinks=resumption(job, params={"r": "eu"}).left_behind()[1])
    assert resumption(job, params={"r": "eu"}).beginning == {}
    other = resumption(job, params={"r": "us"})
    assert set(other.beginning) == {"out", "upsert"}
    assert other.losses.startswith("The parameter `r` chooses the rows for `out`")
