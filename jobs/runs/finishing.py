"""The one commit that ends an attempt: result, outputs, triggered and newly admitted runs, and alerts."""

import logging
from datetime import datetime, timedelta

from django.db import transaction

from jobs.backfills.models import PastSuccesses
from jobs.backfills.obstacles import obstacle
from jobs.definitions.models import Job, JobTrigger, lock_jobs
from jobs.runs import admission, publishing
from jobs.runs.models import Attempt, DatasetAccess, Run, Status, Trigger
from jobs.runs.outcome import Outcome
from jobs.runs.signals import about_to_trigger, runs_ended
from jobs.runs.starting import PLACEMENT, new_run, place, skip, submit
from jobs.types import handler_for
from jobsite.core.alerts.policies import Result, report_result
from jobsite.core.database import OUTAGES, fetch
from jobsite.core.events.emitting import caused_by, emit
from jobsite.core.events.models import Kind
from jobsite.core.faults import Refusal
from jobsite.core.prepared import Prepared
from jobsite.core.texts import storable

logger = logging.getLogger(__name__)

_TRIGGERS = Prepared(lambda upstream: JobTrigger.objects.filter(upstream=upstream))
_HOLD = """
    SELECT run.stop_as, clock_timestamp() FROM runs_attempt attempt JOIN runs_run run ON run.id = attempt.run_id
    WHERE attempt.id = %s AND token = %s AND attempt.finished_at IS NULL AND (NOT %s OR lease_until < clock_timestamp())
    FOR UPDATE OF attempt
"""


@transaction.atomic
def finish(attempt: Attempt, outcome: Outcome, *, if_expired: bool = False) -> bool:
    """False if the attempt has already ended, so a worker that was given up for dead changes nothing."""
    run = attempt.run
    triggers = _TRIGGERS(run.job_id) if run.is_production else []
    locked = lock_jobs([run.job_id, *(trigger.job_id for trigger in triggers)])
    jobs = {job.pk: job for job in locked}
    if not (held := fetch(_HOLD, attempt.pk, attempt.token, if_expired)):
        return False
    [[stop_as, now]] = held
    run.job = jobs[run.job_id]
    status, error = _publish(attempt, outcome, stop_as)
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
    run.error = error
    if attempt.number == 1:
        run.started_at = outcome.process_started_at or attempt.started_at
    if status == Status.FAILED and may_retry and attempt.number < attempts_allowed(run):
        _retry(run, now)
    else:
        run.status, run.finished_at, run.retry_at = status, now, None
        run.save(update_fields=["status", "error", "started_at", "finished_at"])
        DatasetAccess.objects.bulk_create(publishing.reads_of(run, outcome))
        _follow_up(run, outcome, [(trigger, jobs[trigger.job_id]) for trigger in triggers if trigger.job_id in jobs])
    admission.offer_to_first_short_of_memory(pool_id)
    return True


def attempts_allowed(run: Run) -> int:
    return 1 if run.is_development else 1 + run.job.settings.retries


def _publish(attempt: Attempt, outcome: Outcome, stop_as: str) -> tuple[str, str]:
    """The attempt's status and error. A stop that came too late to end the work does not undo it."""
    if outcome.status != Status.SUCCEEDED:
        return (stop_as, "") if stop_as else (outcome.status, outcome.error)
    try:
        publishing.publish(attempt, outcome)
    except Refusal as refusal:
        return (stop_as, "") if stop_as else (Status.FAILED, str(refusal))
    return Status.SUCCEEDED, ""


def _retry(run: Run, now: datetime) -> None:
    delay = timedelta(seconds=run.job.settings.retry_delay_seconds)
    run.status, run.retry_at = Status.QUEUED, now + delay
    place(run)
    run.save(update_fields=["status", "error", "started_at", "retry_at", *PLACEMENT])
    admission.dispatch(run, delay)


def _follow_up(run: Run, outcome: Outcome, triggers: list[tuple[JobTrigger, Job]]) -> None:
    assert run.finished_at is not None
    succeeded = run.status == Status.SUCCEEDED
    if not run.is_development and (succeeded or run.status == Status.FAILED):
        if run.backfill is None or (run.backfill.downstream and not run.backfill.cancelled):
            with caused_by(run.pk):
                emit(Kind.JOB_SUCCEEDED if succeeded else Kind.JOB_FAILED, run.job_id, run.branch)
            for trigger, job in triggers:
                if trigger.on_success == succeeded and job.active:
                    _try_to_trigger(job, run)
        # A backfill's success says nothing about the present, so it is no recovery and ends no lateness.
        if run.is_production and not (succeeded and run.backfill_id):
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


def _try_to_trigger(job: Job, cause: Run) -> None:
    """Whatever is wrong with that job must not undo its cause's result."""
    try:
        with transaction.atomic():
            _trigger(job, cause)
    except OUTAGES:
        raise
    except Exception as error:
        logger.exception("The job %s could not be triggered.", job.rid)
        run = Run(job=job, project_id=job.project_id, trigger=Trigger.JOB, logical_time=cause.logical_time, cause=cause)
        skip(run, f"It could not be started ({type(error).__name__}). The worker's log has the details.")


def _trigger(job: Job, cause: Run) -> None:
    if any(is_taken for _, is_taken in about_to_trigger.send(Run, job=job, cause=cause)):
        return
    run = new_run(
        job,
        job.head(),
        Trigger.JOB,
        cause.logical_time,
        cause=cause,
        backfill_id=cause.backfill_id,
        interval_start=cause.interval_start,
        cause_zone=cause.zone,
    )
    if complaint := _lost_sight_of(cause.job, run) or _unfit_for_backfill(run) or _would_append_twice(run):
        skip(run, complaint)
    else:
        submit(run)


def _lost_sight_of(upstream: Job, run: Run) -> str | None:
    """Rights across projects are those of whoever last saved the job."""
    if upstream.project_id == run.project_id or run.version is None:
        return None
    author = run.version.saved_by
    if author and author.is_active and Job.objects.permitted(author).filter(pk=upstream.pk).exists():
        return None
    return "Whoever last saved this job can no longer see the job that triggers it."


def _unfit_for_backfill(run: Run) -> str | None:
    """The job may have been changed or activated since the backfill began."""
    return str(fault) if run.backfill_id and (fault := obstacle(run.version)) else None


def _would_append_twice(run: Run) -> str | None:
    if not (run.backfill_id and run.version and handler_for(run.version.workflow).wiring().appends):
        return None
    if earlier := Run.objects.covering(run.job).filter(logical_time=run.logical_time).first():
        return f"Run #{earlier.pk} has already appended this time."
    if PastSuccesses.times_of(run.job, run.logical_time, run.logical_time):
        return "A run that is no longer on record has already appended this time."
    return None
