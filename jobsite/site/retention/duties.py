from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Min

from jobsite.core.access.resources import lock_name
from jobsite.core.workers.broker import UPKEEP_QUEUE, enqueue
from jobsite.site.retention.models import Round


def begin_rounds(now: datetime) -> datetime | None:
    """Once in an interval, however many clocks run. A round that has not ended, as after a crash, is taken up again."""
    if not settings.SWEEP_INTERVAL_SECONDS:
        return None
    if not _is_due(now, last := _last_call()):
        return last + _interval()
    with transaction.atomic():
        lock_name("/retention")
        if _is_due(now, _last_call()):
            if not Round.objects.filter(finished_at=None).update(called_at=now):
                Round.objects.create(started_at=now, called_at=now)
            enqueue(UPKEEP_QUEUE, "jobsite.site.retention.tasks.work")
    return now + _interval()


def _interval() -> timedelta:
    return timedelta(seconds=settings.SWEEP_INTERVAL_SECONDS)


def _is_due(now: datetime, last: datetime) -> bool:
    """Also if the database's clock has been set back."""
    return abs(now - last) >= _interval()


def _last_call() -> datetime:
    """A new site has nothing to remove, so it starts as if it had just had a round."""
    last = Round.objects.order_by("pk").values_list("called_at", flat=True).last()
    return last or MigrationRecorder.Migration.objects.aggregate(first=Min("applied"))["first"]


DUTIES = [begin_rounds]
