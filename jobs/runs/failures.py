"""A failure stands until a success has made what it was to make."""

from django.db.models import QuerySet
from django.utils import timezone

from jobs.runs import gate
from jobs.runs.models import Run
from jobs.runs.parts import Parts
from jobsite.core.compiled import Argument, Compiled
from jobsite.core.database import notify
from jobsite.core.events.delivery import EVENTS_CHANNEL


def standing() -> QuerySet[Run]:
    return Run.objects.filter(lacks__isnull=False)


@Compiled
def _one_standing(job: Argument, branch: Argument) -> QuerySet[Run]:
    return standing().filter(job=job, branch=branch)[:1]


def lack_of(failed: Run, parts: Parts) -> str | None:
    """For `Run.lacks`. None if its period has been written in a way that no run may repeat."""
    if parts.version.by_period and not parts.replaces_whole and gate.objections([failed], parts, rivals=False):
        return None
    return parts.slot(failed.moment, failed.params)


def cure(success: Run, parts: Parts) -> bool:
    """Returns whether a failure for a later time still stands."""
    if not _one_standing(success.job_id, success.branch):
        return False
    failures = standing().filter(job=success.job_id, branch=success.branch)
    slot = parts.slot(success.moment, success.params)
    alike = failures.filter(lacks__in=[slot, ""]) if slot else failures.filter(is_repair=False)
    # A backfill is for each of its periods, whatever the job. And after an edit, a period may have another key.
    alike |= failures.filter(period_text=success.period_text, overrides=success.overrides)
    now, found = timezone.now(), list(alike.only("job", "period_text", "logical_time", "only"))
    # An incremental job catches up with everything, whichever period it is run for.
    earlier = [] if parts.version.incremental else [each for each in found if success.period.precedes(each.period)]
    # A run that made only some of the job's tables makes up for no more.
    found = [each for each in found if success.only is None or (each.only and set(each.only) <= set(success.only))]
    cured = {each.pk for each in found} - {each.pk for each in earlier if each.logical_time <= now}
    if failures.filter(pk__in=cured).update(lacks=None):
        # A build may have waited for that.
        notify(EVENTS_CHANNEL)
    if success.only is not None:
        return failures.exists()
    return failures.filter(logical_time__range=(success.logical_time, now), backfill=None).exists()
