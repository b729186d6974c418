"""A connection's `max_runs`. A run that finds it reached gives its slot back, and is offered again later."""

from collections.abc import Iterable

from django.db import transaction

from jobs.definitions.models import Version
from jobs.runs import admission, lines
from jobs.runs.models import Attempt, Run
from jobsite.core.access.resources import lock_name
from transformations.connections.models import Connection


def first_full(run: Run) -> int | None:
    """The id of a connection that has no room for it. No other run takes any until the transaction ends."""
    return next((pk for pk, most in _limited(run.version) if _room(pk, most) <= 0), None)


def offer_after(run: Run) -> None:
    """Its attempt has ended."""
    _offer(_limited(run.version))


def offer_all() -> None:
    """A safety net, and how a raised limit takes effect."""
    awaited = (
        Run.objects.filter(awaited_connection__isnull=False).values_list("awaited_connection", flat=True).distinct()
    )
    for pk in filter(None, awaited):
        with transaction.atomic():
            _offer([(pk, Connection.objects.filter(pk=pk).values_list("max_runs", flat=True).first())])


def _limited(version: Version | None) -> list[tuple[int, int | None]]:
    if version is None or not any(version.workflow_json.get(key) for key in ("connections", "stages", "dbt")):
        return []
    limited = Connection.objects.filter(pk__in=version.named.values("pk"), max_runs__isnull=False)
    return list(limited.order_by("pk").values_list("pk", "max_runs"))


def _room(connection: int, most: int | None) -> int:
    lock_name(f"runs of connection {connection}")
    return (most or 10**9) - Attempt.objects.filter(finished_at=None, run__version__named=connection).count()


def _offer(connections: Iterable[tuple[int, int | None]]) -> None:
    for pk, most in connections:
        if (room := _room(pk, most)) > 0:
            waiting = Run.objects.filter(awaited_connection=pk).select_related("job", "pool").order_by("pk")
            if not (oldest := waiting.first()):
                continue
            due = waiting.filter(pk__in=lines.in_order(waiting, oldest.pool_id or 0)[:room])
            runs = list(due.select_for_update(of=["self"], no_key=True, skip_locked=True))
            Run.objects.filter(pk__in=[run.pk for run in runs]).update(awaited_connection=None)
            admission.dispatch_all(runs)
