"""A pool's queues, whose tasks are handed out by `turns`, and the account of who holds and has used its slots."""

from collections.abc import Collection, Sequence
from typing import Any
from weakref import WeakSet

from django.db import connection
from django.db.models import Exists, OuterRef
from django_q.models import OrmQ

from jobsite.core.database import database_now, fetch
from jobsite.core.workers.broker import CHORE
from jobsite.core.workers.models import SILENCE, NodePool, Share, Ticket, Worker
from jobsite.core.workers.turns import Waiter

# Use fades to about a third in this time, so a project that has had a long run soon gets its turn again.
FADING_SECONDS = 60
# Past so many of those, nothing is left of it.
_FADED = 50

_DUE = "SELECT * FROM workers_ticket WHERE (SELECT lock FROM django_q_ormq WHERE id = task_id) <= clock_timestamp()"
_STANDING = """
    (SELECT slots FROM held WHERE owner = {0}) NULLS FIRST,
    (SELECT used FROM workers_share WHERE pool_id = $2 AND owner = {0}) NULLS FIRST
"""
# It hops along the index from project to project, and then from job to job, so the number of tasks does not matter.
_FAIREST = f"""
    WITH RECURSIVE held AS MATERIALIZED (
        SELECT owner, count(*) slots FROM workers_ticket, unnest(ARRAY[project, job]) owner
        WHERE worker_id = ANY(ARRAY(SELECT id FROM workers_worker WHERE pool_id = $2 AND seen_at > now() - $6))
        GROUP BY owner
    ), projects AS (
        SELECT first.* FROM unnest($1) name,
            LATERAL ({_DUE} AND queue = name ORDER BY project, priority DESC, job, task_id LIMIT 1) first
        UNION ALL SELECT next.* FROM projects last, LATERAL (
            {_DUE} AND queue = last.queue AND project > last.project
            ORDER BY project, priority DESC, job, task_id LIMIT 1
        ) next
    )
    SELECT id FROM (SELECT * FROM projects ORDER BY {_STANDING.format("project")}, project, queue COLLATE "C") first,
    LATERAL (
        WITH RECURSIVE jobs AS (
            SELECT first.job, first.task_id
            UNION ALL SELECT next.job, next.task_id FROM jobs last, LATERAL (
                {_DUE} AND queue = first.queue AND project = first.project AND priority = first.priority
                AND job > last.job ORDER BY job, task_id LIMIT 1
            ) next
        )
        SELECT id FROM (SELECT task_id FROM jobs ORDER BY {_STANDING.format("job")}, task_id) front, LATERAL (
            SELECT id FROM django_q_ormq, workers_ticket ticket
            WHERE id = front.task_id AND ticket.task_id = front.task_id FOR UPDATE SKIP LOCKED
        ) free
        LIMIT 1
    ) chosen
    LIMIT 1
"""
# Planning it takes longer than running it.
_PREPARE = f"""
    PREPARE take_turn(text[], int8, int8, text, float8, interval) AS
    WITH taken AS (
        UPDATE django_q_ormq SET lock = clock_timestamp() + make_interval(secs => $5)
        WHERE id = ({_FAIREST}) RETURNING id, payload
    )
    UPDATE workers_ticket SET worker_id = $3, slot = $4, taken_at = clock_timestamp()
    WHERE task_id = (SELECT id FROM taken) RETURNING task_id, (SELECT payload FROM taken)
"""
# Sent as one, these are one transaction, in which a slot sees what the one before it has taken. Losing it in a crash
# only hands the task out again, so it does not wait for the disk. A plan made for an empty queue must suit a long one.
_TAKE = """
    SELECT pg_advisory_xact_lock(hashtext('turns'), %(pool)s),
        set_config('plan_cache_mode', 'force_generic_plan', true), count(set_config(name, 'off', true))
    FROM unnest(ARRAY['synchronous_commit', 'enable_seqscan', 'enable_bitmapscan', 'enable_sort', 'jit']) name;
    EXECUTE take_turn(%(queues)s, %(pool)s, %(worker)s, %(slot)s, %(seconds)s, %(silence)s)
"""
_GIVE_BACK = f"""
    WITH held AS (
        SELECT task_id, project, job, extract(epoch FROM now() - taken_at)::float8 / {FADING_SECONDS} span,
            EXISTS (SELECT FROM django_q_ormq WHERE id = task_id) is_left
        FROM workers_ticket WHERE worker_id = %(worker)s AND slot = %(slot)s FOR UPDATE
    ), ended AS (
        DELETE FROM workers_ticket WHERE task_id = ANY(ARRAY(SELECT task_id FROM held WHERE NOT is_left))
    ), left_in_queue AS (
        UPDATE workers_ticket SET worker_id = NULL WHERE task_id = ANY(ARRAY(SELECT task_id FROM held WHERE is_left))
    )
    INSERT INTO workers_share AS share (pool_id, owner, used)
    SELECT %(pool)s, owner, extract(epoch FROM now())::float8 / {FADING_SECONDS}
        + ln(1 - exp(-least(greatest(max(span), 1e-9), {_FADED})))
    FROM held, unnest(ARRAY[project, job]) owner GROUP BY owner ORDER BY owner
    ON CONFLICT (pool_id, owner) DO UPDATE SET used = greatest(share.used, excluded.used)
        + ln(1 + exp(-least(abs(share.used - excluded.used), {_FADED})))
    RETURNING set_config('synchronous_commit', 'off', true)
"""
_WAITING = """
    SELECT run, id, project, job, priority, queue = %s FROM workers_ticket JOIN django_q_ormq ON id = task_id
    WHERE queue = ANY(%s) AND lock <= statement_timestamp()
"""
_ADOPT = """
    INSERT INTO workers_ticket (task_id, queue, project, job, priority)
    SELECT id, key, %s, %s, 0 FROM django_q_ormq WHERE key = ANY(%s) ORDER BY id
    ON CONFLICT DO NOTHING RETURNING task_id
"""
# A row that is locked is in the hands of a slot, which will find that there is nothing to do.
_WITHDRAW = """
    WITH gone AS (
        DELETE FROM django_q_ormq WHERE id IN (
            SELECT id FROM django_q_ormq task JOIN workers_ticket ON task_id = id
            WHERE run = ANY(%s) AND worker_id IS NULL FOR UPDATE OF task SKIP LOCKED
        )
        RETURNING id
    )
    DELETE FROM workers_ticket WHERE task_id IN (SELECT id FROM gone) RETURNING task_id
"""

_prepared: WeakSet[Any] = WeakSet()


class Taker:
    """One slot of a worker. Its name outlasts its process, so the next one gives back what a killed one held."""

    def __init__(self, worker: Worker, name: str, queues: Sequence[str]) -> None:
        self._values: dict[str, Any] = {"worker": worker.pk, "pool": worker.pool_id, "slot": name}
        self._values |= {"queues": list(queues), "silence": SILENCE}
        self._may_hold = True

    def take(self, seconds: float) -> tuple[int, str] | None:
        """As `NotifyBroker.take`."""
        self.give_back()
        # Also if the reply is lost.
        self._may_hold = True
        with connection.cursor() as cursor:
            if connection.connection not in _prepared:
                cursor.execute(_PREPARE)
                _prepared.add(connection.connection)
            cursor.execute(_TAKE, self._values | {"seconds": seconds})
            cursor.nextset()
            task = cursor.fetchone()
        self._may_hold = task is not None
        return task

    def give_back(self) -> None:
        """Count the time that it was held against the project and the job."""
        if self._may_hold:
            with connection.cursor() as cursor:
                cursor.execute(_GIVE_BACK, self._values)
            self._may_hold = False


def waiting_in(pool: NodePool) -> dict[Waiter, int | None]:
    """The tasks that are due, each with its run."""
    return {Waiter(*task): run for run, *task in fetch(_WAITING, pool.background_queue, pool.shared_queues)}


def withdraw(runs: Collection[int]) -> None:
    """Their tasks would otherwise count as being ahead of others."""
    if runs:
        fetch(_WITHDRAW, list(runs))


def set_priority(job: int, priority: int) -> None:
    Ticket.objects.filter(job=job, worker=None).exclude(priority=priority).update(priority=priority)


def tidy_up(pool: NodePool) -> None:
    """As a worker starts. Tasks that an earlier release has queued get tickets, and what no longer counts goes."""
    fetch(_ADOPT, CHORE.project, CHORE.job, pool.shared_queues)
    is_needed = Exists(OrmQ.objects.filter(pk=OuterRef("pk"))) | Exists(Worker.objects.filter(pk=OuterRef("worker")))
    Ticket.objects.exclude(is_needed).delete()
    Share.objects.filter(used__lt=database_now().timestamp() / FADING_SECONDS - _FADED).delete()
