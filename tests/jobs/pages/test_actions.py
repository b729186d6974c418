import pytest
from django.urls import reverse

from jobs.definitions.models import Job, JobTrigger, Port, Version
from jobs.runs.models import Run
from tests.jobs.pages.browsing import JOBS, errors_of, fields_of, submit

JOB = f"{JOBS}/load"
ROLES = ["viewer", "operator", "editor"]


def test_run_now_starts_a_job_without_parameters_at_once(browser, put):
    put("load")
    reply = browser.post(f"{JOB}/start", headers={"HX-Request": "true"})
    assert reply["HX-Redirect"] == Run.objects.get().get_absolute_url()


def test_run_now_asks_for_parameters_and_types_them_like_their_defaults(browser, put):
    put("load", params={"n": 1, "a__b": "x", "dry": False, "mode": [1], "text": "a\nb"})
    assert browser.post(f"{JOB}/start").url == f"{JOB}/run"
    assert "must be a number" in errors_of(submit(browser, f"{JOB}/run", {"params__n": "many"}))["params__n"]
    typed = {"params__n": "2", "params__a__b": "007", "params__dry": "true", "logical_time": "2026-03-01T06:00"}
    reply = submit(browser, f"{JOB}/run?mode=development&branch=dev", typed)
    run = Run.objects.get()
    assert run.params == {"n": 2, "a__b": "007", "dry": True, "mode": [1], "text": "a\nb"}
    assert (run.mode, run.branch, f"{run.logical_time:%F %R %Z}") == ("development", "dev", "2026-03-01 06:00 UTC")
    assert reply.url == run.get_absolute_url()


def test_a_scheduled_job_says_that_it_is_not_active_until_it_is_activated(browser, put, saved):
    put("load", schedule={"cron": "@daily"})
    assert "Not active" in browser.get(JOB).text
    page = browser.post(f"{JOB}/activate", follow=True).text
    assert "Not active" not in page and "Next run" in page
    browser.post(f"{JOB}/deactivate")
    assert saved("load")["next_tick"] is None


def test_a_stopped_schedule_is_a_warning_with_a_way_to_start_it_again(browser, put):
    put("load", schedule={"cron": "@daily"}, active=True)
    Job.objects.update(schedule_error="The zone is gone.")
    page = browser.get(JOB).text
    assert "The zone is gone." in page and f"{JOB}/activate" in page


def test_clone_asks_for_a_free_name(browser, put):
    put("load")
    assert "already has" in errors_of(submit(browser, f"{JOB}/clone", {"display_name": "Load"}))["display_name"]
    assert submit(browser, f"{JOB}/clone").url == f"{JOB}-copy"


def test_delete_is_refused_while_another_job_depends_on_it(browser, put):
    put("load")
    put("clean", trigger_by={"success": ["load"]})
    assert browser.post(f"{JOB}/delete").status_code == 409
    assert [browser.post(f"{JOBS}/{name}/delete").url for name in ("clean", "load")] == [JOBS, JOBS]
    assert not Job.objects.exists()


def test_history_shows_differences_as_text_and_restores(browser, put, saved):
    for code in ("one", "two", "'<b>'"):
        put("load", code=code)
    latest = browser.get(f"{JOB}/history").text
    assert "<del>-  two</del>" in latest and "<ins>+  &#x27;&lt;b&gt;&#x27;</ins>" in latest
    assert "<del>-  one</del>" in browser.get(f"{JOB}/history?since=1&to=3").text
    assert browser.get(f"{JOB}/history?to=9").status_code == 404
    browser.post(f"{JOB}/history/1/restore")
    assert saved("load")["code"] == "one" and "Restored version 1</td>" in browser.get(f"{JOB}/history").text


@pytest.mark.long
@pytest.mark.parametrize("role", [*ROLES, "outsider"])
def test_each_role_can_do_exactly_what_it_is_offered(request, logged_in, put, role):
    put("load", schedule={"cron": "@daily"})
    put("load", code="two", schedule={"cron": "@daily"})
    put("load", "dev", code="three")
    client = logged_in(request.getfixturevalue(role))
    pages = [client.get(url) for url in (JOBS, f"{JOB}?branch=dev", f"{JOB}/history", f"{JOB}/settings")]
    assert {page.status_code for page in pages} == {404 if role == "outsider" else 200}
    needs = dict.fromkeys([f"{JOB}/{path}" for path in ("start", "run", "activate")], "operator")
    paths = ["clone", "branches/_new", "branches/dev/promote", "branches/dev/delete", "history/1/restore", "delete"]
    needs |= dict.fromkeys([f"{JOBS}/_new", *(f"{JOB}/{path}" for path in paths)], "editor")
    for url, needed in needs.items():
        allowed = role in ROLES[ROLES.index(needed) :]
        refusal = 404 if role == "outsider" else 403
        assert client.post(url).status_code in ((200, 302) if allowed else (refusal,)), url
        assert any(f'{url}"' in page.text for page in pages) == allowed, url


@pytest.mark.parametrize("url", [JOB, f"{JOB}/settings"])
def test_forms_are_read_only_below_editor(logged_in, operator, browser, put, url):
    put("load")
    client = logged_in(operator)
    assert fields_of(client.get(url)).keys() == {"csrfmiddlewaretoken", "opened"}
    assert client.post(url, fields_of(browser.get(url))).status_code == 403


def test_the_admin_shows_jobs_and_activates_them_by_the_rules(logged_in, site_admin, put, saved):
    put("source")
    put("load", schedule={"cron": "@daily"}, trigger_by={"success": ["source"]}, outputs=["orders"])
    client = logged_in(site_admin)
    for model in (Job, JobTrigger, Version, Port):
        url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        assert client.get(url, {"q": "load"}).context["cl"].result_count == 1
        assert client.get(f"{url}{model.objects.last().pk}/change/").status_code == 200
    url = reverse(f"admin:{Job._meta.app_label}_job_changelist")
    chosen = {"_selected_action": Job.objects.get(name="load").pk}
    client.post(url, chosen | {"action": "activate"})
    assert saved("load")["next_tick"]
    client.post(url, chosen | {"action": "deactivate"})
    assert not saved("load")["active"]
