"""What streams have done: counts by the minute, totals, lag and sample row errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import BigIntegerField, DateTimeField, Min, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce, Now

from jobsite.core.access.models import Project, User
from jobsite.core.alerts.policies import WITH_ALERTS
from jobsite.core.database import database_now, storable
from jobsite.core.faults import NotFound
from transformations.logstores.models import Logstore
from transformations.streams.documents import Destination
from transformations.streams.models import COUNTS, Checkpoint, FailedBatch, Link, Stream, Tally

KEPT = timedelta(days=1)
KEPT_ROW_ERRORS = 10
LONGEST_ROW_ERROR = 2000
TOTALS = (*COUNTS, "missed")

_COUNT = """
    WITH tallied AS (
        INSERT INTO streams_tally AS kept
            (stream_id, shard_id, checkpoint_id, position, "end", is_former, destination_id, written)
        SELECT %(stream)s, %(shard_id)s, %(checkpoint)s, %(position)s, %(end)s, false, *
        FROM unnest(%(destinations)s::bigint[], %(amounts)s::bigint[])
        ON CONFLICT (checkpoint_id, destination_id) DO UPDATE
        SET position = least(kept.position, excluded.position), "end" = greatest(kept."end", excluded."end"),
            written = kept.written + excluded.written, is_former = false
    )
    INSERT INTO streams_minute AS kept (stream_id, shard_number, start, lag_seconds, read, written, dropped, failed)
    VALUES (%(stream)s, %(shard)s, date_trunc('minute', now()), extract(epoch FROM clock_timestamp() - %(received_at)s),
            %(read)s, %(written)s, %(dropped)s, %(failed)s)
    ON CONFLICT (stream_id, start, shard_number) DO UPDATE
    SET read = kept.read + excluded.read, written = kept.written + excluded.written,
        dropped = kept.dropped + excluded.dropped, failed = kept.failed + excluded.failed,
        lag_seconds = greatest(kept.lag_seconds, excluded.lag_seconds)
    RETURNING read
"""


def count(
    work: Checkpoint | FailedBatch,
    checkpoint_id: int | None,
    span: tuple[int, int],
    counts: dict[str, int],
    written: Mapping[int, int],
    received_at: datetime,
) -> None:
    """For a batch that read this span of positions, and wrote so many rows to each Logstore."""
    place = {"stream": work.stream_id, "shard": work.shard.number, "shard_id": work.shard_id}
    tally = {"checkpoint": checkpoint_id, "position": span[0], "end": span[1]}
    amounts = {"destinations": list(written), "amounts": list(written.values())}
    with connection.cursor() as cursor:
        cursor.execute(_COUNT, counts | place | tally | amounts | {"received_at": received_at})
        is_new_minute = cursor.fetchone()[0] == counts["read"]
    if is_new_minute:
        work.stream.minutes.filter(shard_number=place["shard"], start__lt=Now() - KEPT).delete()


def with_row_errors(checkpoint: Checkpoint, found: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Newest first."""
    stamp = {"time": database_now().isoformat(), "shard": checkpoint.shard.number}
    fresh = [
        error | stamp | {key: storable(error[key], LONGEST_ROW_ERROR) for key in ("value", "message")}
        for error in found
    ]
    return [*reversed(fresh), *checkpoint.row_errors][:KEPT_ROW_ERRORS]


def progress(user: User, stream: Stream) -> dict[str, Any]:
    """Each shard's, and the latest row errors."""
    checkpoints, now = list(stream.checkpoints.select_related("shard").order_by("shard__number")), database_now()
    shards = [
        {
            "shard": each.shard.number,
            "checkpoint": each.position,
            "unread": each.unread,
            "lag_seconds": lag_seconds(stream, each.behind_since, now),
            "retrying": each.last_fault,
        }
        for each in checkpoints
    ]
    hidden = {} if Logstore.objects.permitted(user).filter(pk=stream.source_id).exists() else {"value": None}
    errors = [
        error | hidden | {"time": datetime.fromisoformat(error["time"])}
        for each in checkpoints
        for error in each.row_errors
    ]
    errors.sort(key=lambda error: error["time"], reverse=True)
    return {"shards": shards, "row_errors": errors[:KEPT_ROW_ERRORS]}


def with_lag(streams: QuerySet[Stream]) -> QuerySet[Any]:
    """Adds `behind_since`, when the oldest unread event was received, and `now`."""
    own = Checkpoint.objects.filter(stream=OuterRef("pk")).values("stream")
    oldest = own.annotate(oldest=Min("behind_since")).values("oldest")
    return streams.annotate(behind_since=Subquery(oldest, DateTimeField()), now=Now())


def _with_totals(streams: QuerySet[Stream]) -> QuerySet[Stream]:
    sums = {name: (Checkpoint.objects.all(), name) for name in TOTALS} | {
        "written": (Tally.objects.filter(checkpoint__isnull=False, is_former=False), "written"),
        "written_elsewhere": (Tally.objects.filter(checkpoint__isnull=False, is_former=True), "written"),
        "kept": (FailedBatch.objects.all(), "event_count"),
        "resending": (FailedBatch.objects.exclude(resend_round=None), "event_count"),
    }
    return with_lag(streams).annotate(**{name: _total(*summed) for name, summed in sums.items()})


def _total(rows: QuerySet[Any], field: str) -> Coalesce:
    total = rows.filter(stream=OuterRef("pk")).values("stream").annotate(total=Sum(field)).values("total")
    return Coalesce(Subquery(total), 0, output_field=BigIntegerField())


def streams_of(user: User, project: Project) -> QuerySet[Stream]:
    found = _with_totals(Stream.objects.permitted(user).filter(project=project))
    return found.select_related("project", "saved_by", WITH_ALERTS).order_by("name")


def with_state(stream: Stream) -> Stream:
    """As the rows of `streams_of` have it."""
    names = (*TOTALS, "written_elsewhere", "kept", "resending", "behind_since", "now")
    found = _with_totals(Stream.objects.filter(pk=stream.pk)).values(*names).first()
    if not found:
        raise NotFound(f"There is no data transformation job `{stream.name}`.")
    vars(stream).update(found)
    return stream


def events(number: int, noun: str = "event") -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def kept_count(stream: Stream) -> int:
    return stream.failed_batches.aggregate(total=Sum("event_count", default=0))["total"]


@dataclass(frozen=True)
class Served:
    """A Logstore that a job writes to. `destination` is None if tags picked it, and `url` if the user cannot see it."""

    logstore: Logstore
    reference: str
    destination: Destination | None
    url: str | None
    written: int


def destinations(user: User, stream: Stream) -> list[Served]:
    """Those named in the settings in effect, then the picked ones that the user may see. Since the last re-run."""
    present = stream.tallies.filter(checkpoint__isnull=False, is_former=False)
    written = dict(present.values_list("destination").annotate(total=Sum("written")))
    linked = stream.links.exclude(kind=Link.Kind.SAVED).values_list("destination", flat=True)
    logstores = Logstore.objects.filter(pk__in={*linked, *written}).select_related("project").order_by("name")
    visible = set(logstores.permitted(user).values_list("pk", flat=True))
    by_reference, applied = {each.reference_from(stream.project_id): each for each in logstores}, stream.applied
    picked = [key for key, each in by_reference.items() if each.pk in visible and key not in applied.logstores]
    return [
        Served(each, key, named, each.get_absolute_url() if each.pk in visible else None, written.get(each.pk, 0))
        for key, named in [*((each.reference, each) for each in applied.destinations), *((key, None) for key in picked)]
        # A restart may have come between the queries.
        if (each := by_reference.get(key))
    ]


def lag_seconds(stream: Stream, behind_since: datetime | None, now: datetime) -> float | None:
    """None for a job that is not at work."""
    if not stream.is_active:
        return None
    return max((now - behind_since).total_seconds(), 0) if behind_since else 0


def series(stream: Stream, hours: int) -> dict[str, Any]:
    """For charts: Unix times, the counts in the step from each, and for each shard the longest wait in it."""
    step = 60 * (1 if hours <= 2 else 5 if hours <= 8 else 15)
    last = int(database_now().timestamp()) // step * step
    times = range(last - hours * 3600 + step, last + step, step)
    counts = {name: [0] * len(times) for name in COUNTS}
    numbers = stream.checkpoints.order_by("shard__number").values_list("shard__number", flat=True)
    lags: dict[int, list[float | None]] = {number: [None] * len(times) for number in numbers}
    rows = stream.minutes.filter(start__gte=Now() - timedelta(hours=hours))
    for start, shard, lag, *values in rows.values_list("start", "shard_number", "lag_seconds", *COUNTS):
        if not 0 <= (index := (int(start.timestamp()) - times.start) // step) < len(times):
            continue
        for name, value in zip(COUNTS, values, strict=True):
            counts[name][index] += value
        if shard in lags:
            lags[shard][index] = max(lags[shard][index] or 0, round(lag, 3))
    return {"step_seconds": step, "times": list(times), **counts, "lag_seconds": lags}
