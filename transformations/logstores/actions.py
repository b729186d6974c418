"""Creating, changing and deleting Logstores."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Max, OuterRef, QuerySet, Subquery, Sum
from pydantic import Field

from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import delete_resource, load, load_for_put, save_changes
from jobsite.core.audit import recording as audit
from jobsite.core.documents import Description, DisplayName, Document, check_name
from jobsite.core.faults import Conflict
from jobsite.core.web.api import limited_token_refusal
from jobsite.core.web.requests import Request
from jobsite.core.workers.broker import UPKEEP_QUEUE, enqueue
from transformations.logstores import upkeep
from transformations.logstores.models import DEFAULT_RETENTION_DAYS, DEFAULT_SHARDS, Logstore, Segment, Shard

LONGEST_RETENTION_DAYS = 3650
MOST_SHARDS = 64
STATE = ("event_count", "stored_bytes", "last_received_at")


class LogstoreDocument(Document):
    read_only = Document.read_only | set(STATE)

    display_name: DisplayName = ""
    description: Description = ""
    retention_days: int = Field(DEFAULT_RETENTION_DAYS, ge=1, le=LONGEST_RETENTION_DAYS)
    shards: int = Field(DEFAULT_SHARDS, ge=1, le=MOST_SHARDS)


@audit.state_of.register
def document_of(logstore: Logstore) -> dict[str, Any]:
    kept = {key: getattr(logstore, key) for key in ("display_name", "description", "retention_days")}
    return kept | {"shards": logstore.shard_count}


def _state() -> dict[str, Subquery]:
    shards = Shard.objects.filter(logstore=OuterRef("pk")).values("logstore")
    latest = Segment.objects.filter(shard=OuterRef("pk")).order_by("-last_received_at").values("last_received_at")
    totals = [Sum(F("next_position") - F("first_position")), Sum("stored_size"), Max(Subquery(latest[:1]))]
    return {
        key: Subquery(shards.annotate(total=total).values("total")) for key, total in zip(STATE, totals, strict=True)
    }


def logstores_of(user: User, project: Project) -> QuerySet[Logstore]:
    found = Logstore.objects.permitted(user).filter(project=project)
    return found.select_related("project").annotate(**_state()).order_by("name")


def with_state(logstore: Logstore) -> Logstore:
    found = Logstore.objects.filter(pk=logstore.pk).values(**_state()).first()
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
    save_changes(logstore, document.model_dump(exclude={"shards"}) | {"shard_count": document.shards})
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
