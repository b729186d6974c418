import pytest

from jobs.definitions.models import Job
from jobsite.core.access.models import Grant, Project, Role, Secret
from jobsite.core.workers.models import NodePool
from transformations.datasets.models import Dataset

JOBS = "/projects/sales/jobs"
PYTHON = {"type": "python", "code": "print(1)"}


@pytest.fixture
def put(api, editor):
    client = api(editor)
    return lambda name, query="", **changes: client.put(f"{JOBS}/{name}{query}", PYTHON | changes)


def faults(reply, status=422):
    assert reply.status_code == status, reply.content
    return {error.get("field"): f"{error['message']} {error.get('hint', '')}" for error in reply.json()["errors"]}


def test_a_new_job_takes_the_defaults_and_is_not_active(put):
    job = put("load").json()
    assert (job["name"], job["version"], job["active"], job["node_pool"]) == ("load", 1, False, "default")
    assert job["rid"].startswith("ri.jobs.main.job.")


def test_putting_back_what_get_returns_makes_no_version(put, api, editor):
    put("load", schedule={"cron": "@daily"}, outputs=["a", {"dataset": "b", "mode": "append"}], params={"n": 1})
    read = api(editor).get(f"{JOBS}/load").json()
    assert api(editor).put(f"{JOBS}/load", read).json() == read


@pytest.mark.parametrize("before, after", [(1, True), (0, False), (1, 1.5), ("1", 1)])
def test_a_parameter_that_changes_only_its_type_is_a_change(put, before, after):
    put("load", params={"n": before})
    job = put("load", params={"n": after}).json()
    assert (job["version"], repr(job["params"]["n"])) == (2, repr(after))


def test_keys_left_out_go_back_to_their_defaults_except_active(put):
    put("load", active=True, retries=3)
    job = put("load").json()
    assert (job["active"], job["retries"], job["version"]) == (True, 0, 2)


def test_the_second_of_two_saves_from_one_version_is_a_conflict(put, api, editor):
    put("load")
    put("load", code="print('first')", version=1)
    assert "version 2" in faults(put("load", code="print('second')", version=1), 409)["version"]
    assert api(editor).get(f"{JOBS}/load").json()["code"] == "print('first')"


@pytest.mark.parametrize(
    "changes, field, words",
    [
        ({"retrys": 2}, "retrys", "Unknown key"),
        ({"code": "def broken(:"}, "code", "Line 1"),
        ({"code": " "}, "code", "no code"),
        ({"schedule": {"cron": "0 0 30 2 *"}}, "schedule.cron", "not a schedule that can fire"),
        ({"schedule": {"cron": "@daily", "timezone": "Europe/Berln"}}, "schedule.timezone", "`Europe/Berlin`"),
        ({"node_pool": "defualt"}, "node_pool", "`default`"),
        ({"inputs": ["nowhere"]}, "inputs", "no dataset `nowhere`"),
        ({"outputs": ["Not A Name"]}, "outputs.0.dataset", "not a valid name"),
        ({"outputs": ["a", "sales/a"]}, "outputs", "already written"),
        ({"outputs": ["a", "a"]}, "outputs", "twice"),
        ({"outputs": [{"dataset": "a", "mode": "partition", "partition": "${day}"}]}, "outputs", "No parameter"),
        ({"params": {"a-b": 1, "a_b": 2}}, "params", "same environment variable"),
        ({"params": {"a b": 1}}, "params", "cannot be a parameter"),
        ({"secrets": ["TOKEN"]}, "secrets", "no secret"),
        ({"trigger_by": {"success": ["nobody"]}}, "trigger_by.success", "no job"),
        ({"alerts": {"failure": ["ops"]}}, "alerts.failure", "`ops`"),
        ({"git": {"url": "https://example.com/a.git", "path": "a.py"}}, "code", "not both"),
        ({"code": None, "git": {"url": "ext::sh", "path": "a.py"}}, "git.url", "not allowed"),
        ({"interpreter": "zsh"}, "interpreter", "has no `interpreter`"),
    ],
)
def test_a_bad_document_names_its_field_and_saves_nothing(put, changes, field, words):
    assert words in faults(put("load", **changes))[field]
    assert not Job.objects.exists() and not Dataset.objects.exists()


def test_a_draft_is_kept_unchecked_creates_no_dataset_and_does_not_run(put, api, editor):
    assert put("load", code="def broken(:", outputs=["a"], draft=True).json()["draft"]
    assert not Dataset.objects.exists()
    assert api(editor).post(f"{JOBS}/load/runs").status_code == 409


def test_a_preset_fills_in_what_is_left_out(put):
    resources = put("load", resources={"preset": "medium", "driver": {"memory_mb": 500}}).json()["resources"]
    assert resources["driver"] == {"cores": 2, "memory_mb": 500}
    assert resources["executor"] == {"cores": 2, "memory_mb": 2048, "instances": 1}


def test_a_pool_must_be_granted_to_the_project(put, project):
    pool = NodePool.objects.create(name="big")
    assert "grant" in faults(put("load", node_pool="big"))["node_pool"]
    pool.projects.add(project)
    assert put("load", node_pool="big").status_code == 200


def test_a_cycle_of_triggers_is_refused_by_name(put):
    put("a")
    put("b", trigger_by={"success": ["a"]})
    put("c", trigger_by={"success": ["b"]})
    assert "`a` → `b` → `c` → `a`" in faults(put("a", trigger_by={"failure": ["c"]}))["trigger_by.failure"]
    assert "`a` → `a`" in faults(put("a", trigger_by={"success": ["a"]}))["trigger_by.success"]
    assert not Job.objects.get(name="a").triggers.exists()


def test_a_second_producer_is_refused_by_name(put):
    put("first", outputs=["orders"])
    assert "produced by `first`" in faults(put("second", outputs=["orders"]))["outputs"]


def test_a_cycle_of_datasets_is_refused_by_name(put):
    put("a", outputs=["x"])
    put("b", inputs=["x"], outputs=["y"])
    assert "`a` → `x` → `b` → `y` → `a`" in faults(put("a", inputs=["y"], outputs=["x"]))["inputs"]


def test_a_cycle_does_not_name_what_the_user_cannot_see(put, api, site_admin, editor):
    Project.objects.create(name="people")
    put("a", outputs=["x"])
    api(site_admin).put("/projects/people/jobs/pay", PYTHON | {"inputs": ["sales/x"], "outputs": ["payroll"]})
    api(site_admin).put(f"{JOBS}/b", PYTHON | {"inputs": ["people/payroll"], "outputs": ["y"]})
    message = faults(put("a", inputs=["y"], outputs=["x"]))["inputs"]
    assert "pay" not in message and "cannot see" in message


def test_a_branch_has_its_own_workflow_and_falls_back_to_main(put, api, editor):
    put("load", retries=2)
    put("load", "?branch=fix", code="print('fix')")
    on = {branch: api(editor).get(f"{JOBS}/load?branch={branch}").json() for branch in ("main", "fix", "other")}
    assert [job["code"] for job in on.values()] == ["print(1)", "print('fix')", "print(1)"]
    assert on["main"]["retries"] == 2


def test_settings_cannot_change_on_a_branch(put):
    put("load")
    assert "belongs to the job" in faults(put("load", "?branch=fix", retries=5))["retries"]


def test_an_editor_of_one_job_gains_nothing_through_it(put, api, outsider, project):
    put("other", outputs=["payroll"])
    Secret.objects.create(project=project, name="TOKEN", value="hidden")
    put("load")
    Grant.objects.create(resource=Job.objects.get(name="load"), user=outsider, role=Role.EDITOR)
    guest = api(outsider)
    assert guest.put(f"{JOBS}/load", PYTHON | {"code": "print(2)"}).status_code == 200
    reads_files = {"type": "spark", "stages": [{"name": "a", "type": "read_file", "config": {"path": "*"}}]}
    for grab, status in [
        (PYTHON | {"inputs": ["payroll"]}, 422),
        (PYTHON | {"outputs": ["payroll"]}, 403),
        (PYTHON | {"outputs": ["new"]}, 403),
        (PYTHON | {"secrets": ["TOKEN"]}, 422),
        (PYTHON | {"trigger_by": {"success": ["other"]}}, 422),
        (reads_files, 403),
    ]:
        assert guest.put(f"{JOBS}/load", grab).status_code == status, grab
    assert [job["name"] for job in guest.get(JOBS).json()["items"]] == ["load"]


def test_each_role_may_do_its_own_part(put, api, outsider, viewer, operator):
    put("load")

    def statuses(user):
        client = api(user)
        replies = client.get(f"{JOBS}/load"), client.post(f"{JOBS}/load/runs"), client.put(f"{JOBS}/load", PYTHON)
        return [reply.status_code for reply in (*replies, client.delete(f"{JOBS}/load"))]

    assert statuses(outsider) == [404, 404, 404, 404]
    assert statuses(viewer) == [200, 403, 403, 403]
    assert statuses(operator) == [200, 200, 403, 403]


def test_history_shows_the_difference_and_restores(put, api, editor):
    put("load")
    put("load", code="print(2)", retries=1)
    client = api(editor)
    changes = client.get(f"{JOBS}/load/versions/2").json()["difference"].splitlines()
    assert {"-  print(1)", "+  print(2)", "+retries: 1"} <= set(changes)
    job = client.post(f"{JOBS}/load/versions/1/restore").json()
    assert (job["version"], job["code"], job["retries"]) == (3, "print(1)", 1)
    assert client.post(f"{JOBS}/load/versions/1/restore?settings=true").json()["retries"] == 0
    assert [version["number"] for version in client.get(f"{JOBS}/load/versions").json()["items"]] == [4, 3, 2, 1]


def test_a_clone_is_not_active_and_does_not_take_over_the_outputs(put, api, editor):
    put("load", outputs=["orders"], active=True, schedule={"cron": "@daily"})
    copy = api(editor).post(f"{JOBS}/load/clone", {"name": "copy"}).json()
    assert (copy["active"], copy["draft"], copy["outputs"]) == (False, True, ["orders"])
    assert "already has" in faults(api(editor).post(f"{JOBS}/load/clone", {"name": "copy"}))["name"]


def test_deleting_a_job_keeps_its_datasets_and_is_refused_while_it_is_used(put, api, editor):
    put("load", outputs=["orders"])
    put("next", trigger_by={"success": ["load"]})
    client = api(editor)
    client.post(f"{JOBS}/load/runs")
    assert "`next`" in faults(client.delete(f"{JOBS}/load"), 409)[None]
    assert "`load`" in faults(client.delete("/projects/sales/datasets/orders"), 409)[None]
    assert [client.delete(f"{JOBS}/{name}").status_code for name in ("next", "load")] == [204, 204]
    assert client.get("/projects/sales/datasets/orders").json()["row_count"] == 0


def test_what_main_and_the_settings_name_stays_in_use_whatever_happens_on_a_branch(desk, warehouse, api, owner):
    for name in ("shops", "load"):
        desk.save(name)
    settings = {"trigger_by": {"success": ["load"]}, "wait_for": {"sql": "select 1", "connection": warehouse}}
    desk.save("wide", for_each={"items": "upstream.shops"}, **settings)
    desk.save("wide", "dev", for_each={"items": "upstream.load"}, connections=[warehouse])
    assert api(owner).delete("/projects/sales/jobs/wide/branches/dev").status_code == 204
    used = ["jobs/shops", "jobs/load", "connections/warehouse"]
    assert [api(owner).delete(f"/projects/sales/{path}").status_code for path in used] == [409] * 3


def test_a_job_with_a_running_run_is_not_deleted(desk, api, owner):
    desk.claim(desk.start(desk.save("load")))
    assert "still running" in faults(api(owner).delete(f"{JOBS}/load"), 409)[None]


def test_the_list_makes_as_many_queries_for_many_jobs(put, api, viewer, django_assert_max_num_queries):
    for number in range(12):
        put(f"job-{number}")
    client = api(viewer)
    with django_assert_max_num_queries(6):
        assert client.get(JOBS).json()["count"] == 12
