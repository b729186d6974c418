"""The Logstores that an attempt reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import connection, transaction

from jobs.runs.models import Run
from jobsite.core.faults import Conflict, Invalid
from jobsite.core.teams.handover import lost_right
from transformations.logstores.models import Logstore
from transformations.pipelines.protocol import CONFIRM, LogstoreSupply
from transformations.pipelines.wiring import LogstoreRead


def lay_out_logstores(
    run: Run, reads: list[LogstoreRead], folder: Path, positions: dict[str, Any], replaced: dict[str, Any]
) -> dict[str, LogstoreSupply]:
    """By each read's key. `replaced` has the positions given up by a run that starts over."""
    supplies = {}
    for number, read in enumerate(reads):
        from transformations.logstores.job_inputs import lay_out

        logstore = _logstore(run, read)
        if read.key in replaced and (
            replaced[read.key].get("logstore") != str(logstore.uuid)
            or logstore.shards.filter(first_position__gt=0).exists()
        ):
            message = f"Starting over would replace rows that came from events which `{read.name}` no longer keeps."
            raise Conflict(message, hint=CONFIRM)
        supplies[read.key] = lay_out(logstore, read.config, positions.get(read.key), folder / str(number))
    return supplies


@contextmanager
def at_one_instant() -> Iterator[None]:
    """Two lay-outs of a Logstore in this block end at the same event."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


def _logstore(run: Run, read: LogstoreRead) -> Logstore:
    """Rights across projects are those of whoever last saved the job, as they are now."""
    assert run.version is not None
    project, _, name = read.name.rpartition("/")
    found = Logstore.objects.filter(
        pk__in=run.version.named.all(), project__name=project or run.project.name, name=name
    )
    if not (logstore := found.first()):
        raise Invalid.of([read.fault(f"The Logstore `{read.name}` has been deleted.")])
    author = run.version.runs_as
    if logstore.project_id != run.project_id and not (author and found.permitted(author).exists()):
        raise lost_right("job", author, f"no longer has the viewer role on `{read.name}`")
    return logstore
