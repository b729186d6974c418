"""The clock's watch over Logstores: it tells when one has had no event for too long, and when it has one again."""

from datetime import datetime
from typing import Any

from django.db.models import Sum

from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.policies import report_news
from jobsite.core.database import on_its_own
from jobsite.core.web.display import duration
from transformations.logstores.actions import state
from transformations.logstores.models import Logstore


def check_silence(now: datetime) -> None:
    watched = Logstore.objects.exclude(silence_limit_seconds=None).select_related("project")
    logstore: Any
    for logstore in watched.annotate(received=Sum("shards__next_position"), last=state()["last_received_at"]):
        quiet = now - max(filter(None, [logstore.last, logstore.watched_since]))
        if logstore.received_when_silent not in (None, logstore.received):
            _tell(logstore, None, Event.RECOVERED, "gets events again")
        elif logstore.received_when_silent is None and quiet.total_seconds() > logstore.silence_limit_seconds:
            cause = f"No event has come for {duration(quiet)}; the limit is {duration(logstore.silence_limit_seconds)}."
            _tell(logstore, logstore.received, Event.LATE, "has gone silent", cause)


def _tell(logstore: Logstore, received: int | None, event: Event, news: str, cause: str = "") -> None:
    """Once, however many clocks run. One that is in another transaction's hands waits for the next round."""
    free = Logstore.objects.select_for_update(of=["self"], no_key=True, skip_locked=True)
    with on_its_own(f"tell that {logstore.rid} {news}"):
        if free.filter(pk=logstore.pk, received_when_silent=logstore.received_when_silent).values_list("shard_count"):
            Logstore.objects.filter(pk=logstore.pk).update(received_when_silent=received)
            report_news(logstore, event, news, cause)
