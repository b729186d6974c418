"""Tells an attempt's log what Jobsite itself is doing, whenever that takes long. Quick steps leave no line."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

QUIET_SECONDS = 2.0
REPEAT_SECONDS = 10.0


@dataclass
class _Step:
    doing: str
    began: float
    reached: str = ""
    told_at: float | None = None


class Progress:
    """It has a thread of its own, as a step may be stuck in one call to the disk or a database."""

    def __init__(self, say: Callable[[str], None], clock: Callable[[], float] = time.monotonic) -> None:
        self._say, self._clock = say, clock
        self._step: _Step | None = None
        self._lock = threading.Lock()
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="progress")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    @contextmanager
    def step(self, doing: str, *, is_last: bool = False) -> Iterator[None]:
        """The last one ends the run, after which nobody reads on in the log."""
        outer, step = self._step, _Step(doing, self._clock())
        self._step = step
        try:
            yield
        finally:
            with self._lock:
                self._step = outer
        if step.told_at is not None and not is_last:
            self._say(f"{doing}: done in {self._clock() - step.began:,.0f} s.")

    def reach(self, how_far: str) -> None:
        if self._step:
            self._step.reached = how_far

    def report(self) -> None:
        """Write a line if one is due."""
        with self._lock:
            if not (step := self._step):
                return
            now = self._clock()
            if now >= (step.began + QUIET_SECONDS if step.told_at is None else step.told_at + REPEAT_SECONDS):
                step.told_at = now
                self._say(f"{step.doing}: {step.reached or 'under way'} after {now - step.began:,.0f} s.")

    def _keep(self) -> None:
        while not self._over.wait(QUIET_SECONDS / 4):
            self.report()
