"""How far a job has read its incremental inputs."""

from jobs.runs.models import Run
from jobs.types.base import Wiring
from jobsite.core.faults import Conflict


def refuse_second_append(run: Run, wiring: Wiring, reason: str) -> None:
    """Starting over replaces what was appended to a dataset, but nothing takes back an append elsewhere."""
    if wiring.appends_outside and run.is_production:
        raise Conflict(
            f"{reason} Starting over would append the same rows outside Jobsite a second time.",
            hint="Remove this job's rows from the target and reset its position, or load with `upsert`.",
        )
