"""Creating, changing and deleting Logstores."""

from datetime import timedelta

from django.db import transaction
from pydantic import Field

from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import delete_resource, load, load_for_put, save_changes
from jobsite.core.documents import Description, DisplayName, Document, check_name
from jobsite.core.faults import Conflict
from jobsite.core.workers.broker import UPKEEP_QUEUE, enqueue
from transformations.logstores import upkeep
from transformations.logstores.models import DEFAULT_RETENTION_DAYS, DEFAULT_SHARDS, Logstore, Shard

LONGEST_RETENTION_DAYS = 3650
MOST_SHARDS = 64


class LogstoreDocument(Document):
    read_only = Document.read_only | {"event_count", "stored_bytes", "last_received_at"}

    display_name: DisplayName = ""
    description: Description = ""
    retention_days: int = Field(DEFAULT_RETENTION_DAYS, ge=1, le=LONGEST_RETENTION_DAYS)
    shards: int = Field(DEFAULT_SHARDS, ge=1, le=MOST_SHARDS)


@transaction.atomic
def put_logstore(user: User, project: str, name: str, document: LogstoreDocument, new: bool = False) -> Logstore:
    check_name(name)
    logstore = load_for_put(Logstore, user, project, name)
    if new and logstore.pk:
        raise Conflict(f"There is already a Logstore `{name}`.", "name")
    created, shortened = not logstore.pk, document.retention_days < logstore.retention_days
    before = logstore.updated_at
    save_changes(logstore, document.model_dump(exclude={"shards"}) | {"shard_count": document.shards})
    shards = [Shard(logstore=logstore, number=number) for number in range(document.shards)]
    Shard.objects.bulk_create(shards, ignore_conflicts=True)
    if logstore.updated_at != before:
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
