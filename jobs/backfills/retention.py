from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet

from jobs.runs.models import Backfill, Run
from jobsite.core.retention import Sweep


def old_backfills(sweep: Sweep) -> QuerySet[Backfill]:
    """Its status comes from its runs, so they stay until all of them are old."""
    before = sweep.before(settings.KEEP_RUNS_DAYS)
    recent = Run.objects.filter(Q(finished_at=None) | Q(finished_at__gte=before), backfill=OuterRef("pk"))
    return Backfill.objects.filter(~Exists(recent), created_at__lt=before)
