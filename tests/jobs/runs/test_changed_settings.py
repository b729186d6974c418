"""A job's settings change while its runs wait."""

from datetime import timedelta

import pytest
from django.utils import timezone
from django_q.models import OrmQ

from jobs.runs.leases import give_up_expired
from jobs.runs.models import Attempt, Run
from jobsite.core.workers.models import NodePool

FORBID = {"cron": "0 0 1 1 *"}


@pytest.fixture
def big(db):
    return NodePool.objects.create(name="big", all_projects=True)


@pytest.mark.parametrize("schedule", [None, FORBID | {"concurrency": "allow"}])
def test_waiting_runs_start_once_they_may_overlap(desk, schedule):
    job = desk.save("load", schedule=FORBID)
    runs = [desk.start(job) for _ in range(3)]
    desk.save("load", schedule=schedule)
    assert desk.offered() == [run.pk for run in runs]


def test_waiting_runs_move_to_the_new_pool_and_the_old_one_leaves_them_alone(desk, big):
    job = desk.save("load", schedule=FORBID, node_pool="big")
    first, second = desk.start(job), desk.start(job)
    desk.save("load", schedule=FORBID)
    assert OrmQ.objects.filter(key="pool:default").count() == 1
    assert desk.claim(first, desk.add_worker("big")) is None
    big.delete()
    assert [desk.work(run).status for run in (first, second)] == ["succeeded", "succeeded"]


def test_a_run_that_moves_keeps_its_retry_delay(desk, big):
    retrying = {"retries": 1, "retry_delay_seconds": 600}
    desk.work(desk.start(desk.save("load", **retrying)), "broke")
    desk.save("load", node_pool="big", **retrying)
    assert OrmQ.objects.get(key="pool:big").lock >= Run.objects.get().retry_at


def test_a_run_that_waits_for_memory_starts_when_its_job_asks_for_less(desk):
    worker = desk.add_worker(host="small", memory_mb=1500)
    desk.claim(desk.start(desk.save("other")), worker)
    run = desk.start(desk.save("load"))
    assert desk.claim(run, worker) is None
    OrmQ.objects.all().delete()
    desk.save("load", resources={"driver": {"memory_mb": 256}})
    assert desk.offered() == [run.pk] and desk.claim(run, worker)


def test_a_run_lost_with_its_pool_is_retried_on_the_new_one(desk, big):
    retrying = {"retries": 1, "retry_delay_seconds": 0}
    run = desk.start(desk.save("load", node_pool="big", **retrying))
    desk.claim(run, desk.add_worker("big"))
    desk.save("load", **retrying)
    big.delete()
    Attempt.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    give_up_expired(timezone.now())
    assert desk.work(run).status == "succeeded"
