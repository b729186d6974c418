"""The test plays the slots: it takes tasks as they do, and ends their runs when it likes."""

import random
from collections import Counter
from datetime import timedelta

import pytest
import yaml
from django.contrib.postgres.functions import TransactionNow
from django.db.models import F
from django_q.models import OrmQ
from django_q.signing import SignedPackage

from jobs.runs import children, stops
from jobs.runs.admission import ADVANCE_PARENT, EXECUTE
from jobs.runs.lines import places_in
from jobs.runs.lookups import load_run
from jobs.runs.models import Run
from jobs.runs.new_runs import new_run, submit_all
from jobsite.core.access.models import Grant, Project, Role
from jobsite.core.database import database_now
from jobsite.core.workers import fair_queue
from jobsite.core.workers.broker import NotifyBroker, Owner, enqueue, enqueue_each
from jobsite.core.workers.models import Share, Ticket, Worker
from jobsite.core.workers.turns import Waiter, in_turn, recent_use, slots_held
from tests.jobs_by_hand import Desk
from transformations.connections.models import Connection


class Slot:
    def __init__(self, desk, name, worker=None):
        self.desk, self.worker, self.name, self.attempt = desk, worker or desk.worker, str(name), None
        self.seat = fair_queue.Taker(self.worker, self.name, self.worker.pool.shared_queues)

    def take(self):
        """The task's function and argument."""
        if row := self.seat.take(10):
            NotifyBroker.remove(row[0])
            task = SignedPackage.loads(row[1])
            return task["func"], task["args"][0]
        return None

    def begin(self):
        """The next run that can start."""
        while task := self.take():
            if task[0] == ADVANCE_PARENT:
                children.advance(task[1])
            elif attempt := self.desk.claim(Run(pk=task[1]), self.worker):
                self.attempt = attempt
                return attempt.run
        return None

    def end(self, error=None, seconds=1):
        if self.attempt:
            self.desk.end(self.attempt, error)
        held = Ticket.objects.filter(worker=self.worker, slot=self.name)
        held.update(taken_at=TransactionNow() - timedelta(seconds=seconds))
        self.seat.give_back()
        self.attempt = None


@pytest.fixture
def other(desk):
    project = Project.objects.create(name="other")
    Grant.objects.create(resource=project, user=desk.user, role=Role.OWNER)
    return Desk(desk.user, project)


def queue(job, count=1, **details):
    head, now = job.head(), database_now()
    submit_all(runs := [new_run(job, head, "manual", now, **details) for _ in range(count)])
    return runs


def test_a_single_run_does_not_wait_for_another_projects_590(desk, other, api):
    queue(desk.save("flood", priority=100), 590)
    slots = [Slot(desk, number, worker) for worker in (desk.worker, other.worker) for number in range(2)]
    assert all(slot.begin() for slot in slots)
    [single] = queue(other.save("single", priority=-100))
    shown = api(desk.user).get(f"/runs/{single.pk}").json()
    assert shown["place"] == 1 and shown["reason"].endswith("It is next in line.")
    assert api(desk.user).get("/projects/sales/runs?limit=1").json()["items"][0]["place"] == 587
    slots[2].end()
    assert slots[2].begin() == single


@pytest.mark.parametrize("is_same_project", [False, True])
def test_long_runs_do_not_crowd_out_short_ones(desk, other, is_same_project):
    queue(long := desk.save("long"), 10)
    queue(short := (desk if is_same_project else other).save("short"), 10)
    slots = [Slot(desk, number) for number in range(4)]
    assert Counter(slot.begin().job_id for slot in slots) == {long.pk: 2, short.pk: 2}
    for slot in slots * 2:
        if slot.attempt.run.job_id == short.pk:
            slot.end()
            assert slot.begin().job_id == short.pk


def test_one_slot_is_shared_by_time_and_past_use_fades(desk):
    slot, pool = Slot(desk, 1), desk.worker.pool
    for owner in (1, 2):
        enqueue_each(pool.queue, EXECUTE, [[owner]] * 10, owners=[Owner(owner, -owner - 1, 0, owner)] * 10)

    def work():
        _, owner = slot.take()
        slot.end(seconds=9 if owner == 1 else 2)
        return owner

    assert [work() for _ in range(8)] == [1, 2, 2, 2, 2, 2, 1, 2]
    Share.objects.filter(owner=1).update(used=F("used") - 100)
    fair_queue.tidy_up(pool)
    assert 1 not in Share.objects.values_list("owner", flat=True) and work() == 1


def test_a_priority_orders_a_projects_jobs_and_a_change_reaches_queued_runs(desk):
    runs = [queue(desk.save(name, priority=priority))[0] for name, priority in {"a": -1, "b": 0, "c": 5}.items()]
    slot = Slot(desk, 1)
    assert slot.begin() == runs[2]
    desk.save("a", priority=1)
    slot.end()
    assert slot.begin() == runs[0]


def test_children_retries_and_backfills_use_their_projects_share(desk, other):
    queue(desk.save("wide", for_each={"items": list(range(9)), "parallel": 9}, retries=3, retry_delay_seconds=0))
    slots = [Slot(desk, number) for number in range(2)]
    assert all(slot.begin().is_child for slot in slots)
    repairs, ordinary = queue(other.save("repair"), 2, is_repair=True), queue(other.save("ordinary"))
    for expected in (*ordinary, *repairs):
        slots[0].end("broke")
        assert slots[0].begin() == expected


def test_memory_goes_in_the_same_order(desk, other):
    worker = desk.add_worker(host="small", memory_mb=2048)
    flood, slots = queue(desk.save("flood"), 6), [Slot(desk, number, worker) for number in range(4)]
    assert [slot.begin() for slot in slots[:3]] == [*flood[:2], None]
    [large] = queue(other.save("large", resources={"driver": {"memory_mb": 2048}}))
    assert slots[3].begin() is None and places_in(worker.pool)[large.pk] == 1
    slots[0].end()
    assert slots[0].begin() is None
    slots[1].end()
    assert slots[1].begin() == large
    slots[1].end()
    assert [slot.begin() for slot in slots[:3]] == [*flood[2:4], None]


def test_a_limited_connection_goes_by_priority(desk):
    Connection.objects.create(project=desk.project, name="db", service="http", max_runs=1)
    slots = [Slot(desk, number) for number in range(2)]
    queue(desk.save("flood", connections=["db"]), 3)
    assert slots[0].begin()
    [urgent] = queue(desk.save("urgent", connections=["db"], priority=1))
    assert slots[1].begin() is None
    slots[0].end()
    assert slots[0].begin() == urgent


def test_chores_and_the_tasks_of_an_earlier_release_get_their_turn(desk):
    [old] = queue(job := desk.save("flood"))
    Ticket.objects.all().delete()
    new = [run.pk for run in queue(job, 3)]
    fair_queue.tidy_up(job.pool)
    enqueue(job.pool.queue, print, 0)
    assert [Slot(desk, number).take()[1] for number in range(5)] == [old.pk, new[0], 0, *new[1:]]


def test_a_task_is_handed_out_when_it_is_due_and_again_if_its_slot_dies(desk):
    [run] = queue(desk.save("load"))
    enqueue(run.pool.queue, print, 0, delay=timedelta(hours=1))
    task, _ = Slot(desk, 1).seat.take(3600)
    assert Slot(desk, 1).take() is None
    OrmQ.objects.filter(pk=task).update(lock=database_now())
    assert Slot(desk, 2).begin() == run


def test_what_a_lost_slot_or_worker_held_is_free_again(desk, other):
    queue(job := desk.save("load"), 2)
    assert Slot(desk, 1).take() and Slot(desk, 1, other.worker).take()
    assert slots_held(job.pool_id)[job.pk] == 2
    assert Slot(desk, 1).take() is None
    Worker.objects.filter(pk=other.worker.pk).update(seen_at=F("seen_at") - timedelta(hours=1))
    assert not slots_held(job.pool_id)


def test_a_cancelled_run_gives_up_its_place(desk):
    first, second = queue(job := desk.save("load"), 2)
    first = load_run(desk.user, first.pk)
    stops.cancel(desk.user, first.job, first)
    assert places_in(job.pool) == {second.pk: 1} and Ticket.objects.count() == OrmQ.objects.count() == 1


def random_waiters(chance, count):
    priorities = {job: chance.choice([0, 0, -3, 7]) for job in range(100, 109)}
    jobs = chance.choices(list(priorities), [1, 1, 9, 2, 1, 5, 1, 1, 3], k=count)
    return [Waiter(n, job % 3 + 1, job, priorities[job], chance.random() < 0.2) for n, job in enumerate(jobs)]


def test_in_any_line_the_next_is_of_a_project_and_then_a_job_that_holds_the_least():
    for seed in range(200):
        chance = random.Random(seed)
        left = random_waiters(chance, 30)
        owners = {owner for each in left for owner in (each.project, each.job)}
        held = Counter({owner: chance.randrange(3) for owner in owners})
        used = {owner: chance.random() for owner in owners}
        line = in_turn(left, held, used)
        plain = in_turn([each._replace(priority=0) for each in left], held, used)
        assert [each.project for each in line] == [each.project for each in plain], seed
        for first in line:
            own = [each for each in left if each.project == first.project]
            peers = [each for each in own if each[3:] == first[3:]]
            assert (held[first.project], used[first.project]) == min((held[e.project], used[e.project]) for e in left)
            assert (first.is_background, -first.priority) == min((each.is_background, -each.priority) for each in own)
            assert (held[first.job], used[first.job]) == min((held[each.job], used[each.job]) for each in peers)
            assert first.number == min(each.number for each in peers if each.job == first.job)
            left.remove(first)
            held.update([first.project, first.job])
        assert not left


@pytest.mark.parametrize("seed", range(3))
def test_slots_take_tasks_in_the_order_of_their_places(desk, seed):
    chance, pool, slots = random.Random(seed), desk.worker.pool, [Slot(desk, number) for number in range(30)]
    for each in random_waiters(chance, 36):
        owner = Owner(each.project, each.job, each.priority, each.number)
        enqueue_each(pool.background_queue if each.is_background else pool.queue, EXECUTE, [owner[3:]], owners=[owner])
    for slot in chance.choices(slots[:4], k=10):
        slot.end(seconds=chance.choice([0.1, 5, 5000]))
        slot.take()
    waiting = fair_queue.waiting_in(pool)
    line = in_turn(waiting, slots_held(pool.pk), recent_use(pool.pk, waiting))
    assert [slot.take()[1] for slot in slots[4:]] == [waiting[each] for each in line]


def test_a_priority_is_exported_applied_and_checked(desk, api):
    desk.save("plain")
    desk.save("urgent", priority=7)
    client = api(desk.user)
    exported = client.get("/projects/sales/export").text
    assert exported.count("priority") == 1
    document = {"jobs": {}}
    for part in yaml.safe_load_all(exported):
        document["jobs"] |= part.get("jobs", {})
    assert document["jobs"]["urgent"]["priority"] == 7
    for priority, status in ((101, 422), ("high", 422), (-3, 200)):
        document["jobs"]["urgent"]["priority"] = priority
        assert client.post("/projects/sales/apply", document).status_code == status
    assert client.get("/projects/sales/jobs/urgent").json()["priority"] == -3
