"""`trigger_by.all`, and running a chain again."""

import random
from collections import Counter

import pytest

from jobs.runs import joins
from jobs.runs.chains import chain_of
from jobs.runs.lookups import load_run
from jobs.runs.models import Run
from jobs.runs.new_runs import RerunDocument, run_again
from jobsite.core.faults import Invalid


def day(number):
    return f"2026-01-{number:02}T03:00:00Z"


@pytest.fixture
def sides(desk):
    return [desk.save(name) for name in ("left", "right")]


@pytest.fixture
def total(desk, sides):
    return desk.save("total", active=True, trigger_by={"all": ["left", "right"]})


def work_off(desk):
    while run := Run.objects.filter(finished_at=None, admitted=True).order_by("pk").first():
        desk.work(run)


def again(desk, run, **document):
    run = load_run(desk.user, run.pk)
    return run_again(desk.user, run.job, run, RerunDocument(**document))


def test_it_starts_when_the_last_has_succeeded_for_the_period(desk, sides, total, api):
    left, right = sides
    first = desk.work(desk.start(left, logical_time=day(1)))
    desk.work(desk.start(right, logical_time=day(2)))
    desk.work(desk.start(right, logical_time=day(1)), error="No.")
    assert not total.runs.exists()
    listed = api(desk.user).get("/projects/sales/jobs/total/open-periods").json()["items"]
    assert [(each["period"], each["waits_for"]) for each in listed] == [
        ("2026-01-02", ["left"]),
        ("2026-01-01", ["right"]),
    ]
    last = desk.work(desk.start(right, logical_time=day(1)))
    [run] = total.runs.all()
    assert (run.period.key, run.upstream_ids) == ("2026-01-01", [first.pk, last.pk])
    assert [step.id for step in chain_of(desk.user, first)] == [first.pk, last.pk, run.pk]


@pytest.mark.parametrize("seed", range(3))
def test_in_any_order_each_complete_period_runs_once(desk, sides, total, seed):
    chance, done = random.Random(seed), set()
    for _ in range(14):
        job, number, fails = chance.choice(sides), chance.randint(1, 4), chance.random() < 0.25
        desk.work(desk.start(job, logical_time=day(number)), error="No." if fails else None)
        done |= set() if fails else {(job.name, number)}
        if chance.random() < 0.5:
            work_off(desk)
    sides_done = Counter(number for _, number in done)
    assert sorted(run.logical_time.day for run in total.runs.all()) == sorted(
        n for n in sides_done if sides_done[n] == 2
    )
    still_open = {each.period.day.day for each in joins.open_periods(desk.user, total)}
    assert still_open == {number for number, count in sides_done.items() if count == 1}


def test_a_rerun_from_the_top_of_a_diamond_waits_for_both_sides_again(desk):
    top = desk.save("top")
    for name in ("left", "right"):
        desk.save(name, active=True, trigger_by={"success": ["top"]})
    total = desk.save("total", active=True, trigger_by={"all": ["left", "right"]})
    first = desk.start(top, logical_time=day(1))
    work_off(desk)
    again(desk, first)
    work_off(desk)
    assert total.runs.count() == 1
    restart = again(desk, first, downstream=True)
    work_off(desk)
    _, second = total.runs.order_by("pk")
    assert min(second.upstream_ids) > restart.pk


def test_a_join_that_failed_starts_again_with_the_next_success(desk, sides, total):
    for job in sides:
        desk.work(desk.start(job, logical_time=day(1)))
    desk.work(total.runs.get(), error="No.")
    desk.work(desk.start(sides[0], logical_time=day(1)))
    assert desk.statuses(total) == ["failed", "queued"]


def test_branches_and_development_runs_count_for_nothing(desk, sides, total):
    desk.work(desk.start(sides[0], logical_time=day(1), branch="trial"))
    desk.work(desk.start(sides[0], logical_time=day(1), mode="development"))
    desk.work(desk.start(sides[1], logical_time=day(1)))
    assert not total.runs.exists()


def test_jobs_that_share_no_period_are_refused(desk):
    desk.save("hourly", schedule={"cron": "@hourly"})
    desk.save("daily", schedule={"cron": "@daily"})
    with pytest.raises(Invalid, match="share no period"):
        desk.save("total", trigger_by={"all": ["hourly", "daily"]})


def test_a_chain_that_is_run_again_goes_on_once_a_failed_step_is_mended(desk, sides, total):
    left, _ = (desk.work(desk.start(job, logical_time=day(1))) for job in sides)
    work_off(desk)
    failed = desk.work(again(desk, left, downstream=True), error="No.")
    mended = desk.work(again(desk, failed))
    assert [run.cause_id for run in total.runs.order_by("pk")][1:] == [mended.pk]
