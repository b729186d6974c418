import os

import pytest

from jobs.runs.models import DatasetAccess, Run
from jobsite.core.access.models import Grant, Role
from transformations.datasets.models import Dataset

POLL = {"HX-Request": "true", "HX-Target": "run"}


@pytest.fixture
def page_of(logged_in, operator):
    return lambda run, user=operator, query="": logged_in(user).get(f"/runs/{run.pk}{query}").text


def test_the_page_polls_until_the_run_ends(desk, viewer, logged_in):
    run, client = desk.start(desk.save("load")), logged_in(viewer)
    assert "every 1s" in client.get(f"/runs/{run.pk}", headers=POLL).text
    desk.work(run)
    last = client.get(f"/runs/{run.pk}", headers=POLL)
    assert "every 1s" not in last.text
    assert "run-ended" in last["HX-Trigger"]


def test_a_waiting_run_links_to_the_run_that_it_waits_for(desk, page_of):
    job = desk.save("load", schedule={"cron": "@daily"})
    first, second = desk.start(job), desk.start(job)
    assert f'Waiting for <a href="/runs/{first.pk}">run #{first.pk}</a>' in page_of(second)


def test_the_error_its_last_lines_and_parameters_stay_text(desk, page_of):
    run = desk.start(desk.save("load", params={"items": "<u>p"}))
    desk.end(desk.claim(run), "<script>e", log_tail="\x1b[31m<img>t")
    page = page_of(run)
    assert "&lt;script&gt;e" in page and ">&lt;img&gt;t<" in page and "items = &lt;u&gt;p" in page


def test_each_attempt_has_its_own_log(desk, page_of):
    run = desk.start(desk.save("load", retries=1, retry_delay_seconds=0))
    desk.work(run, "first try")
    desk.work(run)
    assert "attempts/2/log" in page_of(run)
    assert "attempts/1/log" in page_of(run, query="?attempt=1")
    assert "has no attempt 3" in page_of(run, query="?attempt=3")


def test_runs_link_to_their_cause_and_effects_only_where_those_are_visible(desk, page_of, logged_in, outsider):
    desk.save("payroll")
    middle = desk.save("middle", active=True, trigger_by={"success": ["payroll"]})
    desk.save("bonuses", active=True, trigger_by={"success": ["middle"]})
    cause = desk.work(desk.start(desk.save("payroll")))
    run = desk.work(middle.runs.get())
    assert f"Run #{cause.pk} of payroll" in page_of(run)
    assert f"Run #{run.effects.get().pk} of bonuses" in logged_in(desk.user).get(f"/runs/{run.pk}/chain").text
    Grant.objects.create(resource=middle, user=outsider, role=Role.VIEWER)
    page = page_of(run, outsider) + logged_in(outsider).get(f"/runs/{run.pk}/chain?steps").text
    assert "Another job" in page and "payroll" not in page and "bonuses" not in page


def test_only_visible_datasets_are_listed_as_read_and_written(desk, page_of, outsider):
    job = desk.save("load", outputs=["salaries"])
    run = desk.work(desk.start(job))
    DatasetAccess.objects.create(run=run, dataset=Dataset.objects.get(), is_output=True, note="Nothing was written.")
    assert "salaries" in page_of(run) and "Nothing was written." in page_of(run)
    Grant.objects.create(resource=job, user=outsider, role=Role.VIEWER)
    assert "salaries" not in page_of(run, outsider)


def test_a_development_run_shows_its_previews(desk, page_of):
    run = desk.start(desk.save("load"), mode="development")
    preview = {"columns": [{"name": "city", "type": "string"}], "count": 1200, "rows": [{"city": "<Oslo>"}]}
    desk.end(desk.claim(run), report={"previews": {"cities": preview}})
    assert "1 of 1,200 rows" in page_of(run) and "<td>&lt;Oslo&gt;</td>" in page_of(run)


def test_a_cancelled_run_is_stopping_until_its_process_is_gone(desk, operator, logged_in):
    run = desk.claim(desk.start(desk.save("load"))).run
    page = logged_in(operator).post(f"/runs/{run.pk}/cancel", follow=True).text
    assert ">Stopping<" in page and "Cancelled by operator" in page and "Cancel run" not in page


def test_run_again_opens_the_new_run(desk, operator, logged_in):
    run = desk.work(desk.start(desk.save("load")))
    reply = logged_in(operator).post(f"/runs/{run.pk}/again")
    assert reply.url == Run.objects.exclude(pk=run.pk).get(logical_time=run.logical_time).get_absolute_url()


def test_a_viewer_can_neither_cancel_nor_run_again(desk, viewer, logged_in, page_of):
    run = desk.start(desk.save("load"))
    assert "Cancel run" in page_of(run) and "Cancel run" not in page_of(run, viewer)
    assert {logged_in(viewer).post(f"/runs/{run.pk}/{action}").status_code for action in ("cancel", "again")} == {403}


def test_only_a_web_address_in_a_plain_file_becomes_the_link_to_spark(printing, page_of, tmp_path):
    attempt = printing()
    with attempt.workspace as workspace:
        marker = workspace.ui_marker
        marker.write_text("javascript:alert(1)")
        assert "Spark UI" not in page_of(attempt.run)
        marker.write_text("http://driver:4040")
        assert 'href="http://driver:4040"' in page_of(attempt.run)
        elsewhere = marker.rename(marker.with_name("elsewhere"))
        marker.symlink_to(elsewhere)
        assert "Spark UI" not in page_of(attempt.run)
        marker.unlink()
        os.mkfifo(marker)
        assert "Spark UI" not in page_of(attempt.run)


def test_the_admin_cancels_through_the_product(desk, site_admin, logged_in):
    run, client = desk.start(desk.save("load")), logged_in(site_admin)
    client.post("/admin/runs/run/", {"action": "cancel", "_selected_action": [run.pk]})
    assert desk.fresh(run).reason == "Cancelled by site-admin."


@pytest.mark.parametrize("model", ["run", "attempt", "datasetaccess", "position"])
def test_the_admin_lists_can_be_searched(printing, site_admin, logged_in, model):
    printing()
    assert logged_in(site_admin).get(f"/admin/runs/{model}/?q=load").status_code == 200


def test_the_admin_does_not_show_an_attempts_token(printing, site_admin, logged_in):
    attempt = printing()
    page = logged_in(site_admin).get(f"/admin/runs/attempt/{attempt.pk}/change/").text
    assert attempt.host in page and str(attempt.token) not in page
