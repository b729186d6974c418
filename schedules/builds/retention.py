from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet

from jobs.backfills.retention import old_backfills
from jobs.runs.models import Run
from jobs.runs.retention import old_runs
from jobsite.core.retention import Sweep
from schedules.builds.models import Build, Step
from schedules.definitions.models import Firing


def old_builds(sweep: Sweep) -> QuerySet[Build]:
    """A schedule keeps its last."""
    later = Build.objects.filter(schedule=OuterRef("schedule"), pk__gt=OuterRef("pk"))
    return Build.objects.filter(Q(schedule=None) | Exists(later), finished_at__lt=sweep.before(settings.KEEP_RUNS_DAYS))


def old_firings(sweep: Sweep) -> QuerySet[Firing]:
    """A schedule keeps its last, before which it never ticks again, and a build keeps its own."""
    later = Firing.objects.filter(schedule=OuterRef("schedule"), pk__gt=OuterRef("pk"))
    staying = Build.objects.filter(firing=OuterRef("pk")).exclude(_goes(old_builds(sweep), "pk"))
    return Firing.objects.filter(Exists(later), ~Exists(staying), created_at__lt=sweep.before(settings.KEEP_RUNS_DAYS))


def free_runs(sweep: Sweep) -> QuerySet[Run]:
    """The old runs that are no part of a build or backfill which stays."""
    staying = Step.objects.filter(run=OuterRef("pk")).exclude(_goes(old_builds(sweep), "build"))
    return old_runs(sweep).filter(~Exists(staying), Q(backfill=None) | Q(backfill__in=old_backfills(sweep)))


def _goes(builds: QuerySet[Build], key: str) -> Exists:
    return Exists(builds.filter(pk=OuterRef(key)))
