"""django-q2's queue table, with ordering, database time, and a notification instead of a poll.

Delivery is at least once: a task claims its work with a conditional update, and does nothing if it has lost.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

from django_q.brokers.orm import ORM
from django_q.conf import Conf
from django_q.tasks import async_task

from jobsite.core.database import fetch
from jobsite.core.workers.models import NodePool

# Served by every worker, in slots that runs never take.
ALERTS_QUEUE = "alerts"
# Served by the same slots when no alert waits, as queues go in the order of their names. Its tasks must be short.
UPKEEP_QUEUE = "upkeep"

_ENQUEUE = """
    INSERT INTO django_q_ormq (key, payload, lock)
    SELECT %s, payload, clock_timestamp() + make_interval(secs => %s) FROM unnest(%s::text[]) payload
    RETURNING pg_notify(%s, '')
"""
_ENQUEUE_WITH_TICKETS = """
    WITH new AS (
        SELECT nextval(pg_get_serial_sequence('django_q_ormq', 'id')) id, %s queue, *
        FROM unnest(%s::text[], %s::int8[], %s::int8[], %s::int2[], %s::int8[]) _(payload, project, job, priority, run)
    ), tickets AS (
        INSERT INTO workers_ticket (task_id, queue, project, job, priority, run)
        SELECT id, queue, project, job, priority, run FROM new
    )
    INSERT INTO django_q_ormq (id, key, payload, lock)
    SELECT id, queue, payload, clock_timestamp() + make_interval(secs => %s) FROM new
    RETURNING pg_notify(%s, '')
"""
# Losing this commit in a crash only hands the task out again, so it does not wait for the disk.
_DEQUEUE = """
    UPDATE django_q_ormq SET lock = clock_timestamp() + make_interval(secs => %s)
    WHERE id = (
        SELECT id FROM django_q_ormq WHERE key = ANY(%s) AND lock <= clock_timestamp()
        ORDER BY key COLLATE "C", id LIMIT 1 FOR UPDATE SKIP LOCKED
    )
    RETURNING id, payload, set_config('synchronous_commit', 'off', true)
"""
_NEXT_DUE = "SELECT min(lock) - clock_timestamp() FROM django_q_ormq WHERE key = ANY(%s)"


class Owner(NamedTuple):
    """What a task's `Ticket` says."""

    project: int
    job: int
    priority: int
    run: int | None


# What is no job's, such as a look at a folder. All of that shares as one more project.
CHORE = Owner(0, -1, 0, None)


def channel_of(queue: str) -> str:
    # PostgreSQL allows 63 bytes, which a pool's name alone can exceed.
    return "queue_" + hashlib.sha256(queue.encode()).hexdigest()[:32]


class NotifyBroker(ORM):
    """A row's `lock` is the time from which it may be handed out."""

    def __init__(self, list_key: str | None = None, delay: timedelta = timedelta()) -> None:
        # The base class would also check the connection and open a cache, on every task.
        self.list_key = list_key or Conf.CLUSTER_NAME
        self.delay = delay
        self._info = None
        self._payloads: list[str] = []

    def enqueue(self, task: str) -> None:
        self._payloads.append(task)

    def send(self, owners: Sequence[Owner] = ()) -> None:
        """All that was enqueued, in one statement."""
        queue, seconds, channel = self.list_key, self.delay.total_seconds(), channel_of(self.list_key)
        if owners or NodePool.shares(queue):
            owners = owners or [CHORE] * len(self._payloads)
            fetch(_ENQUEUE_WITH_TICKETS, queue, self._payloads, *map(list, zip(*owners, strict=True)), seconds, channel)
        else:
            fetch(_ENQUEUE, queue, seconds, self._payloads, channel)

    @staticmethod
    def take(queues: Sequence[str], seconds: float = Conf.RETRY) -> tuple[int, str] | None:
        """The task is handed out again after that time, unless it has been removed."""
        return next(((row, payload) for row, payload, _ in fetch(_DEQUEUE, seconds, list(queues))), None)

    @staticmethod
    def next_due(queues: Sequence[str]) -> timedelta | None:
        return fetch(_NEXT_DUE, list(queues))[0][0]

    @staticmethod
    def remove(row_id: int) -> None:
        fetch("DELETE FROM django_q_ormq WHERE id = %s RETURNING id", row_id)


def enqueue(queue: str, task: Callable[..., object] | str, *args: int | str, delay: timedelta = timedelta()) -> None:
    """Queue a call of a module-level function, or of its dotted path. It is part of the open transaction."""
    enqueue_each(queue, task, [args], delay)


def enqueue_each(
    queue: str,
    task: Callable[..., object] | str,
    calls: Iterable[Sequence[int | str]],
    delay: timedelta = timedelta(),
    owners: Sequence[Owner] = (),
) -> None:
    """In a pool's queue, `owners` has for each call whose share of the slots it uses."""
    path = task if isinstance(task, str) else f"{task.__module__}.{task.__name__}"
    broker = NotifyBroker(queue, delay)
    for args in calls:
        async_task(path, *args, broker=broker)
    broker.send(owners)
