"""Reading how the site is doing. Of runs and deliveries, only the open and the recent are read."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import Count, Exists, Min, OuterRef, Sum
from django_q.models import OrmQ

from jobs.runs.models import UNFINISHED, Attempt, Run, Status
from jobsite.core import disk
from jobsite.core.access.models import Project, Use, User
from jobsite.core.access.resources import require_admin
from jobsite.core.alerts.models import Channel, Delivery
from jobsite.core.database import database_now
from jobsite.core.workers.broker import ALERTS_QUEUE, UPKEEP_QUEUE
from jobsite.core.workers.models import SILENCE, NodePool, Part, Worker
from jobsite.site.backup.models import Backup
from jobsite.site.monitoring.replies import State
from jobsite.site.monitoring.troubles import is_nearly_full
from jobsite.site.retention.models import Round
from jobsite.site.system.models import ClockProcess
from transformations.streams import models as streams
from transformations.streams.figures import lag_seconds, with_lag

RECENT_RUNS = timedelta(minutes=15)
RECENT_DELIVERIES = timedelta(days=1)
LISTED = 10
ENDINGS = [status for status in Status.values if status not in UNFINISHED]


def read_state(user: User) -> State:
    require_admin(user)
    now = database_now()
    pools = list(
        NodePool.objects.annotate(is_used=Exists(Use.objects.filter(resource=OuterRef("pk")))).order_by("name")
    )
    behind = _streams_behind(now)
    return State.model_validate(
        {
            "version": version("jobsite"),
            "workers": list(_workers(now)),
            "clocks": list(_clocks(now)),
            "pools": list(_pools(pools, behind)),
            "queues": list(_queues(pools, now)),
            "runs_ended": _runs_ended(now),
            "disks": list(_disks()),
            "database_bytes": _database_bytes(),
            "deliveries": _deliveries(now),
            "streams": _streams(behind),
            "last_retention": Round.last(),
            "last_backup": Backup.objects.order_by("-finished_at").first(),
        }
    )


def _part(part: Part, now: datetime, state: str) -> dict[str, Any]:
    return vars(part) | {"state": state if part.seen_at > now - SILENCE else "lost"}


def _workers(now: datetime) -> Iterator[dict[str, Any]]:
    attempts = Attempt.objects.filter(finished_at=None).values_list("worker")
    loads = {worker: load for worker, *load in attempts.annotate(Count("pk"), Sum("run__memory_mb"))}
    for worker in Worker.objects.select_related("pool").order_by("pool__name", "host", "pid"):
        busy, held = loads.get(worker.pk, (0, 0))
        load = {"pool": worker.pool.name, "slots_busy": busy, "memory_held_mb": held}
        yield _part(worker, now, "draining" if worker.draining else "live") | load


def _clocks(now: datetime) -> Iterator[dict[str, Any]]:
    for clock in ClockProcess.objects.order_by("host", "pid"):
        yield _part(clock, now, "failing" if clock.overdue else "live")


def _pools(pools: list[Any], behind: list[Any]) -> Iterator[dict[str, Any]]:
    unfinished = Run.objects.filter(finished_at=None).values_list("pool", "status").annotate(Count("pk"))
    runs = Counter({(pool, status): count for pool, status, count in unfinished})
    for pool in pools:
        yield {
            "name": pool.name,
            "in_use": pool.is_used,
            "runs_queued": runs[pool.pk, Status.QUEUED],
            "runs_running": runs[pool.pk, Status.RUNNING],
            "stream_lag_seconds": max((stream.lag for stream in behind if stream.pool_id == pool.pk), default=0),
        }


def _queues(pools: list[Any], now: datetime) -> Iterator[dict[str, Any]]:
    due = OrmQ.objects.filter(lock__lte=now).values_list("key").annotate(Count("pk"), Min("lock"))
    found = {name: figures for name, *figures in due}
    of_pools = [name for pool in pools for name in (pool.queue, pool.background_queue, pool.stream_queue)]
    for name in (*of_pools, ALERTS_QUEUE, UPKEEP_QUEUE):
        waiting, since = found.get(name, (0, now))
        yield {"name": name, "waiting": waiting, "oldest_seconds": (now - since).total_seconds()}


def _runs_ended(now: datetime) -> dict[str, int]:
    # With every project and status named, the index leads straight to the recent ones.
    projects = list(Project.objects.values_list("pk", flat=True))
    recent = Run.objects.filter(project__in=projects, status__in=ENDINGS, finished_at__gt=now - RECENT_RUNS)
    return dict.fromkeys(ENDINGS, 0) | dict(recent.values_list("status").annotate(count=Count("*")))


def _disks() -> Iterator[dict[str, Any]]:
    for name, folder in (("data", settings.DATA_FOLDER), ("home", settings.HOME.path)):
        space = disk.space_of(folder)
        sizes = {"free_bytes": space.free, "total_bytes": space.total, "reserve_bytes": space.reserve}
        yield {"name": name, "folder": str(folder), "nearly_full": is_nearly_full(space), **sizes}


def _database_bytes() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_database_size(current_database())")
        return cursor.fetchone()[0]


def _deliveries(now: datetime) -> dict[str, Any]:
    since = now - RECENT_DELIVERIES
    troubled = Channel.objects.filter(last_error_at__gt=since).select_related("project").order_by("-last_error_at")
    channels = list(troubled.defer("url", "signing_secret"))
    failed = Delivery.objects.filter(channel__in=channels, created_at__gt=since, status=Delivery.Status.FAILED)
    failing = [channel for channel in channels if channel.is_failing][:LISTED]
    return {
        "pending": Delivery.objects.filter(status=Delivery.Status.PENDING).count(),
        "failed": failed.count(),
        "failing_channels": [
            _named(each) | {"error": each.last_error, "failed_at": each.last_error_at} for each in failing
        ],
    }


def _streams_behind(now: datetime) -> list[Any]:
    """Furthest first, each with its `lag`."""
    active = with_lag(streams.Stream.objects.filter(status__in=streams.ACTIVE)).defer("saved_json", "applied_json")
    behind = list(active.exclude(behind_since=None).select_related("project").order_by("behind_since"))
    for stream in behind:
        stream.lag = lag_seconds(stream, stream.behind_since, now)
    return behind


def _streams(behind: list[Any]) -> dict[str, Any]:
    counts = Counter(dict(streams.Stream.objects.values_list("status").annotate(Count("pk"))))
    return {
        "active": sum(counts[status] for status in streams.ACTIVE),
        "failed": counts[streams.Status.FAILED],
        "lagging": [_named(stream) | {"lag_seconds": stream.lag} for stream in behind[:LISTED]],
    }


def _named(resource: Any) -> dict[str, str]:
    return {"project": resource.project.name, "name": resource.name, "url": resource.get_absolute_url()}
