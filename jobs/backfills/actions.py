from django.db import transaction

from jobs.backfills.plans import BackfillDocument, Plan, follow_downstream, plan
from jobs.definitions.models import Job
from jobs.runs.admission import admit_waiting, no_room
from jobs.runs.models import Backfill, Run, Status
from jobs.runs.new_runs import never_fits
from jobs.runs.stops import stop_runs
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import entries as audit
from jobsite.core.database import database_now
from jobsite.core.faults import Conflict, NotFound, TooLarge


def load_backfill(user: User, backfill_id: int) -> Backfill:
    """Its `job` says what the user may do."""
    backfill = Backfill.objects.select_related("created_by").filter(pk=backfill_id).first()
    job = Job.objects.permitted(user).select_related("project").filter(backfills=backfill_id).first()
    if backfill is None or job is None:
        raise NotFound(f"There is no backfill {backfill_id}.")
    backfill.job = job
    return backfill


@transaction.atomic
def start(user: User, job: Job, document: BackfillDocument) -> tuple[Backfill, Plan]:
    require(job, Role.OPERATOR)
    # Under this lock, a second backfill finds the runs of the first.
    job.lock()
    planned = plan(user, job, document)
    if not (runs := planned.runs):
        raise Conflict(
            "Every time in these days has already been appended, or would replace a later one."
            if planned.left_out
            else "These days hold no past time of the job.",
            hint="Choose other days.",
        )
    if complaint := no_room(job, len(runs), in_backfills=True):
        raise TooLarge(complaint, hint="Wait for its other backfills, or choose fewer days.")
    if complaint := never_fits(runs[0]):
        raise Conflict(complaint)
    backfill = Backfill.objects.create(
        job=job,
        start=runs[0].logical_time,
        end=runs[-1].logical_time,
        parallel=document.parallel,
        downstream=document.downstream,
        created_by=user,
    )
    # With no column left to its default, Django inserts from arrays, which is much quicker.
    now = database_now()
    for run in runs:
        run.backfill, run.created_at = backfill, now
    Run.objects.bulk_create(runs, batch_size=1000)
    admit_waiting(job)
    if document.downstream:
        follow_downstream(user, job, document, backfill)
    audit.record(user, audit.Action.BACKFILLED, job, str(backfill), after=document.model_dump(mode="json"))
    return backfill, planned


def cancel(user: User, backfill: Backfill) -> None:
    """Ends its runs, those of downstream jobs too."""
    require(backfill.job, Role.OPERATOR)
    while not _try_to_cancel(user, backfill):
        pass


@transaction.atomic
def _try_to_cancel(user: User, backfill: Backfill) -> bool:
    """False if a run started a further job meanwhile, whose lock cannot be taken out of order."""
    unfinished = backfill.runs.filter(finished_at=None)
    jobs = list(Job.locked().filter(pk__in=unfinished.values("job")))
    if unfinished.exclude(job__in=jobs).exists():
        return False
    backfill.refresh_from_db(fields=["cancelled", "repairing"])
    if not (backfill.cancelled or backfill.repairing or unfinished.exists()):
        raise Conflict("The backfill has already ended.")
    if not backfill.cancelled:
        audit.record(user, audit.Action.CANCELLED, backfill.job, str(backfill))
    backfill.cancelled = True
    backfill.save(update_fields=["cancelled"])
    stop_runs(unfinished, Status.CANCELLED, f"Its backfill was cancelled by {user}.")
    for job in jobs:
        admit_waiting(job)
    return True
