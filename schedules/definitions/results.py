from datetime import datetime

from jobsite.core.alerts.policies import Result, report_result
from jobsite.core.events.emitting import emit
from jobsite.core.events.models import Kind
from schedules.definitions.models import Firing


def report(firing: Firing, now: datetime, url: str, failure: str = "") -> None:
    """Tell the schedule's alerts, and the schedules that wait for it, how a firing ended."""
    schedule = firing.schedule
    report_result(schedule, Result(succeeded=not failure, url=url, cause=failure), now)
    kind = Kind.SCHEDULE_FAILED if failure else Kind.SCHEDULE_SUCCEEDED
    emit(kind, schedule.pk, schedule.branch, firing_id=firing.pk)
