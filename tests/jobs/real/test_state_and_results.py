"""State, results and skips, with real processes."""

import json

import pytest

from tests.jobs_on_site import WRITE_ROWS

COUNT = """
def main(ctx):
    ctx.state["n"] = ctx.state.get("n", 0) + 1
    if ctx.params.get("fail"):
        raise ValueError("on purpose")
    if ctx.params.get("skip"):
        ctx.skip("Nothing new.")
    return ctx.state["n"]
"""
FETCH = f"""{WRITE_ROWS}
def main(ctx):
    first = ctx.state.get("next", 0)
    write(ctx, "rows", [{{"n": first}}, {{"n": first + 1}}])
    ctx.state["next"] = first + 2
"""


def numbers(live, dataset="rows", branch="main"):
    return sorted(row["n"] for row in live.rows(dataset, branch))


@pytest.mark.essential
def test_a_state_changes_only_with_a_success_on_its_branch(live):
    live.save("count", COUNT, params={"fail": False, "skip": False})
    assert live.succeed("count")["result"] == 1
    assert live.run("count", params={"fail": True})["status"] == "failed"
    skipped = live.run("count", params={"skip": True})
    assert (skipped["status"], skipped["reason"], skipped["result"]) == ("skipped", "Nothing new.", None)
    assert live.succeed("count", mode="development")["result"] == 2
    assert live.succeed("count", branch="trial")["result"] == 1
    last = live.succeed("count")
    assert last["result"] == 2
    assert live.call("GET", "/jobs/count/state").items() >= {"value": {"n": 2}, "run": last["id"]}.items()
    live.call("DELETE", "/jobs/count/state")
    assert [live.succeed("count", branch=branch)["result"] for branch in ("main", "trial")] == [1, 2]


def test_runs_that_share_a_state_take_turns_although_overlap_is_allowed(live):
    live.save("count", COUNT)
    started = [live.start("count") for _ in range(6)]
    assert [live.site.wait_for_run(run)["result"] for run in started] == [1, 2, 3, 4, 5, 6]


def test_a_cursor_and_its_rows_stay_together_through_resets_rollbacks_and_branches(live):
    live.save("fetch", FETCH, outputs=[{"dataset": "rows", "mode": "append"}], schedule={"cron": "@daily"})
    live.succeed("fetch")
    live.succeed("fetch")
    assert numbers(live) == [0, 1, 2, 3]
    live.succeed("fetch", branch="trial")
    assert numbers(live, branch="trial") == [0, 1]
    reset = live.site.api.delete(f"{live.path}/jobs/fetch/state")
    assert reset.status_code == 409 and "twice in `rows`" in reset.text
    live.call("POST", "/datasets/rows/rollback", {"transaction": 1})
    refused = live.site.api.post(f"{live.path}/jobs/fetch/runs", json={})
    assert refused.status_code == 409 and "rolled back" in refused.text
    live.succeed("fetch", confirm=True)
    live.succeed("fetch")
    assert numbers(live) == [0, 1, 4, 5, 6, 7]


def test_a_job_reads_its_own_previous_output(live):
    code = f"""{WRITE_ROWS}
def main(ctx):
    before = [row for file in ctx.inputs["rows"].glob("*.parquet") for row in pq.read_table(file).to_pylist()]
    write(ctx, "rows", [*before, {{"n": len(before)}}])
"""
    live.save("grow", code, inputs=["rows"], outputs=["rows"], pure=True)
    for run in [live.start("grow") for _ in range(3)]:
        assert live.site.wait_for_run(run)["status"] == "succeeded"
    assert numbers(live) == [0, 1, 2]
    [state] = live.call("GET", "/freshness")["items"]
    assert state["freshness"]["state"] == "fresh"


@pytest.mark.essential
def test_a_script_gets_and_leaves_it_all_through_files(live):
    live.save("first", "def main(ctx):\n    return {'shops': ['a', 'ü']}")
    script = """
        echo "{\\"seen\\": $JOBSITE_RUN_ID}" > "$JOBSITE_STATE_FILE"
        cp "$JOBSITE_UPSTREAM_FILE" "$JOBSITE_RESULT_FILE"
        echo "$JOBSITE_RUN_ATTEMPT $JOBSITE_RUN_BRANCH $JOBSITE_RUN_MODE"
    """
    live.save("second", script, type="script", active=True, trigger_by={"success": ["first"]})
    second = live.site.wait_for_run(live.succeed("first")["started"][0])
    assert second["result"] == second["upstream"] == {"first": {"shops": ["a", "ü"]}}
    assert live.log(second["id"]) == "1 main production\n"
    assert live.call("GET", "/jobs/second/state")["value"] == {"seen": second["id"]}
    assert live.succeed("second")["result"] == second["result"]


def test_exit_code_99_skips_without_retry_output_or_trigger(live):
    code = 'printf "n\\n1\\n" > "$JOBSITE_OUTPUT_ROWS/a.csv"; echo "A holiday."; exit 99'
    live.save("maybe", code, type="script", outputs=["rows"], retries=2)
    live.save("after", "true", type="script", active=True, trigger_by={"success": ["maybe"], "failure": ["maybe"]})
    run = live.run("maybe")
    assert (run["status"], run["reason"], run["attempt"], run["started"]) == ("skipped", "A holiday.", 1, [])
    assert live.call("GET", "/datasets/rows/transactions")["count"] == 0


def test_a_build_hands_results_on_and_leaves_out_what_follows_a_skip(live):
    def job(name, body, inputs=()):
        code = f"{WRITE_ROWS}\ndef main(ctx):\n    write(ctx, '{name}', [{{'n': 1}}])\n    {body}"
        live.save(name, code, inputs=list(inputs), outputs=[name])

    job("source", "return 7")
    job("taken", "return ctx.upstream", ["source"])
    job("left", "ctx.skip('Not today.')", ["source"])
    job("after-left", "pass", ["left"])
    started = live.call("POST", "/builds", {"build": {"type": "full", "targets": ["taken", "after-left"]}})
    build = live.site.wait_for(lambda: (b := live.site.api.get(f"/builds/{started['id']}").json())["finished_at"] and b)
    steps = {step["job"]: step for step in build["steps"]}
    assert build["status"] == "succeeded"
    assert [steps[name]["status"] for name in ("taken", "left", "after-left")] == ["succeeded", "skipped", "skipped"]
    assert live.get(steps["taken"]["run_id"])["result"] == {"source": 7}
    assert live.runs("after-left") == []


def test_secrets_are_masked_in_what_is_shown_and_a_cursor_still_works(live):
    live.call("PUT", "/secrets/TOKEN", {"value": "correct-horse-battery"})
    code = """
        def main(ctx):
            was_whole = ctx.state.get("cursor") == ctx.secrets["TOKEN"]
            ctx.state["cursor"] = ctx.secrets["TOKEN"]
            return {"whole": was_whole, "url": "https://x/?key=" + ctx.secrets["TOKEN"], ctx.secrets["TOKEN"]: 1}
    """
    live.save("leaky", code, secrets=["TOKEN"])
    live.succeed("leaky")
    run = live.succeed("leaky")
    assert run["result"]["whole"] is True
    assert "horse" not in json.dumps([run, live.call("GET", "/jobs/leaky/state")])


@pytest.mark.parametrize(
    "body, error",
    [
        ("return 'x' * 2**20", "The result is larger than 1 MB"),
        ("ctx.state['big'] = 'x' * 2**20", "The state is larger than 1 MB"),
        ("ctx.state[1] = 'x'", "the key `1` would come back as text"),
        ("ctx.state['seen'] = {1}", "JSON has no `set`"),
    ],
)
def test_what_cannot_be_kept_fails_the_run_and_publishes_nothing(live, body, error):
    live.save(
        "job", f"{WRITE_ROWS}\ndef main(ctx):\n    write(ctx, 'rows', [{{'n': 1}}])\n    {body}", outputs=["rows"]
    )
    assert error in live.run("job")["error"]
    assert live.call("GET", "/datasets/rows/transactions")["count"] == 0


def test_returning_what_json_cannot_hold_is_no_failure(live):
    live.save("job", "def main(ctx):\n    return object()")
    run = live.succeed("job")
    assert run["result"] is None and "is not kept as the run's result" in live.log(run["id"])


def test_a_pipeline_takes_results_through_macros_and_gives_its_counts(live):
    rows = "[{'n': n, 'name': \"it's\"} for n in range(5)]"
    code = f"{WRITE_ROWS}\ndef main(ctx):\n    write(ctx, 'rows', {rows})\n    return {{'from': 3, 'name': \"it's\"}}"
    live.save("load", code, outputs=["rows"])
    live.succeed("load")
    query = "select n, ${run(attempt)} as attempt from rows where n >= ${upstream(load.from)} + ${state(gap, 0)}"
    query += " and name = '${upstream(load.name)}'"
    stages = [
        {"name": "rows", "type": "read_dataset", "config": {"dataset": "rows"}},
        {"name": "late", "type": "sql", "inputs": ["rows"], "config": {"query": query}},
        {"name": "out", "type": "write_dataset", "inputs": ["late"], "config": {"dataset": "late"}},
    ]
    live.save("filter", type="spark", stages=stages, trigger_by={"success": ["load"]})
    assert live.succeed("filter")["result"]["rows_written"] == 2
    assert numbers(live, "late") == [3, 4]


def test_a_run_fired_by_files_is_told_which(live):
    live.save("take", "def main(ctx):\n    return ctx.run.files")
    live.call("PUT", "/schedules/arrivals", {"build": {"jobs": ["take"]}, "trigger": {"file_arrived": "in/*.csv"}})
    for path in ("other.csv", "in/a.csv"):
        live.site.api.put(f"{live.path}/files/{path}", content=b"n\n1\n").raise_for_status()
    [run] = live.site.wait_for(lambda: live.runs("take"))
    assert live.site.wait_for_run(run["id"])["result"] == ["in/a.csv"]
