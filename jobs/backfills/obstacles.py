"""Which jobs can safely be run for a time in the past."""

from jobs.definitions.models import Version
from jobs.runs.parts import Parts
from jobsite.core.faults import Fault


def obstacle(version: Version | None) -> Fault | None:
    """Why its runs for past times would not add up to their periods, and the cure."""
    if version is None or version.is_draft:
        return Fault("The job is a draft.", hint="Finish it in the Job Editor and save it.")
    wiring = Parts(version).wiring
    if wiring.incremental:
        return Fault(
            "The job reads incrementally, so a run for a past time would get today's new rows.",
            hint="Read the whole input, and pick the rows by the logical time.",
        )
    for write in wiring.writes:
        if write.mode == "snapshot":
            return Fault(
                f"The job would overwrite the snapshot `{write.name}` with old data.",
                hint="Write it in `partition` or `append` mode.",
            )
        if write.mode == "partition" and not write.key_follows_time:
            return Fault(
                f"The job would overwrite the one partition `{write.partition}` of `{write.name}` with old data.",
                hint="Put the logical time in the partition key, or leave the key empty.",
            )
    if wiring.overwrites_outside:
        return Fault(
            "The job would overwrite a file or table with old data.",
            hint="Put the logical time in the file's path, or in the table's name or `replace` condition.",
        )
    return None
