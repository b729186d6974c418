"""Laying out a Logstore's segments for a batch job, whose process has no database. Nothing is decoded here."""

from pathlib import Path
from typing import Any

from transformations.logstores import time_scans
from transformations.logstores.models import Logstore, Segment
from transformations.logstores.time_scans import Span
from transformations.pipelines.protocol import LogstoreSupply
from transformations.pipelines.stages.logstores import ReadLogstoreConfig, instant


def lay_out(logstore: Logstore, config: ReadLogstoreConfig, saved: Any, folder: Path) -> LogstoreSupply:
    """`saved` is the position that the last successful run left, if any."""
    folder.mkdir(parents=True)
    span, key = Span.between(instant(config.from_time), instant(config.to_time)), str(logstore.uuid)
    starts = saved["shards"] if config.incremental and saved and saved.get("logstore") == key else None
    ends: dict[str, Any] = {}
    parts, recent, missed = [], [], 0
    for shard in logstore.shards.order_by("number"):
        end = ends[str(shard.number)] = shard.next_position
        start = starts.get(str(shard.number), 0) if starts else 0
        found = 0
        for group in time_scans.groups(shard, span, end, start):
            for part in group:
                path, count = _place(logstore, part.segment, folder), part.end - part.position
                order = (part.segment.first_received_at, shard.number, part.position)
                parts.append((order, (path, part.position - part.segment.position, count)))
                found += count
        missed += end - start - found if starts else 0
        if last := shard.segments.order_by("-end").first():
            recent.append(_place(logstore, last, folder))
    return LogstoreSupply(
        parts=[part for _, part in sorted(parts)],
        recent=recent,
        first_second=span.first,
        last_second=span.last,
        fields=config.fields,
        missed=missed,
        position={"logstore": key, "shards": ends},
    )


def _place(logstore: Logstore, segment: Segment, folder: Path) -> Path:
    path = folder / (segment.file or f"{segment.pk}.arrows")
    if segment.data is not None:
        path.write_bytes(segment.data)
    elif not path.exists():
        path.hardlink_to(logstore.folder / segment.file)
    return path
