"""The rights with which a schedule builds outside its project."""

from collections.abc import Collection

from jobsite.core.access.models import Resource, Role
from jobsite.core.teams.handover import Needs, lost_right, merged, unmet
from schedules.definitions.models import Schedule
from schedules.planning.graph import among


def needs_of(schedule: Schedule, jobs: Collection[int]) -> Needs:
    """To run those jobs, and to see what it names."""
    elsewhere = Resource.objects.exclude(project=schedule.project_id).values_list("pk", flat=True)
    built = [(pk, Role.OPERATOR) for pk in elsewhere.filter(pk__in=among(jobs))]
    return merged(built + [(pk, Role.VIEWER) for pk in elsewhere.filter(used_by__dependant=schedule)])


def require_authors_rights(schedule: Schedule, jobs: Collection[int]) -> None:
    """Outside its project, a schedule has the rights that whoever last saved it has now."""
    if missing := unmet(schedule.saved_by, needs_of(schedule, jobs)):
        cannot_run = Role.OPERATOR in missing.values()
        lost = "may not run all the jobs that it builds" if cannot_run else "can no longer see all that it names"
        raise lost_right("schedule", schedule.saved_by, lost)
