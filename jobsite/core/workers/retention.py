from django.db.models import QuerySet
from django_q.models import OrmQ

from jobsite.core.retention import Sweep
from jobsite.core.workers.broker import UPKEEP_QUEUE
from jobsite.core.workers.models import Worker


def own_queue(worker: Worker) -> str:
    """For upkeep that must run on the worker's machine."""
    return f"{UPKEEP_QUEUE} {worker.pk}"


def tasks_of_dead_workers(_: Sweep) -> QuerySet[OrmQ]:
    served = list(map(own_queue, Worker.objects.live()))
    return OrmQ.objects.filter(key__startswith=f"{UPKEEP_QUEUE} ").exclude(key__in=served)
