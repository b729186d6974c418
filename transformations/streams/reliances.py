"""A stream relies on one user's rights for Logstores of other projects, and for all that rows' tags pick."""

from collections.abc import Iterator
from functools import partial

from django.db.models import Q

from jobsite.core.access.models import Role, User
from jobsite.core.teams.handover import Reliance, finder, merged
from transformations.streams.models import Link, Stream


@finder
def streams_acting_as(user: User) -> Iterator[Reliance]:
    streams = Stream.objects.filter(Q(saved_by=user) | Q(runs_as=user)).select_related("project")
    for stream in streams.prefetch_related("links__source", "links__destination"):
        yield Reliance(stream, partial(_pass, stream, user), merged(_needs(stream)))


def _needs(stream: Stream) -> Iterator[tuple[int, Role]]:
    for link in stream.links.all():
        if link.source.project_id != stream.project_id:
            yield link.source_id, Role.VIEWER
        if link.destination.project_id != stream.project_id or link.kind == Link.Kind.TAGGED:
            yield link.destination_id, Role.EDITOR


def _pass(stream: Stream, user: User, successor: User) -> None:
    for key in ("saved_by", "runs_as"):
        Stream.objects.filter(pk=stream.pk, **{key: user}).update(**{key: successor})
