import json
import re
from html import unescape

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from jobs.runs.models import DatasetAccess, Run
from jobs.runs.new_runs import new_run
from jobsite.core.access.models import Grant, Role
from transformations.datasets.models import Dataset


def listed(response):
    return [int(number) for number in re.findall(r">#(\d+)</a>", response.text)]


def test_the_total_counts_only_visible_runs(desk, outsider, logged_in, api):
    shared, hidden = desk.save("shared"), desk.save("payroll")
    Grant.objects.create(resource=shared, user=outsider, role=Role.VIEWER)
    now = timezone.now()
    Run.objects.bulk_create(new_run(job, None, "manual", now) for job in [shared] * 25 + [hidden] * 400)
    page, overview = (logged_in(outsider).get(f"/projects/sales{path}").text for path in ("/runs", ""))
    assert "of 25<" in page and ">25 runs<" in overview
    assert "payroll" not in page + overview
    assert api(outsider).get("/projects/sales/runs?limit=20").json()["count"] == 25
    assert api(outsider).get("/projects/sales/overview").json()["counts"]["queued"] == 25


def test_the_list_is_filtered_and_says_why_runs_wait_or_failed(desk, viewer, logged_in):
    load, other = desk.save("load", schedule={"cron": "@daily"}), desk.save("other")
    failed = desk.work(desk.start(other), "No such table")
    first, second = desk.start(load), desk.start(load)
    client = logged_in(viewer)
    page = client.get("/projects/sales/runs")
    assert listed(page) == [second.pk, first.pk, failed.pk]
    assert "No such table" in page.text and "as this job runs one at a time" in page.text
    assert listed(client.get("/projects/sales/runs?status=failed")) == [failed.pk]
    assert listed(client.get("/projects/sales/runs?job=load")) == [second.pk, first.pk]
    assert listed(client.get("/projects/sales/runs?until=2020-01-01")) == []
    assert listed(client.get("/projects/sales/jobs/other/runs?since=2020-01-01")) == [failed.pk]


def test_pages_make_as_many_queries_with_more_jobs_and_runs(desk, viewer, logged_in):
    client = logged_in(viewer)

    def queries_after_adding(*names):
        for name in names:
            job = desk.save(name, schedule={"cron": "@daily"}, active=True)
            desk.work(desk.start(job), "broken")
            desk.start(job)
        with CaptureQueriesContext(connection) as queries:
            for url in ("/projects/sales/runs", "/projects/sales", reverse("pool-runs", args=["default"])):
                assert client.get(url).status_code == 200
        return len(queries)

    assert queries_after_adding("a") == queries_after_adding("b", "c", "d")


def test_the_chart_has_production_results_and_is_sent_again_only_after_another(desk, viewer, logged_in):
    job, client = desk.save("load"), logged_in(viewer)
    good, bad = desk.work(desk.start(job)), desk.work(desk.start(job), "broken")
    desk.work(desk.start(job, mode="development"))
    chart = client.get("/projects/sales/jobs/load/durations").text
    points = json.loads(unescape(re.search('data-durations="(.*?)"', chart)[1]))
    assert [(point["id"], point["failed"]) for point in points] == [(good.pk, False), (bad.pk, True)]
    poll = unescape(re.search('hx-get="(.*?)"', chart)[1])
    assert client.get(poll).status_code == 204
    desk.work(desk.start(job))
    assert client.get(poll).status_code == 200


def test_a_pool_lists_only_unfinished_runs_that_the_user_may_see(desk, outsider, logged_in):
    shared, hidden = desk.save("shared"), desk.save("payroll")
    Grant.objects.create(resource=shared, user=outsider, role=Role.VIEWER)
    desk.work(desk.start(shared))
    queued, running, _ = desk.start(shared), desk.start(shared), desk.start(hidden)
    desk.claim(running)
    assert listed(logged_in(outsider).get(reverse("pool-runs", args=["default"]))) == [running.pk, queued.pk]


def test_a_dataset_names_the_visible_jobs_that_now_produce_and_read_it(desk, viewer, outsider, logged_in):
    desk.save("payroll", outputs=["orders"])
    desk.save("former", inputs=["orders"])
    desk.save("former")
    reader = desk.save("report", inputs=["orders"])
    url = reverse("dataset-jobs", args=["sales", "orders"])
    assert re.findall(r">(\w+)</a>", logged_in(viewer).get(url).text) == ["payroll", "report"]
    assert logged_in(outsider).get(url).status_code == 404
    for resource in (reader, reader.head().ports.get().dataset):
        Grant.objects.create(resource=resource, user=outsider, role=Role.VIEWER)
    assert re.findall(r">(\w+)</a>", logged_in(outsider).get(url).text) == ["report"]


def test_a_transaction_and_its_run_link_to_each_other_if_the_run_is_visible(desk, viewer, outsider, logged_in):
    run, dataset = desk.work(desk.start(desk.save("payroll", outputs=["orders"]))), Dataset.objects.get()
    sizes = dict.fromkeys(["rows_written", "row_count", "size", "appends_since"], 0)
    times = dict.fromkeys(["started_at", "created_at"], timezone.now())
    change = dataset.transactions.create(branch="main", position=1, mode="snapshot", schema=[], **sizes, **times)
    DatasetAccess.objects.create(run=run, dataset=dataset, is_output=True, transaction=change)
    url = reverse("transaction-runs", args=["sales", "orders"], query={"id": change.pk})
    panel = logged_in(viewer).get(url).text
    assert f'id="made-by-{change.pk}"' in panel and f"Run #{run.pk} of payroll" in panel
    assert "/datasets/orders?branch=main&amp;transaction=1" in logged_in(viewer).get(run.get_absolute_url()).text
    Grant.objects.create(resource=dataset, user=outsider, role=Role.VIEWER)
    assert logged_in(outsider).get(url).text.strip() == ""
