"""`wait_for`: a run whose turn has come stays in the queue until a query gives a row, or a person approves it."""

import json
import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Min, QuerySet, Value
from django.db.models.functions import Least
from django.utils.text import Truncator
from pydantic import Field

from jobs.definitions.documents import WaitFor
from jobs.definitions.models import Job
from jobs.definitions.wait_queries import filled_query
from jobs.runs import admission, states, stops, upstream
from jobs.runs.commit import finish_unattended, lock_with_followers
from jobs.runs.models import Run, Status, Wait
from jobs.runs.outcome import Outcome
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.accounts.mail import send_mail
from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.policies import report_on_run
from jobsite.core.audit import entries as audit
from jobsite.core.database import database_now, notify, on_its_own, storable, unless_held
from jobsite.core.documents import MAIN, Part
from jobsite.core.events.delivery import EVENTS_CHANNEL, LOOK_AGAIN
from jobsite.core.faults import Conflict, Refusal
from jobsite.core.web.display import duration
from jobsite.core.workers.broker import ALERTS_QUEUE, enqueue, enqueue_each
from jobsite.core.workers.slot import Slot
from transformations.connections.confined_calls import call_with
from transformations.connections.models import Connection

BATCH = 100
QUERY_SECONDS = 60
# A look that has not reported by then is queued again.
GIVEN_UP_AFTER = timedelta(minutes=2)
# The pause between two looks grows with the time waited, and with the number of runs that one look is for.
PAUSES = (2, 5, 10, 30, 60)
_ASK = "transformations.connections.drivers.probe:which_give_rows"


class Decision(Part):
    comment: str = Field("", max_length=2000)


def open_waits() -> QuerySet[Wait]:
    return Wait.objects.filter(next_look__isnull=False)


def tend_waits(now: datetime) -> datetime | None:
    """The clock's duty."""
    earliest = _earliest()
    if earliest is None or earliest > now:
        return earliest
    due = open_waits().filter(next_look__lte=now)
    for pk in due.filter(deadline__lte=now).values_list("pk", flat=True)[:BATCH]:
        with unless_held(), on_its_own(f"time run {pk} out"):
            _time_out(pk)
    for pk in due.filter(deadline__gt=now, has_begun=False).values_list("pk", flat=True)[:BATCH]:
        with unless_held(), on_its_own(f"begin the wait of run {pk}"):
            _begin(pk)
    _queue_looks(due.filter(deadline__gt=now, has_begun=True), now)
    earliest = _earliest()
    return earliest and max(earliest, now + LOOK_AGAIN)


def _earliest() -> datetime | None:
    return open_waits().aggregate(first=Min("next_look"))["first"]


def _hold(pk: int) -> Wait | None:
    """Its job's row is the lock. None if the wait is over."""
    if (run := Run.objects.select_related("version", "pool").filter(pk=pk).first()) is None:
        return None
    lock_with_followers(run)
    if wait := open_waits().filter(pk=pk).first():
        wait.run = run
    return wait


def _time_out(pk: int) -> None:
    if wait := _hold(pk):
        what = "Nobody approved it" if wait.role else "Its query gave no row"
        problem = f" The last look failed: {wait.problem}" if wait.problem else ""
        _fail(wait, f"{what} within {duration(timedelta(seconds=wait.condition.seconds))}.{problem}")


def _fail(wait: Wait, error: str) -> None:
    Wait.objects.filter(pk=wait.pk).update(next_look=None)
    finish_unattended(wait.run, Outcome(Status.FAILED, error))


def _begin(pk: int) -> None:
    if not (wait := _hold(pk)) or wait.has_begun:
        return
    run, condition = wait.run, wait.condition
    wait.has_begun = True
    if wait.role:
        wait.next_look = wait.deadline
        _ask_approvers(wait)
    else:
        try:
            wait.connection = _connection(run, condition)
            given = upstream.given_to(run, states.state_of(run.job, run.branch).shown, attempt=1)
            wait.query = filled_query(condition, wait.connection, replace(run.values, given=given))
        except Refusal as refusal:
            _fail(wait, f"The query that it waits for cannot be asked. {refusal}")
            return
    wait.save()


def _connection(run: Run, condition: WaitFor) -> Connection:
    if not (found := Connection.objects.filter(project=run.project_id, name=condition.connection).first()):
        raise Conflict(f"The connection `{condition.connection}` was deleted.")
    return found


def _ask_approvers(wait: Wait) -> None:
    run = wait.run
    # A channel belongs to this project, so it is told nothing of another's results.
    results = {name: value for name, value in upstream.results_for(run).items() if "/" not in name}
    if not run.is_production:
        return
    lines = [
        f"{name}: {Truncator(json.dumps(value, ensure_ascii=False)).chars(300)}" for name, value in results.items()
    ]
    cause = "\n".join([f"Run #{run.pk}, for {run.period.key}, waits for an {wait.condition.approval}.", *lines])
    report_on_run(run.job, Event.APPROVAL, "waits for approval", cause, run.get_absolute_url(), run.pk)
    if settings.SMTP_URL:
        enqueue_each(ALERTS_QUEUE, mail_approver, [(run.pk, user.pk) for user in approvers(wait) if user.email])


def approvers(wait: Wait) -> list[User]:
    """Those who were given the role. Site admins may approve too, but are not asked."""
    job, role = wait.run.job, wait.role or Role.OWNER
    granted = {"grants__resource__in": [job.pk, job.project_id], "grants__role__gte": role}
    direct = User.objects.filter(**granted)
    through_groups = User.objects.filter(**{f"groups__{key}": value for key, value in granted.items()})
    return list((direct | through_groups).filter(is_active=True).distinct())


def mail_approver(run_id: int, user_id: int) -> None:
    wait, user = open_waits().filter(pk=run_id).first(), User.objects.filter(pk=user_id, is_active=True).first()
    if wait and user:
        run = wait.run
        subject = f"Job {run.project.name}/{run.job.name} waits for your approval"
        text = f"Run #{run.pk} is for {run.period.key}. Approve or reject it here:\n\n"
        send_mail(user.email, subject, text + settings.SITE_URL + run.get_absolute_url())


@transaction.atomic
def _queue_looks(due: QuerySet[Wait], now: datetime) -> None:
    """One task for each job, so that many runs cost one process, and a query that hangs holds up only its own job."""
    found = list(due.select_for_update(of=["self"], skip_locked=True).values_list("pk", "run__job"))
    _look_again(Wait.objects.filter(pk__in=[pk for pk, _ in found]), now + GIVEN_UP_AFTER, is_due=True)
    for job in Job.objects.filter(pk__in={job for _, job in found}).select_related("pool"):
        enqueue(job.pool.queue, look, job.pk)


def _look_again(waits: QuerySet[Wait], when: datetime, **more: object) -> None:
    waits.filter(next_look__isnull=False).update(next_look=Least(Value(when), F("deadline")), **more)


def look(job_id: int) -> None:
    """Ask the queries that are due, from a worker of the job's pool."""
    Slot.current.remove_task_from_queue()
    due = open_waits().filter(run__job=job_id, is_due=True)
    groups: dict[tuple[int, str], dict[str, list[int]]] = {}
    for pk, connection, branch, query in due.values_list("pk", "connection", "run__branch", "query"):
        groups.setdefault((connection, branch), {}).setdefault(query, []).append(pk)
    for (connection, branch), by_query in groups.items():
        answers = _ask(connection, branch, list(by_query))
        _take_in(job_id, {pk: answer for ids, answer in zip(by_query.values(), answers, strict=True) for pk in ids})


def _ask(connection_id: int, branch: str, queries: list[str]) -> list[bool | str]:
    """For each: whether it gave a row, or what went wrong. A table may well appear later, so that is no failure."""
    try:
        if not (connection := Connection.objects.filter(pk=connection_id).first()):
            raise Conflict("Its connection was deleted.")
        seconds = QUERY_SECONDS + len(queries) / 10
        return call_with(connection, _ASK, seconds, production=branch == MAIN, what="query", queries=queries)
    except Refusal as refusal:
        return [str(refusal)] * len(queries)


@transaction.atomic
def _take_in(job_id: int, answers: dict[int, bool | str]) -> None:
    if not Job.locked().filter(pk=job_id).values("active"):
        return
    waits, now = open_waits().filter(pk__in=list(answers)), database_now()
    if not (latest := waits.order_by("-pk").first()):
        return
    _release(waits.filter(pk__in=[pk for pk, answer in answers.items() if answer is True]))
    wanted = max((now - latest.began_at).total_seconds() / 20, len(answers) / 50)
    pause = latest.condition.poll_seconds or next((each for each in PAUSES if each >= wanted), PAUSES[-1])
    # On a grid, so that a job's runs fall due together.
    when = datetime.fromtimestamp((math.floor(now.timestamp() / pause) + 1) * pause, UTC)
    for answer in set(answers.values()) - {True}:
        alike = Wait.objects.filter(pk__in=[pk for pk, each in answers.items() if each == answer])
        _look_again(alike, when, is_due=False, problem=storable(answer or "")[:1000])
    notify(EVENTS_CHANNEL)


def _release(waits: QuerySet[Wait], **decision: object) -> None:
    ids = list(waits.values_list("pk", flat=True))
    Wait.objects.filter(pk__in=ids).update(next_look=None, problem="", ended_at=database_now(), **decision)
    runs = Run.objects.filter(pk__in=ids, finished_at=None)
    runs.update(held=False)
    admission.dispatch_all(runs.select_related("job", "pool"))


def awaiting_approval(run: Run) -> Wait | None:
    wait = open_waits().filter(pk=run.pk).first() if run.held else None
    return wait if wait and wait.role else None


@transaction.atomic
def decide(user: User, run: Run, decision: Decision, *, approves: bool) -> None:
    """For a run from `load_run`."""
    require(run.job, Role.OPERATOR)
    run.job.lock()
    run.refresh_from_db(fields=["held", "admitted", "status"])
    if not (wait := awaiting_approval(run)) or wait.deadline <= database_now():
        is_early = run.held and not run.admitted and not run.is_finished
        raise Conflict("Its turn has not come yet." if is_early else "The run does not wait for approval.")
    assert wait.role is not None
    require(run.job, wait.role)
    waits, made = Wait.objects.filter(pk=run.pk), {"decided_by": user, "comment": decision.comment}
    if approves:
        upstream.pin(run)
        _release(waits, approved=True, **made)
    else:
        waits.update(approved=False, ended_at=database_now(), **made)
        reason = f"Rejected by {user}{f': {decision.comment}' if decision.comment else '.'}"
        stops.stop_runs(Run.objects.filter(pk=run.pk), Status.CANCELLED, reason)
        admission.admit_waiting(run.job)
    action = audit.Action.APPROVED if approves else audit.Action.REJECTED
    audit.record(user, action, run.job, str(run), after={"comment": decision.comment} if decision.comment else None)
