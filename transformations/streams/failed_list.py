"""Searching a job's failed events, and telling what sending them again would do. Only who may read their source may.

This loads Arrow, so import it where it is used.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from django.db.models import QuerySet, Sum

from jobsite.core.access.models import User
from jobsite.core.database import fetch
from jobsite.core.faults import Invalid
from transformations import spl
from transformations.logstores.arrival_order import to_events
from transformations.logstores.models import Logstore
from transformations.logstores.search import PAGE_BYTES
from transformations.logstores.time_scans import SCAN_SECONDS
from transformations.streams import figures, shortfall
from transformations.streams.failures import MOST_REASONS, Failures
from transformations.streams.models import FailedBatch, Link, Stream
from transformations.streams.queries import REASON, FailedEvent, FailedEvents, FailedSearch
from transformations.streams.router import takers

MOST_TRIED = 20_000
_REASONS = """
    SELECT key, sum(value::bigint)::bigint FROM streams_failedbatch, jsonb_each_text(reasons)
    WHERE stream_id = %s AND shard_id = ANY(%s) GROUP BY key ORDER BY 2 DESC, key LIMIT %s
"""


@dataclass
class Forecast:
    """Of the newest `tried` events. One that gets no further counts as `dropped`, even if a destination has it."""

    tried: int = 0
    written: int = 0
    dropped: int = 0
    failed: int = 0


def search(user: User, stream: Stream, query: FailedSearch) -> FailedEvents:
    """The last kept first, for a bounded time."""
    rule, visible = spl.compile_search(query.q), _visible(user, stream)
    count = visible.aggregate(total=Sum("event_count", default=0))["total"]
    shards = list(visible.values_list("shard", flat=True).distinct())
    reasons = dict(fetch(_REASONS, stream.pk, shards, MOST_REASONS))
    found = FailedEvents(count=count, hidden=max(figures.kept_count(stream) - count, 0), reasons=reasons)
    first, before = _read_cursor(query.cursor)
    deadline, size = time.monotonic() + SCAN_SECONDS, 0.0
    for kept in _newest_first(visible, first):
        if found.scanned and (time.monotonic() > deadline or (found.cursor and not query.q.strip())):
            found.cursor = found.cursor or f"{kept.pk}:{kept.end}"
            break
        failed = Failures.load(kept)
        if kept.pk == first:
            failed = failed.take(np.flatnonzero(failed.positions < before))
        rows = rule.apply(_with_reasons(failed)).matching[::-1]
        found.scanned, found.matched = found.scanned + failed.notes.num_rows, found.matched + len(rows)
        if found.cursor or not len(rows):
            continue
        each_size = failed.events.nbytes / failed.notes.num_rows + 1
        room = min(query.limit - len(found.items), max(int((PAGE_BYTES - size) / each_size), not found.items))
        found.items += _described(kept, failed.take(rows[:room]))
        size += each_size * len(rows[:room])
        if room < len(rows):
            found.cursor = f"{kept.pk}:{failed.positions[rows[room]] + 1}"
    return found


def forecast(user: User, stream: Stream) -> Forecast:
    """What the saved rule makes of them. Nothing is written."""
    settings, links = stream.saved, stream.links.filter(kind=Link.Kind.SAVED).select_related("destination__project")
    rule, named = spl.compile_rule(settings.rule), takers(stream, settings, (link.destination for link in links))
    counts, deadline = Counter[str](), time.monotonic() + SCAN_SECONDS
    for kept in _newest_first(_visible(user, stream)):
        failed = Failures.load(kept)
        failed = failed.take(np.arange(kept.event_count)[counts["tried"] - MOST_TRIED :])
        try:
            result, reached = rule.apply(failed.events), failed.reached()
        except spl.TooCostly:
            break
        is_lost, is_written = np.zeros((2, result.read), bool)
        for marks in shortfall.losses(result, named, reached).values():
            is_lost |= marks
        for name, logstores in named.items():
            is_written[result.origins[name]] |= shortfall.lacking(logstores, reached)[result.origins[name]]
        counts.update(tried=result.read, failed=int(is_lost.sum()), written=int((is_written & ~is_lost).sum()))
        if counts["tried"] >= MOST_TRIED or time.monotonic() > deadline:
            break
    return Forecast(**counts, dropped=counts["tried"] - counts["failed"] - counts["written"])


def _visible(user: User, stream: Stream) -> QuerySet[FailedBatch]:
    return stream.failed_batches.filter(shard__logstore__in=Logstore.objects.permitted(user).values("pk"))


def _read_cursor(cursor: str | None) -> tuple[int | None, int]:
    """The batch to go on with, and the position before which it has events left."""
    if not cursor:
        return None, 0
    if not (parts := re.fullmatch(r"([0-9]{1,18}):([0-9]{1,18})", cursor)):
        raise Invalid("This is not a cursor.", "cursor", hint="Send one as an earlier reply gave it.")
    return int(parts[1]), int(parts[2])


def _newest_first(batches: QuerySet[FailedBatch], first: int | None = None) -> Iterator[FailedBatch]:
    """A few at a time, as each may be megabytes."""
    batches = batches.select_related("shard").order_by("-pk")
    page = list((batches if first is None else batches.filter(pk__lte=first))[:4])
    while page:
        yield from page
        page = list(batches.filter(pk__lt=page[-1].pk)[:4])


def _with_reasons(failed: Failures) -> pa.Table:
    events = failed.events.drop_columns([name for name in failed.events.column_names if name == REASON])
    return events.append_column(REASON, failed.notes["reason"])


def _described(kept: FailedBatch, failed: Failures) -> list[FailedEvent]:
    notes = failed.notes.select(["position", "reason", "missed"]).to_pylist()
    return [
        FailedEvent(shard=kept.shard.number, event=event, **note)
        for event, note in zip(to_events(failed.events), notes, strict=True)
    ]
