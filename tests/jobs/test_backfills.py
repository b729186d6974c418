import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import pairwise
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from jobs.backfills.obstacles import obstacle
from jobs.definitions.documents import Workflow
from jobs.definitions.models import Job, Version
from jobs.definitions.wiring import wiring_of
from jobs.runs.models import Backfill, Run
from jobs.runs.outcome import Output
from jobsite.core.access.models import Grant, Role
from transformations.datasets.models import Dataset

DAYS = {"start": "2024-03-01", "end": "2024-03-04"}
APPENDS = [{"dataset": "orders", "mode": "append"}]
AFTER_LOAD = {"active": True, "trigger_by": {"success": ["load"]}}


@pytest.fixture
def backfill(api, operator):
    def ask(dry_run=False, user=operator, **document):
        return api(user).post(f"/projects/sales/jobs/load/backfills?dry_run={dry_run}", DAYS | document)

    return ask


def fault_of(reply, status=409):
    assert reply.status_code == status, reply.text
    return reply.json()["errors"][0]


def runs_of(job):
    return list(job.runs.order_by("id"))


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def test_each_tick_of_the_days_in_the_schedules_zone_gets_a_run(desk, backfill):
    job = desk.save("load", schedule={"cron": "0 0 * * *", "timezone": "Europe/Berlin"}, params={"region": "east"})
    reply = backfill(start="2024-03-31", end="2024-04-01").json()
    assert [(run.interval_start, run.logical_time) for run in runs_of(job)] == [
        (utc(2024, 3, 29, 23), utc(2024, 3, 30, 23)),
        (utc(2024, 3, 30, 23), utc(2024, 3, 31, 22)),
    ]
    assert {(run.trigger, run.backfill_id, run.params["region"]) for run in runs_of(job)} == {
        ("backfill", reply["id"], "east")
    }


def test_a_dry_run_counts_and_starts_nothing(desk, backfill):
    desk.save("load")
    assert backfill(dry_run=True).json() == {
        "count": 4,
        "already_appended": 0,
        "first": "2024-03-01T00:00:00.000000Z",
        "last": "2024-03-04T00:00:00.000000Z",
        "downstream_jobs": [],
    }
    assert not Run.objects.exists() and not Backfill.objects.exists()


def test_no_time_is_in_the_future(desk, backfill):
    desk.save("load", schedule={"cron": "@yearly"})
    assert backfill(start="2020-01-01", end="9000-12-31").json()["count"] == timezone.now().year - 2019


def test_times_from_the_jobs_next_tick_on_are_left_to_the_clock(desk, backfill):
    desk.save("load", schedule={"cron": "@daily"}, active=True)
    Job.objects.update(next_tick=utc(2024, 3, 3))
    assert backfill().json()["last"].startswith("2024-03-02")


@pytest.mark.parametrize(
    ("document", "field"),
    [
        ({"end": "2024-02-29"}, "end"),
        ({"start": "0001-01-01"}, "start"),
        ({"start": "1900-01-01"}, "end"),
        ({"parallel": 0}, "parallel"),
    ],
)
def test_bad_or_oversized_requests_are_refused(desk, backfill, document, field):
    desk.save("load", schedule={"cron": "* * * * *"})
    assert fault_of(backfill(**document), 422)["field"] == field
    assert not Run.objects.exists()


def test_only_so_many_runs_go_at_once_in_order_of_time(desk, backfill):
    job = desk.save("load", schedule={"cron": "@daily"})
    backfill(parallel=2)
    ids = [run.pk for run in runs_of(job)]
    assert desk.offered() == ids[:2]
    desk.work(runs_of(job)[1])
    assert desk.offered() == ids[:3]


def test_it_yields_to_the_jobs_other_runs(desk, backfill):
    job = desk.save("load")
    backfill(parallel=1)
    first, second, *_ = runs_of(job)
    manual = desk.start(job)
    desk.work(first)
    assert second.pk not in desk.offered()
    desk.work(manual)
    assert second.pk in desk.offered()


def test_times_that_were_appended_are_left_out_and_failed_ones_are_not(desk, backfill):
    job = desk.save("load", schedule={"cron": "@daily"}, outputs=APPENDS)
    desk.work(desk.start(job, logical_time="2024-03-01T00:00Z"), "broken")
    written = Output(Dataset.objects.get(name="orders"), None, "append", "", False)
    desk.end(desk.claim(desk.start(job, logical_time="2024-03-02T00:00Z")), outputs=[written])
    desk.work(desk.start(job, logical_time="2024-03-03T00:00Z", mode="development"))
    assert backfill().json()["already_appended"] == 1
    days = [(run.interval_start.day, run.logical_time.day) for run in runs_of(job) if run.backfill_id]
    assert days == [(29, 1), (2, 3), (3, 4)]
    assert "already been appended" in fault_of(backfill())["message"]


def test_partitions_may_be_backfilled_again(desk, backfill):
    desk.save("load", outputs=[{"dataset": "orders", "mode": "partition"}])
    assert [backfill().json()["count"] for _ in range(2)] == [4, 4]


@pytest.mark.django_db(transaction=True)
def test_two_backfills_at_once_append_no_time_twice(desk, backfill):
    job, together = desk.save("load", outputs=APPENDS), Barrier(2)

    def ask(_):
        together.wait()
        try:
            return backfill(end="2024-12-31").status_code
        finally:
            connection.close()

    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(ask, range(2))) == [200, 409]
    assert job.runs.count() == 306


@pytest.mark.parametrize(
    ("document", "cause", "cure"),
    [
        ({"draft": True}, "is a draft", "Finish it"),
        ({"inputs": [{"dataset": "raw", "incremental": True}]}, "reads incrementally", "logical time"),
        ({"outputs": ["orders"]}, "snapshot `orders`", "`partition`"),
        ({"outputs": [{"dataset": "orders", "mode": "partition", "partition": "all"}]}, "partition `all`", "key"),
    ],
)
def test_a_job_that_it_would_harm_is_refused_with_the_cure(desk, backfill, document, cause, cure):
    desk.save("source", outputs=["raw"])
    desk.save("load", **document)
    fault = fault_of(backfill())
    assert cause in fault["message"] and cure in fault["hint"]


@pytest.mark.parametrize(
    ("sink", "config", "cause"),
    [
        ("write_file", {"path": "out.csv"}, "a file or table"),
        ("write_file", {"path": "out-${logical_time(yyyy-MM-dd)}.csv"}, None),
        ("write_dataset", {"dataset": "out", "mode": "partition", "partition": "${logical_time(yyyy-MM)}"}, None),
        ("write_postgresql", {"connection": "warehouse", "table": "out", "mode": "overwrite"}, "a file or table"),
        ("write_postgresql", {"connection": "warehouse", "table": "out", "mode": "append"}, None),
    ],
)
def test_a_pipeline_is_refused_if_every_time_overwrites_the_same_place(sink, config, cause):
    stages = [
        {"name": "raw", "type": "read_file", "config": {"path": "in.csv"}},
        {"name": "out", "type": sink, "inputs": ["raw"], "config": config},
    ]
    workflow = Workflow.checked({"type": "spark", "stages": stages})
    assert not wiring_of(workflow).faults
    fault = obstacle(Version(workflow_json=workflow.model_dump(mode="json"), is_draft=False))
    assert cause in fault.message if cause else fault is None


@pytest.mark.parametrize("downstream", [False, True])
def test_downstream_jobs_start_only_if_asked(desk, backfill, downstream):
    job, report = desk.save("load"), desk.save("report", **AFTER_LOAD)
    started = backfill(downstream=downstream).json()
    desk.work(runs_of(job)[0])
    assert started["downstream_jobs"] == ["report"] * downstream
    assert [(run.backfill_id, run.logical_time) for run in runs_of(report)] == [
        (started["id"], utc(2024, 3, 1))
    ] * downstream


def test_what_is_downstream_takes_the_right_to_run_it_and_is_named_only_if_visible(desk, backfill, outsider):
    job = desk.save("load", outputs=APPENDS)
    desk.save("payroll", inputs=["orders"], outputs=["salaries"])
    Grant.objects.create(resource=job, user=outsider, role=Role.OPERATOR)
    assert backfill(dry_run=True, downstream=True).json()["downstream_jobs"] == ["payroll"]
    hidden = str(fault_of(backfill(downstream=True, user=outsider), 403))
    assert "cannot see" in hidden and "payroll" not in hidden and "salaries" not in hidden
    assert not job.runs.exists()


def test_cancel_ends_downstream_runs_too_and_a_late_success_starts_none(desk, backfill, api, operator):
    job, report = desk.save("load"), desk.save("report", **AFTER_LOAD)
    url = f"/backfills/{backfill(downstream=True).json()['id']}"
    desk.work(runs_of(job)[0])
    running = desk.claim(runs_of(job)[1])
    assert api(operator).post(f"{url}/cancel").json()["status"] == "running"
    assert desk.fresh(running.run).stop_as == "cancelled"
    desk.end(running)
    assert desk.statuses(job) == ["succeeded", "cancelled", "cancelled", "cancelled"]
    assert desk.statuses(report) == ["cancelled"]
    assert api(operator).get(url).json()["status"] == "cancelled"


def test_a_backfill_with_a_failed_run_ends_as_failed_and_cannot_be_cancelled(desk, backfill, api, operator):
    job = desk.save("load")
    url = f"/backfills/{backfill(end='2024-03-02').json()['id']}"
    for run, error in zip(runs_of(job), ["broken", None], strict=True):
        desk.work(run, error)
    (ended,) = api(operator).get("/projects/sales/jobs/load/backfills").json()["items"]
    assert (ended["status"], ended["runs"]["failed"], ended["runs"]["succeeded"]) == ("failed", 1, 1)
    assert "already ended" in fault_of(api(operator).post(f"{url}/cancel"))["message"]


@pytest.mark.parametrize(("role", "seeing", "acting"), [("viewer", 200, 403), ("outsider", 404, 404)])
def test_only_operators_start_and_cancel(desk, backfill, api, logged_in, request, role, seeing, acting):
    desk.save("load")
    url, user = f"/backfills/{backfill().json()['id']}", request.getfixturevalue(role)
    for client in (api(user), logged_in(user)):
        assert (client.get(url).status_code, client.post(f"{url}/cancel").status_code) == (seeing, acting)
    assert backfill(user=user).status_code == backfill(user=user, dry_run=True).status_code == acting
    assert logged_in(user).post("/projects/sales/jobs/load/backfills/_new", DAYS).status_code == acting


def test_the_dialog_says_what_is_left_out_and_keeps_what_was_typed(desk, backfill, operator, logged_in):
    desk.save("load", outputs=APPENDS)
    backfill()
    client, url = logged_in(operator), "/projects/sales/jobs/load/backfills"
    plan = client.get(f"{url}/_plan", DAYS | {"end": "2024-03-06", "parallel": 2}).text
    assert "2 runs" in plan and "4 times are left out" in plan
    refused = client.post(f"{url}/_new", DAYS | {"parallel": 7}).text
    assert "already been appended" in refused and 'value="7"' in refused
    assert "0 of 4 ended" in client.get(url).text


def test_its_pages_keep_to_the_users_zone_and_a_run_names_its_date(desk, backfill, operator, logged_in):
    job = desk.save("load", schedule={"cron": "0 0 * * *", "timezone": "Europe/Berlin"})
    operator.time_zone = "America/New_York"
    operator.save()
    made, client = backfill().json(), logged_in(operator)
    page = client.get(f"/backfills/{made['id']}").text
    assert set(re.findall(r"2024-\d\d-\d\d (\d\d:\d\d)", page)) == {"18:00"}
    first = runs_of(job)[0]
    assert f"Logical date</dt><dd>{first.logical_date} " in client.get(f"/runs/{first.id}").text


def test_the_admin_cancels_through_the_product(desk, backfill, site_admin, logged_in):
    job = desk.save("load")
    asked = {"action": "cancel", "_selected_action": [backfill().json()["id"]]}
    assert "Done for 1 of 1" in logged_in(site_admin).post("/admin/runs/backfill/", asked, follow=True).text
    assert desk.statuses(job) == ["cancelled"] * 4


def test_real_workers_keep_to_the_limit_the_times_and_the_order(live):
    live.save("load", "echo $JOBSITE_LOGICAL_TIME; sleep 0.2", type="script")
    live.save("report", "true", type="script", **AFTER_LOAD)

    def run_backfill(**document):
        url = f"/backfills/{live.call('POST', '/jobs/load/backfills', DAYS | document)['id']}"
        live.site.wait_for(lambda: live.site.api.get(url).json()["status"] == "succeeded")

    run_backfill(parallel=1)
    runs = live.runs("load")
    assert [live.log(run["id"])[:10] for run in runs] == [f"2024-03-0{day}" for day in (1, 2, 3, 4)]
    assert all(earlier["finished_at"] <= later["started_at"] for earlier, later in pairwise(runs))
    assert live.runs("report") == []

    run_backfill(end="2024-03-02", downstream=True)
    assert sorted(run["logical_time"][:10] for run in live.runs("report")) == ["2024-03-01", "2024-03-02"]


def test_real_workers_take_other_runs_before_a_backfills(live):
    live.save("load", "sleep 600", type="script")
    live.save("urgent", "true", type="script")
    url = f"/backfills/{live.call('POST', '/jobs/load/backfills', DAYS | {'end': '2024-04-30', 'parallel': 50})['id']}"
    try:
        live.site.wait_for(lambda: live.site.api.get(url).json()["runs"]["running"])
        live.succeed("urgent")
    finally:
        live.site.api.post(f"{url}/cancel")
    live.site.wait_for(lambda: live.site.api.get(url).json()["runs"]["cancelled"] == 61)
