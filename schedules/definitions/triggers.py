"""When a trigger fires: a pure state machine over events and instants.

Everything that happens has a chain: the schedules that led to it, each started by the one before. What has the
schedule's own id in its chain is an echo. An echo satisfies a condition, but echoes alone never fire a schedule, so
each firing in a loop has a longer chain than the last, and the loop ends.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from pydantic import BaseModel

from jobsite.core.cron import next_tick, previous_tick
from schedules.definitions.documents import TriggerDocument


class Mark(BaseModel):
    """A condition was met."""

    at: datetime
    logical_time: datetime
    zone: str | None = None
    """Where that time's date is read."""
    period: str = ""
    """That of whatever has handed the time on."""
    is_for_now: bool = False
    chain: list[int] = []
    is_echo: bool = False
    is_tick: bool = False
    files: list[str] = []
    """Those whose arrival it stands for."""


class State(BaseModel):
    marks: dict[str, Mark] = {}
    """By their conditions' keys."""
    due: Mark | None = None
    """The trigger has fired, and the schedule has yet to run."""

    def with_files(self, cause: Mark) -> Mark:
        """For a firing that ends these marks. No later one would get their files."""
        arrived = {path for mark in self.marks.values() if not mark.is_echo for path in mark.files}
        return cause.model_copy(update={"files": sorted({*cause.files, *arrived})})


def advance(
    trigger: TriggerDocument, state: State, events: Iterable[tuple[str, Mark]], ticks: Iterable[datetime]
) -> State:
    """Take in events, by key, and the instants of ticks, in the order in which they happened."""
    state = state.model_copy(deep=True)
    moments = [{key: mark} for key, mark in events] + [_marks_at(trigger, tick) for tick in ticks]
    passing = {time.key for time in _times(trigger) if not time.wait_for_late_events}
    for moment in sorted(filter(None, moments), key=lambda marks: next(iter(marks.values())).at):
        for key, mark in moment.items():
            state.marks[key] = _merged([mark, state.marks.get(key, mark)])
        if causes := causes_of(trigger, state.marks):
            state = State(
                due=_merged([state.with_files(_merged(causes)), *filter(None, [state.due])], prefer_ticks=False)
            )
        state.marks = {key: mark for key, mark in state.marks.items() if key not in passing}
    return state


def causes_of(trigger: TriggerDocument, marks: dict[str, Mark]) -> list[Mark]:
    """The marks that fire the trigger; none if they do not."""
    return [mark for mark in satisfying(trigger, marks) if not mark.is_echo]


def satisfying(trigger: TriggerDocument, marks: dict[str, Mark]) -> list[Mark]:
    if not trigger.parts:
        return [marks[trigger.key]] if trigger.key in marks else []
    found = [satisfying(part, marks) for part in trigger.parts]
    return [] if trigger.all and not all(found) else [mark for some in found for mark in some]


def missing(trigger: TriggerDocument, marks: dict[str, Mark]) -> list[TriggerDocument]:
    """The conditions that could still bring it closer to firing."""
    if causes_of(trigger, marks):
        return []
    unmet = [part for part in trigger.parts if not satisfying(part, marks)] if trigger.all else []
    return [each for part in unmet or trigger.parts for each in missing(part, marks)] if trigger.parts else [trigger]


def next_instant(trigger: TriggerDocument, after: datetime) -> datetime | None:
    return min(filter(None, (next_tick(time.subject, time.zone, after) for time in _times(trigger))), default=None)


def instants_due(trigger: TriggerDocument, first: datetime, now: datetime) -> set[datetime]:
    """From `first` until now. Of the ticks that a time has missed, only the latest counts."""
    latest = (previous_tick(time.subject, time.zone, now + timedelta(microseconds=1)) for time in _times(trigger))
    return {tick for tick in latest if tick and tick >= first}


def zone_of(trigger: TriggerDocument | None) -> str:
    return next((time.zone for time in (_times(trigger) if trigger else [])), "UTC")


def _times(trigger: TriggerDocument) -> list[TriggerDocument]:
    return [condition for _, condition in trigger.conditions() if condition.cron]


def _marks_at(trigger: TriggerDocument, instant: datetime) -> dict[str, Mark]:
    just_before = instant - timedelta(seconds=1)
    return {
        time.key: Mark(at=instant, logical_time=instant, zone=time.zone, is_tick=True)
        for time in _times(trigger)
        if next_tick(time.subject, time.zone, just_before) == instant
    }


def _merged(marks: list[Mark], *, prefer_ticks: bool = True) -> Mark:
    """The latest one's times, and the shortest chain. Echoes count only if there is nothing else."""
    files = sorted({path for mark in marks for path in mark.files})
    marks = [mark for mark in marks if not mark.is_echo] or marks
    latest = max(marks, key=lambda mark: (mark.is_tick and prefer_ticks, mark.at))
    return latest.model_copy(update={"chain": min((mark.chain for mark in marks), key=len), "files": files})
