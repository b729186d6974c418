"""Outside its project, a schedule relies on the rights of whoever last saved it."""

from collections.abc import Collection, Iterator
from functools import cache, partial

from jobsite.core.access.handover import Needs, Reliance, finder, merged
from jobsite.core.access.models import Resource, Role, User
from jobsite.core.faults import Refusal
from schedules.definitions.models import Schedule
from schedules.planning.graph import among, load_graph
from schedules.planning.planner import Clash, plan


def needs_of(schedule: Schedule, jobs: Collection[int]) -> Needs:
    """To run those jobs, and to see what it names."""
    elsewhere = Resource.objects.exclude(project=schedule.project_id).values_list("pk", flat=True)
    built = [(pk, Role.OPERATOR) for pk in elsewhere.filter(pk__in=among(jobs))]
    return merged(built + [(pk, Role.VIEWER) for pk in elsewhere.filter(used_by__dependant=schedule)])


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
