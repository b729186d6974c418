"""The clock's duty to schedules: take in their events and ticks, and fire those that are due."""

import logging
import random
from datetime import datetime
from functools import cache, partial
from typing import Any

from django.db import transaction
from django.db.models import Exists, Min, OuterRef

from jobs.definitions.models import Version
from jobs.runs.models import Run, Status
from jobsite.core.database import OUTAGES
from jobsite.core.events.delivery import tend_each
from jobsite.core.events.models import Event, Kind, Subscription
from schedules.builds.models import Build, Step
from schedules.definitions import triggers
from schedules.definitions.documents import TriggerDocument
from schedules.definitions.models import Firing, Schedule
from schedules.definitions.results import record_error
from schedules.definitions.triggers import Mark, State
from schedules.planning.graph import among
from schedules.scheduler.firings import fire
from schedules.scheduler.subscriptions import rearm
from transformations.datasets.models import Transaction
from transformations.pipelines.paths import matches

logger = logging.getLogger(__name__)

# Builds get their turn between batches.
BATCH = 20


def fire_schedules(now: datetime) -> datetime | None:
    """Each schedule in a transaction of its own. Returns when to look next."""
    building = Build.objects.filter(schedule=OuterRef("pk"), status=Status.RUNNING)
    ids = Schedule.objects.values_list("pk", flat=True)
    waiting = Event.objects.values_list("listener_id", flat=True).union(
        ids.filter(next_tick__lte=now), ids.filter(~Exists(building), is_due=True)
    )
    found = list(waiting)
    # In no fixed order, so that busy schedules cannot keep the others out of every batch.
    wait = tend_each("schedule", random.sample(found, min(len(found), BATCH)), partial(_tend, now=now))
    if len(found) > BATCH:
        return now
    tick = Schedule.objects.filter(next_tick__gt=now).aggregate(first=Min("next_tick"))["first"]
    return min(filter(None, [tick, now + wait if wait else None]), default=None)


def _tend(pk: int, now: datetime) -> bool:
    """False if someone else holds the schedule."""
    schedule = Schedule.locked(skip_locked=True).select_related("project", "saved_by").filter(pk=pk).first()
    if schedule is None and Schedule.objects.filter(pk=pk).exists():
        return False
    events = list(Event.objects.filter(listener_id=pk).select_for_update(skip_locked=True).order_by("pk"))
    Event.objects.filter(pk__in=among(event.pk for event in events)).delete()
    if schedule is None:
        return True
    try:
        with transaction.atomic():
            _take_in(schedule, events, now)
    except OUTAGES:
        raise
    except Exception as error:
        logger.exception("The trigger of the schedule %s failed.", schedule.rid)
        schedule.paused = True
        rearm(schedule, now)
        problem = f"Its trigger could not be worked out ({type(error).__name__}), so the schedule was paused."
        record_error(schedule, Mark(at=now, logical_time=now), problem, now)
    return True


def _take_in(schedule: Schedule, events: list[Event], now: datetime) -> None:
    if schedule.paused or (trigger := schedule.document.trigger) is None:
        return
    ticks = set()
    if schedule.next_tick and schedule.next_tick <= now:
        ticks = triggers.instants_due(trigger, schedule.next_tick, now)
        schedule.next_tick = triggers.next_instant(trigger, now)
    state = triggers.advance(trigger, schedule.state, _marks(schedule, trigger, events), ticks)
    if state.due and not schedule.builds.filter(status=Status.RUNNING).exists():
        fire(schedule, state.with_files(state.due), now)
        state = State()
    schedule.keep(state)


def _marks(schedule: Schedule, trigger: TriggerDocument, events: list[Event]) -> list[tuple[str, Mark]]:
    """An event whose subscription is gone is from before a pause, or for an earlier trigger."""
    if not events:
        return []
    conditions = {condition.key: condition for _, condition in trigger.conditions()}
    subscriptions = schedule.subscriptions.in_bulk({event.subscription_id for event in events})
    live = {pk: each for pk, each in subscriptions.items() if not _is_overridden(each, schedule.branch)}
    origin, marks, arrivals = cache(_origin), [], dict[tuple[str, int | None], Mark]()
    for event in events:
        if (subscription := live.get(event.subscription_id)) is None:
            continue
        pattern = conditions[subscription.key].file_arrived
        if pattern and not matches(pattern, event.path):
            continue
        # Many files that arrive together make one mark.
        if pattern and (alike := arrivals.get((subscription.key, event.run_id))):
            alike.files.append(event.path)
            continue
        handed_on = origin(event.run_id, event.firing_id)
        mark = Mark(**{"at": event.created_at, "logical_time": event.created_at, "is_for_now": True} | handed_on)
        mark.is_echo = schedule.pk in mark.chain
        if pattern:
            mark.files, arrivals[subscription.key, event.run_id] = [event.path], mark
        # What its own build has done is no news to it.
        if not (event.run_id and mark.chain[-1:] == [schedule.pk]):
            marks.append((subscription.key, mark))
    return marks


def _is_overridden(subscription: Subscription, branch: str) -> bool:
    """A change on main does not reach a branch that has its own data or workflow."""
    if subscription.branch == branch:
        return False
    if subscription.kind == Kind.DATASET_UPDATED:
        return Transaction.objects.filter(dataset=subscription.resource_id, branch=branch).exists()
    own_workflow = Version.objects.filter(job=subscription.resource_id, branch=branch, is_head=True)
    return subscription.kind == Kind.LOGIC_CHANGED and own_workflow.exists()


def _origin(run_id: int | None, firing_id: int | None) -> dict[str, Any]:
    """What an event hands on to its mark: its chain, and the time that it was for."""
    if firing := firing_id and Firing.objects.filter(pk=firing_id).first():
        return _time_of(firing) | {"chain": firing.chain}
    found: dict[str, Any] = {}
    while run := run_id and Run.objects.filter(pk=run_id).select_related("job").first():
        # A backfill's times are many and long past, and they collapse into one build, which is for the present.
        if not (found or run.backfill_id or run.is_repair):
            found = _time_of(run)
        if run.cause_id is None:
            chains = Step.objects.filter(run=run_id).values_list("build__firing__chain", flat=True)
            return found | {"chain": chains.first() or []}
        run_id = run.cause_id
    return found


def _time_of(origin: Run | Firing) -> dict[str, Any]:
    time, period, zone = origin.moment
    return {"logical_time": time, "period": str(period), "zone": zone, "is_for_now": origin.is_for_now}
