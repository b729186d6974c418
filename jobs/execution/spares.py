"""A worker's spares. Each serves one run, and until then holds that run's memory, which any run may take from it."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from django.conf import settings
from django.db import transaction

from jobs.runs.claims import memory_after
from jobs.runs.models import Run
from jobs.workspaces import standby
from jobs.workspaces.folders import Workspace
from jobs.workspaces.standby import SPARES, shelf
from jobsite.core.database import OUTAGES, drop_connection
from jobsite.core.launcher import Launch, Taken, Waiting
from jobsite.core.workers.models import Worker
from transformations.engines import EngineSettings

logger = logging.getLogger(__name__)

# On one machine, and one of each shape.
MOST_SPARES = 3


def shape_of(launch: Launch, workspace: Workspace, engine: EngineSettings, worker: Worker) -> str:
    """A spare ends with its worker, so it serves no other's runs."""
    return standby.shape_of(launch, workspace, engine, worker.pk)


def take(shape: str) -> Taken | None:
    with suppress(TimeoutError):
        for waiting in shelf(SPARES).waiting():
            if waiting.shape == shape and (taken := shelf(SPARES).take(waiting)):
                return taken
    return None


def give_way(memory_mb: int) -> None:
    """End spares until the rest fit into that much."""
    _end(_surplus(shelf(SPARES).waiting(), memory_mb, MOST_SPARES))


def start(run: Run, like: Launch, used: Workspace, engine: EngineSettings, worker: Worker) -> None:
    """For the next run like this one, whose processes have ended, if there is room. A failure costs only time."""
    if not settings.ENGINE_IDLE_SECONDS:
        return
    try:
        shape = shape_of(like, used, engine, worker)
        with transaction.atomic():
            left = memory_after(run, worker) - run.memory_mb
            others = shelf(SPARES).waiting()
            if left >= 0 and all(other.shape != shape for other in others):
                _end(_surplus(others, left, MOST_SPARES - 1))
                standby.add(SPARES, shape, like, used, engine, worker.pid)
    except OUTAGES:
        drop_connection()
    except Exception as error:
        logger.warning("No spare could be started: %s", error)


def _surplus(spares: list[Waiting], memory_mb: int, count: int) -> Iterable[Waiting]:
    """The oldest go first."""
    while spares and (len(spares) > count or sum(spare.memory_mb for spare in spares) > memory_mb):
        yield spares.pop(0)


def _end(spares: Iterable[Waiting]) -> None:
    for spare in spares:
        with suppress(TimeoutError):
            shelf(SPARES).dismiss(spare)
