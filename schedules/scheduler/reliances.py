"""Outside its project, a schedule relies on the rights of whoever last saved it."""

from collections.abc import Collection, Iterator
from functools import cache, partial

from jobsite.core.access.models import User
from jobsite.core.faults import Refusal
from jobsite.core.teams.handover import Reliance, finder
from schedules.builds.rights import needs_of
from schedules.definitions.models import Schedule
from schedules.planning.graph import load_graph
from schedules.planning.planner import Clash, plan


@finder
def schedules_acting_as(user: User) -> Iterator[Reliance]:
    graph_of = cache(load_graph)
    for schedule in Schedule.objects.filter(saved_by=user).select_related("project"):
        try:
            jobs: Collection[int] = plan(graph_of(schedule.branch), schedule.selection).parents
        except (Clash, Refusal):
            jobs = ()
        yield Reliance(schedule, partial(_pass, schedule), needs_of(schedule, jobs))


def _pass(schedule: Schedule, successor: User) -> None:
    Schedule.objects.filter(pk=schedule.pk).update(saved_by=successor)
