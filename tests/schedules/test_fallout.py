"""What a failed run's page says is out of date, and what it offers."""

import re

import pytest

from jobs.runs.models import Run


@pytest.fixture
def failed(shop):
    """`a` is made of `raw`, `b` of `a` and `c` of `b`. `aside` does not depend on them."""
    shop.chain("raw", "a", "b", "c")
    shop.job("aside", "raw")
    shop.build(targets=["c", "aside"])
    shop.update("raw")
    shop.build(targets=["c"], failing=["make-b"])
    return Run.objects.get(status="failed")


def panel(client, run):
    return client.get(f"/runs/{run.pk}/fallout").text


def listed(text):
    return re.findall(r'class="row-name"[^>]*>([^<]+)', text)


def test_it_lists_what_is_out_of_date_below_the_job_until_the_build_is_retried(shop, failed, logged_in, owner):
    text = panel(client := logged_in(owner), failed)
    assert (listed(text), "Retry the build" in text) == (["b", "c"], True)
    client.post(f"/builds/{failed.step.build_id}/retry")
    assert shop.settle() == ["make-b", "make-c"]
    assert "No dataset is out of date" in panel(client, failed)


def test_a_build_that_a_later_one_has_made_good_is_not_offered_for_retry(shop, failed, logged_in, owner):
    shop.build(targets=["c"])
    assert "Retry the build" not in panel(logged_in(owner), failed)


def test_what_a_rerun_leaves_behind_is_built_for_the_failed_runs_time(shop, logged_in, owner):
    job, _ = shop.chain("raw", "a", "b")
    shop.work(run := shop.desk.start(job, logical_time="2026-05-01T00:00Z"), "It broke.")
    client = logged_in(owner)
    assert "Build what is out of date" not in panel(client, run)
    shop.work(shop.desk.start(job))
    assert "Build what is out of date" in panel(client, run)
    client.post(f"/runs/{run.pk}/catch-up")
    assert shop.settle() == ["make-b"]
    assert Run.objects.get(job__name="make-b").logical_time == run.logical_time


def test_the_jobs_page_leads_back_to_the_failure_until_it_succeeds(shop, failed, logged_in, owner):
    client, link = logged_in(owner), f'href="{failed.get_absolute_url()}"'
    assert link in client.get(failed.job.get_absolute_url()).text
    shop.build(targets=["c"])
    assert link not in client.get(failed.job.get_absolute_url()).text


def test_a_viewer_is_offered_nothing_and_can_start_nothing(shop, failed, logged_in, viewer):
    text = panel(client := logged_in(viewer), failed)
    assert (listed(text), "<button" in text) == (["b", "c"], False)
    client.post(f"/runs/{failed.pk}/catch-up")
    assert shop.settle() == []
