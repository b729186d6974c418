from importlib import import_module

import pytest
from django.apps import apps

from jobs.definitions.models import Job, Version
from tests.jobs.pages.browsing import JOBS, fields_of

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


def test_promoting_offers_the_comparison_of_each_output(browser, put):
    put("load", outputs=["orders"])
    put("load", "dev", outputs=["orders", "trial"])
    dialog = browser.get(f"{BRANCHES}/dev/promote").text
    assert all(f"/datasets/{name}/compare?branch=dev" in dialog for name in ("orders", "trial"))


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


def code(**values):
    return "".join(f"{name} = {value}\n\n" for name, value in ({"a": 0, "b": 0, "c": 0} | values).items())


def test_promoting_drops_a_later_change_on_main_only_when_told_to(client, put, saved):
    put("load", code=code())
    put("load", "dev", code=code(a=1))
    put("load", code=code(c=1), params={"limit": 5})
    refused = client.post(f"{BRANCHES}/dev/promote")
    assert refused.status_code == 409 and "`code`, `params.limit`" in refused.text
    job = client.post(f"{BRANCHES}/dev/promote?on_conflict=merge").json()
    assert (job["code"], job["params"]) == (code(a=1, c=1), {"limit": 5})

    # The branch still lacks those changes, and its own first one is no longer new.
    put("load", "dev", code=code(a=2))
    assert client.post(f"{BRANCHES}/dev/promote").status_code == 409
    assert client.post(f"{BRANCHES}/dev/promote?on_conflict=merge").json()["code"] == code(a=2, c=1)

    put("load", "dev", code=code(a=2, c=2))
    assert client.post(f"{BRANCHES}/dev/promote?on_conflict=merge").status_code == 409
    job = client.post(f"{BRANCHES}/dev/promote?on_conflict=replace").json()
    assert (job["code"], job["params"]) == (code(a=2, c=2), {})


def test_a_branch_made_anew_starts_from_main_as_it_is_then_and_a_restored_one_does_not(client, put):
    put("load", code=code())
    put("load", "dev", code=code(a=1))
    client.delete(f"{BRANCHES}/dev")
    put("load", code=code(b=1))
    client.post(f"{JOBS}/load/versions/2/restore")
    assert client.post(f"{BRANCHES}/dev/promote").status_code == 409
    client.delete(f"{BRANCHES}/dev")
    put("load", "dev", code=code(b=2))
    assert client.post(f"{BRANCHES}/dev/promote").json()["code"] == code(b=2)


def test_the_promote_dialog_shows_both_sides_and_acts_only_on_what_it_showed(browser, put, saved):
    url = f"{BRANCHES}/dev/promote"
    put("load", code=code())
    put("load", "dev", code=code(a=1))
    opened = fields_of(browser.get(url))
    put("load", code=code(c=1))
    page = browser.post(url, opened | {"on_conflict": "replace"})
    assert "<ins>+c = 1</ins>" in page.text and "<ins>+a = 1</ins>" in page.text and "Keep both" in page.text
    assert saved("load")["code"] == code(c=1)
    browser.post(url, fields_of(page) | {"on_conflict": "merge"})
    assert saved("load")["code"] == code(a=1, c=1)


def test_branches_from_before_origins_were_kept_get_theirs(client, put):
    put("load", code=code())
    put("load", "dev", code=code(a=1))
    client.post(f"{BRANCHES}/dev/promote")
    client.delete(f"{BRANCHES}/dev")
    client.put(f"{BRANCHES}/dev")
    put("load", "dev", code=code(a=2))
    origins = Version.objects.order_by("number").values_list("origin", flat=True)
    assert list(origins.all()) == [None, 1, 2, 3, None]
    Version.objects.update(origin=None)
    import_module("jobs.definitions.migrations.0005_version_origin").trace_origins(apps, None)
    assert list(origins.all()) == [None, 1, 2, 3, None]


def test_restoring_keeps_a_schedule_added_since_and_says_what_the_old_settings_would_do(browser, put, saved):
    url = f"{JOBS}/load/history/1/restore"
    put("load", code="old = 1")
    put("load", code="new = 1", schedule={"cron": "0 6 * * *"}, active=True)
    dialog = browser.get(url)
    assert "schedule.cron" in dialog.text and "no longer starts by itself" in dialog.text
    browser.post(url, fields_of(dialog))
    job = saved("load")
    assert (job["code"], job["schedule"]["cron"], job["active"]) == ("old = 1", "0 6 * * *", True)

    again = browser.post(url, fields_of(dialog) | {"settings": "on"})
    assert "has changed since you opened it" in again.text and saved("load") == job
    browser.post(url, fields_of(again) | {"settings": "on"})
    assert (saved("load")["schedule"], saved("load")["active"]) == (None, False)


@pytest.mark.parametrize("change", [{}, {"schedule": {"cron": "@daily"}, "draft": True}])
def test_a_job_that_cannot_start_by_itself_does_not_say_active(browser, put, change):
    put("load", schedule={"cron": "@daily"}, active=True)
    assert ">Active<" in browser.get(f"{JOBS}/load").text
    put("load", **change)
    page = browser.get(f"{JOBS}/load").text
    assert ">Active<" not in page and "Next run" not in page
