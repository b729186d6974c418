import pytest

from jobs.definitions.models import Job
from tests.jobs.pages.browsing import JOBS

BRANCHES = f"{JOBS}/load/branches"


@pytest.fixture
def client(api, editor):
    return api(editor)


def test_a_copy_gives_the_branch_its_own_version_once(client, put, saved):
    put("load", retries=2)
    assert client.put(f"{BRANCHES}/dev").json()["branch"] == "dev"
    put("load", code="changed", retries=2)
    assert saved("load", "dev")["code"] == "print(1)"
    assert [client.put(f"{BRANCHES}/{branch}").status_code for branch in ("dev", "main")] == [409, 409]


def test_promotion_brings_the_workflow_and_keeps_the_settings_on_main(client, put):
    put("load")
    put("load", "dev", code="better", outputs=["orders"])
    put("load", retries=3, active=True)
    job = client.post(f"{BRANCHES}/dev/promote").json()
    assert (job["branch"], job["code"], job["outputs"]) == ("main", "better", ["orders"])
    assert (job["retries"], job["active"]) == (3, True)


def test_a_draft_or_a_missing_branch_is_not_promoted(client, put):
    put("load")
    put("load", "dev", draft=True)
    assert [client.post(f"{BRANCHES}/{name}/promote").status_code for name in ("dev", "no", "main")] == [409, 404, 422]


def test_deleting_a_branch_frees_what_only_it_named_and_keeps_its_history(client, put, saved):
    put("load", outputs=["orders"])
    put("load", "dev", outputs=["orders", "trial"])
    assert client.delete(f"{BRANCHES}/dev").status_code == 204
    job = Job.objects.get()
    assert (saved("load", "dev")["branch"], job.versions.count()) == ("main", 2)
    assert set(job.uses.values_list("resource__name", flat=True)) == {"orders", "default"}


def test_deleting_a_branch_cannot_give_a_dataset_two_producers(client, put, saved):
    put("load", outputs=["orders"])
    put("load", "dev")
    put("rival", "dev", outputs=["orders"])
    assert "already produced" in client.delete(f"{BRANCHES}/dev").text
    assert saved("load", "dev")["branch"] == "dev"


def test_a_job_made_on_a_branch_keeps_that_branch_until_it_is_promoted(client, browser, put):
    put("load", "dev")
    assert "Draft" in browser.get(JOBS).text and browser.get(f"{JOBS}/load").status_code == 200
    assert client.delete(f"{BRANCHES}/dev").status_code == 409
    assert client.post(f"{BRANCHES}/dev/promote").json()["draft"] is False
    assert client.delete(f"{BRANCHES}/dev").status_code == 204
