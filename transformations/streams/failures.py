"""Failed events as they are kept: each as it was read, and a note on it.

They are in the database, so they commit with their batch's output, outlast their source's retention and are in every
backup.

This loads Arrow, so import it where it is used.
"""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pyarrow as pa
from django.conf import settings
from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import Length, Now

from jobsite.core.database import storable
from jobsite.core.faults import Invalid
from transformations import spl
from transformations.logstores.models import Shard
from transformations.streams.models import Checkpoint, FailedBatch, Stream
from transformations.streams.shortfall import Note, Reached

LONGEST_REASON = 500
MOST_REASONS = 20
# A trickle of failures joins the batch before it while that is this small and young.
FEW_EVENTS, FEW_BYTES, YOUNG = 500, 32 << 10, timedelta(hours=1)

_NOTES = pa.schema(
    {"position": pa.int64(), "reason": pa.large_string(), "missed": pa.list_(pa.string()), "reached": pa.large_string()}
)
_PACKED = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
_UNPACKED = pa.ipc.IpcReadOptions(use_threads=False)


@dataclass(frozen=True)
class Failures:
    """Row for row, in the order of their positions."""

    events: pa.Table
    notes: pa.Table

    @classmethod
    def of(cls, batch: pa.Table, positions: np.ndarray, notes: Mapping[int, Note]) -> Self:
        """The rows of a batch that have a note."""
        rows = np.array(list(notes))
        reasons = {reason: storable(reason, LONGEST_REASON) for reason in {note.reason for note in notes.values()}}
        columns = {
            "position": positions[rows],
            "reason": [reasons[note.reason] for note in notes.values()],
            "missed": [note.missed for note in notes.values()],
            "reached": [json.dumps(note.reached) if note.reached else "{}" for note in notes.values()],
        }
        return cls(batch.take(rows), pa.table(columns, _NOTES))

    @classmethod
    def load(cls, kept: FailedBatch) -> Self:
        return cls(*(pa.ipc.open_stream(data, options=_UNPACKED).read_all() for data in (kept.events, kept.notes)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(spl.concat([part.events for part in parts]), pa.concat_tables(part.notes for part in parts))

    @property
    def positions(self) -> np.ndarray:
        return self.notes["position"].to_numpy()

    def reached(self) -> list[Reached]:
        return list(map(json.loads, self.notes["reached"].to_pylist()))

    def take(self, rows: np.ndarray) -> "Failures":
        return Failures(self.events.take(rows), self.notes.take(rows))

    def outside(self, span: range) -> "Failures":
        return self.take(np.flatnonzero((self.positions < span.start) | (self.positions >= span.stop)))

    def with_reason(self, reason: str) -> "Failures":
        field = _NOTES.field("reason")
        column = pa.repeat(pa.scalar(reason, field.type), self.notes.num_rows)
        return Failures(self.events, self.notes.set_column(_NOTES.get_field_index("reason"), field, column))

    def columns(self) -> dict[str, Any]:
        """Of a `FailedBatch`."""
        counts = Counter({each["values"]: each["counts"] for each in self.notes["reason"].value_counts().to_pylist()})
        return {
            "position": int(self.positions[0]),
            "end": int(self.positions[-1]) + 1,
            "event_count": self.notes.num_rows,
            "reasons": dict(counts.most_common(MOST_REASONS)),
            "events": _packed(self.events),
            "notes": _packed(self.notes),
        }


def _packed(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=_PACKED) as writer:
        writer.write_table(table.combine_chunks())
    return sink.getvalue().to_pybytes()


def keep(checkpoint: Checkpoint, failed: Failures) -> None:
    """Inside the transaction that moves the checkpoint."""
    own = checkpoint.failed_batches
    small = own.alias(size=Length("events")).filter(
        pk__in=own.order_by("-pk").values("pk")[:1],
        resend_round=None,
        event_count__lt=FEW_EVENTS - failed.notes.num_rows,
        size__lt=FEW_BYTES,
        failed_at__gt=Now() - YOUNG,
    )
    if last := small.select_for_update(no_key=True, skip_locked=True).first():
        last.if_current().update(**Failures.joined([Failures.load(last), failed]).columns())
    else:
        _require_room(checkpoint.stream)
        own.create(stream_id=checkpoint.stream_id, shard_id=checkpoint.shard_id, **failed.columns())


def _require_room(stream: Stream) -> None:
    """A rule that fails on everything must not copy its whole source into the database."""
    size = stream.failed_batches.aggregate(size=Sum(Length("events") + Length("notes"), default=0))["size"]
    if size >= settings.MAX_FAILED_EVENTS_BYTES:
        raise Invalid(
            f"Its failed events fill the {settings.MAX_FAILED_EVENTS_BYTES >> 20:,} MB that a job may keep "
            "(`JOBSITE_MAX_FAILED_EVENTS_MB`). Nothing is lost.",
            hint="Fix the rule and send them again, or discard them and start the job.",
        )


def count_within(stream: Stream, shard: Shard, span: range) -> int:
    inside, astride = _within(stream, shard, span)
    whole = inside.aggregate(total=Sum("event_count", default=0))["total"]
    return whole + sum(kept.event_count - Failures.load(kept).outside(span).notes.num_rows for kept in astride)


def forget_within(stream: Stream, shard: Shard, span: range) -> None:
    """These positions are about to be read again, which would deliver or keep their events a second time."""
    inside, astride = _within(stream, shard, span)
    inside.delete()
    for kept in astride:
        kept.if_current().update(**Failures.load(kept).outside(span).columns())


def _within(stream: Stream, shard: Shard, span: range) -> tuple[QuerySet[FailedBatch], QuerySet[FailedBatch]]:
    """The batches that lie wholly in it, and those that reach beyond it."""
    touched = stream.failed_batches.filter(shard=shard, end__gt=span.start, position__lt=span.stop)
    is_inside = Q(position__gte=span.start, end__lte=span.stop)
    return touched.filter(is_inside), touched.exclude(is_inside)
