"""The chain that a run belongs to: the runs that set each other off through Trigger By."""

from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet
from pydantic import BaseModel, Field

from jobs.definitions.models import Job, JobTrigger
from jobs.runs.models import Mode, Run, Status
from jobsite.core.access.models import User

MOST_STEPS = 200


class Step(BaseModel):
    id: int
    project: str
    job: str
    status: Status
    is_held: bool = Field(description="It waits for a query or an approval.")
    after: list[int] = Field(description="The steps that it follows.")
    may_rerun: bool


def chain_of(user: User, run: Run) -> list[Step]:
    """Oldest first. What the user may not see is left out, and so is what lies beyond it."""
    visible = Run.objects.permitted(user).filter(mode=Mode.PRODUCTION).defer("params", "files")
    found = frontier = visible.in_bulk([run.parent_id or run.pk])
    while frontier and len(found) < MOST_STEPS:
        earlier = [pk for each in frontier.values() for pk in _before(each)]
        near = visible.filter(Q(pk__in=earlier) | Q(cause__in=list(frontier))).exclude(pk__in=list(found))
        more = [*near.order_by("pk")[:MOST_STEPS], *_joining(visible, list(frontier.values()))]
        frontier = {each.pk: each for each in more[: MOST_STEPS - len(found)] if each.pk not in found}
        found = found | frontier
    jobs = Job.objects.permitted(user).select_related("project").in_bulk({each.job_id for each in found.values()})
    return [
        Step(
            id=pk,
            project=job.project.name if job.project else "",
            job=job.name,
            status=Status(each.status),
            is_held=each.held and each.admitted and not each.is_finished,
            after=[before for before in _before(each) if before in found],
            may_rerun=job.can.operate and each.is_finished,
        )
        for pk, each in sorted(found.items())
        if (job := jobs.get(each.job_id))
    ]


def _before(run: Run) -> list[int]:
    """A run that merely took the last results of other jobs is not part of their chains."""
    if not (run.cause_id or run.repeats):
        return []
    return list(dict.fromkeys(filter(None, [run.cause_id, *(run.upstream_ids or [])])))


def _joining(visible: QuerySet[Run], runs: list[Run]) -> list[Run]:
    """A join's cause is only the last of the runs that it waited for."""
    joins = JobTrigger.objects.filter(upstream__in={run.job_id for run in runs}, joins=True).values("job")
    later = visible.filter(job__in=joins, pk__gt=min(run.pk for run in runs), cause__isnull=False)
    names_one = reduce(or_, (Q(upstream_ids__contains=[run.pk]) for run in runs))
    return list(later.filter(names_one).order_by("pk")[:MOST_STEPS])
