from copy import copy

from django.db import transaction

from jobs.backfills.models import Backfill
from jobs.backfills.planning import BackfillDocument, Plan, plan
from jobs.definitions.models import Job
from jobs.runs.admission import admit_waiting, no_room
from jobs.runs.models import Run, Status, Trigger
from jobs.runs.starting import never_fits, new_run
from jobs.runs.stopping import stop_runs
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import recording as audit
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
    if not (times := planned.times):
        raise Conflict(
            "Every time in these days has already been appended."
            if planned.ticks
            else "These days hold no past time of the job.",
            hint="Choose other days.",
        )
    if complaint := no_room(job, len(times), in_backfills=True):
        raise TooLarge(complaint, hint="Wait for its other backfills, or choose fewer days.")
    backfill = Backfill.objects.create(
        job=job,
        start=times[0],
        end=times[-1],
        parallel=document.parallel,
        downstream=document.downstream,
        created_by=user,
    )
    first = new_run(job, planned.version, Trigger.BACKFILL, planned.ticks[0], backfill=backfill, started_by=user)
    if complaint := never_fits(first):
        raise Conflict(complaint)
    # With no column left to its default, Django inserts from arrays, which is much quicker.
    first.created_at = database_now()
    Run.objects.bulk_create(_runs_like(first, planned), batch_size=1000)
    admit_waiting(job)
    audit.record(user, audit.Action.BACKFILLED, job, str(backfill), after=document.model_dump(mode="json"))
    return backfill, planned


def _runs_like(first: Run, planned: Plan) -> list[Run]:
    runs = []
    for before, tick in zip([first.interval_start, *planned.ticks], planned.ticks, strict=False):
        if tick not in planned.appended:
            run = copy(first)
            run.logical_time, run.interval_start = tick, before if first.job.settings.schedule else None
            runs.append(run)
    return runs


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
    backfill.refresh_from_db(fields=["cancelled"])
    if not (backfill.cancelled or unfinished.exists()):
        raise Conflict("The backfill has already ended.")
    if not backfill.cancelled:
        audit.record(user, audit.Action.CANCELLED, backfill.job, str(backfill))
    backfill.cancelled = True
    backfill.save(update_fields=["cancelled"])
    stop_runs(unfinished, Status.CANCELLED, f"Its backfill was cancelled by {user}.")
    for job in jobs:
        admit_waiting(job)
    return True
