from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from jobs.definitions.models import Job
from jobs.edits import activation
from jobs.runs.models import Attempt
from schedules.clock.loop import LeaseSweep
from schedules.clock.ticks import fire_ticks

MINUTE = timedelta(minutes=1)


def at(day, hour, minute=0):
    """In January 2027, whose first day is a Friday."""
    return datetime(2027, 1, day, hour, minute, tzinfo=UTC)


@pytest.fixture
def save_at(desk, monkeypatch):
    def save(now, cron, name="load", active=True, **schedule):
        monkeypatch.setattr(activation, "database_now", lambda: now)
        return desk.save(name, active=active, schedule={"cron": cron, **schedule})

    return save


def ticks(job, status="queued"):
    return list(job.runs.filter(status=status).order_by("id").values_list("logical_time", flat=True))


def test_a_tick_fires_once_at_its_time_and_not_before(save_at):
    job = save_at(at(1, 9, 30), "0 * * * *")
    assert fire_ticks(at(1, 10) - timedelta(microseconds=1)) == at(1, 10) and ticks(job) == []
    assert fire_ticks(at(1, 10)) == fire_ticks(at(1, 10)) == at(1, 11)
    run = job.runs.get()
    assert (run.trigger, run.logical_time, run.interval_start) == ("schedule", at(1, 10), at(1, 9))


def test_a_job_that_is_not_active_never_fires(save_at):
    job = save_at(at(1, 9), "* * * * *", active=False)
    assert fire_ticks(at(2, 9)) is None and not job.runs.exists()


def test_a_job_whose_schedule_breaks_is_flagged_and_the_others_fire(save_at):
    before, broken, after = (save_at(at(1, 9), "0 * * * *", name) for name in ("a", "b", "c"))
    broken.settings_json["schedule"]["timezone"] = "Gone/Away"
    broken.save()
    assert fire_ticks(at(1, 10)) == at(1, 11)
    assert ticks(before) == ticks(after) == [at(1, 10)]
    assert "Gone/Away" in Job.objects.get(name="b").schedule_error
    assert save_at(at(1, 10), "0 * * * *", "b").schedule_error == ""


def test_after_600_missed_ticks_the_latest_runs_and_one_record_counts_the_rest(save_at):
    job = save_at(at(1, 0), "* * * * *")
    fire_ticks(at(1, 10))
    assert ticks(job) == [at(1, 10)]
    assert "599 ticks" in job.runs.get(status="skipped").reason
    fire_ticks(at(1, 10, 1))
    assert ticks(job) == [at(1, 10), at(1, 10, 1)] and job.runs.count() == 3


@pytest.mark.parametrize("catch_up, hours", [("skip", []), ("latest", [12]), ("all", [10, 11, 12])])
def test_catch_up_decides_which_missed_ticks_run(save_at, catch_up, hours):
    job = save_at(at(1, 9, 30), "0 * * * *", catch_up=catch_up)
    assert fire_ticks(at(1, 12, 30)) == at(1, 13)
    assert ticks(job) == [at(1, hour) for hour in hours]
    assert len(ticks(job, "skipped")) == (catch_up != "all")


def test_catching_up_on_all_keeps_the_latest_within_its_limit(save_at, settings):
    settings.MAX_CAUGHT_UP_TICKS = 12
    job = save_at(at(1, 0), "* * * * *", catch_up="all")
    fire_ticks(at(1, 0, 20))
    assert ticks(job) == [at(1, 0, minute) for minute in range(9, 21)]
    assert "8 ticks" in job.runs.get(status="skipped").reason


def test_nothing_is_owed_for_the_time_before_activation_or_an_edit(save_at):
    save_at(at(1, 10), "45 20 * * 5")
    save_at(at(1, 17), "45 20 * * 5", active=False)
    job = save_at(at(4, 9), "45 20 * * 5")
    assert fire_ticks(at(4, 9)) == at(8, 20, 45)
    save_at(at(5, 9), "0 8 * * *")
    assert fire_ticks(at(5, 9)) == at(6, 8) and not job.runs.exists()


def test_saving_something_else_does_not_lose_a_tick_that_is_due(save_at, desk, monkeypatch):
    job = save_at(at(1, 9, 30), "0 * * * *")
    monkeypatch.setattr(activation, "database_now", lambda: at(1, 10, 1))
    desk.save("load", code="print(2)", schedule={"cron": "0 * * * *"})
    fire_ticks(at(1, 10, 1))
    assert ticks(job) == [at(1, 10)]


def test_at_most_ten_ticks_wait_and_other_runs_are_never_dropped(save_at, desk):
    job = save_at(at(1, 0), "* * * * *")
    fire_ticks(at(1, 0, 1))
    desk.claim(job.runs.get())
    for minute in range(2, 15):
        fire_ticks(at(1, 0, minute))
    desk.start(job)
    assert desk.statuses(job) == ["running", *["queued"] * 10, *["skipped"] * 3, "queued"]
    assert "10 earlier ticks" in job.runs.filter(status="skipped")[0].reason


def test_after_a_gap_of_its_own_the_clock_waits_a_full_lease(desk, settings):
    settings.LEASE_SECONDS = 60
    run, sweep, now = desk.start(desk.save("load")), LeaseSweep(), timezone.now() - 20 * MINUTE
    desk.claim(run)
    for _ in range(30):
        now = sweep(now)
    Attempt.objects.update(lease_until=now + MINUTE)
    now = woke = now + 10 * MINUTE
    while now < woke + MINUTE:
        now = sweep(now)
    assert desk.fresh(run).status == "running"
    sweep(now)
    assert desk.fresh(run).status == "failed"


@pytest.mark.long
def test_jobs_that_are_due_together_are_queued_in_a_few_statements(save_at, django_assert_max_num_queries):
    jobs = [
        save_at(at(1, 9), "0 * * * *", f"job-{number}", concurrency=["allow", "forbid", "replace"][number % 3])
        for number in range(30)
    ]
    with django_assert_max_num_queries(20):
        fire_ticks(at(1, 10))
    assert all(job.runs.get().admitted for job in jobs)
    fire_ticks(at(1, 11))
    allowing, forbidding, replacing = ([*job.runs.order_by("id").values_list("status", "admitted")] for job in jobs[:3])
    assert allowing == [("queued", True), ("queued", True)]
    assert forbidding == [("queued", True), ("queued", False)]
    assert replacing == [("replaced", True), ("queued", True)]


def test_of_ticks_that_are_caught_up_together_the_last_replaces_the_others(save_at, desk):
    job = save_at(at(1, 9, 30), "0 * * * *", catch_up="all", concurrency="replace")
    fire_ticks(at(1, 12, 30))
    assert desk.statuses(job) == ["replaced", "replaced", "queued"]
    assert job.runs.get(status="queued").admitted
