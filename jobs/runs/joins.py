"""`trigger_by.all`: one run for a period, once each of the named jobs has succeeded for it.

The runs themselves are the record. Each of those successes is committed with the joining job's row locked, so exactly
one of them finds all the others.
"""

from dataclasses import dataclass

from django.db.models import Q, QuerySet

from jobs.definitions.models import Job, JobTrigger
from jobs.runs.models import UNFINISHED, Mode, Run, Status, Trigger
from jobs.runs.upstream import for_period, successes
from jobsite.core.access.models import User
from jobsite.core.documents import MAIN
from jobsite.core.periods import ByPeriod, Period, moment_for

SHOWN_PERIODS = 20
_LOOKED_AT = 200


@dataclass(frozen=True)
class OpenPeriod:
    period: Period
    succeeded: list[Job]
    awaited: list[Job]
    hidden: int
    """How many of those that it waits for the user may not see."""


def complete(job: Job, cause: Run) -> list[int] | None:
    """The run of each named job, if `cause` is the last of them and the job has not run on them yet."""
    named = _named(job)
    own = _joined(job, named).filter(for_period(moment_for(job.timetable(), cause.moment).period))
    # A rerun of the chain from some step counts only what has come since, wherever that step leads.
    since, redone = cause.chain_from or 0, _below(cause.chain_from) if cause.chain_from else set()
    if own.filter(pk__gt=since).exists():
        return None
    found = []
    for upstream in named:
        runs = successes(upstream).filter(for_period(cause.period), pk__gte=since if upstream in redone else 0)
        if (pk := cause.pk if upstream == cause.job_id else runs.values_list("pk", flat=True).first()) is None:
            return None
        found.append(pk)
    return found


def open_periods(user: User, job: Job) -> list[OpenPeriod]:
    """The latest that some of the named jobs have succeeded for, and others have not."""
    if not job.settings.trigger_by.all:
        return []
    named, recent = _named(job), {}
    for upstream in named:
        runs = successes(upstream).select_related("job").only("job", "period_text", "logical_time", "cause_zone")
        recent[upstream] = [run.period for run in runs[:_LOOKED_AT]]
    # Further back, a job's success may just be out of sight.
    horizons = [min(each.ends_by for each in some) for some in recent.values() if len(some) == _LOOKED_AT]
    periods = {(each.start or each.day): each for some in recent.values() for each in some}
    made = {upstream: ByPeriod((each, True) for each in some) for upstream, some in recent.items()}
    visible, found = Job.objects.permitted(user).select_related("project").in_bulk(named), []
    for period in sorted(periods.values(), key=lambda each: each.ends_by, reverse=True):
        done = [pk for pk in named if made[pk].overlapping(period)]
        if len(done) < len(named) and all(period.ends_by >= each for each in horizons) and visible.keys() & done:
            awaited = [visible[pk] for pk in named if pk in visible and pk not in done]
            hidden = len(named) - len(done) - len(awaited)
            found.append(OpenPeriod(period, [visible[pk] for pk in done if pk in visible], awaited, hidden))
    return found[:SHOWN_PERIODS]


def _named(job: Job) -> list[int]:
    return list(job.triggers.filter(joins=True).order_by("pk").values_list("upstream", flat=True))


def _joined(job: Job, named: list[int]) -> QuerySet[Run]:
    """One that failed or was cancelled leaves its period open."""
    runs = Run.objects.filter(job=job, branch=MAIN, mode=Mode.PRODUCTION)
    stands = Q(status__in=[*UNFINISHED, Status.SUCCEEDED]) | Q(chose_skip=True)
    return runs.filter(stands, Q(cause__job__in=named) | Q(trigger=Trigger.BUILD))


def _below(run_id: int) -> set[int]:
    """That run's job, and all that its success sets off."""
    found = frontier = set(Run.objects.filter(pk=run_id).values_list("job", flat=True))
    while frontier:
        following = JobTrigger.objects.filter(upstream__in=frontier, on_success=True, job__active=True)
        frontier = set(following.values_list("job", flat=True)) - found
        found = found | frontier
    return found
