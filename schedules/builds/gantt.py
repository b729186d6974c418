"""Where a build's steps lie on its time axis, in percent."""

from datetime import datetime, timedelta
from typing import NamedTuple

from schedules.builds.progress import StepView

NARROWEST = 0.6


class Bar(NamedTuple):
    left: float
    width: float


class GanttRow(NamedTuple):
    step: StepView
    queued: Bar | None
    ran: Bar | None
    took: timedelta | None


class Gantt:
    def __init__(self, steps: list[StepView], start: datetime, end: datetime) -> None:
        self.start, self.end = start, end
        self.length = max(end - start, timedelta(milliseconds=1))
        self.rows = [self._row(step) for step in steps]

    @property
    def half(self) -> timedelta:
        return self.length / 2

    def _row(self, step: StepView) -> GanttRow:
        end = step.finished_at or self.end
        queued = self._bar(step.queued_at, step.started_at or end)
        return GanttRow(
            step, queued, self._bar(step.started_at, end), end - step.started_at if step.started_at else None
        )

    def _bar(self, start: datetime | None, end: datetime) -> Bar | None:
        if start is None:
            return None
        width = min(max(100 * (end - start) / self.length, NARROWEST), 100)
        return Bar(round(min(max(100 * (start - self.start) / self.length, 0), 100 - width), 2), round(width, 2))
