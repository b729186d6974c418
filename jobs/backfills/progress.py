from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Case, Count, F, Value, When

from jobs.runs.models import UNFINISHED, Backfill, Run, Status
from jobsite.core.access.models import User


@dataclass(frozen=True)
class Progress:
    """Of the runs that the user may see, those of downstream jobs included."""

    cancelled: bool
    repairing: bool
    counts: Counter[str]
    """A failure that a later run has cured counts as a success."""

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def ended(self) -> int:
        return self.total - sum(self.counts[status] for status in UNFINISHED)

    @property
    def is_running(self) -> bool:
        return self.repairing or self.ended < self.total

    @property
    def status(self) -> str:
        if self.is_running:
            return Status.RUNNING
        if self.cancelled:
            return Status.CANCELLED
        if self.counts[Status.FAILED]:
            return Status.FAILED
        # With one of its runs cancelled by hand, a time is missing.
        return Status.CANCELLED if self.counts[Status.CANCELLED] else Status.SUCCEEDED


def attach_progress(user: User, backfills: Sequence[Backfill]) -> None:
    counts: dict[int, Counter[str]] = {backfill.pk: Counter() for backfill in backfills}
    runs = Run.objects.permitted(user).filter(backfill__in=backfills)
    result = Case(When(status=Status.FAILED, lacks=None, then=Value(Status.SUCCEEDED)), default=F("status"))
    for backfill_id, status, count in runs.values_list("backfill", result).annotate(Count("pk")):
        counts[backfill_id][status] = count
    for backfill in backfills:
        backfill.progress = Progress(backfill.cancelled, backfill.repairing, counts[backfill.pk])
