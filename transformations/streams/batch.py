"""One batch of one shard. Its output commits with the checkpoint, or not at all.

This loads Arrow, so import it where it is used.
"""

import time
from dataclasses import asdict
from functools import lru_cache

from django.db import transaction
from django.db.models import F

from jobsite.core.faults import Invalid
from transformations import spl
from transformations.logstores import reading, writing
from transformations.logstores.models import Shard
from transformations.streams import figures
from transformations.streams.documents import Settings
from transformations.streams.models import LARGEST_BATCH, Checkpoint
from transformations.streams.routing import Parcels, Router

# Batches are sized to take about this long: well under the time after which a task is handed out again.
QUICK_SECONDS, SLOW_SECONDS = 0.5, 1.5
_compiled = lru_cache(maxsize=256)(spl.compile_rule)


def transform(checkpoint: Checkpoint, settings: Settings, end: int) -> None:
    """Move the checkpoint towards `end`, unless another task or a stop comes first."""
    assert checkpoint.position is not None
    router, rule = Router(checkpoint, settings), _compiled(settings.rule)
    chunk = reading.read(checkpoint.shard, checkpoint.position, checkpoint.batch_bytes, end)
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

    output = _stage(parcels)
    written = sum(staged.event_count for _, staged in output)
    counts = {"read": result.read, "written": written, "dropped": int((~parcels.sent).sum()), "failed": result.failed}
    changes: dict[str, object] = {name: F(name) + count for name, count in counts.items()}
    if seconds > SLOW_SECONDS:
        changes["batch_bytes"] = half
    elif seconds < QUICK_SECONDS:
        changes["batch_bytes"] = min(2 * checkpoint.batch_bytes, LARGEST_BATCH)
    if result.errors:
        found = [asdict(error) | {"position": chunk.position + error.row} for error in result.errors]
        changes["row_errors"] = figures.with_row_errors(checkpoint, found)
    with writing.discarding_if_refused([staged for _, staged in output]):
        if not _commit(checkpoint, chunk, output, counts, changes):
            writing.discard(*(staged for _, staged in output))


def _stage(parcels: Parcels) -> list[tuple[Shard, writing.Staged]]:
    stagings = [writing.Staged(logstore) for logstore, _ in parcels.rows]
    with writing.discarding_if_refused(stagings):
        for staged, batches in zip(stagings, parcels.rows.values(), strict=True):
            for batch in batches:
                staged.add(batch)
        return list(zip([writing.pick_shard(*target) for target in parcels.rows], stagings, strict=True))


@transaction.atomic
def _commit(
    checkpoint: Checkpoint,
    chunk: reading.Chunk,
    output: list[tuple[Shard, writing.Staged]],
    counts: dict[str, int],
    changes: dict[str, object],
) -> bool:
    # The checkpoint comes last, as whoever appends to a shard goes on to lock the checkpoints that read it.
    for shard, staged in sorted(output, key=lambda pair: pair[0].pk):
        writing.commit(staged, shard)
    if not checkpoint.if_current().filter(position=chunk.position).update(position=chunk.end, **changes):
        transaction.set_rollback(True)
        return False
    figures.count(checkpoint, counts, chunk.first_received_at)
    return True
