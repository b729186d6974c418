"""Whose results a run gets, and which interval, when it is run again or goes over to another period."""

from datetime import UTC, datetime

import pytest

from jobs.runs import children, upstream
from jobs.runs.models import Run
from tests.jobs.runs.test_joins import again, day


def succeed(desk, job, number, result):
    desk.end(desk.claim(desk.start(job, logical_time=day(number))), result=result)


def test_a_rerun_keeps_the_result_that_triggered_it_however_often(desk):
    source = desk.save("source")
    follower = desk.save("after", active=True, trigger_by={"success": ["source"]})
    succeed(desk, source, 1, "first")
    run = desk.work(follower.runs.get())
    succeed(desk, source, 1, "second")
    for _ in range(2):
        run = desk.work(again(desk, run))
        assert upstream.results_for(run) == {"source": "first"}


def test_a_rerun_of_a_run_by_hand_gets_the_latest_result_however_often(desk):
    source, follower = desk.save("source"), desk.save("after", trigger_by={"success": ["source"]})
    run = desk.work(desk.start(follower, logical_time=day(1)))
    for result in ("first", "second"):
        succeed(desk, source, 1, result)
        run = desk.work(again(desk, run))
        assert upstream.results_for(run) == {"source": result}


def test_a_rerun_keeps_the_interval_that_was_handed_to_it(desk):
    desk.save("daily", schedule={"cron": "0 3 * * *"})
    weekly = desk.save("weekly", schedule={"cron": "0 3 * * 4"})
    follower = desk.save("after", active=True, trigger_by={"success": ["daily", "weekly"]})
    succeed(desk, weekly, 8, None)
    run = desk.work(follower.runs.get())
    assert again(desk, run).interval_start == run.interval_start == datetime(2026, 1, 1, 3, tzinfo=UTC)


@pytest.mark.parametrize("spelling", ["shops", "sales/shops"])
def test_items_come_from_a_job_however_it_is_spelled(desk, spelling):
    succeed(desk, desk.save("shops"), 1, ["north", "south"])
    parent = desk.start(desk.save("wide", for_each={"items": f"upstream.{spelling}"}))
    children.advance(parent.pk)
    assert [child.params["item"] for child in Run.objects.filter(parent=parent).order_by("item")] == ["north", "south"]
