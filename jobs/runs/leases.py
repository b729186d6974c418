"""Giving up attempts whose workers have gone silent."""

from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef

from jobs.runs import admission
from jobs.runs.commit import finish
from jobs.runs.models import Attempt, Run, Status
from jobs.runs.outcome import Outcome
from jobsite.core.database import on_its_own, unless_held
from jobsite.core.workers.models import NodePool


def give_up_expired(now: datetime) -> None:
    """Any number of clocks may do this at once. `now` is passed in, so that one that has just been frozen errs late."""
    for attempt in Attempt.objects.filter(finished_at=None, lease_until__lt=now).select_related("run"):
        workspace = attempt.workspace
        outcome = Outcome(Status.FAILED, f"Lost: its worker on {attempt.host} stopped answering.")
        outcome.git_commit = attempt.git_commit
        outcome.appended_outside = workspace.has_appended
        # A worker that froze in its commit holds the job's row for a lease, and ticks must not wait for that.
        with unless_held(), on_its_own(f"mark run {attempt.run_id} as lost"):
            if finish(attempt, outcome, if_expired=True):
                transaction.on_commit(workspace.remove, robust=True)


def offer_runs_short_of_memory() -> None:
    """A safety net, and how a worker that has just started hears of them."""
    waiting = Run.objects.filter(pool=OuterRef("pk"), short_of_memory=True)
    for pool_id in NodePool.objects.filter(Exists(waiting)).values_list("pk", flat=True):
        admission.offer_to_first_short_of_memory(pool_id)
