"""Putting on record how a firing ended, and telling those who wait for that."""

from datetime import datetime

from jobsite.core.access.models import User
from jobsite.core.alerts.policies import Result, report_result
from jobsite.core.events.delivery import emit
from jobsite.core.events.models import Kind
from schedules.definitions.models import Firing, Outcome, Schedule
from schedules.definitions.triggers import Mark, zone_of


def new_firing(schedule: Schedule, cause: Mark, user: User | None) -> Firing:
    return Firing(
        schedule=schedule,
        version=schedule.version,
        by_hand=user is not None,
        started_by=user,
        logical_time=cause.logical_time,
        zone=cause.zone or zone_of(schedule.document.trigger),
        period_text=cause.period,
        is_for_now=cause.is_for_now,
        files=cause.files,
        chain=[*cause.chain, schedule.pk],
    )


def record_error(schedule: Schedule, cause: Mark, problem: str, now: datetime, user: User | None = None) -> Firing:
    firing = new_firing(schedule, cause, user)
    firing.outcome, firing.message = Outcome.ERROR, problem
    firing.save()
    report(firing, now, schedule.get_absolute_url(), problem)
    return firing


def report(firing: Firing, now: datetime, url: str, failure: str = "") -> None:
    """To the schedule's alerts, and to the schedules that it triggers."""
    schedule = firing.schedule
    report_result(schedule, Result(succeeded=not failure, url=url, cause=failure), now)
    kind = Kind.SCHEDULE_FAILED if failure else Kind.SCHEDULE_SUCCEEDED
    emit(kind, schedule.pk, schedule.branch, firing_id=firing.pk)
