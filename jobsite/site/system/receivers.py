"""A log line for each run that ends, however it does."""

import logging
from functools import partial

from django.db import transaction
from django.dispatch import receiver

from jobs.runs.models import Run, runs_ended
from jobsite.core.log_lines import about

logger = logging.getLogger(__name__)


@receiver(runs_ended)
def _log_once_committed(runs: list[Run], **_: object) -> None:
    if logger.isEnabledFor(logging.INFO):
        transaction.on_commit(partial(_log, [run.pk for run in runs]), robust=True)


def _log(ids: list[int]) -> None:
    """Without its error, which holds users' text and data."""
    for run in Run.objects.filter(pk__in=ids).values("pk", "status", "project__name", "job__name"):
        with about(run=run["pk"], project=run["project__name"], job=run["job__name"], status=run["status"]):
            logger.info("Run %(pk)s of %(project__name)s/%(job__name)s ended: %(status)s.", run)
