"""All the steps of a round, in order, each under the name of what it removes."""

import os
from contextlib import suppress

from django.conf import settings
from django.db.models import QuerySet

from jobs.backfills import retention as backfills
from jobs.execution import retention as execution
from jobs.runs import retention as runs
from jobsite.core.accounts import retention as accounts
from jobsite.core.alerts import retention as alerts
from jobsite.core.audit import retention as audit
from jobsite.core.retention import Batches, Step, Sweep, files, rows
from jobsite.core.workers import retention as workers
from jobsite.site.retention.models import Round
from schedules.builds import retention as builds
from transformations.datasets import retention as datasets
from transformations.datasets.compaction import compact
from transformations.files import retention as project_files
from transformations.files.work_folders import WORK
from transformations.logstores import retention as logstores
from transformations.streams import retention as streams
from transformations.workbench import history

KEPT_ROUNDS = 100
LONGEST_DATABASE_LOG = 16 * 2**20
KEPT_DATABASE_LOG = 2**20
_IN_PLACE = os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW


def _old_rounds(_: Sweep) -> QuerySet[Round]:
    return Round.objects.exclude(pk__in=Round.objects.order_by("-pk").values("pk")[:KEPT_ROUNDS])


def _trim_database_log(sweep: Sweep, _: None) -> Batches:
    """In place, as the private database keeps it open and appends to it."""
    with suppress(FileNotFoundError), os.fdopen(os.open(settings.HOME.postgres / "log", _IN_PLACE), "r+b") as log:
        if log.seek(0, os.SEEK_END) <= LONGEST_DATABASE_LOG:
            return
        if not sweep.dry_run:
            log.seek(-KEPT_DATABASE_LOG, os.SEEK_END)
            end = log.read().partition(b"\n")[2]
            log.truncate(0)
            log.write(end)
        yield 1, None


# Every worker does these for its own machine.
MACHINE_STEPS: dict[str, Step] = {
    "cached environments and clones": execution.sweep_cache,
    "the start of the database's log": _trim_database_log,
}

STEPS: dict[str, Step] = {
    "firings": rows(builds.old_firings),
    "builds": rows(builds.old_builds),
    "backfills": rows(backfills.old_backfills),
    # Before the runs, which would take their logs along uncounted.
    "logs": rows(runs.old_logs, runs.remove_logs),
    "runs": rows(builds.free_runs, runs.remove_runs),
    "outputs of children": rows(runs.old_pending_outputs),
    "unsaved versions": rows(runs.unused_trials),
    "replaced dataset files": rows(datasets.replaced_files, datasets.expire),
    "transactions": rows(runs.unused_transactions),
    "records of replaced data": rows(datasets.replaced_holdings),
    "results of checks": rows(datasets.old_check_results),
    "past queries": rows(history.old_entries),
    "batches of failed events": rows(streams.old_failures, streams.remove_failures),
    "deliveries": rows(alerts.old_deliveries),
    "audit entries": rows(audit.old_entries, audit.remove_entries),
    "admin log entries": rows(audit.old_admin_entries),
    "sessions": rows(accounts.ended_sessions),
    "login throttles": rows(accounts.ended_throttles),
    "expired invitations": rows(accounts.old_invitations),
    "expired tokens": rows(accounts.old_tokens),
    "tasks of dead workers": rows(workers.tasks_of_dead_workers),
    "records of rounds": rows(_old_rounds),
    "workspaces": files(WORK, execution.dead_workspace),
    "unused dataset files": files("datasets", datasets.leftovers),
    "unused project files": files("files", project_files.leftovers),
    "files of deleted Logstores": files("logstores", logstores.leftovers),
    "logs of deleted jobs": files("logs", runs.logs_of_deleted_job),
    **MACHINE_STEPS,
    # Last, as it needs the room that the others make.
    "small dataset files, by merging": compact,
}

# What a step finds depends on what these have removed, earlier in the round.
FOLLOWS_FROM = {
    "unsaved versions": ["runs"],
    "transactions": ["runs"],
    "records of replaced data": ["replaced dataset files", "transactions"],
    "unused dataset files": ["outputs of children", "replaced dataset files", "transactions"],
    "small dataset files, by merging": ["small dataset files, by merging"],
}
