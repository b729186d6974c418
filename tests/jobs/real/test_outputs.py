"""What a run publishes, and when."""

import os
import signal

import pytest

WRITE = """
    import os, sys, pandas as pd

    def main(ctx):
        out = ctx.outputs["rows"]
        pd.DataFrame({"n": ctx.params["values"]}).to_parquet(out / "part.parquet")
        exec(ctx.params["then"])
"""
WAIT_FOR_SIGTERM = "import signal, time; signal.signal(15, lambda *_: os._exit(0)); print(os.getpid()); time.sleep(600)"
COPY_NEW_ROWS = """
    import pandas as pd

    def main(ctx):
        rows = pd.read_parquet(ctx.inputs["rows"])
        print(list(rows.n), ctx.restarted_inputs)
        rows.to_parquet(ctx.outputs["copy"] / "part.parquet")
        assert ctx.params["ok"]
"""


def writer(live, mode="snapshot", **document):
    outputs = [{"dataset": "rows", "mode": mode}]
    live.save("write", WRITE, params={"values": [1], "then": ""}, outputs=outputs, **document)


def values(live, dataset="rows", branch="main"):
    return [row["n"] for row in live.rows(dataset, branch)]


def stored_files(site, live):
    folder = live.call("GET", "/datasets/rows")["rid"].rpartition(".")[2].replace("-", "")
    return list((site.home / "data/datasets" / folder).rglob("*.parquet"))


def test_a_snapshot_that_fails_leaves_the_old_rows_and_no_files(live, site):
    writer(live)
    live.succeed("write", params={"values": list(range(1000))})
    run = live.run("write", params={"values": list(range(500)), "then": "raise ValueError('row 500')"})
    assert (run["status"], run["error"], run["writes"]) == ("failed", "ValueError: row 500", [])
    assert values(live) == list(range(1000))
    assert len(stored_files(site, live)) == 1


def test_outputs_are_not_visible_while_the_job_runs_or_after_a_cancel(live, site):
    writer(live)
    run_id = live.start("write", params={"then": WAIT_FOR_SIGTERM})
    live.wait_for_log(run_id, "\n")
    assert values(live) == []
    live.cancel(run_id)
    assert site.wait_for_run(run_id)["status"] == "cancelled" and values(live) == []


@pytest.mark.parametrize(
    "leave", ["os.symlink('/etc/hostname', out / 'bad.parquet')", "(out / 'bad.parquet').write_bytes(b'PAR1 no')"]
)
def test_a_link_or_a_broken_file_fails_the_run_and_nothing_is_published(live, site, leave):
    code = WRITE + "        pd.DataFrame({'n': [1]}).to_parquet(ctx.outputs['fine'] / 'part.parquet')\n"
    live.save("write", code, params={"values": [1], "then": leave}, outputs=["fine", "rows"])
    run = live.run("write")
    assert run["status"] == "failed" and "bad.parquet" in run["error"]
    assert values(live) == values(live, "fine") == []


def test_an_output_left_empty_commits_nothing_and_the_run_says_so(live):
    writer(live)
    live.succeed("write")
    [write] = live.succeed("write", params={"then": "os.remove(out / 'part.parquet')"})["writes"]
    assert "unchanged" in write["note"] and values(live) == [1]


def test_an_append_with_another_schema_fails_the_run(live):
    writer(live, "append")
    live.succeed("write")
    run = live.run("write", params={"values": ["one"]})
    assert run["status"] == "failed" and "`n`" in run["error"] and values(live) == [1]


def test_a_partition_replaces_the_rows_of_its_logical_date(live):
    writer(live, "partition", schedule={"cron": "0 0 * * *", "timezone": "Asia/Tokyo"})
    for value, time in [(1, "2026-03-01T16:00:00Z"), (2, "2026-03-02T16:00:00Z"), (3, "2026-03-02T01:00:00Z")]:
        live.succeed("write", params={"values": [value]}, logical_time=time)
    assert sorted(values(live)) == [2, 3]


def test_of_two_overlapping_snapshots_the_one_that_started_later_stands(live, site):
    writer(live)
    earlier = live.start("write", params={"values": [1], "then": WAIT_FOR_SIGTERM})
    pid = int(live.wait_for_log(earlier, "\n"))
    live.succeed("write", params={"values": [2]})
    os.kill(pid, signal.SIGTERM)
    assert "started later" in site.wait_for_run(earlier)["writes"][0]["note"] and values(live) == [2]


def test_a_development_run_shows_its_output_and_publishes_nothing(live):
    writer(live)
    preview = live.succeed("write", mode="development")["attempts"][0]["report"]["previews"]["rows"]
    assert (preview["count"], preview["rows"], values(live)) == (1, [{"n": 1}], [])


def test_a_branch_run_starts_from_mains_data_and_writes_only_to_its_branch(live):
    writer(live, "append")
    live.succeed("write")
    live.succeed("write", branch="fix", params={"values": [2]})
    assert (values(live), values(live, branch="fix")) == ([1], [1, 2])


def test_an_incremental_input_gives_each_row_once_and_everything_again_after_a_snapshot(live):
    writer(live, "append")
    following = {"dataset": "rows", "incremental": True, "when_changed": "start_over"}
    ports = {"inputs": [following], "outputs": [{"dataset": "copy", "mode": "append"}]}
    live.save("copy", COPY_NEW_ROWS, params={"ok": True}, **ports)

    def copy():
        return live.log(live.succeed("copy")["id"]).strip()

    live.succeed("write", params={"values": [1, 2]})
    copy()
    live.succeed("write", params={"values": [3]})
    assert live.run("copy", params={"ok": False})["status"] == "failed"
    assert (copy(), copy(), values(live, "copy")) == ("[3] []", "[] []", [1, 2, 3])
    writer(live, "snapshot")
    live.succeed("write", params={"values": [7]})
    assert (copy(), values(live, "copy")) == ("[7] ['rows']", [7])


def test_files_that_are_not_published_are_named_on_the_run(live):
    writer(live)
    run = live.run("write", params={"then": "(out / 'more.csv').write_text('n')"})
    assert run["writes"][0]["note"] == "Only Parquet files are published, so not more.csv."


def script(live, mode):
    outputs = [{"dataset": "rows", "mode": mode}]
    code = 'cd "$JOBSITE_OUTPUT_ROWS"; eval "$JOBSITE_PARAM_THEN"'
    live.save("write", code, type="script", params={"then": ""}, outputs=outputs)
    return lambda then, **more: live.run("write", params={"then": then}, **more)


def test_a_script_may_leave_csv_and_a_text_column_stays_text(live):
    run = script(live, "append")
    first = run(r"printf 'code,n\nA1,1\nTotal,1\n' > a.csv; touch notes.txt")
    assert "Not published in `rows`: `notes.txt`." in live.log(first["id"])
    assert run(r"mkdir day=2; printf 'code,n\n120,3\n' > day=2/a.csv")["status"] == "succeeded"
    assert [tuple(row.values()) for row in live.rows("rows")] == [("A1", 1, None), ("Total", 1, None), ("120", 3, 2)]


def test_an_output_that_cannot_be_read_as_one_table_publishes_nothing(live):
    run = script(live, "snapshot")
    assert "`a.csv` is a link" in run("ln -s missing a.csv")["error"]
    assert "`a/x.csv` and `b/x.csv`, which are not parts" in run("mkdir a b; touch a/x.csv b/x.csv")["error"]
    failed = run(r"printf 'a,b\n1,2\n3,4\n5,6,7\n' > a.csv")
    assert failed["error"].startswith("The output `rows` could not be read. `a.csv`, line 4:")
    assert live.rows("rows") == []


def test_partitioned_parquet_is_published_with_its_keys(live):
    code = """
        import pandas as pd

        def main(ctx):
            frame = pd.DataFrame({"n": [1, 2, 3], "shop": ["007", "a/b", "007"]})
            frame.iloc[[2, 0, 1]].to_parquet(ctx.outputs["rows"] / "all.parquet", partition_cols=["shop"])
    """
    live.save("write", code, outputs=["rows"])
    live.succeed("write")
    assert live.rows("rows") == [{"n": 3, "shop": "007"}, {"n": 1, "shop": "007"}, {"n": 2, "shop": "a/b"}]


@pytest.mark.parametrize("stop", ["cancel", "timeout"])
def test_a_stop_while_the_outputs_are_checked_publishes_nothing(site, live, stop):
    """Every file is the same one, so that they are made in no time, and checking them all would take minutes."""
    code = """
        import shutil, pyarrow as pa, pyarrow.parquet as pq

        def main(ctx):
            pq.write_table(pa.table({"n": pa.repeat("x" * 100, 1_000_000)}), "one.parquet", compression="zstd")
            for number in range(1500):
                shutil.copy("one.parquet", ctx.outputs["rows"] / f"{number}.parquet")
    """
    live.save("write", code, outputs=["rows"], timeout_seconds=8 if stop == "timeout" else None)
    run = live.start("write")
    if stop == "cancel":
        site.wait_for(lambda: stored_files(site, live))
        live.cancel(run)
    ended = site.wait_for_run(run)
    assert (ended["status"], ended["error"]) == {"cancel": ("cancelled", None)}.get(
        stop, ("failed", "Timed out after 8 s.")
    )
    assert (values(live), stored_files(site, live)) == ([], [])


def test_a_script_stops_at_a_failure_in_a_pipe_unless_it_names_plain_bash(live):
    for interpreter, status in [({}, "failed"), ({"interpreter": "bash"}, "succeeded")]:
        live.save("pipe", "no-such-program | gzip > f; echo done", "script", **interpreter)
        assert live.run("pipe")["status"] == status
