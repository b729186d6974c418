"""Connections and positions through a real site, with its confined processes."""

import os
import re
import signal

import pytest

from jobsite.core.launcher import can_confine
from tests.servers import PASSWORD


def stage(name, type, *inputs, **config):
    return {"name": name, "type": type, "inputs": inputs, "config": config}


def load(input="rows", **config):
    return stage("load", "write_postgresql", input, connection="db", table="target", **config)


def upload(live, path, text):
    live.site.api.put(f"{live.path}/files/{path}", content=text).raise_for_status()


def numbers(live, dataset="out"):
    return sorted(row["n"] for row in live.rows(dataset))


def position(live, job="copy"):
    return live.call("GET", f"/jobs/{job}/position")["items"]


NEW_FILES = stage("rows", "read_file", path="*.csv", only_new=True)
APPEND = stage("out", "write_dataset", "rows", dataset="out", mode="append")


def test_development_and_branch_runs_skip_outside_sinks(live, postgres):
    live.call("PUT", "/connections/db", postgres.document)
    upload(live, "a.csv", "n\n1\n")
    for branch in ("main", "trial"):
        live.save("copy", type="spark", branch=branch, stages=[NEW_FILES, load()])
    live.succeed("copy", mode="development")
    live.succeed("copy", branch="trial")
    assert (postgres.sql("select to_regclass('target')"), position(live)) == ([(None,)], [])
    live.succeed("copy")
    assert postgres.sql("select * from target") == [(1,)]
    assert live.site.api.delete(f"{live.path}/connections/db").status_code == 409


@pytest.mark.slowest
def test_a_mark_moves_only_with_a_success_and_can_be_reset(live, mariadb):
    # A password that is part of the position must not spoil it.
    live.call("PUT", "/secrets/SHORT", {"value": "2"})
    live.call("PUT", "/connections/db", mariadb.document)
    mariadb.sql("create table source (n int primary key)", "insert into source values (1), (2)")
    stages = [
        stage("all", "read_mysql", connection="db", table="source", mark_column="n"),
        stage("rows", "filter", "all", condition="${secret(SHORT)} / (n - 4) is not null"),
        APPEND,
    ]
    live.save("copy", type="spark", stages=stages)
    live.succeed("copy")
    mariadb.sql("insert into source values (3), (4)")
    assert live.run("copy")["status"] == "failed"
    mariadb.sql("delete from source where n = 4")
    assert [(each["name"], each["column"], each["mark"]) for each in position(live)] == [("all", "n", "2")]
    live.succeed("copy")
    assert numbers(live) == [1, 2, 3]
    mariadb.sql("delete from source where n = 1")
    assert live.site.api.delete(f"{live.path}/jobs/copy/position").status_code == 409
    live.call("DELETE", "/jobs/copy/position", {"confirm": True})
    live.succeed("copy")
    assert numbers(live) == [2, 3]


def test_when_one_input_starts_over_all_do(live, postgres):
    live.call("PUT", "/connections/db", postgres.document)
    postgres.sql("create table source (n bigint)", "insert into source values (100)")
    upload(live, "a.csv", "n\n1\n")
    upload(live, "seed.txt", "n\n10\n")
    seed = [stage("rows", "read_file", path="seed.txt"), stage("out", "write_dataset", "rows", dataset="seed")]
    live.save("seed", type="spark", stages=seed)
    live.succeed("seed")
    sources = [
        stage("marked", "read_postgresql", connection="db", table="source", mark_column="n"),
        stage("grown", "read_dataset", dataset="seed", incremental=True),
        NEW_FILES | {"name": "files"},
    ]
    live.save("copy", type="spark", stages=[*sources, stage("rows", "union", "marked", "grown", "files"), APPEND])
    live.succeed("copy")
    upload(live, "a.csv", "n\n2\n")
    assert "drops those that the source no longer has" in live.run("copy")["error"]
    run = live.succeed("copy", confirm=True)
    assert numbers(live) == [2, 10, 100]
    assert "`a.csv` has changed" in live.log(run["id"])
    assert [each["kind"] for each in position(live)] == ["dataset", "files", "mark"]


def test_rows_that_a_rollback_took_away_are_read_again_once(live):
    upload(live, "1.csv", "n\n1\n")
    live.save("copy", type="spark", stages=[NEW_FILES, APPEND])
    live.succeed("copy")
    upload(live, "2.csv", "n\n2\n")
    live.succeed("copy")
    live.call("POST", "/datasets/out/rollback", {"transaction": 1})
    live.succeed("copy", confirm=True)
    assert numbers(live) == [1, 2]
    assert "new files: 0 of 2" in live.log(live.succeed("copy")["id"])


def test_starting_over_does_not_append_outside_a_second_time(live, postgres):
    live.call("PUT", "/connections/db", postgres.document)
    upload(live, "a.csv", "n\n1\n")
    live.save("copy", type="spark", stages=[NEW_FILES, load()])
    live.succeed("copy")
    upload(live, "a.csv", "n\n1\n2\n")
    assert "a second time" in live.run("copy")["error"]
    assert postgres.sql("delete from target returning n") == [(1,)]
    live.succeed("copy", confirm=True)
    assert postgres.sql("select * from target") == [(1,), (2,)]


def test_a_run_that_dies_or_fails_as_it_commits_an_outside_append_is_not_retried(live, postgres):
    live.call("PUT", "/connections/db", postgres.document)
    postgres.sql(
        "create table known (n bigint primary key)",
        "create table target (n bigint references known initially deferred)",
    )
    upload(live, "a.csv", "n\n1\n")
    telling = stage(
        "told", "python", "rows", code="import os\nprint('pid', os.getpid())\ndef transform(rows):\n    return rows"
    )
    live.save("copy", type="spark", stages=[NEW_FILES, telling, load("told")], retries=2, retry_delay_seconds=0)
    failed = live.run("copy")
    with postgres.client.transaction():
        postgres.sql("lock table known in exclusive mode")
        run_id = live.start("copy", confirm=True)
        live.site.wait_for(lambda: postgres.sql("select 1 from pg_locks where not granted"))
        assert live.site.api.delete(f"{live.path}/jobs/copy/position").status_code == 409
        os.kill(int(re.search(r"pid (\d+)", live.wait_for_log(run_id, "pid "))[1]), signal.SIGKILL)
    for run in (failed, live.site.wait_for_run(run_id)):
        assert (run["status"], run["attempt"], "so it is not retried" in run["error"]) == ("failed", 1, True)
    assert (postgres.sql("select * from target"), position(live)) == ([], [])


def test_a_pipeline_moves_files_between_a_folder_and_a_bucket(live, s3, tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    live.call("PUT", "/connections/drop", {"kind": "folder", "settings": {"path": str(tmp_path), "writable": True}})
    live.call("PUT", "/connections/lake", s3.document)
    stages = [
        stage("rows", "read_file", connection="drop", path="*.csv"),
        stage("up", "write_file", "rows", connection="lake", path="a.jsonl"),
        stage("beside", "write_file", "rows", connection="drop", path="done/a.jsonl"),
    ]
    assert live.call("POST", "/pipelines/validate", {"stages": stages})["schemas"]["rows"][0]["name"] == "n"
    live.save("copy", type="spark", stages=stages)
    live.succeed("copy")
    uploaded = s3.client.get_object(Bucket=s3.settings["bucket"], Key="team/a.jsonl")["Body"].read()
    assert uploaded == (tmp_path / "done/a.jsonl").read_bytes() == b'{"n":1}\n'


@pytest.mark.skipif(not can_confine(), reason="this kernel cannot confine a process")
def test_a_code_job_gets_exactly_its_folder_and_its_password_is_masked(live, postgres, tmp_path):
    (folder := tmp_path / "connected").mkdir()
    (folder / "inside").write_text("read inside")
    (tmp_path / "beside").write_text("read beside")
    (folder / "link").symlink_to(tmp_path / "beside")
    live.call("PUT", "/connections/drop", {"kind": "folder", "settings": {"path": str(folder)}})
    live.call("PUT", "/connections/db", postgres.document)
    code = """
        from pathlib import Path
        def main(ctx):
            folder = Path(ctx.connections["drop"]["path"])
            print(ctx.connections["db"], (folder / "inside").read_text())
            for act in ((folder / "link").read_text, (folder / "new").touch):
                try:
                    act()
                except OSError:
                    print("refused")
    """
    live.save("look", code, connections=["drop", "db"])
    log = live.log(live.succeed("look")["id"])
    assert ("read inside" in log, log.count("refused"), "***" in log, PASSWORD in log) == (True, 2, True, False)


def test_a_run_that_appended_outside_and_then_cannot_publish_is_not_retried(live, postgres):
    live.call("PUT", "/connections/db", postgres.document)
    stages = [stage("rows", "read_file", path="a.csv"), APPEND]
    upload(live, "a.csv", "n\ntext\n")
    live.save("copy", type="spark", stages=stages)
    live.succeed("copy")
    live.save("copy", type="spark", stages=[*stages, load()], retries=2, retry_delay_seconds=0)
    upload(live, "a.csv", "n\ntrue\n")
    run = live.run("copy")
    assert (run["status"], postgres.sql("select * from target")) == ("failed", [(True,)])
