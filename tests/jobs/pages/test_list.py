import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from jobs.definitions.models import Job
from jobs.runs.models import Run
from jobs.runs.recent import STRIP_LENGTH
from jobsite.core.access.models import Grant, Role
from jobsite.core.workers.models import NodePool
from tests.jobs.pages.browsing import JOBS


def ended(name, *statuses, **details):
    job, now = Job.objects.get(name=name), timezone.now()
    details |= {"job": job, "project": job.project, "logical_time": now, "finished_at": now, "trigger": "manual"}
    return Run.objects.bulk_create(Run(status=status, **details) for status in statuses)


def listed(client, query=""):
    return [job.name for job in client.get(f"{JOBS}?{query}").context["rows"].records]


@pytest.fixture
def three_jobs(put):
    NodePool.objects.create(name="big", all_projects=True)
    put("a", description="Loads orders", node_pool="big")
    put("b", type="script", schedule={"cron": "30 2 * * *", "timezone": "Europe/Berlin"}, active=True)
    put("c", trigger_by={"failure": ["b"]})
    ended("c", "succeeded", "failed")
    ended("b", "failed", "succeeded")
    ended("b", "failed", mode="development")


def test_an_empty_list_offers_create_only_to_editors(browser, logged_in, viewer):
    assert "Create the first job" in browser.get(JOBS).text
    assert f"{JOBS}/_new" not in logged_in(viewer).get(JOBS).text


def test_search_filters_and_sorting_pick_and_order_the_jobs(browser, three_jobs):
    expected = {
        "q=orders": "a",
        "type=script": "b",
        "last_result=failed": "c",
        "last_result=null": "a",
        "active=False": "ac",
        "pool=big": "a",
        "sort=-last_run": "bca",
        "sort=last_run": "cba",
        "sort=starts": "bca",
        "sort=-name": "cba",
    }
    assert {query: "".join(listed(browser, query)) for query in expected} == expected


def test_rows_say_how_each_job_starts(browser, three_jobs):
    _, a, b, c = browser.get(JOBS).text.split("<tr ")
    assert "By hand" in a and "Never run" in a
    assert "At 02:30 every day (Europe/Berlin)" in b and "Next <time" in b and "Not active" not in b
    assert "On failure of b" in c and "Not active" in c and "/c/activate" in c


def test_the_strip_links_to_the_latest_runs(browser, put):
    put("a")
    runs = ended("a", *["succeeded"] * 20)
    page = browser.get(JOBS).text
    assert [run for run in runs if f'href="{run.get_absolute_url()}"' in page] == runs[-STRIP_LENGTH:]


def test_a_poll_gets_only_the_rows(browser, three_jobs):
    rows = browser.get(JOBS, headers={"HX-Request": "true", "HX-Target": "list-rows"}).text
    assert "<html" not in rows and "Loads orders" in rows and "every 3s" in rows


def test_a_grant_on_one_job_lists_only_that_job_and_its_pool(logged_in, outsider, three_jobs):
    assert logged_in(outsider).get(JOBS).status_code == 404
    Grant.objects.create(resource=Job.objects.get(name="b"), user=outsider, role=Role.VIEWER)
    assert listed(logged_in(outsider)) == ["b"]
    assert 'value="big"' not in logged_in(outsider).get(JOBS).text


def test_more_jobs_and_runs_take_no_more_queries(browser, put, three_jobs):
    def queries():
        with CaptureQueriesContext(connection) as made:
            browser.get(JOBS)
        return len(made)

    few = queries()
    for number in range(6):
        put(f"more-{number}", schedule={"cron": "@daily"}, trigger_by={"success": ["a"]})
        ended(f"more-{number}", "succeeded", "failed")
    assert queries() == few
