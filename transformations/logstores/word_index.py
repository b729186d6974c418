"""A filter of its words beside each settled segment's file. Searches give the same without it, only later.

This loads Arrow, so import it where it is used.
"""

import os
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from jobsite.core import disk
from jobsite.core.storage import sync
from jobsite.core.workers.broker import UPKEEP_QUEUE, enqueue
from transformations.logstores import segments
from transformations.logstores.models import WORDS_ENDING, Segment, Shard
from transformations.logstores.time_scans import Part, Span
from transformations.spl.rule import Rule
from transformations.spl.terms import MayHold
from transformations.spl.words import CELL_BYTES, place_of, word_filter, words_in

# So a shard's backlog takes about a quarter of a core, and leaves the rest to intake and to jobs.
SEGMENTS_AT_ONCE, PAUSE = 4, timedelta(seconds=1)


def queue(shard: Shard) -> None:
    enqueue(UPKEEP_QUEUE, extend, shard.pk, shard.indexed_to, delay=PAUSE)


def extend(shard_id: int, position: int) -> None:
    """A django-q2 task. Of those that were queued for one position, only the first does anything."""
    waiting = Segment.objects.filter(shard=shard_id, settled=True, end__gt=position).exclude(file="")
    some = list(waiting.select_related("shard__logstore").order_by("end")[: SEGMENTS_AT_ONCE + 1])
    if not some or disk.tightest().is_full:
        return
    taken, shard = some[:SEGMENTS_AT_ONCE], some[0].shard
    # First, so that a segment which cannot be read does not hold up those after it.
    shard.indexed_to = taken[-1].end
    if not Shard.objects.filter(pk=shard_id, indexed_to=position).update(indexed_to=shard.indexed_to):
        return
    try:
        for segment in taken:
            _write(shard.logstore.folder, segment)
    finally:
        if len(some) > len(taken):
            queue(shard)


def _write(folder: Path, segment: Segment) -> None:
    """Whole or not at all, as a filter that lacks bits would hide events."""
    # Retention may have come first.
    with suppress(FileNotFoundError):
        (draft := folder / f"{segment.file}.partial").write_bytes(word_filter(segments.load(folder, segment)))
        sync(draft)
        draft.rename(folder / f"{segment.file}{WORDS_ENDING}")


def rule_out(group: list[Part], span: Span, rule: Rule) -> dict[str, bool] | None:
    """None, unless all these events are in the span and none can match. Then, which named fields they may have."""
    if not rule.required:
        return None
    named = dict.fromkeys((name for terms in rule.required for name in terms.named), False)
    for segment in (part.segment for part in group):
        if not (segment.file and span.covers(segment)):
            return None
        try:
            file = (segment.shard.logstore.folder / f"{segment.file}{WORDS_ENDING}").open("rb", buffering=0)
        except FileNotFoundError:
            return None
        with file:
            may_hold = _asking(file.fileno())
            if all(terms.test.may_match(may_hold) for terms in rule.required):
                return None
            named = {name: had or all(map(may_hold, words_in(name))) for name, had in named.items()}
    return named


def _asking(file: int) -> MayHold:
    cells = os.fstat(file).st_size // CELL_BYTES

    def may_hold(word: str) -> bool:
        chooser, bits = place_of(word)
        return int.from_bytes(os.pread(file, CELL_BYTES, chooser % cells * CELL_BYTES), "little") & bits == bits

    return may_hold
