"""Giving up attempts whose workers have gone silent."""

import logging
from datetime import datetime

from django.db.models import Exists, OuterRef

from jobs.execution.workspace import Workspace
from jobs.runs import admission
from jobs.runs.finishing import finish
from jobs.runs.models import Attempt, Run, Status
from jobs.runs.outcome import Outcome
from jobsite.core.database import OUTAGES
from jobsite.core.workers.models import NodePool

logger = logging.getLogger(__name__)


def give_up_expired(now: datetime) -> None:
    """Any number of clocks may do this at once. `now` is passed in, so that one that has just been frozen errs late."""
    for attempt in Attempt.objects.filter(finished_at=None, lease_until__lt=now).select_related("run"):
        workspace = Workspace.of(attempt)
        outcome = Outcome(Status.FAILED, f"Lost: its worker on {attempt.host} stopped answering.")
        outcome.git_commit = attempt.git_commit
        outcome.appended_outside = workspace.has_appended
        try:
            if finish(attempt, outcome, if_expired=True):
                workspace.remove()
        except OUTAGES:
            raise
        except Exception:
            logger.exception("Run %s is lost, but could not be marked so.", attempt.run_id)


def offer_runs_short_of_memory() -> None:
    """A safety net, and how a worker that has just started hears of them."""
    waiting = Run.objects.filter(pool=OuterRef("pk"), short_of_memory=True)
    for pool_id in NodePool.objects.filter(Exists(waiting)).values_list("pk", flat=True):
        admission.offer_to_first_short_of_memory(pool_id)
