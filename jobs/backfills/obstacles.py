"""Which jobs can safely be run for a time in the past."""

from datetime import UTC, datetime

from jobs.definitions.models import Version
from jobs.types import handler_for
from jobsite.core.faults import Fault
from transformations.pipelines.needs import Values

# They differ in every field, so a partition key that is the same for both does not depend on the logical time.
_TWO_TIMES = (datetime(2001, 2, 3, 4, 5, 6, tzinfo=UTC), datetime(2012, 11, 20, 19, 18, 17, tzinfo=UTC))


def obstacle(version: Version | None, subject: str = "The job") -> Fault | None:
    """Why a backfill must not run this version, and the cure."""
    if version is None or version.is_draft:
        return Fault(f"{subject} is a draft.", hint="Finish it in the Job Editor and save it.")
    workflow = version.workflow
    wiring, other = (handler_for(workflow).wiring(Values(workflow.params, time)) for time in _TWO_TIMES)
    if wiring.incremental:
        return Fault(
            f"{subject} reads incrementally, so a run for a past time would get today's new rows.",
            hint="Read the whole input, and pick the rows by the logical time.",
        )
    for write in wiring.writes:
        if write.mode == "snapshot":
            return Fault(
                f"{subject} would overwrite the snapshot `{write.name}` with old data.",
                hint="Write it in `partition` or `append` mode.",
            )
        if write.mode == "partition" and write.partition and write in other.writes:
            return Fault(
                f"{subject} would overwrite the one partition `{write.partition}` of `{write.name}` with old data.",
                hint="Put the logical time in the partition key, or leave the key empty.",
            )
    if wiring.overwrites_outside:
        return Fault(
            f"{subject} would overwrite a file or table with old data.",
            hint="Put the logical time in the file's path, or in the table's name or `replace` condition.",
        )
    return None
