"""Checks, merges and kept files, with real processes."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.jobs_on_site import WRITE_ROWS
from tests.receivers import WebhookReceiver

GIVEN = f"{WRITE_ROWS}\ndef main(ctx):\n    write(ctx, 'orders', ctx.params['rows'])"
GOOD = [{"id": 1, "state": "paid", "shop": "a"}, {"id": 2, "state": None, "shop": None}]


def loader(live, checks=(), more=None, **output):
    live.call("PUT", "/datasets/orders", {"checks": list(checks), **(more or {})})
    live.save("load", GIVEN, params={"rows": []}, outputs=[{"dataset": "orders", **output}])
    return lambda rows, **document: live.run("load", params={"rows": rows}, **document)


def results(live, dataset="orders", query=""):
    return {each["name"]: each for each in live.call("GET", f"/datasets/{dataset}/checks{query}")["items"]}


@pytest.mark.essential
def test_a_failing_check_publishes_nothing_and_a_warning_publishes_and_alerts(live):
    checks = [
        {"name": "key", "unique": ["id"]},
        {"name": "known", "accepted_values": {"column": "state", "values": ["paid", "it's"]}, "severity": "warn"},
    ]
    with WebhookReceiver() as receiver:
        live.alert_to(receiver)
        load = loader(live, checks, mode="append")
        assert load([*GOOD, {"id": 3, "state": "lost", "shop": "a"}])["status"] == "succeeded"
        failed = load(GOOD[:1])
        live.site.wait_for(lambda: len(receiver.accepted) == 2)
    assert failed["error"] == "Checks failed, so nothing was published. `orders`: `key` (2 rows)."
    assert len(live.rows("orders")) == 3
    assert {each["event"]: "`known` (1 row)" in each["cause"] for each in receiver.accepted} == {
        "check": True,
        "failed": False,
    }
    found = results(live)
    assert (found["key"]["status"], found["known"]["sample"]["rows"]) == ("failed", [["3", "a", "lost"]])
    assert live.call("GET", "/datasets/orders/checks?history=key")["count"] == 2
    assert live.call("GET", "/overview")["failing_checks"]["count"] == 2
    assert [node["failing_checks"] for node in live.call("GET", "/lineage")["nodes"]] == [2]
    live.call("PUT", "/datasets/orders", {})
    assert results(live) == {}


def test_each_kind_of_check_finds_its_rows(live):
    live.save("shops", f"{WRITE_ROWS}\ndef main(ctx):\n    write(ctx, 'shops', [{{'name': 'a'}}])", outputs=["shops"])
    live.succeed("shops")
    checks = [
        {"name": "filled", "not_null": ["ID"]},
        {"name": "shop", "references": {"column": "shop", "dataset": "shops", "to": "name"}},
        {"name": "steady", "row_count_change": 50},
        {"name": "own", "failing_rows": "select id from dataset where id > 100; "},
        {"name": "broken", "failing_rows": "select * from read_text('/etc/hostname')", "severity": "warn"},
    ]
    load = loader(live, checks)
    assert load(GOOD)["status"] == "succeeded"
    load([*GOOD, *({"id": key, "state": "", "shop": "b"} for key in (None, 101, 102))])
    counts = {name: (each["status"], each["failing_count"]) for name, each in results(live).items()}
    assert counts == {"broken": ("warned", 0)} | {
        name: ("failed", count) for name, count in {"filled": 1, "shop": 3, "steady": 3, "own": 2}.items()
    }
    assert load(GOOD * 5, confirm=True)["status"] == "succeeded"
    assert live.site.api.delete(f"{live.path}/datasets/shops").status_code == 409


def test_runs_that_each_pass_alone_cannot_together_break_a_check(live):
    loader(live, [{"name": "key", "unique": ["id"]}], mode="append")
    runs = [live.start("load", params={"rows": GOOD}) for _ in range(3)]
    assert sorted(live.site.wait_for_run(run)["status"] for run in runs) == ["failed", "failed", "succeeded"]


def test_merges_at_the_same_time_lose_nothing(live):
    loader(live, mode="merge", keys=["id"], order_by="at")
    runs = [live.start("load", params={"rows": [{"id": 0, "at": n}, {"id": n, "at": 0}]}) for n in (3, 1, 2)]
    assert {live.site.wait_for_run(run)["status"] for run in runs} == {"succeeded"}
    assert sorted((row["id"], row["at"]) for row in live.rows("orders")) == [(0, 3), (1, 0), (2, 0), (3, 0)]


def test_a_merge_with_no_order_does_not_go_back_to_an_earlier_day(live):
    load = loader(live, mode="merge", keys=["id"])
    load(GOOD, logical_time="2026-01-02T00:00Z")
    assert (
        live.site.api.post(f"{live.path}/jobs/load/runs", json={"logical_time": "2026-01-01T00:00Z"}).status_code == 409
    )


def test_a_parent_merges_and_checks_what_its_children_made(live):
    live.call("PUT", "/datasets/orders", {"checks": [{"name": "small", "failing_rows": 'from dataset where "at" > 5'}]})
    code = f"{WRITE_ROWS}\ndef main(ctx):\n    write(ctx, 'orders', [{{'id': 1, 'at': ctx.params['item']}}])"
    output = {"dataset": "orders", "mode": "merge", "keys": ["id"], "order_by": "at"}
    for items, status in (([2, 1], "succeeded"), ([9, 3], "failed")):
        live.save("wide", code, for_each={"items": items}, outputs=[output])
        assert live.run("wide")["status"] == status
        assert live.rows("orders") == [{"id": 1, "at": 2}]


def test_the_age_of_the_data_is_that_of_its_rows_and_new_checks_are_asked_at_once(live):
    load = loader(live)
    load([{"at": (datetime.now(UTC) - timedelta(hours=3)).isoformat()}])
    for hours, status in ((2, "warned"), (4, "passed")):
        live.call("PUT", "/datasets/orders", {"fresh_within": {"column": "at", "seconds": hours * 3600}})
        live.site.wait_for(lambda status=status: results(live).get("fresh_within", {}).get("status") == status)


def test_rows_that_expect_sets_aside_count_as_a_check_and_a_pipeline_merges(live):
    loader(live)(GOOD)
    merge = {"dataset": "clean", "mode": "merge", "keys": ["id"]}
    stages = [
        {"name": "in", "type": "read_dataset", "config": {"dataset": "orders"}},
        {"name": "has_shop", "type": "expect", "inputs": ["in"], "config": {"not_null": ["shop"]}},
        {"name": "out", "type": "write_dataset", "inputs": ["has_shop"], "config": merge},
        {"name": "bad", "type": "write_dataset", "inputs": ["has_shop.errors"], "config": {"dataset": "rejects"}},
    ]
    with WebhookReceiver() as receiver:
        live.alert_to(receiver)
        live.save("clean", type="spark", stages=stages)
        live.succeed("clean")
        [alert] = live.site.wait_for(lambda: receiver.accepted)
    assert "`has_shop` (1 row)" in alert["cause"] and results(live, "rejects") == {}
    assert results(live, "clean")["has_shop"]["message"] == "They were set aside, in `rejects`."
    assert "Nothing new" in live.succeed("clean")["writes"][0]["note"]


@pytest.mark.essential
def test_a_failed_run_keeps_its_files_masked(live):
    live.call("PUT", "/secrets/TOKEN", {"value": "correct-horse-battery"})
    code = 'mkdir "$JOBSITE_ARTIFACTS/by day"; echo "<b>$TOKEN" > "$JOBSITE_ARTIFACTS/by day/report.html"; exit 1'
    live.save("report", code, type="script", secrets=["TOKEN"])
    run = live.run("report")
    assert list(run["attempts"][0]["report"]["artifacts"]) == ["by day/report.html"]
    reply = live.site.api.get(f"/runs/{run['id']}/artifacts/by day/report.html")
    assert (reply.text, reply.headers["Content-Type"]) == ("<b>***\n", "application/octet-stream")
    assert live.site.api.get(f"/runs/{run['id']}/artifacts/..%2F{run['id']}-1.log").status_code == 404
    live.save("link", 'ln -s /etc/hostname "$JOBSITE_ARTIFACTS/name"', type="script")
    run = live.succeed("link")
    assert "artifacts" not in run["attempts"][0]["report"] and "Not all of the run's files" in live.log(run["id"])


def test_changes_that_are_read_once_are_merged_with_history_and_a_branch_leaves_main_alone(live):
    load = loader(live, mode="append")
    merge = {"dataset": "clean", "mode": "merge", "keys": ["id"], "order_by": "n", "history": True}
    stages = [
        {"name": "in", "type": "read_dataset", "config": {"dataset": "orders", "incremental": True}},
        {"name": "out", "type": "write_dataset", "inputs": ["in"], "config": merge},
    ]
    load([{"id": 1, "n": 5}])
    live.call("PUT", "/datasets/clean", {"checks": [{"name": "small", "failing_rows": "from dataset where n > 8"}]})
    live.save("clean", type="spark", stages=stages)
    live.succeed("clean")
    load([{"id": 1, "n": 3}])
    live.succeed("clean")
    versions = [(3, 5), (5, None)]
    assert sorted((row["valid_from"], row["valid_to"]) for row in live.rows("clean")) == versions
    load([{"id": 1, "n": 9}], branch="trial")
    assert "`small`" in live.run("clean", branch="trial")["error"]
    assert results(live, "clean")["small"]["status"] == "passed" and len(live.rows("clean", "trial")) == 2
    # What a check has held back is read again.
    load([{"id": 1, "n": 9}])
    assert live.run("clean")["status"] == "failed"
    live.call("PUT", "/datasets/clean", {})
    live.succeed("clean")
    assert sorted(row["n"] for row in live.rows("clean")) == [3, 5, 9]
