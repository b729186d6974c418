"""Ending runs early. A run with a process keeps its status until that process is gone."""

from django.db import transaction
from django.db.models import QuerySet

from jobs.definitions.models import Job
from jobs.runs import admission
from jobs.runs.models import Attempt, Clock, Run, Status, Wait, runs_ended
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import entries as audit
from jobsite.core.database import notify
from jobsite.core.faults import Conflict
from jobsite.core.workers.fair_queue import withdraw


@transaction.atomic
def cancel(user: User, job: Job, run: Run) -> None:
    require(job, Role.OPERATOR)
    job.lock()
    run.refresh_from_db(fields=["status"])
    if run.is_finished and run.status != Status.CANCELLED:
        raise Conflict(f"The run has already ended: it is {run.status}.")
    if stop_runs(Run.objects.filter(pk=run.pk), Status.CANCELLED, f"Cancelled by {user}."):
        audit.record(user, audit.Action.CANCELLED, job, str(run))
    admission.admit_waiting(job)


def stop_runs(runs: QuerySet[Run], status: Status, reason: str) -> int:
    """Their jobs' rows are locked, and the caller admits the runs that waited for them. Returns how many it stopped."""
    # Locked, because a worker claims a run without its job's lock.
    found = list(runs.filter(finished_at=None, stop_as="").select_for_update(of=["self"], no_key=True).order_by("id"))
    queued = [run for run in found if run.status == Status.QUEUED]
    running = [run for run in found if run.status == Status.RUNNING]
    if running:
        Run.objects.filter(pk__in=[run.pk for run in running]).update(stop_as=status, reason=reason)
        for channel in Attempt.objects.filter(run__in=running, finished_at=None).values_list("channel", flat=True):
            notify(channel)
    if parents := [run for run in found if run.fans_out]:
        stop_runs(Run.objects.filter(parent__in=parents), status, reason)
    if queued:
        ended = Run.objects.filter(pk__in=[run.pk for run in queued])
        ended.update(
            status=status,
            reason=reason,
            finished_at=Clock(),
            short_of_memory=False,
            retry_at=None,
            awaited_connection=None,
        )
        withdraw([run.pk for run in queued if run.admitted])
        Wait.objects.filter(pk__in=[run.pk for run in queued if run.held]).update(next_look=None)
        for run in queued:
            run.status, run.reason = status, reason
        runs_ended.send(Run, runs=[run for run in queued if not run.is_child])
        for parent in {run.parent_id for run in queued if run.parent_id}:
            admission.admit_children(parent, sum(run.admitted for run in queued if run.parent_id == parent))
        for pool_id in {run.pool_id for run in queued if run.short_of_memory}:
            admission.offer_to_first_short_of_memory(pool_id)
    return len(found)
