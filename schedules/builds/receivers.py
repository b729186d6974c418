"""What builds do inside a run's commit or a backfill's start. Jobs' rows are locked there, so it takes no lock."""

from typing import Any

from django.dispatch import receiver

from jobs.backfills.plans import repairs_wanted
from jobs.runs.models import Run, Trigger, runs_ended
from jobsite.core.database import notify
from jobsite.core.events.delivery import EVENTS_CHANNEL
from schedules.builds.repairs import follow_backfill


@receiver(runs_ended)
def wake_builds(runs: list[Run], **_: Any) -> None:
    if any(run.trigger == Trigger.BUILD or run.backfill_id for run in runs):
        notify(EVENTS_CHANNEL)


@receiver(repairs_wanted)
def repair_after_backfill(signal: object, sender: object, **backfill: Any) -> set[int]:
    return follow_backfill(**backfill)
