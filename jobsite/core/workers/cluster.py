"""`jobsite worker`: the slots of one machine for one pool."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import IntegrityError

from jobsite.core.database import persevere
from jobsite.core.faults import NotFound
from jobsite.core.launcher import can_confine
from jobsite.core.workers.broker import ALERTS_QUEUE, UPKEEP_QUEUE
from jobsite.core.workers.fair_queue import tidy_up
from jobsite.core.workers.models import BEAT, NodePool, Worker
from jobsite.core.workers.presence import beat
from jobsite.core.workers.processes import StopRequest, Supervisor
from jobsite.core.workers.retention import own_queue
from jobsite.core.workers.site_launcher import launcher
from jobsite.core.workers.slot import PassingSlot, SharedSlot, StreamSlot, serve_slot

logger = logging.getLogger(__name__)

DEFAULT_SLOTS = max(4, os.cpu_count() or 1)
# Two, so that one server that hangs does not hold up every alert.
ALERT_SLOTS = 2
STREAM_SLOTS = 2
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# On top of the grace of a run's process, so that its slot can record the end.
_STOP_MARGIN_SECONDS = 2


def new_worker(pool_name: str, slots: int) -> Worker:
    pool = persevere(NodePool.objects.filter(name=pool_name).first)
    if pool is None:
        raise NotFound(f"There is no node pool `{pool_name}`.", hint="A site admin can create it under Node Pools.")
    boot_id = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
    return Worker(pool=pool, boot_id=boot_id, slots=slots, memory_mb=settings.WORKER_MEMORY_MB, confined=can_confine())


def serve_pool(worker: Worker, stop: StopRequest, check: Callable[[], object]) -> None:
    """Run the pool's work until told to stop, or until `check` raises. Then let the runs in hand finish."""
    persevere(partial(tidy_up, worker.pool))
    parts = {
        name: partial(serve_slot, worker, queues, partial(SharedSlot, name=name))
        for name, queues in _slots(worker).items()
    }
    short_tasks = [ALERTS_QUEUE, UPKEEP_QUEUE, own_queue(worker)]
    for number in range(ALERT_SLOTS):
        parts[f"alert slot {number + 1}"] = partial(serve_slot, worker, short_tasks, PassingSlot)
    for number in range(STREAM_SLOTS):
        parts[f"stream slot {number + 1}"] = partial(serve_slot, worker, [worker.pool.stream_queue], StreamSlot)
    supervisor = Supervisor(parts)
    launcher().warm()
    logger.info("Serving the node pool `%s` with %s slots.", worker.pool.name, worker.slots)
    try:
        while not stop:
            supervisor.tend(stop, BEAT.total_seconds())
            if not stop:
                _beat(worker)
                check()
    finally:
        logger.info("Taking no new work. Runs have %s s to finish; a second signal ends them.", settings.DRAIN_SECONDS)
        margin = settings.STOP_GRACE_SECONDS + _STOP_MARGIN_SECONDS
        supervisor.stop(stop, margin, meanwhile=_Draining(worker))


def _beat(worker: Worker) -> None:
    try:
        beat(worker)
    except IntegrityError as error:
        raise NotFound(f"The node pool `{worker.pool.name}` was deleted while this worker was out of touch.") from error


class _Draining:
    """Beats as often as before, however often it is called."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._due = worker, 0.0

    def __call__(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + BEAT.total_seconds()
            self._worker.draining = True
            with suppress(NotFound):
                _beat(self._worker)


def _slots(worker: Worker) -> dict[str, list[str]]:
    """The queues of each slot for runs, by its name."""
    pool = worker.pool
    slots = {f"slot {number + 1}": pool.shared_queues for number in range(worker.slots)}
    if worker.slots > 1:
        # Background work never takes the last slot.
        slots["slot 1"] = [pool.queue]
    return slots
