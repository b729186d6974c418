"""Files that arrive in a connected folder, bucket or SFTP server. The clock only queues a poll; a worker lists."""

import math
import re
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Min, Q

from jobs.runs.models import RESULTS, Mode, Run, Status
from jobsite.core.database import CLOCK_CHANNEL, database_now, notify
from jobsite.core.documents import MAIN
from jobsite.core.events.delivery import EVENTS_CHANNEL
from jobsite.core.events.models import Event, Subscription
from jobsite.core.faults import Invalid, Refusal
from jobsite.core.workers.broker import enqueue
from jobsite.core.workers.models import DEFAULT_POOL, NodePool
from jobsite.core.workers.slot import Slot
from schedules.definitions.models import FolderWatch, Schedule
from schedules.definitions.results import record_error
from schedules.definitions.triggers import Mark
from transformations.connections.confined_calls import call_with
from transformations.connections.drivers.stores import Entry
from transformations.connections.models import Connection
from transformations.pipelines.paths import matches

LISTING_SECONDS = 60
# A poll that has not reported by then is queued again.
GIVEN_UP_AFTER = timedelta(minutes=5)
# A network's hiccup is not worth an alert.
FAILURES_TO_REPORT = 3


def begin_watch(subscription: Subscription, pattern: str, now: datetime) -> None:
    """What is there already does not count. That is noted before the save returns, so no later file is missed."""
    place = {"subscription": subscription, "pattern": pattern}
    FolderWatch.objects.create(**place, next_poll=now + GIVEN_UP_AFTER, listed_at=now, settling_since=now)
    transaction.on_commit(lambda: poll(subscription.pk, 0, is_first=True), robust=True)


def queue_polls(now: datetime) -> datetime | None:
    """The clock's duty."""
    earliest = FolderWatch.objects.aggregate(first=Min("next_poll"))["first"]
    if earliest is None or earliest > now:
        return earliest
    with transaction.atomic():
        due = FolderWatch.objects.filter(next_poll__lte=now).select_for_update(skip_locked=True)
        for pk, polls in due.values_list("pk", "polls"):
            enqueue(NodePool(name=DEFAULT_POOL).queue, poll_on_worker, pk, polls)
            FolderWatch.objects.filter(pk=pk).update(next_poll=now + GIVEN_UP_AFTER)
    return now


def poll_on_worker(pk: int, polls: int) -> None:
    Slot.current.remove_task_from_queue()
    poll(pk, polls)


def poll(pk: int, polls: int, *, is_first: bool = False) -> None:
    unchanged = FolderWatch.objects.filter(pk=pk, polls=polls).select_related("subscription")
    if (watch := unchanged.first()) is None:
        return
    schedule = Schedule.objects.filter(pk=watch.subscription.listener_id)
    connection, started_at = Connection.objects.get(pk=watch.subscription.resource_id), database_now()
    try:
        files, error = _list(connection, watch.pattern, schedule.filter(branch=MAIN).exists()), ""
    except Refusal as failure:
        files, error = [], str(failure)
    with transaction.atomic():
        # The schedule's lock covers its watches.
        holder = Schedule.locked().filter(pk=watch.subscription.listener_id).first()
        if holder is None or not unchanged.exists():
            return
        now = database_now()
        if is_first:
            watch.counted = _versions(files)
        elif not error:
            if watch.failures == watch.polls:
                # No listing has shown what was there at the start. Some stores give only whole seconds.
                watch.counted = _versions(files, before=math.floor(watch.listed_at.timestamp()))
            _take_in(watch, connection, _versions(files), started_at)
        watch.error, watch.failures = error, watch.failures + 1 if error else 0
        if watch.failures == FAILURES_TO_REPORT:
            problem = "The files that its trigger waits for cannot be listed. The schedule's page says why."
            record_error(holder, Mark(at=now, logical_time=now), problem, now)
        watch.polls, watch.next_poll = polls + 1, now + timedelta(seconds=settings.FILE_POLL_SECONDS)
        watch.save()
        notify(CLOCK_CHANNEL)


def _list(connection: Connection, pattern: str, production: bool) -> list[Entry]:
    entry = "schedules.scheduler.listing_step:list_files"
    found = call_with(connection, entry, LISTING_SECONDS, production=production, what="listing", pattern=pattern)
    if "error" in found:
        raise Invalid(found["error"])
    return [Entry(**each) for each in found["files"]]


def _versions(files: list[Entry], before: float = math.inf) -> dict[str, Any]:
    """By path, of those that were last written before that time."""
    return {each.name: each.version for each in files if each.modified < before}


def _take_in(watch: FolderWatch, connection: Connection, files: dict[str, str], listed_at: datetime) -> None:
    """A version has arrived once two listings in a row agree on it."""
    new = {path: version for path, version in files.items() if watch.counted.get(path) != version}
    arrived = {path: version for path, version in new.items() if watch.settling.get(path) == version}
    if arrived:
        written = _recent_writes(connection, watch.settling_since)
        causes = {path: next((run for glob, run in written if matches(glob, path)), None) for path in arrived}
        place = {"listener_id": watch.subscription.listener_id, "subscription_id": watch.pk, "created_at": listed_at}
        Event.objects.bulk_create(Event(**place, path=path, run_id=run) for path, run in causes.items())
        notify(EVENTS_CHANNEL)
    watch.counted = {path: version for path, version in watch.counted.items() if path in files} | arrived
    watch.settling = {path: version for path, version in new.items() if path not in arrived}
    watch.settling_since, watch.listed_at = watch.listed_at, listed_at


def _recent_writes(connection: Connection, since: datetime) -> list[tuple[str, int]]:
    """The paths that pipelines may have written there, as globs, with their runs. That is how a loop is noticed."""
    recent = Q(status=Status.RUNNING) | Q(status__in=RESULTS, finished_at__gte=since)
    runs = Run.objects.filter(
        recent, project=connection.project_id, version__named=connection, branch=MAIN, mode=Mode.PRODUCTION
    )
    return [
        (re.sub(r"\$\{.*?\}+", "*", stage["config"]["path"]), run)
        for run, stages in runs.order_by("-id").values_list("pk", "version__workflow_json__stages")
        for stage in stages
        if stage["type"] == "write_file" and stage["config"].get("connection") == connection.name
    ]
