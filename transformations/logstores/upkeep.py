"""Each Logstore's hourly round, as django-q2 tasks: retention, and the sweep of files that no row names."""

import time
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from django.db import transaction
from django.db.models import F, Max

from jobsite.core import file_removal
from jobsite.core.database import database_now
from jobsite.core.workers.broker import UPKEEP_QUEUE, enqueue
from transformations.logstores.models import WORDS_ENDING, Logstore, Receipt, Segment, Shard, folder_of

INTERVAL = timedelta(hours=1)
# Twice the time for which events may be staged, and far longer than any read.
GRACE = timedelta(hours=1)
RECEIPT_LIFE = timedelta(hours=24)
# What one task removes at most, so that it is short.
MOST_ROWS, MOST_FILES = 10_000, 500


def start_rounds(logstore: Logstore, delay: timedelta = INTERVAL) -> None:
    """Queue the next round in the open transaction, in place of any that is queued."""
    rows = Logstore.objects.filter(pk=logstore.pk)
    if rows.update(upkeep_round=F("upkeep_round") + 1):
        enqueue(UPKEEP_QUEUE, do_round, logstore.pk, rows.get().upkeep_round, delay=delay)


@transaction.atomic
def do_round(logstore_id: int, number: int) -> None:
    """The work is in tasks of its own, so that a failure of theirs does not end the rounds."""
    rows = Logstore.objects.select_for_update(of=["self"], no_key=True)
    if logstore := rows.filter(pk=logstore_id, upkeep_round=number).first():
        start_rounds(logstore)
        enqueue(UPKEEP_QUEUE, expire, logstore_id)
        enqueue(UPKEEP_QUEUE, sweep, logstore_id)


def expire(logstore_id: int) -> None:
    if not (logstore := Logstore.objects.filter(pk=logstore_id).first()):
        return
    now = database_now()
    before = now - timedelta(days=logstore.retention_days)
    # A file is remembered for as long as its events are kept.
    receipts = logstore.receipts.exclude(key__startswith=Receipt.OF_FILE, created_at__gte=before)
    old = receipts.filter(created_at__lt=now - RECEIPT_LIFE).values("pk")[:MOST_ROWS]
    more = logstore.receipts.filter(pk__in=old).delete()[0] == MOST_ROWS
    for shard in logstore.shards.all():
        # Silence counts from the last event, which may be among those that go.
        if last := shard.segments.filter(last_received_at__lt=before).aggregate(at=Max("last_received_at"))["at"]:
            Logstore.objects.filter(pk=logstore_id, watched_since__lt=last).update(watched_since=last)
        more |= _expire_shard(shard, before)
    if more:
        enqueue(UPKEEP_QUEUE, expire, logstore_id)


@transaction.atomic
def _expire_shard(shard: Shard, before: datetime) -> bool:
    """Whether there is more to remove."""
    old = shard.segments.filter(last_received_at__lt=before)
    if not old.exists():
        return False
    Shard.objects.select_for_update(no_key=True).filter(pk=shard.pk).first()
    rows = list(old.order_by("end").only("shard", "end", "file", "stored_size")[:MOST_FILES])
    if rows:
        file_removal.start_grace(shard.logstore.folder / row.file for row in rows if row.file)
        shard.segments.filter(end__lte=rows[-1].end).delete()
        size = F("stored_size") - sum(row.stored_size for row in rows)
        Shard.objects.filter(pk=shard.pk).update(first_position=rows[-1].end, stored_size=size)
    return len(rows) == MOST_FILES


def sweep(logstore_id: int) -> None:
    logstore = Logstore.objects.filter(pk=logstore_id).first()
    if not logstore or not logstore.folder.is_dir():
        return
    named = set(Segment.objects.filter(shard__logstore=logstore).values_list("file", flat=True))
    unnamed = (path for path in logstore.folder.iterdir() if path.name.removesuffix(WORDS_ENDING) not in named)
    if _remove_some(filter(_is_past_grace, unnamed)):
        enqueue(UPKEEP_QUEUE, sweep, logstore_id)


def remove_folder(logstore_uuid: str) -> None:
    """Of a Logstore that was deleted."""
    folder = folder_of(logstore_uuid)
    if folder.is_dir() and _remove_some(folder.iterdir()):
        enqueue(UPKEEP_QUEUE, remove_folder, logstore_uuid)
    else:
        file_removal.remove([folder])


def _is_past_grace(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_mtime > GRACE.total_seconds()
    except FileNotFoundError:
        return False


def _remove_some(paths: Iterable[Path]) -> bool:
    """Whether to go on at once."""
    some = list(islice(paths, MOST_FILES))
    return file_removal.remove(some) and len(some) == MOST_FILES
