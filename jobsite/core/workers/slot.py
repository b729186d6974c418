"""One slot: a process that runs django-q2's worker loop and fetches its own tasks.

django-q2's cluster would prefetch tasks behind long runs, and hangs when a worker is killed holding its queue's lock.
Here a task leaves the table only for a slot that is idle, and slots share nothing.
"""

import logging
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing import Value
from typing import Any, ClassVar

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.utils.module_loading import import_string
from django_q.conf import Conf
from django_q.signing import PickleSerializer
from django_q.worker import worker as run_tasks

from jobsite.core.database import OUTAGES, RECONNECT_SECONDS, Listener, drop_connection, persevere
from jobsite.core.workers.broker import NotifyBroker, channel_of
from jobsite.core.workers.fair_queue import Taker
from jobsite.core.workers.models import Worker
from jobsite.core.workers.processes import StopRequest

logger = logging.getLogger(__name__)

# Only a safety net: notifications wake the slot.
POLL_SECONDS = 5.0
# A due task that could not be taken is in the hands of another slot.
SHORTEST_WAIT_SECONDS = 0.02


class Slot:
    current: ClassVar["Slot"]
    retry_seconds: ClassVar[float] = Conf.RETRY

    def __init__(self, worker: Worker, queues: Sequence[str]) -> None:
        self.worker = worker
        self.stop = StopRequest()
        # Others notify this channel to make the task in hand look at its row again.
        self.channel = f"slot_{uuid.uuid4().hex}"
        self.listener = Listener([self.channel])
        self._queues = queues
        self._arrivals = Listener(map(channel_of, queues))
        self._queue_row: int | None = None

    def serve(self) -> None:
        Slot.current = self
        self.listener.wait(0)
        run_tasks(self, self, Value("f", -1), None)

    def remove_task_from_queue(self) -> None:
        """A long task calls this in the transaction that claims its work, so that it is not handed out again."""
        if self._queue_row is not None:
            NotifyBroker.remove(self._queue_row)
            transaction.on_commit(self.leave_task_in_queue)

    def leave_task_in_queue(self) -> None:
        """From now on the slot leaves its row alone. One that is still there is handed out after `retry_seconds`."""
        self._queue_row = None

    def get(self) -> dict[str, Any] | str:
        """django-q2's task queue: the next task, or its word for the end."""
        while not self._is_done():
            try:
                if task := self._take():
                    return task | {"func": _perform, "args": (task["func"], *task["args"])}
                due = NotifyBroker.next_due(self._queues)
                seconds = POLL_SECONDS if due is None else max(due.total_seconds(), SHORTEST_WAIT_SECONDS)
            except OUTAGES:
                drop_connection()
                seconds = RECONNECT_SECONDS
            self._arrivals.wait(min(seconds, POLL_SECONDS), self.stop)
        return "STOP"

    def put(self, task: dict[str, Any]) -> None:
        """django-q2's result queue. Tasks keep their results in their own tables."""
        if not task["success"]:
            logger.error("The task %s failed: %s", task["args"], task["result"])
        persevere(self.remove_task_from_queue)

    def _is_done(self) -> bool:
        return bool(self.stop)

    def _take_row(self) -> tuple[int, str] | None:
        return NotifyBroker.take(self._queues, self.retry_seconds)

    def _take(self) -> dict[str, Any] | None:
        if not (row := self._take_row()):
            return None
        self._queue_row, payload = row
        try:
            # Unlike django-q2's own, this also accepts the keys in SECRET_KEY_FALLBACKS.
            return signing.loads(payload, salt=Conf.PREFIX, serializer=PickleSerializer)
        except signing.BadSignature:
            # It stays in the queue for a machine that has the right key.
            logger.error("A task was signed with another key. Is JOBSITE_SECRET_KEY the same on every machine?")
            return None


class SharedSlot(Slot):
    """One of those for runs, which a pool shares among projects."""

    def __init__(self, worker: Worker, queues: Sequence[str], name: str) -> None:
        super().__init__(worker, queues)
        self._taker = Taker(worker, name, queues)

    def put(self, task: dict[str, Any]) -> None:
        super().put(task)
        persevere(self._taker.give_back)

    def _take_row(self) -> tuple[int, str] | None:
        return self._taker.take(self.retry_seconds)


class PassingSlot(Slot):
    """Its tasks load engines, which cannot be unloaded: when long idle, it ends, and a small one takes its place."""

    _worked_at: float | None = None

    def put(self, task: dict[str, Any]) -> None:
        super().put(task)
        self._worked_at = time.monotonic()

    def _is_done(self) -> bool:
        idle_seconds = time.monotonic() - self._worked_at if self._worked_at else 0
        return super()._is_done() or idle_seconds > max(settings.ENGINE_IDLE_SECONDS, POLL_SECONDS)


class StreamSlot(PassingSlot):
    """Its tasks are short and may run twice, so a lost one comes back soon."""

    retry_seconds = 3


def _perform(path: str, *arguments: object) -> None:
    """Any task may be handed out twice, so one that meets an outage starts again rather than being lost."""
    persevere(partial(import_string(path), *arguments))


def serve_slot(worker: Worker, queues: Sequence[str], kind: Callable[[Worker, Sequence[str]], Slot]) -> None:
    kind(worker, queues).serve()
