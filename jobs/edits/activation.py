"""A job starts by itself only while it is active."""

from datetime import datetime

from django.db import transaction
from django.db.models import Max

from jobs.definitions.models import Job
from jobsite.core.access.models import Role
from jobsite.core.access.resources import require
from jobsite.core.alerts.policies import set_watching
from jobsite.core.audit import entries as audit
from jobsite.core.cron import next_tick
from jobsite.core.database import CLOCK_CHANNEL, database_now, notify


@transaction.atomic
def set_active(job: Job, active: bool) -> None:
    require(job, Role.OPERATOR)
    job.lock()
    if active != job.active or job.schedule_error:
        apply_activation(job, active)
        audit.record(audit.caller(), audit.Action.ACTIVATED if active else audit.Action.DEACTIVATED, job)


def apply_activation(job: Job, active: bool) -> None:
    """With the job's row locked. Ticks count from now: nothing is owed for the time before."""
    schedule = job.settings.schedule
    job.active = active
    job.next_tick = next_tick(schedule.cron, schedule.timezone, _present(job)) if active and schedule else None
    job.schedule_error = ""
    job.save(update_fields=["active", "next_tick", "schedule_error"])
    set_watching(job, active)
    notify(CLOCK_CHANNEL)


def _present(job: Job) -> datetime:
    """Never before the job's last tick, even if the database's clock has been set back."""
    now = database_now()
    return job.runs.filter(trigger="schedule", logical_time__gt=now).aggregate(last=Max("logical_time"))["last"] or now
