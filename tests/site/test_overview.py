from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.definitions.models import Job
from jobs.runs.models import Run
from jobs.runs.new_runs import new_run
from jobsite.site.overview import timeline
from schedules.definitions.models import Schedule


@pytest.fixture
def overview(api, viewer):
    return lambda: api(viewer).get("/projects/sales/overview").json()


def past_run(job, minutes_ago, status="succeeded", minutes=0):
    start = timezone.now() - timedelta(minutes=minutes_ago)
    end = start + timedelta(minutes=minutes)
    return new_run(job, None, "manual", start, status=status, started_at=start, finished_at=end)


def test_an_empty_project_says_what_to_do_next(editor, viewer, logged_in):
    assert "/projects/sales/jobs/_new" in logged_in(editor).get("/projects/sales").text
    page = logged_in(viewer).get("/projects/sales").text
    assert "An editor of this project can create one" in page and "/jobs/_new" not in page


def test_an_outsider_finds_no_overview(project, outsider, logged_in, api):
    assert logged_in(outsider).get("/projects/sales").status_code == 404
    assert api(outsider).get("/projects/sales/overview").status_code == 404


def test_running_runs_come_before_queued_ones(desk, overview):
    job = desk.save("load")
    queued, running = desk.start(job), desk.start(job)
    desk.claim(running)
    assert [run["id"] for run in overview()["unfinished"]["items"]] == [running.pk, queued.pk]
    assert (overview()["counts"]["running"], overview()["counts"]["queued"]) == (1, 1)


def test_a_job_is_failing_until_a_production_run_succeeds(desk, overview, viewer, logged_in):
    job = desk.save("load")
    desk.work(desk.start(job), "No <such> table")
    desk.work(desk.start(job, mode="development"))
    retry = desk.start(job)
    assert [(run["job"], run["error"]) for run in overview()["failing"]["items"]] == [("load", "No <such> table")]
    assert "No &lt;such&gt; table" in logged_in(viewer).get("/projects/sales").text
    desk.work(retry)
    assert overview()["failing"] == {"count": 0, "items": []}


def test_next_ticks_are_in_order_and_schedules_that_will_not_fire_are_named(desk, overview):
    desk.save("rare", schedule={"cron": "0 0 29 2 *"}, active=True)
    desk.save("minutely", schedule={"cron": "* * * * *"}, active=True)
    desk.save("inactive", schedule={"cron": "@daily"})
    desk.save("by-hand")
    flagged = desk.save("flagged", schedule={"cron": "@daily"}, active=True)
    Job.objects.filter(pk=flagged.pk).update(next_tick=None, schedule_error="No such zone.")
    for name, paused in (("build", False), ("paused", True)):
        fields = {"document_json": {}, "selection_json": {}, "next_tick": timezone.now() - timedelta(minutes=1)}
        Schedule.objects.create(project=desk.project, name=name, paused=paused, **fields)
    assert [tick["name"] for tick in overview()["upcoming"]] == ["build", "minutely", "rare"]
    assert overview()["stalled"]["items"] == [
        {"job": "flagged", "active": True, "schedule_error": "No such zone."},
        {"job": "inactive", "active": False, "schedule_error": None},
    ]


@pytest.mark.long
def test_the_timeline_merges_runs_without_hiding_a_failure(desk, overview):
    job = desk.save("load")
    failure = past_run(job, 600, "failed")
    Run.objects.bulk_create([failure, *(past_run(job, minutes) for minutes in range(1, 1400))])
    (row,) = overview()["timeline"]["items"]
    assert len(row["bars"]) <= 97
    assert sum(bar["runs"] for bar in row["bars"]) == 1400
    assert [bar["run_id"] for bar in row["bars"] if bar["status"] == "failed"] == [failure.pk]


def test_only_runs_that_reach_into_the_last_day_count(desk, overview):
    job = desk.save("load")
    _, long = Run.objects.bulk_create([past_run(job, 1500), past_run(job, 1500, minutes=120)])
    assert overview()["counts"]["succeeded"] == 1
    assert [bar["run_id"] for bar in overview()["timeline"]["items"][0]["bars"]] == [long.pk]


def test_with_too_many_jobs_the_timeline_keeps_those_that_failed(desk, overview, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_ROWS", 2)
    desk.work(desk.start(desk.save("broken")), "broken")
    for name in ("earlier", "latest"):
        desk.work(desk.start(desk.save(name)))
    shown = overview()["timeline"]
    assert (shown["count"], [row["job"] for row in shown["items"]]) == (3, ["broken", "latest"])
