"""A pool's queues, whose tasks are handed out by `turns`, and the account of who holds and has used its slots."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db import connection

from jobsite.core.database import database_now, fetch
from jobsite.core.workers.models import SILENCE, NodePool, Share, Ticket, Worker
from jobsite.core.workers.turns import Waiter

# Use fades to about a third in this time, so a project that has had a long run soon gets its turn again.
FADING_SECONDS = 60
# Past so many of those, nothing is left of it.
_FADED = 50
# The project and job of a task that has no ticket, such as a look at a folder. All those share as one project.
SITE, CHORES = 0, -1

_DUE = "task.key = ANY(%(queues)s) AND task.lock <= (SELECT clock_timestamp())"
_OWNERS = f"coalesce(project, {SITE}) project, coalesce(job, {CHORES}) job, coalesce(priority, 0) priority"
_WAITING = f"django_q_ormq task LEFT JOIN workers_ticket ON task.id = task_id WHERE {_DUE}"
_HAS_RIVALS = f"EXISTS (SELECT FROM django_q_ormq task WHERE {_DUE} OFFSET 1)"
_LONE = f"SELECT id FROM django_q_ormq task WHERE {_DUE} AND NOT {_HAS_RIVALS}"
_FAIREST = f"""
    WITH held AS (
        SELECT owner, count(*) slots FROM workers_ticket, unnest(ARRAY[project, job]) owner
        WHERE worker_id = ANY(ARRAY(
            SELECT id FROM workers_worker WHERE pool_id = %(pool)s AND seen_at > now() - %(silence)s
        ))
        GROUP BY owner
    )
    SELECT task.id FROM (SELECT min(id) id, {_OWNERS} FROM {_WAITING} GROUP BY key, 2, 3, 4) front
    JOIN django_q_ormq task ON task.id = front.id AND {_DUE}
    LEFT JOIN held by_project ON by_project.owner = project LEFT JOIN held by_job ON by_job.owner = job
    LEFT JOIN workers_share of_project ON of_project.pool_id = %(pool)s AND of_project.owner = project
    LEFT JOIN workers_share of_job ON of_job.pool_id = %(pool)s AND of_job.owner = job
    ORDER BY by_project.slots NULLS FIRST, of_project.used NULLS FIRST, project,
        task.key COLLATE "C", priority DESC, by_job.slots NULLS FIRST, of_job.used NULLS FIRST, task.id
"""
# Losing this commit in a crash only hands the task out again, so it does not wait for the disk.
_TAKE = f"""
    WITH taken AS (
        UPDATE django_q_ormq SET lock = clock_timestamp() + make_interval(secs => %(seconds)s)
        WHERE id = ({{}} LIMIT 1 FOR UPDATE OF task SKIP LOCKED) RETURNING id, payload
    ), seated AS (
        INSERT INTO workers_ticket (task_id, project, job, priority, worker_id, slot, taken_at)
        SELECT id, {SITE}, {CHORES}, 0, %(worker)s, %(slot)s, clock_timestamp() FROM taken
        ON CONFLICT (task_id) DO UPDATE SET worker_id = %(worker)s, slot = %(slot)s, taken_at = excluded.taken_at
    )
    SELECT id, payload, {_HAS_RIVALS} FROM set_config('synchronous_commit', 'off', true) LEFT JOIN taken ON true
"""
_TAKE_LONE = _TAKE.format(_LONE)
# One slot chooses at a time, so that each sees what the one before has taken. Sent as one, they are one transaction.
_TAKE_FAIREST = f"SELECT pg_advisory_xact_lock(hashtext('turns'), %(pool)s); {_TAKE.format(_FAIREST)}"
_GIVE_BACK = f"""
    WITH ended AS (
        DELETE FROM workers_ticket WHERE worker_id = %(worker)s AND slot = %(slot)s
        RETURNING project, job, extract(epoch FROM now() - taken_at)::float8 / {FADING_SECONDS} span
    )
    INSERT INTO workers_share AS share (pool_id, owner, used)
    SELECT %(pool)s, owner, extract(epoch FROM now())::float8 / {FADING_SECONDS}
        + ln(1 - exp(-least(greatest(max(span), 1e-9), {_FADED})))
    FROM ended, unnest(ARRAY[project, job]) owner GROUP BY owner ORDER BY owner
    ON CONFLICT (pool_id, owner) DO UPDATE SET used = greatest(share.used, excluded.used)
        + ln(1 + exp(-least(abs(share.used - excluded.used), {_FADED})))
    RETURNING set_config('synchronous_commit', 'off', true)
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


class Seat:
    """One slot of a worker. Its name outlasts its process, so the next one gives back what a killed one held."""

    def __init__(self, worker: Worker, name: str, queues: Sequence[str]) -> None:
        self._values: dict[str, Any] = {"worker": worker.pk, "pool": worker.pool_id, "slot": name}
        self._values |= {"queues": list(queues), "silence": SILENCE}
        self._may_hold = True

    def take(self, seconds: float) -> tuple[int, str] | None:
        """As `NotifyBroker.take`. Weighing takes longer than taking, so a task that has no rival is spared it."""
        self.give_back()
        # Also if the reply is lost.
        self._may_hold = True
        task, payload, has_rivals = self._last_row(_TAKE_LONE, seconds=seconds)
        if task is None and has_rivals:
            task, payload, _ = self._last_row(_TAKE_FAIREST, seconds=seconds)
        self._may_hold = task is not None
        return None if task is None else (task, payload)

    def give_back(self) -> None:
        """Count the time that it was held against the project and the job."""
        if self._may_hold:
            self._last_row(_GIVE_BACK)
            self._may_hold = False

    def _last_row(self, statements: str, **more: float) -> Any:
        with connection.cursor() as cursor:
            cursor.execute(statements, self._values | more)
            cursor.nextset()
            return cursor.fetchone()


def waiting_in(pool: NodePool) -> dict[Waiter, int | None]:
    """The tasks that are due, each with its run."""
    with connection.cursor() as cursor:
        values = {"queues": [pool.queue, pool.background_queue], "background": pool.background_queue}
        cursor.execute(f"SELECT run, id, {_OWNERS}, key = %(background)s FROM {_WAITING}", values)
        return {Waiter(*task): run for run, *task in cursor.fetchall()}


def withdraw(runs: Collection[int]) -> None:
    """Their tasks would otherwise count as being ahead of others."""
    if runs:
        fetch(_WITHDRAW, list(runs))


def set_priority(job: int, priority: int) -> None:
    Ticket.objects.filter(job=job, worker=None).exclude(priority=priority).update(priority=priority)


def forget_faded_use() -> None:
    Share.objects.filter(used__lt=database_now().timestamp() / FADING_SECONDS - _FADED).delete()
