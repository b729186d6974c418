"""The one commit that ends an attempt: result, outputs, triggered and newly admitted runs, and alerts."""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet

from jobs.definitions.models import Job, JobTrigger, lock_jobs
from jobs.runs import admission, connection_limits, failures, gate, joins, publication, stops
from jobs.runs.models import Attempt, DatasetAccess, Mode, Run, Status, StrayAppend, Trigger, runs_ended
from jobs.runs.new_runs import AIM, PLACEMENT, aim, new_run, pass_gate, place, skip, submit
from jobs.runs.outcome import Outcome
from jobs.runs.parts import Parts
from jobsite.core.alerts.policies import Result, report_result
from jobsite.core.compiled import Argument, Compiled
from jobsite.core.database import OUTAGES, database_now, fetch, storable
from jobsite.core.events.delivery import caused_by, emit
from jobsite.core.events.models import Kind
from jobsite.core.faults import Refusal
from jobsite.core.teams.handover import lost_right
from transformations.datasets.models import PendingOutput

logger = logging.getLogger(__name__)

_HOLD = """
    SELECT run.stop_as, clock_timestamp() FROM runs_attempt attempt JOIN runs_run run ON run.id = attempt.run_id
    WHERE attempt.id = %s AND token = %s AND attempt.finished_at IS NULL AND (NOT %s OR lease_until < clock_timestamp())
    FOR UPDATE OF attempt
"""


@transaction.atomic
def finish(attempt: Attempt, outcome: Outcome, *, if_expired: bool = False) -> bool:
    """False if the attempt has already ended, so a worker that was given up for dead changes nothing.

    Raises Moved, having done nothing, if an output has to be prepared again.
    """
    run = attempt.run
    followers = _lock(run)
    if not (held := fetch(_HOLD, attempt.pk, attempt.token, if_expired)):
        return False
    [[stop_as, now]] = held
    assert run.version is not None
    parts, instead = Parts(run.version), None
    publication.lock_datasets(outcome)
    try:
        status, error = _publish(attempt, outcome, stop_as, parts)
    except publication.Objected as objected:
        status, error, instead = Status.SKIPPED, objected.objection.reason, objected.objection.instead
    publication.note_tables_and_checks(attempt, outcome, succeeded=status == Status.SUCCEEDED)
    if outcome.appended_outside and status != Status.SUCCEEDED:
        StrayAppend.objects.create(job=run.job, run_id=run.pk, **StrayAppend.fields_for(run.period, run.logical_time))
    error, may_retry, pool_id = storable(error), outcome.may_retry, run.pool_id
    if status == Status.FAILED and outcome.appended_outside:
        error += " It had begun to append outside Jobsite, so it is not retried. Check the target first."
        may_retry = False
    Attempt.objects.filter(pk=attempt.pk).update(
        status=status,
        error=error,
        started_at=outcome.process_started_at or attempt.started_at,
        finished_at=now,
        log_tail=outcome.log_tail if status == Status.FAILED else "",
        git_commit=outcome.git_commit,
        peak_memory_mb=outcome.peak_memory_mb,
        report=storable(outcome.report),
    )
    run.error = "" if status == Status.SKIPPED else error
    if attempt.number == 1:
        run.started_at = outcome.process_started_at or attempt.started_at
    if status == Status.FAILED and may_retry and attempt.number < attempts_allowed(run):
        _retry(run, now, timedelta(seconds=run.job.settings.retry_delay_seconds))
    elif instead and gate.follows(run) and not outcome.appended_outside:
        aim(run, instead)
        _retry(run, now, timedelta())
    else:
        run.status, run.finished_at, run.retry_at = status, now, None
        run.reason = error if status == Status.SKIPPED else run.reason
        run.lacks = failures.lack_of(run, parts) if status == Status.FAILED and run.mode == Mode.PRODUCTION else None
        run.chose_skip = outcome.chose_skip and status == Status.SKIPPED
        # A stop has given its reason meanwhile.
        ended = ["status", "error", "started_at", "finished_at", "lacks", "chose_skip"]
        run.save(update_fields=ended + ["reason"] * (not stop_as))
        DatasetAccess.objects.bulk_create(publication.reads_of(run, outcome))
        _follow_up(run, outcome, parts, followers or [])
    admission.offer_to_first_short_of_memory(pool_id)
    connection_limits.offer_after(run)
    return True


def lock_with_followers(run: Run) -> bool:
    """The locks that ending it takes, in their order. False if its job was deleted."""
    return _lock(run) is not None


def _lock(run: Run) -> list[tuple[JobTrigger, Job]] | None:
    has_followers = run.is_production and not run.is_child
    triggers = _triggers_after(run.job_id) if has_followers else []
    jobs = {job.pk: job for job in lock_jobs([run.job_id, *(each.job_id for each in triggers)])}
    if run.job_id not in jobs:
        return None
    run.job = jobs[run.job_id]
    return [(trigger, jobs[trigger.job_id]) for trigger in triggers if trigger.job_id in jobs]


@Compiled
def _triggers_after(job: Argument) -> QuerySet[JobTrigger]:
    return JobTrigger.objects.filter(upstream=job)


def finish_unattended(run: Run, outcome: Outcome) -> None:
    """End a run that has no process of its own: a parent, or one whose wait has failed. It is not retried."""
    run.attempt, outcome.may_retry, now = 1, False, database_now()
    outcome.process_started_at = run.started_at or now
    Run.objects.filter(pk=run.pk).update(attempt=1)
    finish(Attempt.objects.create(run=run, number=1, lease_until=now, started_at=outcome.began_at or now), outcome)
    # A retry has its children before it starts.
    stops.stop_runs(run.children.all(), Status.CANCELLED, "Its parent ended before it started.")


def attempts_allowed(run: Run) -> int:
    return 1 if run.is_development else 1 + run.job.settings.retries


def _publish(attempt: Attempt, outcome: Outcome, stop_as: str, parts: Parts) -> tuple[str, str]:
    """The attempt's status and error. Once all is appended outside, a stop would only have it appended again."""
    if outcome.status != Status.SUCCEEDED or (stop_as and not outcome.appended_outside):
        return (stop_as, "") if stop_as else (outcome.status, outcome.error)
    try:
        publication.publish(attempt, outcome, parts)
    except Refusal as refusal:
        return (stop_as, "") if stop_as else (Status.FAILED, str(refusal))
    return Status.SUCCEEDED, ""


def _retry(run: Run, now: datetime, delay: timedelta) -> None:
    run.status, run.retry_at = Status.QUEUED, now + delay
    place(run)
    run.save(update_fields=["status", "error", "started_at", "retry_at", *PLACEMENT, *AIM])
    admission.dispatch(run, delay)


def _follow_up(run: Run, outcome: Outcome, parts: Parts, triggers: list[tuple[JobTrigger, Job]]) -> None:
    assert run.finished_at is not None
    if run.is_child:
        admission.admit_children(run.parent_id or 0, 1)
        return
    succeeded = run.status == Status.SUCCEEDED
    if run.fans_out and succeeded:
        PendingOutput.objects.filter(run_id__in=run.children.values("pk")).delete()
    if not run.is_development and (succeeded or run.status == Status.FAILED):
        is_behind = succeeded and (failures.cure(run, parts) or run.backfill_id or run.is_repair)
        if run.backfill is None or (run.backfill.downstream and not run.backfill.cancelled):
            with caused_by(run.pk):
                emit(Kind.JOB_SUCCEEDED if succeeded else Kind.JOB_FAILED, run.job_id, run.branch)
            for trigger, job in triggers:
                if trigger.on_success == succeeded and job.active:
                    _try_to_trigger(trigger, job, run)
        # An earlier period's success says nothing about the present, so it is no recovery and ends no lateness.
        if run.is_production and not is_behind:
            result = Result(
                succeeded=succeeded,
                url=run.get_absolute_url(),
                run_id=run.pk,
                attempt=run.attempt,
                attempts=max(attempts_allowed(run), run.attempt),
                cause=run.error,
                log_tail="" if succeeded else outcome.log_tail,
            )
            report_result(run.job, result, run.finished_at)
    runs_ended.send(Run, runs=[run])
    admission.admit_waiting(run.job)


def _try_to_trigger(trigger: JobTrigger, job: Job, cause: Run) -> None:
    """Whatever is wrong with that job must not undo its cause's result."""
    try:
        with transaction.atomic():
            _trigger(trigger, job, cause)
    except OUTAGES:
        raise
    except Exception as error:
        logger.exception("The job %s could not be triggered.", job.rid)
        run = Run(job=job, project_id=job.project_id, trigger=Trigger.JOB, logical_time=cause.logical_time, cause=cause)
        _skip_and_alert(run, f"It could not be started ({type(error).__name__}). The worker's log has the details.")


def _skip_and_alert(run: Run, reason: str) -> None:
    """Unlike other skips, these go on until someone steps in."""
    skip(run, reason)
    report_result(
        run.job, Result(succeeded=False, url=run.get_absolute_url(), run_id=run.pk, cause=reason), database_now()
    )


def _trigger(trigger: JobTrigger, job: Job, cause: Run) -> None:
    if cause.trigger == Trigger.BUILD and hasattr(cause, "step") and cause.step.build.sees_to(job, cause):
        return
    if not (upstream := joins.complete(job, cause) if trigger.joins else [cause.pk]):
        return
    run = new_run(
        job,
        job.head(),
        Trigger.JOB,
        cause.moment,
        cause=cause,
        upstream_ids=upstream,
        chain_from=cause.chain_from,
        backfill_id=cause.backfill_id,
        interval_start=cause.interval_start,
        is_for_now=cause.is_for_now,
    )
    run.is_repair = bool((cause.backfill_id or cause.is_repair) and run.version and Parts(run.version).can_overlap)
    if complaint := _lost_sight_of(cause.job, run):
        _skip_and_alert(run, complaint)
    elif complaint := _left_out(run):
        skip(run, complaint)
    else:
        submit(run)


def _lost_sight_of(upstream: Job, run: Run) -> str | None:
    """Rights across projects are those of whoever last saved the job."""
    if upstream.project_id == run.project_id or run.version is None:
        return None
    author = run.version.runs_as
    if author and author.is_active and Job.objects.permitted(author).filter(pk=upstream.pk).exists():
        return None
    return str(lost_right("job", author, "can no longer see the job that triggers it"))


def _left_out(run: Run) -> str | None:
    asked = run.logical_time
    if found := pass_gate(run):
        return found.reason
    if run.logical_time == asked:
        return None
    # Many earlier periods may each set off the same snapshot, and one run that has yet to start does for all.
    waiting = admission.unfinished_runs(run.job).filter(status=Status.QUEUED, branch=run.branch, mode=run.mode)
    other = waiting.filter(logical_time=run.logical_time, version=run.version, overrides={}).first()
    return f"{other} is about to do the same." if other else None
