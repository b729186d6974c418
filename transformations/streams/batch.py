"""One batch of one shard, of new events or of failed ones. Its output commits with the record of it, or not at all.

This loads Arrow, so import it where it is used.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache

import numpy as np
from django.db import transaction
from django.db.models import F

from jobsite.core import disk
from jobsite.core.database import database_now
from jobsite.core.faults import Invalid
from transformations import spl
from transformations.logstores import appends, shard_reads
from transformations.logstores.models import Logstore, Shard
from transformations.streams import failures, figures, shortfall
from transformations.streams.documents import Settings
from transformations.streams.failures import Failures
from transformations.streams.models import LARGEST_BATCH, Checkpoint, FailedBatch
from transformations.streams.router import Parcel, Router

# Batches are sized to take about this long: well under the time after which a task is handed out again.
QUICK_SECONDS, SLOW_SECONDS = 0.5, 1.5
_compiled = lru_cache(maxsize=256)(spl.compile_rule)


def transform(checkpoint: Checkpoint, settings: Settings, end: int) -> None:
    """Move the checkpoint towards `end`, unless another task or a stop comes first."""
    assert checkpoint.position is not None
    router, rule = Router(checkpoint, settings), _compiled(settings.rule)
    chunk = shard_reads.read(checkpoint.shard, checkpoint.position, checkpoint.batch_bytes, end)
    if not chunk or chunk.position != checkpoint.position:
        return  # Retention has just removed events, which the next task reports.
    began, half = time.monotonic(), max(min(checkpoint.batch_bytes, chunk.batch.nbytes) // 2, 1)
    try:
        result = rule.apply(chunk.batch)
        parcels = router.route(result)
    except spl.TooCostly as refusal:
        if chunk.batch.num_rows == 1:
            raise Invalid(
                f"Event {chunk.position} of shard {checkpoint.shard.number} is too costly. {refusal}"
            ) from None
        checkpoint.if_current().update(batch_bytes=half)
        return
    seconds = time.monotonic() - began

    failed = None
    if result.losses and (notes := shortfall.of(result, parcels, router.takers)):
        disk.require_room()
        failed = Failures.of(chunk.batch, np.arange(chunk.position, chunk.end), notes)
    dropped = result.read - int(_sent(parcels, result.read).sum())
    counts = {"read": result.read, "written": _row_count(parcels), "dropped": dropped, "failed": result.failed}
    changes = _added(counts)
    if seconds > SLOW_SECONDS:
        changes["batch_bytes"] = half
    elif seconds < QUICK_SECONDS:
        changes["batch_bytes"] = min(2 * checkpoint.batch_bytes, LARGEST_BATCH)
    if result.errors:
        found = [asdict(error) | {"position": chunk.position + error.row} for error in result.errors]
        changes["row_errors"] = figures.with_row_errors(checkpoint, found)

    def record() -> bool:
        if not checkpoint.if_current().filter(position=chunk.position).update(position=chunk.end, **changes):
            return False
        if failed:
            failures.keep(checkpoint, failed)
        span = (chunk.position, chunk.end)
        figures.count(checkpoint, checkpoint.pk, span, counts, _by_logstore(parcels), chunk.first_received_at)
        return True

    _write(parcels, record)


def resend(kept: FailedBatch, settings: Settings) -> None:
    """Give each destination what it lacks of these events, unless another task or a stop comes first."""
    router, before = Router(kept, settings), Failures.load(kept)
    try:
        result = _compiled(settings.rule).apply(before.events)
        parcels = router.route(result)
    except spl.TooCostly as refusal:
        _halve(kept, before, str(refusal))
        return
    reached = before.reached()
    parcels, unsure = shortfall.without_repeats(parcels, reached)
    notes = shortfall.of(result, parcels, router.takers, reached, unsure)
    columns = Failures.of(before.events, before.positions, notes).columns() if notes else None

    is_sound = result.reasons.is_null().to_numpy(zero_copy_only=False)
    is_sound[list(notes)] = False
    rescued = _sent(parcels, result.read) & np.array([not each for each in reached])
    counts = {"read": 0, "written": _row_count(parcels), "dropped": 0, "failed": 0}
    changes = _added(counts | {"dropped": -int(rescued.sum()), "failed": -int(is_sound.sum())})

    def record() -> bool:
        if kept.checkpoint_id:
            Checkpoint.objects.filter(pk=kept.checkpoint_id).update(**changes)
        if not (kept.if_current().update(resend_round=None, **columns) if columns else kept.if_current().delete()[0]):
            return False
        span = (kept.position, kept.end)
        figures.count(kept, kept.checkpoint_id, span, counts, _by_logstore(parcels), database_now())
        return True

    _write(parcels, record)


@transaction.atomic
def _halve(kept: FailedBatch, whole: Failures, reason: str) -> None:
    """One event that is too costly stays, and does not hold up the others."""
    if kept.event_count == 1:
        kept.if_current().update(resend_round=None, **whole.with_reason(reason).columns())
        return
    first, second = (whole.take(rows).columns() for rows in np.array_split(np.arange(kept.event_count), 2))
    if kept.if_current().update(**first):
        same = {key: getattr(kept, key) for key in ("shard_id", "checkpoint_id", "failed_at", "resend_round")}
        kept.stream.failed_batches.create(**same, **second)


def _sent(parcels: list[Parcel], read: int) -> np.ndarray:
    """Marks the source rows that go somewhere."""
    sent = np.zeros(read, bool)
    for parcel in parcels:
        sent[parcel.origins] = True
    return sent


def _row_count(parcels: list[Parcel]) -> int:
    return sum(parcel.rows.num_rows for parcel in parcels)


def _by_logstore(parcels: list[Parcel]) -> Counter[int]:
    counts: Counter[int] = Counter()
    for parcel in parcels:
        counts[parcel.logstore.pk] += parcel.rows.num_rows
    return counts


def _added(counts: dict[str, int]) -> dict[str, object]:
    return {name: F(name) + count for name, count in counts.items()}


def _write(parcels: list[Parcel], record: Callable[[], bool]) -> None:
    """In one transaction with `record`, which says whether this task is still the one that counts."""
    stagings: dict[tuple[Logstore, int], appends.Staged] = {
        (parcel.logstore, parcel.shard_number): appends.Staged(parcel.logstore) for parcel in parcels
    }
    with appends.discarding_if_refused(list(stagings.values())):
        for parcel in parcels:
            stagings[parcel.logstore, parcel.shard_number].add(parcel.rows)
        output = {appends.pick_shard(*target): staged for target, staged in stagings.items()}
        if not _commit(output, record):
            appends.discard(*stagings.values())


@transaction.atomic
def _commit(output: dict[Shard, appends.Staged], record: Callable[[], bool]) -> bool:
    # The checkpoint comes last, as whoever appends to a shard goes on to lock the checkpoints that read it.
    for shard in sorted(output, key=lambda shard: shard.pk):
        appends.commit(output[shard], shard)
    if not record():
        transaction.set_rollback(True)
        return False
    return True
