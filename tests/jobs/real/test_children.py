"""`for_each`, with real processes."""

import pytest

from tests.jobs_on_site import WRITE_ROWS

PER_SHOP = f"""{WRITE_ROWS}
def main(ctx):
    shop = ctx.params["shop"]
    if shop == ctx.params["broken"]:
        raise ValueError("The shop is down")
    if shop == "closed":
        ctx.skip("Closed.")
    write(ctx, "sales", [{{"shop": shop, "run": ctx.run.id}}])
    ctx.state[shop] = ctx.state.get(shop, 0) + 1
    return shop.upper()
"""


def per_shop(live, items, output="sales", code=PER_SHOP, **more):
    for_each = {"items": items, "param": "shop"}
    live.save("per-shop", code, params={"broken": ""}, for_each=for_each, outputs=[output], **more)


def children(live, run):
    return live.site.api.get(f"/runs/{run['id']}/children?limit=1000").json()["items"]


def transactions(live):
    return live.call("GET", "/datasets/sales/transactions")["count"]


@pytest.mark.essential
def test_children_publish_together_and_what_follows_starts_once(live):
    live.save("list-shops", "def main(ctx):\n    return ['north', 'closed', 'south']")
    per_shop(live, "upstream.list-shops", active=True, trigger_by={"success": ["list-shops"]})
    live.save("total", "def main(ctx):\n    return ctx.upstream", active=True, trigger_by={"success": ["per-shop"]})
    first = live.succeed("list-shops")
    parent = live.site.wait_for_run(first["started"][0])
    assert (parent["result"], parent["children"]) == (["NORTH", None, "SOUTH"], {"succeeded": 2, "skipped": 1})
    assert ([row["shop"] for row in live.rows("sales")], transactions(live)) == (["north", "south"], 1)
    [total] = parent["started"]
    assert live.site.wait_for_run(total)["result"] == {"per-shop": ["NORTH", None, "SOUTH"]}
    assert [run["id"] for run in live.runs("per-shop")] == [parent["id"]]
    assert live.call("GET", "/jobs/per-shop/state")["value"] == {"north": 1, "south": 1}
    chain = live.site.api.get(f"/runs/{children(live, parent)[0]['id']}/chain").json()["items"]
    assert [(step["job"], step["after"]) for step in chain] == [
        ("list-shops", []),
        ("per-shop", [first["id"]]),
        ("total", [parent["id"]]),
    ]


def test_one_failure_publishes_nothing_and_is_retried_alone(live):
    per_shop(live, ["a", "b", "c"], {"dataset": "sales", "mode": "append"})
    failed = live.run("per-shop", params={"broken": "b"})
    assert failed["status"] == "failed" and "1 of 3 children" in failed["error"] and "shop is down" in failed["error"]
    assert (transactions(live), live.call("GET", "/jobs/per-shop/state")["value"]) == (0, {})
    before = [child["id"] for child in children(live, failed)]
    per_shop(live, ["a", "b", "c"], {"dataset": "sales", "mode": "append"}, PER_SHOP.replace("raise ", ""))
    retry = live.site.api.post(f"/runs/{failed['id']}/retry").raise_for_status().json()
    assert live.site.wait_for_run(retry["id"])["result"] == ["A", "B", "C"]
    runs = [row["run"] for row in live.rows("sales")]
    assert runs[::2] == before[::2] and runs[1] > before[2]
    assert live.site.api.post(f"/runs/{failed['id']}/retry").status_code == 409
    assert live.site.api.post(f"/runs/{before[1]}/rerun").status_code == 409


def test_a_retry_that_a_later_run_has_overtaken_appends_nothing(live):
    per_shop(live, ["a", "b"], {"dataset": "sales", "mode": "append"})
    failed = live.run("per-shop", params={"broken": "b"})
    live.succeed("per-shop")
    retry = live.site.api.post(f"/runs/{failed['id']}/retry", json={"params": {"broken": ""}})
    assert retry.status_code == 409 or live.site.wait_for_run(retry.json()["id"])["status"] != "succeeded"
    assert [row["shop"] for row in live.rows("sales")] == ["a", "b"]


def test_each_item_may_have_a_partition(live):
    per_shop(live, ["a", "b"], {"dataset": "sales", "mode": "partition", "partition": "${shop}"})
    live.succeed("per-shop")
    live.succeed("per-shop")
    assert sorted(row["shop"] for row in live.rows("sales")) == ["a", "b"]
    assert sorted(each["key"] for each in live.call("GET", "/datasets/sales/partitions")["items"]) == ["a", "b"]


def test_a_days_children_share_its_partition_and_an_old_day_is_not_appended_twice(live):
    per_shop(live, ["a", "b"], {"dataset": "sales", "mode": "partition"})
    for day in ("2026-01-01", "2026-01-02", "2026-01-01"):
        live.succeed("per-shop", logical_time=f"{day}T00:00:00Z")
    assert sorted(row["shop"] for row in live.rows("sales")) == ["a", "a", "b", "b"]
    code = f"{WRITE_ROWS}\ndef main(ctx):\n    write(ctx, 'log', [{{'day': ctx.logical_date}}])"
    live.save("append", code, for_each={"items": [1, 2]}, outputs=[{"dataset": "log", "mode": "append"}])
    live.succeed("append", logical_time="2026-01-01T00:00:00Z")
    again = live.site.api.post(f"{live.path}/jobs/append/runs", json={"logical_time": "2026-01-01T00:00:00Z"})
    assert (again.status_code, len(live.rows("log"))) == (409, 2)


def test_children_with_other_columns_fail_the_parent(live):
    code = f"{WRITE_ROWS}\ndef main(ctx):\n    write(ctx, 'sales', [{{ctx.params['item']: 1}}])"
    live.save("mixed", code, for_each={"items": ["a", "b"]}, outputs=["sales"])
    assert live.run("mixed")["status"] == "failed"
    assert transactions(live) == 0


def test_more_parents_than_slots_all_end_and_each_keeps_its_limit(live):
    code = "import time\ndef main(ctx):\n    began = time.time()\n    time.sleep(0.05)\n    return [began, time.time()]"
    live.save("wide", code, for_each={"items": list(range(6)), "parallel": 2})
    for run in [live.start("wide") for _ in range(6)]:
        spans = live.site.wait_for_run(run)["result"]
        assert max(sum(start <= at < end for start, end in spans) for at, _ in spans) <= 2


def test_cancelling_a_parent_ends_its_children(live):
    live.save("slow", "echo started; sleep 600", type="script", for_each={"items": [1, 2, 3], "parallel": 2})
    run = {"id": live.start("slow")}
    live.site.wait_for(lambda: (live.get(run["id"])["children"] or {}).get("running") == 2)
    live.cancel(run["id"])
    ended = live.site.wait_for_run(run["id"])
    assert (ended["status"], ended["children"]) == ("cancelled", {"cancelled": 3})


@pytest.mark.parametrize(
    "returned, status, words",
    [
        ("[]", "succeeded", ""),
        ("list(range(10_001))", "failed", "has 10,001 items, and a run can fan out to 10,000"),
        ("{'shops': []}", "failed", "must be a list"),
    ],
)
def test_lists_that_make_no_children(live, returned, status, words):
    live.save("list-shops", f"def main(ctx):\n    return {returned}")
    per_shop(live, "upstream.list-shops")
    assert "has not succeeded yet" in live.run("per-shop")["error"]
    live.succeed("list-shops")
    run = live.run("per-shop")
    assert (run["status"], run["children"]) == (status, {})
    assert words in (run["error"] or "")


def test_a_pipeline_fans_out_in_a_build(live):
    live.save(
        "load",
        f"{WRITE_ROWS}\ndef main(ctx):\n    write(ctx, 'all', [{{'n': 1}}, {{'n': 2}}, {{'n': 3}}])\n    return [1, 3]",
        outputs=["all"],
    )
    stages = [
        {"name": "rows", "type": "read_dataset", "config": {"dataset": "all"}},
        {"name": "one", "type": "sql", "inputs": ["rows"], "config": {"query": "select n from rows where n = ${n}"}},
        {"name": "out", "type": "write_dataset", "inputs": ["one"], "config": {"dataset": "sales"}},
    ]
    live.save("pick", type="spark", stages=stages, params={"n": 0}, for_each={"items": "upstream.load", "param": "n"})
    build = live.call("POST", "/builds", {"build": {"type": "full", "targets": ["sales"]}})["id"]
    live.site.wait_for(lambda: live.site.api.get(f"/builds/{build}").json()["finished_at"])
    assert live.rows("sales") == [{"n": 1}, {"n": 3}]
