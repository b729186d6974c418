"""`wait_for` and a connection's `max_runs`, on a real site and database."""

import pytest

from tests.receivers import WebhookReceiver

SPAN = "import time\ndef main(ctx):\n    began = time.time()\n    time.sleep(0.1)\n    return [began, time.time()]"


def connect(live, server, **more):
    live.call("PUT", "/connections/shop", server.document | more)


def most_at_once(live, runs):
    spans = [live.site.wait_for_run(run)["result"] for run in runs]
    return max(sum(start <= at < end for start, end in spans) for at, _ in spans)


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_runs_wait_without_a_slot_until_their_own_day_has_a_row(live, request, kind):
    connect(live, server := request.getfixturevalue(kind))
    wait_for = {"sql": "select 1 from orders where day = ${logical_date};", "connection": "shop", "poll_seconds": 1}
    live.save("load", "true", type="script", wait_for=wait_for)
    runs = [live.start("load", logical_time=f"2026-01-0{day}T00:00:00Z") for day in range(1, 7)]
    live.site.wait_for(lambda: "The last look failed" in live.get(runs[0])["reason"])
    live.save("other", "true", type="script")
    live.succeed("other")
    server.sql("create table orders (day date)", "insert into orders values ('2026-01-02')")
    assert live.site.wait_for_run(runs[1])["status"] == "succeeded"
    assert [run["status"] for run in live.runs("load")].count("queued") == 5
    assert "Waiting for a row from `shop`" in live.get(runs[0])["reason"]
    assert [live.cancel(run)["status"] for run in runs[2:] + runs[:1]] == ["cancelled"] * 5


def test_a_timeout_fails_the_run_and_sets_off_what_a_failure_does(live, postgres):
    connect(live, postgres)
    wait_for = {"sql": "select 1 where false", "connection": "shop", "timeout_seconds": 1}
    live.save("load", "true", type="script", wait_for=wait_for, retries=3)
    live.save("cleanup", "true", type="script", active=True, trigger_by={"failure": ["load"]})
    run = live.run("load")
    assert (run["status"], len(run["started"])) == ("failed", 1)
    assert run["error"].startswith("Its query gave no row within 1")


def test_a_query_cannot_change_the_database(live, postgres):
    connect(live, postgres)
    postgres.sql("create sequence counter")
    live.save("load", "true", type="script", wait_for={"sql": "select nextval('counter')", "connection": "shop"})
    run = live.start("load")
    live.site.wait_for(lambda: "read-only" in live.get(run)["reason"])
    live.cancel(run)


@pytest.mark.essential
def test_an_approver_is_alerted_and_decides_on_that_very_run(live):
    with WebhookReceiver() as receiver:
        live.alert_to(receiver)
        live.save("total", "def main(ctx):\n    return {'sum': ctx.params['sum']}", params={"sum": 0})
        follows = {"active": True, "trigger_by": {"success": ["total"]}, "wait_for": {"approval": "owner"}}
        live.save("deliver", "def main(ctx):\n    return ctx.upstream['total']", **follows)
        first, second = (live.succeed("total", params={"sum": number})["started"][0] for number in (11, 22))
        live.site.wait_for(lambda: len(receiver.accepted) == 2)
    [alert] = [each for each in receiver.accepted if each["run_id"] == first]
    assert alert["event"] == "approval" and '"sum": 11' in alert["cause"]
    assert live.get(first)["upstream"] == {"total": {"sum": 11}}
    live.site.api.post(f"/runs/{first}/approve").raise_for_status()
    assert live.site.wait_for_run(first)["result"] == {"sum": 11}
    assert live.get(second)["status"] == "queued"
    rejected = live.site.api.post(f"/runs/{second}/reject", json={"comment": "Too high"}).json()
    assert (rejected["status"], rejected["reason"]) == ("cancelled", "Rejected by admin: Too high")
    assert live.site.api.post(f"/runs/{second}/approve").status_code == 409


def test_a_parent_is_approved_once_for_all_its_children(live):
    live.save("wide", "true", type="script", for_each={"items": [1, 2]}, wait_for={"approval": "editor"})
    run = live.start("wide")
    assert live.get(run)["children"] == {}
    live.site.api.post(f"/runs/{run}/approve").raise_for_status()
    assert live.site.wait_for_run(run)["children"] == {"succeeded": 2}


def test_a_connection_limits_the_runs_of_all_its_jobs(live, postgres):
    connect(live, postgres, max_runs=2)
    for name in "ab":
        live.save(name, SPAN, connections=["shop"])
    assert most_at_once(live, [live.start(name) for name in "abababab"]) <= 2


def test_concurrency_needs_no_schedule(live):
    live.save("dbt", SPAN, concurrency="forbid")
    assert most_at_once(live, [live.start("dbt") for _ in range(4)]) == 1
    assert live.call("GET", "/jobs/dbt")["concurrency"] == "forbid"
