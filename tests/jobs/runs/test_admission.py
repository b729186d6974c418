from datetime import timedelta

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jobs.runs.claims import renew_lease
from jobs.runs.models import Run, Status, Trigger
from jobs.runs.queue_reasons import reasons_of
from jobs.runs.stops import cancel
from jobsite.core.workers.models import Worker
from schedules.clock.ticks import fire_ticks


def scheduled(desk, concurrency, name="load", **document):
    return desk.save(name, schedule={"cron": "0 0 1 1 *", "concurrency": concurrency}, **document)


def reason(run):
    return reasons_of(Run.objects.filter(pk=run.pk))[run.pk]


@pytest.mark.parametrize("schedule", [None, {"cron": "@daily", "concurrency": "allow"}])
def test_runs_overlap_under_allow_and_without_a_schedule(desk, schedule):
    job = desk.save("load", schedule=schedule)
    assert all([desk.claim(desk.start(job)), desk.claim(desk.start(job))])


def test_under_forbid_runs_of_every_origin_go_one_at_a_time_in_order(desk):
    upstream = desk.save("upstream")
    job = scheduled(desk, "forbid", active=True, trigger_by={"success": ["upstream"]})
    fire_ticks(job.next_tick)
    desk.work(desk.start(upstream))
    for _ in range(5):
        desk.start(job)
    runs = list(job.runs.order_by("id"))
    assert [run.trigger for run in runs] == [Trigger.SCHEDULE, Trigger.JOB, *[Trigger.MANUAL] * 5]
    assert [reason(run).waits_for for run in runs[1:]] == [run.pk for run in runs[:-1]]
    for turn, run in enumerate(runs):
        attempt = desk.claim(run)
        assert not any(desk.claim(later) for later in runs[turn + 1 :])
        desk.end(attempt)
    assert desk.statuses(job) == ["succeeded"] * 7


def test_cancelling_the_run_in_front_lets_the_next_one_go(desk, owner):
    job = scheduled(desk, "forbid")
    first, second = desk.start(job), desk.start(job)
    cancel(owner, job, first)
    assert desk.claim(first) is None
    assert desk.claim(second)


def test_a_run_keeps_its_turn_while_it_waits_to_retry(desk):
    job = scheduled(desk, "forbid", retries=1)
    first, second = desk.start(job), desk.start(job)
    desk.work(first, "broke")
    assert desk.claim(second) is None
    assert "Attempt 1 failed" in reason(first).text


def test_development_and_branch_runs_neither_wait_for_nor_replace_production(desk):
    job = scheduled(desk, "replace")
    attempt = desk.claim(desk.start(job))
    assert desk.claim(desk.start(job, mode="development")) and desk.claim(desk.start(job, branch="fix"))
    assert renew_lease(attempt) is None


def test_replace_starts_the_new_run_only_once_the_old_one_is_gone(desk):
    job = scheduled(desk, "replace", retries=3)
    attempt = desk.claim(desk.start(job))
    desk.start(job)
    third = desk.start(job)
    assert desk.statuses(job) == ["running", "replaced", "queued"]
    assert renew_lease(attempt) == Status.REPLACED and desk.claim(third) is None
    desk.end(attempt, "Killed by signal 15")
    assert desk.statuses(job) == ["replaced", "replaced", "queued"] and desk.claim(third)


def test_a_job_that_reads_incrementally_runs_one_at_a_time_whatever_its_policy(desk):
    desk.save("source", outputs=["events"])
    job = scheduled(desk, "allow", inputs=[{"dataset": "events", "incremental": True}])
    assert desk.claim(desk.start(job)) and desk.claim(desk.start(job)) is None


def test_a_dbt_job_runs_one_at_a_time_whatever_its_policy(desk, warehouse):
    project = {"git": {"url": "https://git.example.com/models.git"}, "dbt": {"connection": warehouse}}
    job = desk.save("models", type="script", code=None, **project)
    assert desk.claim(desk.start(job)) and desk.claim(desk.start(job)) is None


def test_a_run_waits_for_memory_and_smaller_ones_do_not_overtake_it(desk):
    Worker.objects.update(memory_mb=3000)
    desk.worker.refresh_from_db()
    small, large = desk.save("small"), desk.save("large", resources={"driver": {"memory_mb": 2500}})
    running, waiting, later = desk.claim(desk.start(small)), desk.start(large), desk.start(small)
    assert desk.claim(waiting) is None and desk.claim(later) is None
    assert "2,500 MB of memory" in reason(waiting).text
    desk.end(running)
    assert desk.offered()[-1] == waiting.pk
    desk.work(waiting)
    assert desk.offered()[-1] == later.pk and desk.claim(later)


def test_a_small_machine_leaves_a_large_run_to_a_large_one(desk):
    run = desk.start(desk.save("load", resources={"preset": "high"}))
    assert desk.claim(run, desk.add_worker(host="small", memory_mb=2000)) is None
    assert desk.offered() == [run.pk, run.pk] and desk.claim(run)


STEPS = st.tuples(st.sampled_from(["start", "start", "claim", "claim", "succeed", "fail", "cancel"]), st.integers(0, 9))


@pytest.mark.long
@settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck))
@given(policy=st.sampled_from(["forbid", "replace"]), steps=st.lists(STEPS, min_size=6, max_size=16))
def test_whatever_happens_one_run_goes_at_a_time_in_order_and_none_is_stranded(desk, owner, policy, steps):
    with transaction.atomic():
        job, attempt, started = scheduled(desk, policy, retries=1, retry_delay_seconds=0), None, []
        for step, pick in steps:
            unfinished = list(job.runs.filter(finished_at=None).order_by("id"))
            chosen = unfinished[pick % len(unfinished)] if unfinished else None
            if step == "start":
                desk.start(job)
            elif step == "cancel" and chosen:
                cancel(owner, job, chosen)
            elif step == "claim" and chosen and (claimed := desk.claim(chosen)):
                assert attempt is None
                attempt = claimed
                started.append(chosen.pk)
            elif step in ("succeed", "fail") and attempt:
                assert desk.end(attempt, "broke" if step == "fail" else None)
                attempt = None
            first = job.runs.filter(finished_at=None).order_by("id").first()
            assert first is None or (first.admitted and first.pk in desk.offered())
        assert started == sorted(started)
        assert all(run.duration is None or run.duration >= timedelta() for run in job.runs.all())
        transaction.set_rollback(True)
