from collections import defaultdict
from datetime import date
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet

from jobs.backfills.models import Backfill, PastSuccesses
from jobs.runs import retention
from jobs.runs.models import Mode, Run, Status
from jobsite.core.documents import MAIN
from jobsite.core.retention import Sweep

_REMEMBER = """
    INSERT INTO backfills_pastsuccesses AS known (job_id, month, times) VALUES (%s, %s, %s)
    ON CONFLICT (job_id, month) DO UPDATE SET times = known.times || excluded.times
"""


def old_backfills(sweep: Sweep) -> QuerySet[Backfill]:
    """Its status comes from its runs, so they stay until all of them are old."""
    before = sweep.before(settings.KEEP_RUNS_DAYS)
    recent = Run.objects.filter(Q(finished_at=None) | Q(finished_at__gte=before), backfill=OuterRef("pk"))
    return Backfill.objects.filter(~Exists(recent), created_at__lt=before)


def remove_runs(runs: QuerySet[Run]) -> None:
    """Leaving what a backfill needs to know of them."""
    months: dict[tuple[int, date], list[Any]] = defaultdict(list)
    held = runs.select_for_update(of=["self"], skip_locked=True)
    facts = list(held.values_list("pk", "job", "logical_time", "mode", "branch", "status"))
    for _, job, time, *kind in facts:
        if kind == [Mode.PRODUCTION, MAIN, Status.SUCCEEDED]:
            months[job, PastSuccesses.month_of(time)].append(time)
    with connection.cursor() as cursor:
        cursor.executemany(_REMEMBER, [(*key, times) for key, times in months.items()])
    retention.remove_runs([pk for pk, *_ in facts])
