"""The clock's watch over streams, which needs no worker: it tells of lag, and of recovery."""

from datetime import datetime
from typing import Any

from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.policies import report_news
from jobsite.core.database import on_its_own
from jobsite.core.web.display import duration
from transformations.streams.figures import with_lag
from transformations.streams.models import ACTIVE, Status, Stream


def check_lag(now: datetime) -> None:
    watched = with_lag(Stream.objects.filter(status__in=ACTIVE)).defer("saved_json", "applied_json")
    for stream in watched.exclude(behind_since=None, trouble=""):
        if _is_lagging(stream, now):
            if stream.trouble != Event.LATE:
                _tell(stream, Event.LATE, "is lagging", _lag_cause(stream, now))
        elif stream.trouble and _has_caught_up(stream):
            _tell(stream, Event.RECOVERED, "has caught up")


def _is_lagging(stream: Any, now: datetime) -> bool:
    """A job that starts on a backlog has the same time to work it off."""
    if not (stream.behind_since and stream.lag_limit_seconds):
        return False
    return (now - max(stream.behind_since, stream.started_at)).total_seconds() > stream.lag_limit_seconds


def _has_caught_up(stream: Any) -> bool:
    return stream.status == Status.RUNNING and (stream.behind_since or stream.started_at) >= stream.started_at


def _lag_cause(stream: Any, now: datetime) -> str:
    cause = (
        f"An event has waited {duration(now - stream.behind_since)}; the limit is {duration(stream.lag_limit_seconds)}."
    )
    if stream.pool.workers.live().exists():
        return cause
    return f"{cause} No worker of the node pool `{stream.pool.name}` is alive."


def _tell(stream: Stream, event: Event, news: str, cause: str = "") -> None:
    """Once, however many clocks run. A stream that is in another transaction's hands waits for the next round."""
    free = Stream.objects.select_for_update(of=["self"], no_key=True, skip_locked=True)
    with on_its_own(f"tell that {stream.rid} {news}"):
        if free.filter(pk=stream.pk, trouble=stream.trouble, status__in=ACTIVE).values_list("version"):
            stream.trouble = "" if event == Event.RECOVERED else event
            stream.save(update_fields=["trouble"])
            report_news(stream, event, news, cause)
