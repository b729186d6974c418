"""`jobsite worker`: the slots of one machine for one pool."""

import os
import socket
from functools import partial

from django.conf import settings
from django.db.models.functions import Now

from jobsite.core.database import OUTAGES, drop_connection, persevere
from jobsite.core.faults import NotFound
from jobsite.core.launcher import can_confine
from jobsite.core.workers.broker import ALERTS_QUEUE, UPKEEP_QUEUE
from jobsite.core.workers.launching import launcher
from jobsite.core.workers.models import BEAT, SILENCE, NodePool, Worker
from jobsite.core.workers.processes import StopRequest, Supervisor
from jobsite.core.workers.slot import StreamSlot, serve_slot

DEFAULT_SLOTS = max(4, os.cpu_count() or 1)
# Two, so that one server that hangs does not hold up every alert.
ALERT_SLOTS = 2
STREAM_SLOTS = 2


def serve_pool(pool_name: str, slots: int = DEFAULT_SLOTS) -> None:
    """Run the pool's work until SIGTERM."""
    stop = StopRequest()
    worker = persevere(partial(_register, pool_name, slots))
    parts = {name: partial(serve_slot, worker, queues) for name, queues in _slots(worker).items()}
    for number in range(STREAM_SLOTS):
        parts[f"stream slot {number + 1}"] = partial(serve_slot, worker, [worker.pool.stream_queue], StreamSlot)
    supervisor = Supervisor(parts)
    launcher().warm()
    try:
        while not stop:
            supervisor.tend(stop, BEAT.total_seconds())
            if not _set_seen(worker, Now()):
                raise NotFound(f"The node pool `{pool_name}` was deleted while this worker was out of touch.")
    finally:
        _set_seen(worker, Now() - SILENCE)
        supervisor.stop(settings.DRAIN_SECONDS + settings.STOP_GRACE_SECONDS + 2)


def _slots(worker: Worker) -> dict[str, list[str]]:
    """The queues of each slot, by its name."""
    pool = worker.pool
    slots = {f"slot {number + 1}": [pool.queue, pool.background_queue] for number in range(worker.slots)}
    if worker.slots > 1:
        # Background work never takes the last slot.
        slots["slot 1"] = [pool.queue]
    return slots | {f"alert slot {number + 1}": [ALERTS_QUEUE, UPKEEP_QUEUE] for number in range(ALERT_SLOTS)}


def _register(pool_name: str, slots: int) -> Worker:
    pool = NodePool.objects.filter(name=pool_name).first()
    if pool is None:
        raise NotFound(f"There is no node pool `{pool_name}`.", hint="A site admin can create it under Node Pools.")
    return Worker.objects.create(
        pool=pool,
        host=socket.gethostname(),
        pid=os.getpid(),
        slots=slots,
        memory_mb=settings.WORKER_MEMORY_MB,
        confined=can_confine(),
    )


def _set_seen(worker: Worker, when: object) -> bool:
    """False if its row is gone."""
    try:
        return Worker.objects.filter(pk=worker.pk).update(seen_at=when) > 0
    except OUTAGES:
        drop_connection()
        return True
