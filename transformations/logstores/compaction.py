"""Merging a shard's small segments. Positions and receiving times stay as they are."""

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from jobsite.core.file_removal import start_grace
from jobsite.core.workers.broker import UPKEEP_QUEUE, enqueue
from transformations import spl
from transformations.logstores import segments, word_index
from transformations.logstores.models import Segment, Shard

# One task looks at no more than this, so that it is short.
MOST_SEGMENTS = 500
MOST_BYTES = 4 * segments.FULL_SIZE
_LARGE_ENOUGH = segments.FULL_SIZE // 2


def compact(shard_id: int) -> None:
    """A django-q2 task, which appending queues."""
    # From here on, an append queues another.
    Shard.objects.filter(pk=shard_id).update(compaction_due_at=None)
    if not (shard := Shard.objects.select_related("logstore").filter(pk=shard_id).first()):
        return
    waiting = list(shard.segments.filter(settled=False).order_by("end").defer("data", "arrivals")[:MOST_SEGMENTS])
    groups = _groups(waiting)
    more, written = len(waiting) == MOST_SEGMENTS, 0
    for group in groups:
        if written >= MOST_BYTES:
            more = True
            break
        # The last group may still grow.
        closed = group is not groups[-1] or sum(segment.size for segment in group) >= _LARGE_ENOUGH
        merged = group if closed else _worth_merging(group)
        if len(merged) > 1:
            _merge(shard, merged, settled=closed)
            written += sum(segment.size for segment in merged)
        elif closed:
            Segment.objects.filter(pk=group[0].pk).update(settled=True)
    if len(groups) > 1 or sum(segment.size for segment in waiting) >= _LARGE_ENOUGH:
        word_index.queue(shard)
    if more and Shard.objects.filter(pk=shard_id, compaction_due_at=None).update(compaction_due_at=Now()):
        enqueue(UPKEEP_QUEUE, compact, shard_id)


def _groups(waiting: list[Segment]) -> list[list[Segment]]:
    """Neighbours that belong in one segment. Each is of one hour, as retention removes whole segments."""
    groups: list[list[Segment]] = []
    size = 0
    for segment in waiting:
        if not groups or max(size, segment.size) >= _LARGE_ENOUGH or not _follows(groups[-1][-1], segment):
            groups.append([])
            size = 0
        groups[-1].append(segment)
        size += segment.size
    return groups


def _follows(before: Segment, after: Segment) -> bool:
    hours = {segment.last_received_at.timestamp() // 3600 for segment in (before, after)}
    return before.end == after.position and len(hours) == 1


def _worth_merging(group: list[Segment]) -> list[Segment]:
    """Without the large ones at its start, so that an event is rewritten only a few times."""
    size = sum(segment.size for segment in group)
    for index, segment in enumerate(group):
        size -= segment.size
        if segment.size <= 2 * size:
            return group[index:]
    return []


def _merge(shard: Shard, group: list[Segment], settled: bool) -> None:
    folder, rows = shard.logstore.folder, Segment.objects.filter(pk__in=[segment.pk for segment in group])
    parts = list(rows.order_by("end"))
    if len(parts) < len(group):
        return
    merged = segments.write(folder, spl.concat([segments.load(folder, part) for part in parts]))
    merged.shard, merged.settled = shard, settled
    merged.position, merged.first_received_at = parts[0].position, parts[0].first_received_at
    merged.end, merged.last_received_at = parts[-1].end, parts[-1].last_received_at
    merged.arrivals = b"".join(part.arrivals for part in parts)
    growth = merged.stored_size - sum(part.stored_size for part in parts)
    start_grace(folder / part.file for part in parts if part.file)
    with transaction.atomic():
        # Retention, deletion or another compaction may have come first. The sweep then takes the new file.
        Shard.objects.filter(pk=shard.pk).update(stored_size=F("stored_size") + growth)
        if rows.delete()[0] == len(parts):
            merged.save()
        else:
            transaction.set_rollback(True)
