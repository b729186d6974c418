from django.conf import settings
from django.db.models import QuerySet

from jobsite.core.alerts.models import Delivery
from jobsite.core.retention import Sweep


def old_deliveries(sweep: Sweep) -> QuerySet[Delivery]:
    return Delivery.objects.filter(finished_at__lt=sweep.before(settings.KEEP_DELIVERIES_DAYS))
