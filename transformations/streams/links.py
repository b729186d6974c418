"""The Logstores that streams connect. No event may ever come back to a Logstore that it has left."""

from collections import deque
from collections.abc import Iterable

from django.db import transaction

from jobsite.core.access.models import Resource, User
from jobsite.core.access.resources import lock_name, set_uses
from jobsite.core.faults import Invalid
from jobsite.core.workers.models import NodePool
from transformations.logstores.models import Logstore
from transformations.streams.models import Checkpoint, FailedBatch, Link, Stream


def refuse_loop(stream: Stream, user: User | None, source: Logstore, destination: Logstore, field: str = "") -> None:
    """Until the transaction ends, no other link is added."""
    lock_name("stream links")
    if not (way_back := _way(stream, destination.pk, source.pk)):
        return
    seen = Logstore.objects.permitted(user).filter(pk__in=way_back).select_related("project") if user else []
    names = {logstore.pk: f"`{logstore.reference_from(stream.project_id)}`" for logstore in seen}
    loop = " → ".join(names.get(key, "another Logstore") for key in [source.pk, *way_back])
    raise Invalid(f"This would send events round in a loop: {loop}.", field or None, hint="Choose another destination.")


def _way(stream: Stream, start: int, end: int) -> list[int]:
    """The Logstores on the shortest way through other streams; empty if there is none."""
    onward: dict[int, set[int]] = {}
    for source, destination in Link.objects.exclude(stream=stream.pk).values_list("source", "destination"):
        onward.setdefault(source, set()).add(destination)
    ways, seen = deque([[start]]), {start}
    while ways:
        way = ways.popleft()
        if way[-1] == end:
            return way
        steps = sorted(onward.get(way[-1], set()) - seen)
        seen.update(steps)
        ways.extend([*way, step] for step in steps)
    return []


def set_links(stream: Stream, kind: Link.Kind, source: Logstore, destinations: Iterable[Logstore]) -> None:
    stream.links.filter(kind=kind).delete()
    Link.objects.bulk_create(
        Link(stream=stream, source=source, destination=destination, kind=kind) for destination in set(destinations)
    )


@transaction.atomic
def add_tagged_link(work: Checkpoint | FailedBatch, destination: Logstore) -> None:
    stream = work.stream
    # A restart removes these links, and the old rule must not put one back.
    Stream.objects.select_for_update(of=["self"], no_key=True).filter(pk=stream.pk).first()
    if work.if_current().exists():
        refuse_loop(stream, stream.runs_as, stream.source, destination)
        stream.links.get_or_create(kind=Link.Kind.TAGGED, destination=destination, source=stream.source)


def note_uses(stream: Stream, channels: Iterable[Resource]) -> None:
    """What the saved or the applied settings name cannot be deleted."""
    links = stream.links.exclude(kind=Link.Kind.TAGGED).select_related("source", "destination")
    logstores = [logstore for link in links for logstore in (link.source, link.destination)]
    set_uses(stream, [*logstores, stream.pool, NodePool.objects.get(name=stream.saved.node_pool), *channels])
