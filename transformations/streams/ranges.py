"""What a time range of a source holds, and what reading it again would double.

This loads Arrow, so import it where it is used.
"""

from collections import Counter
from datetime import datetime

from django.db.models import Q

from jobsite.core.access.models import User
from transformations.logstores import shard_reads
from transformations.logstores.models import Logstore, Shard
from transformations.streams import failures
from transformations.streams.models import Link, Stream
from transformations.streams.queries import Doubled, RerunPlan


def positions(source: Logstore, start: datetime | None, end: datetime | None) -> dict[Shard, range]:
    """Of the events that it holds now, and received in that time."""
    return {
        shard: range(
            shard_reads.position_at(shard, start) if start else shard.first_position,
            shard_reads.position_at(shard, end) if end else shard.next_position,
        )
        for shard in source.shards.all()
    }


def event_count(source: Logstore, start: datetime | None = None, end: datetime | None = None) -> int:
    return sum(map(len, positions(source, start, end).values()))


def rerun_plan(user: User, stream: Stream) -> RerunPlan:
    settings, links = stream.saved, list(stream.links.filter(kind=Link.Kind.SAVED).select_related("source"))
    source, visible = links[0].source, Logstore.objects.permitted(user).select_related("project")
    spans = positions(source, settings.from_time, settings.to_time)
    # Tags may pick again what they picked before; a Logstore that the settings no longer name gets nothing.
    named = {link.destination_id for link in links}
    dropped = set(stream.links.filter(kind=Link.Kind.APPLIED).values_list("destination", flat=True)) - named
    again = stream.tallies.filter(Q(destination__in=named) | Q(is_former=False), shard__in=spans)
    counts, estimated = Counter[int | None](), set()
    for tally in again.exclude(destination__in=dropped).select_related("shard"):
        span, read = spans[tally.shard], tally.end - tally.position
        if (shared := min(span.stop, tally.end) - max(span.start, tally.position)) > 0:
            counts[tally.destination_id] += -(-tally.written * shared // read)
            if shared < read or not tally.destination_id:
                estimated.add(tally.destination_id)
    names = {
        each.pk: each.reference_from(stream.project_id) for each in visible.filter(pk__in=list(filter(None, counts)))
    }
    return RerunPlan(
        events=sum(map(len, spans.values())) if visible.filter(pk=source.pk).exists() else None,
        doubled=[
            Doubled(logstore=names.get(key or 0), events=count, is_exact=key not in estimated)
            for key, count in counts.most_common()
        ],
        failed_events=sum(failures.count_within(stream, shard, span) for shard, span in spans.items()),
    )
