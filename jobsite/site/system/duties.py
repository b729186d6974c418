from datetime import datetime, timedelta

from jobsite.core.workers.models import Worker
from jobsite.site.system.models import ClockProcess

# Long enough to be seen in the morning.
LOST_PARTS_KEPT = timedelta(days=1)


def forget_lost_parts(now: datetime) -> None:
    for model in (Worker, ClockProcess):
        model.objects.filter(seen_at__lt=now - LOST_PARTS_KEPT).delete()


DUTIES = [forget_lost_parts]
