"""Which alerts a resource raises, and when. Everything here only writes rows; the alert slots send them."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import Min, Q, QuerySet

from jobsite.core.access.models import Resource, Role, User
from jobsite.core.access.resources import resolve
from jobsite.core.alerts.documents import AlertSettings
from jobsite.core.alerts.messages import Event, Message
from jobsite.core.alerts.models import Channel, Policy
from jobsite.core.alerts.tasks import queue_delivery
from jobsite.core.compiled import Argument, Compiled
from jobsite.core.database import database_now, notify, on_its_own

# For `select_related`, so that `alert_settings` makes no query.
WITH_ALERTS = "alert_policy"
# Notified when a deadline may have come earlier than `check_late` last said.
DEADLINES_CHANNEL = "alert_deadlines"
LATE_BATCH = 50
# A deadline that is still past is in another transaction's hands, or beyond the batch.
SHORTEST_WAIT = timedelta(milliseconds=50)


@dataclass(frozen=True)
class Result:
    """A run's final result. `url` is a path; secrets are already masked in `cause` and `log_tail`."""

    succeeded: bool
    url: str
    run_id: int | None = None
    # 0 where none was made: for a schedule, and for a run that was skipped or never created.
    attempt: int = 0
    attempts: int = 0
    cause: str = ""
    log_tail: str = ""


def alert_settings(resource: Resource) -> AlertSettings:
    policy = getattr(resource, WITH_ALERTS, None)
    return policy.settings if policy else AlertSettings()


@transaction.atomic
def set_alerts(user: User, resource: Resource, settings: AlertSettings, now: datetime | None = None) -> list[Channel]:
    """Returns the channels that are named, for `set_uses`."""
    policy = _hold(resource)
    before = policy.settings
    channels = _named_channels(user, resource, settings, before)
    # The days that count depend on the timetable, which may have changed too.
    if settings != before or settings.late:
        policy.document = settings.model_dump(exclude_defaults=True)
        # Successes are noted only while there is a limit, so a new limit counts from now.
        is_new_limit = policy.watched_since and not before.late
        _watch(policy, resource, (now or database_now()) if is_new_limit else policy.watched_since)
    return channels


@transaction.atomic
def set_watching(resource: Resource, watching: bool, now: datetime | None = None) -> None:
    """Start or stop watching for lateness. Repeating a call changes nothing."""
    policy = _hold(resource)
    if watching != (policy.watched_since is not None):
        policy.is_late = False
        _watch(policy, resource, (now or database_now()) if watching else None)


@transaction.atomic(savepoint=False)
def report_result(resource: Resource, result: Result, now: datetime) -> None:
    policy = next(iter(_lock_policy(resource.pk)), None)
    if not result.succeeded:
        _report_failure(resource, policy, result, now)
    elif policy:
        _report_success(resource, policy, result, now)


@transaction.atomic(savepoint=False)
def report_news(resource: Resource, event: Event, news: str, cause: str = "", *, one_off: bool = False) -> None:
    """For a resource that has no runs, and itself keeps track of what was told. No recovery follows a `one_off`."""
    settings = alert_settings(resource)
    if event == Event.SUCCEEDED:
        channels = _channels(resource, Q(name__in=settings.success)) if settings.success else []
    else:
        channels = _failure_channels(resource, settings)
    message = Message.about(resource, news, resource.get_absolute_url(), cause, one_off=one_off)
    _raise(event, resource, channels, message, database_now())


def report_on_run(resource: Resource, event: Event, news: str, cause: str, url: str, run_id: int) -> None:
    """It goes where a failure would, as that is where someone is expected to act."""
    message = Message.about(resource, news, url, cause, run_id=run_id, one_off=True)
    _raise(event, resource, _failure_channels(resource, alert_settings(resource)), message, database_now())


def check_late(now: datetime) -> datetime | None:
    """Raise the late alerts that are due, each once however many clocks run. Returns when to look next."""
    deadline = _next_deadline()
    if deadline is None or deadline > now:
        return deadline
    with transaction.atomic():
        # The resource is locked too: a run's commit that holds it and wants the policy would deadlock with us.
        free = Policy.objects.select_for_update(skip_locked=True, no_key=True, of=["self", "resource"])
        for policy in free.filter(late_at__lte=now).select_related("resource").order_by("late_at")[:LATE_BATCH]:
            Policy.objects.filter(pk=policy.pk).update(is_late=True, late_at=None)
            with on_its_own(f"tell that {policy.resource.rid} is late"):
                _report_late(policy, now)
    deadline = _next_deadline()
    return deadline and max(deadline, now + SHORTEST_WAIT)


def _next_deadline() -> datetime | None:
    return Policy.objects.aggregate(first=Min("late_at"))["first"]


def _hold(resource: Resource) -> Policy:
    policy, _ = Policy.objects.select_for_update().get_or_create(resource_id=resource.pk)
    setattr(resource, WITH_ALERTS, policy)
    return policy


def _watch(policy: Policy, resource: Resource, start: datetime | None) -> None:
    policy.watch_from(start, resource)
    policy.save()
    if policy.late_at:
        notify(DEADLINES_CHANNEL)


def _named_channels(user: User, resource: Resource, settings: AlertSettings, before: AlertSettings) -> list[Channel]:
    """Adding a channel takes a role on it. Keeping one does not, or a grant on one job could never save that job."""
    assert resource.project is not None
    kept = {*before.success, *before.failure} & {*settings.success, *settings.failure}
    channels = {channel.name: channel for channel in Channel.objects.filter(project=resource.project, name__in=kept)}
    for key, names in (("success", settings.success), ("failure", settings.failure)):
        for name in names:
            if name not in channels:
                channels[name] = resolve(Channel, user, resource.project, name, Role.OPERATOR, f"alerts.{key}")
    return list(channels.values())


def _report_failure(resource: Resource, policy: Policy | None, result: Result, now: datetime) -> None:
    settings = policy.settings if policy else AlertSettings()
    # Times, counts and ids differ between repeats of one failure.
    digest = hashlib.sha256(ascii(re.sub(r"[0-9a-f-]{8,}|\d+", "0", result.cause)).encode()).hexdigest()
    told_at = policy.failure_told_at if policy and settings.group_repeats and policy.failure_digest == digest else None
    if policy and told_at and now - told_at < timedelta(seconds=settings.remind_after_seconds):
        policy.failures += 1
        policy.save(update_fields=["failures"])
        return
    if not (channels := _failure_channels(resource, settings)):
        return
    policy = policy or _hold(resource)
    policy.failures, policy.failure_digest, policy.failure_told_at = policy.failures + 1, digest, now
    policy.save()
    news = "was skipped" if result.run_id and not result.attempt else f"failed{_on_attempt(result)}"
    if told_at:
        news = f"is still failing: {policy.failures} failures in a row{_on_attempt(result, ', the last')}"
    details = {"cause": result.cause, "log_tail": result.log_tail, "failures": policy.failures}
    _raise(Event.FAILED, resource, channels, _about_run(resource, news, result, **details), now)


def _report_success(resource: Resource, policy: Policy, result: Result, now: datetime) -> None:
    settings = policy.settings
    in_trouble = policy.failures or policy.is_late
    if in_trouble and settings.recovery:
        trouble = f"{policy.failures} failure{'s' * (policy.failures > 1)}" if policy.failures else "being late"
        message = _about_run(resource, f"recovered after {trouble}", result, failures=policy.failures)
        _raise(Event.RECOVERED, resource, _failure_channels(resource, settings), message, now)
    if settings.success:
        message = _about_run(resource, f"succeeded{_on_attempt(result)}", result)
        _raise(Event.SUCCEEDED, resource, _channels(resource, Q(name__in=settings.success)), message, now)
    if in_trouble or policy.late_at:
        had_deadline = policy.late_at is not None
        policy.failures, policy.failure_digest, policy.failure_told_at, policy.is_late = 0, "", None, False
        policy.watch_from(policy.watched_since and max(policy.watched_since, now), resource)
        policy.save()
        if policy.late_at and not had_deadline:
            notify(DEADLINES_CHANNEL)


def _report_late(policy: Policy, now: datetime) -> None:
    assert policy.late_at and policy.watched_since
    resource = policy.resource
    cause = f"It was due by {_moment(policy.late_at)}, and has had no success since {_moment(policy.watched_since)}."
    message = Message.about(resource, "is late", resource.get_absolute_url(), cause, failures=policy.failures)
    _raise(Event.LATE, resource, _failure_channels(resource, policy.settings), message, now)


def _moment(instant: datetime) -> str:
    return f"{instant.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _on_attempt(result: Result, lead: str = "") -> str:
    return f"{lead} on attempt {result.attempt} of {result.attempts}" if result.attempt else ""


def _about_run(resource: Resource, news: str, result: Result, **details: Any) -> Message:
    return Message.about(
        resource, news, result.url, run_id=result.run_id, attempt=result.attempt, attempts=result.attempts, **details
    )


def _failure_channels(resource: Resource, settings: AlertSettings) -> list[int]:
    return _channels(resource, Q(name__in=settings.failure) if settings.failure else Q(default_on_failure=True))


def _channels(resource: Resource, condition: Q) -> list[int]:
    """Their ids. The lock keeps them from being deleted, which would make the caller's commit fail."""
    found = Channel.objects.filter(condition, project=resource.project_id, kind="channel").values("pk")
    query, values = found.query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"{query} FOR KEY SHARE OF {Resource._meta.db_table}", values)
        return [row[0] for row in cursor.fetchall()]


def _raise(event: Event, resource: Resource, channels: list[int], message: Message, now: datetime) -> None:
    for channel in channels:
        queue_delivery(channel, resource, event, message, now)


@Compiled
def _lock_policy(resource: Argument) -> QuerySet[Policy]:
    return Policy.objects.select_for_update().filter(pk=resource)
