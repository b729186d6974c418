"""The django-q2 task behind every run."""

import logging
import uuid
from functools import partial

from django.db import transaction

from jobs.execution.execution import Execution
from jobs.execution.watch import Watch
from jobs.runs.claiming import claim
from jobs.runs.finishing import finish
from jobs.runs.models import Attempt, Status
from jobs.runs.outcome import Outcome
from jobsite.core.database import persevere
from jobsite.core.log_lines import about
from jobsite.core.workers.slot import Slot
from transformations.datasets.writing import discard_output
from transformations.files.store import discard_files

logger = logging.getLogger(__name__)


def execute_run(run_id: int) -> None:
    slot = Slot.current
    try:
        attempt = persevere(partial(_claim, run_id, uuid.uuid4(), slot))
    except Exception:
        # Or the run would stay queued for ever.
        slot.leave_task_in_queue()
        raise
    if attempt is None:
        return
    with about(run=run_id, attempt=attempt.number, job=attempt.run.job.name):
        logger.info("Run %s began attempt %s.", run_id, attempt.number)
        _execute(attempt, slot)


def _execute(attempt: Attempt, slot: Slot) -> None:
    with Watch(attempt, slot, attempt.run.job.settings.timeout_seconds) as watch:
        execution = Execution(attempt, watch)
        outcome = execution.perform()
        # Not sooner, or it would slow this run; nor later, or the runs that this one triggers would compete with it.
        if execution.spark and not slot.stop:
            execution.spark.leave_spare()
        _hand_in(attempt, outcome)
    execution.workspace.remove()
    for output in outcome.outputs:
        if output.staged:
            persevere(partial(discard_output, output.staged))
    if outcome.files:
        persevere(partial(discard_files, outcome.files))


@transaction.atomic
def _claim(run_id: int, token: uuid.UUID, slot: Slot) -> Attempt | None:
    slot.remove_task_from_queue()
    return claim(run_id, token, slot.worker, slot.channel)


def _hand_in(attempt: Attempt, outcome: Outcome) -> None:
    try:
        persevere(partial(finish, attempt, outcome))
    except Exception as error:
        # Or the run would hang until its lease ran out, and then be called lost.
        logger.exception("The outcome of run %s could not be saved.", attempt.run_id)
        unsaved = f"The outcome could not be saved ({type(error).__name__}). The worker's log has the details."
        failure = Outcome(Status.FAILED, unsaved, appended_outside=outcome.appended_outside)
        persevere(partial(finish, attempt, failure))
