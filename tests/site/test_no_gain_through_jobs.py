"""Nobody gains through a job what they lack themselves, whatever it names and however it is saved."""

import pytest

from jobs.definitions.documents import Workflow
from jobsite.core.access.models import Grant, Resource, Role
from tests.cast import Api

pytestmark = pytest.mark.django_db

PROJECT = "/projects/sales"
JOB = f"{PROJECT}/jobs/plain"
PLAIN = {"type": "python", "code": "pass"}
GIT = {"url": "https://git.example.com/jobs.git", "path": "job.py", "secret": "API_KEY"}

# What a job can name: the keys, the object, and the least role that it takes.
NAMINGS = {
    "input": ({"inputs": ["payroll"]}, "payroll", Role.VIEWER),
    "output": ({"outputs": ["aside"]}, "aside", Role.EDITOR),
    "logstore": ({"logstores": ["raw-events"]}, "raw-events", Role.VIEWER),
    "secret": ({"secrets": ["API_KEY"]}, "API_KEY", Role.EDITOR),
    "git secret": ({"code": None, "git": GIT}, "API_KEY", Role.EDITOR),
    "connection": ({"connections": ["warehouse"]}, "warehouse", Role.EDITOR),
    "channel": ({"alerts": {"failure": ["on-call"]}}, "on-call", Role.OPERATOR),
    "job": ({"trigger_by": {"success": ["make-payroll"]}}, "make-payroll", Role.VIEWER),
}
STAGES = {
    "read_dataset": {"dataset": "payroll"},
    "write_dataset": {"dataset": "aside"},
    "read_file": {"path": "page.html"},
}


@pytest.fixture
def owner_calls(furnished):
    calls = Api(furnished.people["owner"].user)
    assert calls.put(JOB, PLAIN).status_code == 200
    return calls


@pytest.fixture
def stranger(furnished, owner_calls):
    """An editor of that one job."""
    user = furnished.people["outsider"].user
    give(user, "plain", Role.EDITOR)
    return user


def give(user, name, role):
    Grant.objects.update_or_create(resource=Resource.objects.get(name=name), user=user, defaults={"role": role})


@pytest.mark.long
@pytest.mark.parametrize("naming", NAMINGS)
def test_every_way_to_save_or_try_a_job_takes_the_right_to_what_it_names(owner_calls, stranger, naming):
    keys, name, role = NAMINGS[naming]
    document, calls = PLAIN | keys, Api(stranger)
    ways = {
        "save": lambda: calls.put(JOB, document),
        "apply": lambda: calls.post(f"{PROJECT}/apply", {"jobs": {"plain": document}}),
        "restore": lambda: calls.post(f"{JOB}/versions/2/restore?settings=true"),
    }
    prepared = [owner_calls.put(JOB, document), owner_calls.put(JOB, PLAIN)]
    if keys.keys() <= Workflow.model_fields.keys():
        prepared.append(owner_calls.put(f"{JOB}?branch=theirs", document))
        ways |= {
            "branch": lambda: calls.put(f"{JOB}?branch=mine", document),
            "promote": lambda: calls.post(f"{JOB}/branches/theirs/promote"),
            "unsaved": lambda: calls.post(f"{JOB}/runs", {"mode": "development", "workflow": document}),
        }
    assert {reply.status_code for reply in prepared} == {200}
    if role > Role.VIEWER:
        give(stranger, name, role - 1)
    assert [way for way, attempt in ways.items() if attempt().status_code not in (403, 422)] == []
    give(stranger, name, role)
    assert [way for way, attempt in ways.items() if attempt().status_code != 200] == []


def test_a_clone_takes_the_right_to_what_the_original_names_in_another_project(furnished, owner_calls):
    assert Api(furnished.people["outsider"].user).put("/projects/elsewhere/datasets/theirs", {}).status_code == 200
    give(furnished.people["owner"].user, "theirs", Role.VIEWER)
    assert owner_calls.put(JOB, PLAIN | {"inputs": ["elsewhere/theirs"]}).status_code == 200
    assert Api(furnished.people["editor"].user).post(f"{JOB}/clone", {"name": "copy"}).status_code == 422
    assert owner_calls.post(f"{JOB}/clone", {"name": "copy"}).status_code == 200


def test_a_pool_must_be_granted_to_the_project(furnished, owner_calls):
    assert owner_calls.put(JOB, PLAIN | {"node_pool": "large"}).status_code == 200
    assert (
        Api(furnished.people["outsider"].user)
        .put("/projects/elsewhere/jobs/plain", PLAIN | {"node_pool": "large"})
        .json()["errors"][0]["field"]
        == "node_pool"
    )


@pytest.mark.long
@pytest.mark.parametrize("kind", STAGES)
def test_validation_tells_an_editor_of_one_job_nothing_about_what_they_cannot_use(stranger, kind):
    stages = [{"name": "probe", "type": kind, "config": STAGES[kind]}]
    reply = Api(stranger).post(f"{PROJECT}/pipelines/validate", {"stages": stages, "job": "plain"})
    assert reply.json()["errors"][0]["stage"] == "probe"
    assert not reply.json().get("schemas")


def test_a_job_keeps_running_in_its_project_after_its_author_is_deleted(site):
    project, username = "/projects/orphaned", "departed-author"
    site.api.put(project, json={}).raise_for_status()
    site.api.put(f"{project}/secrets/KEY", json={"value": "a value"}).raise_for_status()
    site.api.put(f"{project}/datasets/rows", json={}).raise_for_status()
    site.api.put(f"/users/{username}", json={"service": True}).raise_for_status()
    site.api.put(f"{project}/members/{username}", json={"role": "editor"}).raise_for_status()
    token = site.api.post(f"/users/{username}/tokens", json={"name": "saving"}).json()["token"]
    job = {"type": "script", "code": 'test -n "$KEY"', "secrets": ["KEY"], "outputs": ["rows"]}
    site.api.put(f"{project}/jobs/load", json=job, headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    site.api.delete(f"/users/{username}").raise_for_status()
    run = site.wait_for_run(site.api.post(f"{project}/jobs/load/runs").json()["id"])
    assert (run["status"], run["error"]) == ("succeeded", None)
