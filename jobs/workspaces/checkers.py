"""Processes that check pipelines on Apache Spark, and stay for the next check by the same user with the same rights."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager

from jobs.workspaces import standby
from jobs.workspaces.folders import Workspace
from jobs.workspaces.standby import CHECKERS, shelf
from jobsite.core.launcher import Launch, Taken, Waiting
from transformations.engines import EngineSettings

CHECK = "jobs.runtime.spark_steps:check"
ENGINE = EngineSettings(kind="spark", driver_memory_mb=768, executor_memory_mb=768)
MOST_CHECKERS = 3
_PAUSE_SECONDS = 0.02


@contextmanager
def checker(like: Launch, used: Workspace, whose: object, deadline: float) -> Iterator[tuple[Taken, Workspace]]:
    """One that can serve a launch like that one. It is the caller's alone, or there is a TimeoutError."""
    shape = standby.shape_of(like, used, ENGINE, whose)
    taken = None
    while not taken:
        waiting = _find(shape) or _start(shape, like, used, deadline)
        taken = shelf(CHECKERS).take(waiting, _left(deadline))
    with taken:
        workspace = Workspace.named(taken.waiting.folder)
        workspace.reserve()
        # An earlier caller may have been killed.
        workspace.empty_inputs()
        try:
            yield taken, workspace
        finally:
            workspace.empty_inputs()


def _find(shape: str) -> Waiting | None:
    return next((waiting for waiting in shelf(CHECKERS).waiting() if waiting.shape == shape), None)


def _start(shape: str, like: Launch, used: Workspace, deadline: float) -> Waiting:
    with _alone(deadline):
        if waiting := _find(shape):
            return waiting
        for unused_longest in shelf(CHECKERS).waiting()[::-1][MOST_CHECKERS - 1 :]:
            shelf(CHECKERS).dismiss(unused_longest, _left(deadline))
        return standby.add(CHECKERS, shape, like, used, ENGINE)


@contextmanager
def _alone(deadline: float) -> Iterator[None]:
    """Among all threads and processes."""
    folder = shelf(CHECKERS).path
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(min(_PAUSE_SECONDS, _left(deadline)))
        yield


def _left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left
