import pytest

from jobs.runs.models import Run
from jobsite.core.workers.models import NodePool, Worker

RUNS = "/projects/sales/jobs/load/runs"


@pytest.fixture
def client(api, operator):
    return api(operator)


def test_a_run_pins_its_version_and_fills_in_its_parameters(desk, client):
    desk.save("load", params={"region": "east", "days": 1})
    run = client.post(RUNS, {"params": {"days": 7}}).json()
    desk.save("load", code="print('later')")
    assert (run["status"], run["trigger"], run["started_by"]) == ("queued", "manual", "operator")
    assert run["params"] == {"region": "east", "days": 7}
    assert desk.claim(Run.objects.get()).run.version.number == 1


def test_only_declared_parameters_can_be_overridden(desk, client):
    desk.save("load", params={"region": "east"})
    [error] = client.post(RUNS, {"params": {"regoin": "west"}}).json()["errors"]
    assert (error["field"], error["hint"]) == ("params.regoin", "Did you mean `region`?")
    assert not Run.objects.exists()


def test_a_repeated_idempotency_key_gives_the_first_run(desk, client):
    desk.save("load")
    ids = [client.post(RUNS, headers={"Idempotency-Key": key}).json()["id"] for key in ("a", "a", "b")]
    assert ids[0] == ids[1] != ids[2]
    assert desk.offered() == [ids[0], ids[2]]


def test_run_again_keeps_the_parameters_and_logical_time(desk, client):
    job = desk.save("load", params={"days": 1}, schedule={"cron": "0 6 * * *"})
    first = desk.work(desk.start(job, params={"days": 7}, logical_time="2026-05-02T06:00:00Z"), "broke")
    again = Run.objects.get(pk=client.post(f"/runs/{first.pk}/rerun").json()["id"])
    assert (again.params, again.logical_time) == ({"days": 7}, first.logical_time)
    assert again.interval_start.isoformat() == "2026-05-01T06:00:00+00:00"


def test_unsaved_work_runs_only_in_development_and_only_for_editors(desk, client, api, editor):
    job = desk.save("load")
    trial = {"workflow": {"type": "python", "code": "print(2)", "outputs": ["new"]}}
    assert client.post(RUNS, trial | {"mode": "development"}).status_code == 403
    assert api(editor).post(RUNS, trial).status_code == 422
    assert api(editor).post(RUNS, trial | {"mode": "development"}).json()["version"] is None
    assert job.head().workflow.code == "pass"
    assert api(editor).get("/projects/sales/datasets/new").status_code == 404


def test_a_run_that_can_never_fit_is_refused(desk, client):
    Worker.objects.update(memory_mb=2000)
    desk.save("load", resources={"preset": "high"})
    reply = client.post(RUNS)
    assert reply.status_code == 409
    assert "asks for 4,096 MB" in reply.json()["errors"][0]["message"]


def test_a_run_on_a_pool_with_no_worker_says_so(desk, client):
    NodePool.objects.create(name="big", all_projects=True)
    desk.save("load", node_pool="big")
    assert "`big` has no worker" in client.post(RUNS).json()["reason"]


def test_runs_list_newest_first_and_only_for_those_who_may_see_them(desk, client, api, outsider):
    job = desk.save("load")
    failed, queued = desk.work(desk.start(job), "broke"), desk.start(job)
    assert [run["id"] for run in client.get("/projects/sales/runs").json()["items"]] == [queued.pk, failed.pk]
    assert [run["error"] for run in client.get(f"{RUNS}?status=failed").json()["items"]] == ["broke"]
    assert {api(outsider).get(f"/runs/{failed.pk}{path}").status_code for path in ("", "/log")} == {404}


def test_a_run_that_has_ended_cannot_be_cancelled(desk, client):
    run = desk.work(desk.start(desk.save("load")))
    assert client.post(f"/runs/{run.pk}/cancel").status_code == 409


def test_past_the_limit_on_queued_runs_a_request_is_refused_and_a_trigger_is_recorded(desk, client, settings):
    settings.MAX_QUEUED_RUNS = 2
    first = desk.save("first")
    job = desk.save("load", active=True, trigger_by={"success": ["first"]})
    assert [client.post(RUNS, {}).status_code for _ in range(3)] == [200, 200, 413]
    desk.work(desk.start(first))
    assert desk.statuses(job) == ["queued", "queued", "skipped"]
    assert "at most 2 queued runs" in job.runs.get(status="skipped").reason
    desk.claim(job.runs.earliest("id"))
    assert client.post(RUNS, {}).status_code == 200
