"""Failed events outlast those of their source by `KEEP_FAILED_EVENTS_DAYS`."""

from datetime import timedelta

from django.conf import settings
from django.db.models import DateTimeField, ExpressionWrapper, F, QuerySet, Sum

from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.policies import report_news
from jobsite.core.retention import Sweep
from transformations.streams.figures import events
from transformations.streams.models import FailedBatch


def old_failures(sweep: Sweep) -> QuerySet[FailedBatch]:
    source_ends = ExpressionWrapper(
        F("failed_at") + F("shard__logstore__retention_days") * timedelta(1), DateTimeField()
    )
    at_rest = FailedBatch.objects.filter(resend_round=None).alias(source_ends=source_ends)
    return at_rest.filter(source_ends__lt=sweep.before(settings.KEEP_FAILED_EVENTS_DAYS))


def remove_failures(old: QuerySet[FailedBatch]) -> None:
    """They are lost for good, so each job tells of it."""
    from transformations.streams import lifecycle

    for stream_id in sorted(set(old.values_list("stream", flat=True))):
        own = old.filter(stream=stream_id)
        if (stream := lifecycle.hold(stream_id)) and (lost := own.aggregate(total=Sum("event_count"))["total"]):
            own.delete()
            cause = f"Retention removed {events(lost)} that had failed and were not sent again."
            lifecycle.add_note(stream, cause)
            report_news(stream, Event.FAILED, f"lost {events(lost)}", cause, one_off=True)
