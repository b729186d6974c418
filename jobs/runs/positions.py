"""How far a job has read its incremental inputs: going on from there, showing it, and starting over."""

from collections.abc import Iterable
from typing import Any, Literal

from django.db import transaction
from pydantic import BaseModel, Field

from jobs.definitions.models import Job
from jobs.runs.models import Mode as RunMode
from jobs.runs.models import Position, Run
from jobs.types.base import Wiring
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import recording as audit
from jobsite.core.faults import Conflict
from transformations.datasets.models import Dataset, Mode, Transaction


class Progress(BaseModel):
    kind: Literal["dataset", "files", "mark", "other"]
    name: str = Field(description="The dataset, or the stage.")
    transaction: int | None = Field(None, description="The dataset's last transaction that was read.")
    files: int | None = Field(None, description="How many files were read.")
    column: str | None = None
    mark: str | None = Field(None, description="The highest value of the column that was read.")


def progress_of(user: User, job: Job, branch: str) -> list[Progress]:
    position = job.positions.filter(branch=branch).first()
    if position is None:
        return []
    read = {int(key): last for key, last in position.transactions.items() if key.isdigit()}
    numbers = dict(Transaction.objects.filter(pk__in=filter(None, read.values())).values_list("dataset", "position"))
    visible = Dataset.objects.permitted(user).filter(pk__in=read).select_related("project").order_by("name")
    return [
        Progress(kind="dataset", name=dataset.reference_from(job.project_id), transaction=numbers.get(dataset.pk))
        for dataset in visible
    ] + [_stage_progress(name, saved) for name, saved in sorted(position.stages.items())]


def _stage_progress(name: str, saved: Any) -> Progress:
    match saved:
        case {"files": dict(files)}:
            return Progress(kind="files", name=name, files=len(files))
        case {"column": str(column), "mark": str() | None as mark}:
            return Progress(kind="mark", name=name, column=column, mark=mark)
    return Progress(kind="other", name=name)


@transaction.atomic
def reset_position(job: Job, branch: str, confirm: bool = False) -> None:
    """For a job that `permitted` loaded. Its next run on the branch reads everything."""
    require(job, Role.EDITOR)
    Job.locked().filter(pk=job.pk).first()
    if run := job.runs.filter(branch=branch, mode=RunMode.PRODUCTION, admitted=True, finished_at=None).first():
        raise Conflict(f"Run #{run.pk} would set the position again.", hint="Wait for it to end, or cancel it.")
    if Position.objects.filter(job=job, branch=branch).delete()[0]:
        audit.record(audit.caller(), audit.Action.POSITION_RESET, job, f"On `{branch}`")


def last_rollback(output: Dataset, branch: str) -> dict[str, int]:
    """As a position keeps it, beside the transactions read. Empty if there has been none."""
    rollbacks = output.transactions.filter(branch=branch, mode=Mode.ROLLBACK).order_by("-position")
    return {f"rollback:{output.pk}": pk for pk in rollbacks.values_list("pk", flat=True)[:1]}


def rolled_back_since(position: Position, outputs: Iterable[Dataset]) -> Dataset | None:
    for output in outputs:
        if not last_rollback(output, position.branch).items() <= position.transactions.items():
            return output
    return None


def loss_ahead(run: Run, wiring: Wiring) -> str:
    return ""


def check_can_start_over(run: Run, wiring: Wiring, reason: str) -> None:
    """Starting over replaces what was appended to a dataset. Rows that went anywhere else would be there twice."""
    if wiring.appends_outside and run.is_production:
        raise Conflict(
            f"{reason} Starting over would append the same rows outside Jobsite a second time.",
            hint="Remove this job's rows from the target and reset its position, or load with `upsert`.",
        )
