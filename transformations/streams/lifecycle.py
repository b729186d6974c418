"""A stream's changes of status. Each takes a stream that `hold` has locked.

This loads Arrow, so import it where it is used.
"""

from datetime import datetime

from django.db.models import F

from jobsite.core.access.models import Resource, User
from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.policies import report_news
from jobsite.core.database import database_now
from jobsite.core.workers.models import NodePool
from transformations.logstores import shard_reads
from transformations.logstores.models import Logstore, Shard
from transformations.streams import failures, figures, links, task_queue
from transformations.streams.figures import events
from transformations.streams.models import LARGEST_BATCH, Checkpoint, Link, Status, Stream

KEPT_CHANGES = 200


def hold(stream_id: int) -> Stream | None:
    # Joined rows are not read again after a wait for the lock, so the lock comes first.
    rows = Stream.objects.filter(pk=stream_id)
    list(rows.select_for_update(of=["self"], no_key=True).values_list("version"))
    return rows.select_related("project", "source", "pool").first()


def begin(stream: Stream, status: Status, note: str, user: User, afresh: bool = False) -> None:
    """Run with the saved settings, from the checkpoints or afresh."""
    named_before = _apply_saved(stream)
    shards = _shards_of(stream)
    starts = {shard: _first_position(stream, shard) for shard in shards} if afresh else {}
    task_queue.switch_off(stream)
    _follow_settings(stream, named_before)
    if afresh:
        stream.tallies.filter(end__lte=F("shard__first_position")).delete()
        stream.checkpoints.all().delete()
        Checkpoint.objects.bulk_create(Checkpoint(stream=stream, shard=key, position=at) for key, at in starts.items())
    _add_checkpoints(stream, shards)
    for checkpoint in task_queue.hold_checkpoints(stream):
        failures.forget_within(stream, checkpoint.shard, _ahead_of(checkpoint))
        task_queue.queue_batch(checkpoint, behind_since=behind_since(checkpoint), batch_bytes=LARGEST_BATCH)
    now = database_now()
    task_queue.queue_reviews_at_limits(stream, now)
    set_status(stream, status, note, user, error="", started_at=now)


def take_up_saved(stream: Stream, user: User) -> None:
    """Put settings that wait for a restart into effect. A job that is at rest stays so, unless it has more to read."""
    if stream.pending != "restart":
        return
    if stream.is_active or (stream.status == Status.SUCCEEDED and stream.saved.to_time != stream.applied.to_time):
        begin(stream, Status.RESTARTING, "Restarted from its checkpoint.", user)
    else:
        _follow_settings(stream, _apply_saved(stream))
        add_note(stream, "Took up its saved settings.", user)


def stop(stream: Stream, user: User) -> None:
    task_queue.switch_off(stream)
    task_queue.end_resend(stream)
    set_status(stream, Status.STOPPED, "Stopped at its checkpoint.", user)


def fail(stream: Stream, cause: str) -> None:
    task_queue.switch_off(stream)
    set_status(stream, Status.FAILED, cause, error=cause, trouble=Event.FAILED)
    report_news(stream, Event.FAILED, "failed", cause)


def review(stream: Stream) -> None:
    """Take up new shards, and look at all of them again."""
    _add_checkpoints(stream, _shards_of(stream))
    for checkpoint in task_queue.hold_checkpoints(stream):
        if checkpoint.state != Checkpoint.State.FINISHED:
            task_queue.queue_batch(checkpoint)


def finish_shard(stream: Stream, checkpoint: Checkpoint) -> None:
    if _add_checkpoints(stream, _shards_of(stream)):
        task_queue.queue_review(stream)
    finished = Checkpoint.State.FINISHED
    checkpoint.if_current().update(
        state=finished, generation=F("generation") + 1, behind_since=None, faults=0, last_fault=""
    )
    if not stream.checkpoints.exclude(state=finished).exists():
        if stream.trouble:
            report_news(stream, Event.RECOVERED, "has caught up")
        kept = figures.kept_count(stream)
        cause = f"Row errors kept {events(kept)} from a destination. Fix the rule, and send them again." if kept else ""
        set_status(stream, Status.SUCCEEDED, cause or "Every event up to the end time is transformed.", trouble="")
        report_news(stream, Event.SUCCEEDED, "reached its end time", cause)


def finish_resend(stream: Stream) -> None:
    task_queue.end_resend(stream)
    kept = figures.kept_count(stream)
    add_note(stream, f"Sent its failed events again. It now keeps {events(kept) if kept else 'none'}.")


def give_up_resend(stream: Stream, cause: str) -> None:
    task_queue.end_resend(stream, cause)
    add_note(stream, f"Could not send its failed events again. {cause}")
    report_news(stream, Event.FAILED, "could not send its failed events again", cause, one_off=True)


def skip_expired(stream: Stream) -> None:
    """Move past the events that retention has removed, and say how many they were, once for all shards."""
    total = 0
    for checkpoint in task_queue.hold_checkpoints(stream):
        if missed := expired_unread(checkpoint):
            checkpoint.if_current().update(position=F("position") + missed, missed=F("missed") + missed)
            total += missed
    if not total:
        return
    # Their receiving times are gone with them, so some may have been past the end.
    end = stream.applied.to_time
    news = f"missed {'up to ' if end and end < database_now() else ''}{events(total)}"
    cause = f"It {news}, which the retention of its source removed before they were read."
    add_note(stream, cause)
    report_news(stream, Event.FAILED, news, f"{cause} It goes on with the oldest event that is left.", one_off=True)


def expired_unread(checkpoint: Checkpoint) -> int:
    if checkpoint.position is None or checkpoint.state == Checkpoint.State.FINISHED:
        return 0
    return max(checkpoint.shard.first_position - checkpoint.position, 0)


def behind_since(checkpoint: Checkpoint) -> datetime | None:
    return None if checkpoint.position is None else shard_reads.received_at(checkpoint.shard, checkpoint.position)


def set_status(stream: Stream, status: Status, note: str = "", user: User | None = None, **changes: object) -> None:
    _update(stream, status=status, **changes)
    stream.changes.create(status=status, note=note, user=user)
    stream.changes.filter(pk__in=stream.changes.order_by("-pk").values("pk")[KEPT_CHANGES:]).delete()


def add_note(stream: Stream, note: str, user: User | None = None) -> None:
    set_status(stream, Status(stream.status), note, user)


def _update(stream: Stream, **changes: object) -> None:
    """Unlike `save`, this leaves the time of the last modification."""
    for field, value in changes.items():
        setattr(stream, field, value)
    stream.save(update_fields=list(changes))


def _apply_saved(stream: Stream) -> set[int]:
    """Gives the destinations that it named before."""
    named_before = _named(stream)
    saved = list(stream.links.filter(kind=Link.Kind.SAVED).select_related("source", "destination"))
    source, pool = saved[0].source, NodePool.objects.get(name=stream.saved.node_pool)
    _update(stream, applied_json=stream.saved_json, source=source, pool=pool, runs_as=stream.saved_by)
    stream.links.filter(kind=Link.Kind.TAGGED).delete()
    links.set_links(stream, Link.Kind.APPLIED, source, [link.destination for link in saved])
    links.note_uses(stream, Resource.objects.filter(kind="channel", used_by__dependant=stream))
    return named_before


def _named(stream: Stream) -> set[int]:
    return set(stream.links.filter(kind=Link.Kind.APPLIED).values_list("destination", flat=True))


def _follow_settings(stream: Stream, named_before: set[int]) -> None:
    """Once no batch of new events can commit: failed ones go on under the new settings, and the figures follow."""
    task_queue.start_resend(stream, task_queue.resending(stream))
    named = _named(stream)
    stream.tallies.filter(destination__in=named_before - named).update(is_former=True)
    stream.tallies.filter(destination__in=named - named_before).update(is_former=False)
    if not named & named_before:
        stream.tallies.filter(destination=None).update(is_former=True)


def _shards_of(stream: Stream) -> list[Shard]:
    """A change of their number comes before this, or after the transaction and then sees the stream as it is."""
    Logstore.objects.select_for_update(of=["self"], no_key=True).get(pk=stream.source_id)
    return list(stream.source.shards.order_by("pk"))


def _first_position(stream: Stream, shard: Shard) -> int | None:
    start = stream.applied.from_time
    return shard_reads.final_position_at(shard, start) if start else shard.first_position


def _ahead_of(checkpoint: Checkpoint) -> range:
    """The positions that it has yet to read, of the events that are there."""
    shard, end = checkpoint.shard, checkpoint.stream.applied.to_time
    if checkpoint.position is None:
        return range(0)
    stop = shard_reads.position_at(shard, end) if end else shard.next_position
    return range(max(checkpoint.position, shard.first_position), stop)


def _add_checkpoints(stream: Stream, shards: list[Shard]) -> list[Checkpoint]:
    """For the shards that were added after the stream began."""
    known = set(stream.checkpoints.values_list("shard", flat=True))
    position = None if stream.applied.from_time else 0
    new = [Checkpoint(stream=stream, shard=shard, position=position) for shard in shards if shard.pk not in known]
    return Checkpoint.objects.bulk_create(new)
