"""What builds do inside a run's commit or a backfill's start. Jobs' rows are locked there, so it takes no lock."""

from typing import Any

from django.dispatch import receiver

from jobs.backfills.signals import repairs_wanted
from jobs.definitions.models import Job
from jobs.runs.models import Run, Status, Trigger
from jobs.runs.signals import about_to_trigger, runs_ended
from jobsite.core.database import notify
from jobsite.core.events.emitting import EVENTS_CHANNEL
from schedules.builds.models import UNSTARTED, Step
from schedules.builds.repairs import follow_backfill
from schedules.planning.planner import reach


@receiver(runs_ended)
def wake_builds(runs: list[Run], **_: Any) -> None:
    if any(run.trigger == Trigger.BUILD or run.backfill_id for run in runs):
        notify(EVENTS_CHANNEL)


@receiver(repairs_wanted)
def repair_after_backfill(signal: object, sender: object, **backfill: Any) -> set[int]:
    return follow_backfill(**backfill)


@receiver(about_to_trigger)
def is_left_to_the_build(job: Job, cause: Run, **_: Any) -> bool:
    """A job that the cause's own build runs is not triggered as well."""
    if cause.trigger != Trigger.BUILD:
        return False
    step = Step.objects.filter(job=job, build__steps__run=cause).select_related("build").first()
    if step is None:
        return False
    if cause.status == Status.SUCCEEDED or step.run_id:
        return True
    if step.status not in UNSTARTED or step.build.abort_on_failure:
        return False
    # The failure cancels what depends on it.
    parents = dict(step.build.steps.values_list("key", "parents"))
    return cause.job_id not in reach([step.key], parents.__getitem__)
