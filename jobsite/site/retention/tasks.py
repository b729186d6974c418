"""A round as django-q2 tasks. They share their slots with alerts, so each is short and queues the next."""

import time
from datetime import timedelta

from django.db import transaction

from jobsite.core.workers.broker import UPKEEP_QUEUE, enqueue
from jobsite.core.workers.retention import own_queue
from jobsite.core.workers.slot import Slot
from jobsite.site.retention import rounds
from jobsite.site.retention.models import Round
from jobsite.site.retention.steps import MACHINE_STEPS

WORK_SECONDS = 1.0
PAUSE = timedelta(seconds=0.1)


def work() -> None:
    """Go on with the round that is under way, unless another task is doing so."""
    with rounds.alone() as is_alone:
        if not is_alone or not (current := Round.objects.filter(finished_at=None).first()):
            return
        end = time.monotonic() + WORK_SECONDS
        if not any(time.monotonic() >= end for _ in rounds.advance(current)):
            return
        current.save_progress()
    enqueue(UPKEEP_QUEUE, work, delay=PAUSE)


def sweep_machine() -> None:
    """In a worker's own queue, after each round. What it removes is added to that round's record."""
    here, end = Round(), time.monotonic() + WORK_SECONDS
    if any(time.monotonic() >= end for _ in rounds.perform(here, MACHINE_STEPS)) and here.removed:
        enqueue(own_queue(Slot.current.worker), sweep_machine, delay=PAUSE)
    if not (here.removed or here.errors):
        return
    with transaction.atomic():
        if last := Round.objects.select_for_update().exclude(finished_at=None).order_by("pk").last():
            last.errors += here.errors
            for step, count in here.removed.items():
                last.count(step, count)
            last.save_progress()
