"""Creating, changing and deleting Logstores."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Max, OuterRef, QuerySet, Subquery, Sum
from pydantic import Field, ValidationInfo, field_validator

from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import load, load_for_put, save_changes, set_uses
from jobsite.core.alerts.documents import AlertSettings, ChannelNames, Seconds
from jobsite.core.alerts.policies import WITH_ALERTS, alert_settings, set_alerts
from jobsite.core.audit import entries as audit
from jobsite.core.database import database_now
from jobsite.core.documents import Description, DisplayName, Document, Part, check_name
from jobsite.core.faults import Conflict
from jobsite.core.teams.deletion import delete_resource
from jobsite.core.web.api import limited_token_refusal
from jobsite.core.web.http import Request
from jobsite.core.workers.broker import UPKEEP_QUEUE, enqueue
from transformations.logstores import upkeep
from transformations.logstores.models import DEFAULT_RETENTION_DAYS, DEFAULT_SHARDS, Logstore, Segment, Shard

LONGEST_RETENTION_DAYS = 3650
MOST_SHARDS = 64
STATE = ("event_count", "stored_bytes", "last_received_at")
PLAIN_KEYS = ("display_name", "description", "retention_days", "join_lines", "first_line")


def _checked_pattern(pattern: str) -> str:
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        pc.match_substring_regex(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        raise ValueError(f"This is no regular expression: {str(error).partition(': ')[2]}.") from None
    return pattern


class LogstoreAlerts(Part):
    failure: ChannelNames = Field([], description="Channels told of silence. With none, the project's default ones.")
    silence_seconds: Seconds | None = Field(None, description="Alert when no event has come for this long.")


class LogstoreDocument(Document):
    read_only = Document.read_only | set(STATE)

    display_name: DisplayName = ""
    description: Description = ""
    retention_days: int = Field(DEFAULT_RETENTION_DAYS, ge=1, le=LONGEST_RETENTION_DAYS)
    shards: int = Field(DEFAULT_SHARDS, ge=1, le=MOST_SHARDS)
    join_lines: bool = Field(False, description="Join the lines of a stack trace into one event, as they are received.")
    first_line: str = Field(
        "",
        max_length=1000,
        description="With `join_lines`: a regular expression for how an event starts.",
    )
    alerts: LogstoreAlerts = LogstoreAlerts()

    @field_validator("first_line")
    @classmethod
    def _is_usable(cls, pattern: str, known: ValidationInfo) -> str:
        if pattern and not known.data.get("join_lines"):
            raise ValueError("This counts only where lines are joined.")
        return pattern and _checked_pattern(pattern)


@audit.state_of.register
def document_of(logstore: Logstore) -> dict[str, Any]:
    alerts = {"failure": alert_settings(logstore).failure, "silence_seconds": logstore.silence_limit_seconds}
    return {key: getattr(logstore, key) for key in PLAIN_KEYS} | {"shards": logstore.shard_count, "alerts": alerts}


def state() -> dict[str, Subquery]:
    shards = Shard.objects.filter(logstore=OuterRef("pk")).values("logstore")
    latest = Segment.objects.filter(shard=OuterRef("pk")).order_by("-last_received_at").values("last_received_at")
    totals = [Sum(F("next_position") - F("first_position")), Sum("stored_size"), Max(Subquery(latest[:1]))]
    return {
        key: Subquery(shards.annotate(total=total).values("total")) for key, total in zip(STATE, totals, strict=True)
    }


def logstores_of(user: User, project: Project) -> QuerySet[Logstore]:
    found = Logstore.objects.permitted(user).filter(project=project)
    return found.select_related("project", WITH_ALERTS).annotate(**state()).order_by("name")


def with_state(logstore: Logstore) -> Logstore:
    found = Logstore.objects.filter(pk=logstore.pk).values(**state()).first()
    vars(logstore).update(found or dict.fromkeys(STATE))
    return logstore


def load_for_writing(request: Request, project: str, name: str) -> Logstore:
    """A limited token learns nothing about other Logstores, not even whether they exist."""
    limit = request.token_limit
    if limit and (limit.project and limit.project.name, limit.name) != (project, name):
        raise limited_token_refusal(limit)
    return load(Logstore, request.user, project, name, Role.EDITOR)


@transaction.atomic
def put_logstore(user: User, project: str, name: str, document: LogstoreDocument, new: bool = False) -> Logstore:
    check_name(name)
    logstore = load_for_put(Logstore, user, project, name)
    if new and logstore.pk:
        raise Conflict(f"There is already a Logstore `{name}`.", "name")
    created, shortened = not logstore.pk, document.retention_days < logstore.retention_days
    before = audit.snapshot(logstore)
    values = document.model_dump(include=set(PLAIN_KEYS)) | {"shard_count": document.shards}
    if (limit := document.alerts.silence_seconds) != logstore.silence_limit_seconds:
        values |= {"silence_limit_seconds": limit, "watched_since": database_now()}
        values |= {} if limit else {"received_when_silent": None}
    save_changes(logstore, values)
    if document.alerts.failure != alert_settings(logstore).failure:
        set_uses(logstore, set_alerts(user, logstore, AlertSettings(failure=document.alerts.failure)))
    shards = [Shard(logstore=logstore, number=number) for number in range(document.shards)]
    Shard.objects.bulk_create(shards, ignore_conflicts=True)
    if audit.state_of(logstore) != before:
        audit.saved(user, logstore, before)
        upkeep.start_rounds(logstore, timedelta() if shortened and not created else upkeep.INTERVAL)
    return logstore


@transaction.atomic
def delete_logstore(user: User, project: str, name: str) -> None:
    logstore = load(Logstore, user, project, name, Role.EDITOR)
    # Appends under way finish first, and later ones find no shard.
    list(logstore.shards.select_for_update().order_by("pk"))
    # Once for the disk space, and again for what a post that was still arriving has staged.
    for delay in (timedelta(minutes=1), upkeep.GRACE):
        enqueue(UPKEEP_QUEUE, upkeep.remove_folder, str(logstore.uuid), delay=delay)
    delete_resource(user, logstore)
