"""How far a job has read its incremental inputs: showing it, and giving it up."""

from typing import Any, Literal

from django.db import transaction
from pydantic import BaseModel, Field

from jobs.definitions.models import Job
from jobs.definitions.wiring import wiring_of
from jobs.runs.models import Mode, Position, Run
from jobs.runs.resumptions import DOUBLES, DROPS, Resumption, last_success
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import entries as audit
from jobsite.core.documents import MAIN
from jobsite.core.faults import Conflict, Invalid
from transformations.datasets.models import Dataset, Transaction
from transformations.datasets.snapshots import newest
from transformations.pipelines.wiring import Wiring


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
    job.lock()
    if run := job.runs.filter(branch=branch, mode=Mode.PRODUCTION, admitted=True, finished_at=None).first():
        raise Conflict(f"Run #{run.pk} would set the position again.", hint="Wait for it to end, or cancel it.")
    position = Position.objects.filter(job=job, branch=branch)
    if not confirm and position.exists() and (costs := cost_of_reset(job, branch)):
        raise Conflict(costs, "confirm", hint="If that is meant, confirm the reset.")
    if position.delete()[0]:
        audit.record(audit.caller(), audit.Action.POSITION_RESET, job, f"On `{branch}`")


def cost_of_reset(job: Job, branch: str) -> str:
    """What the next run would then drop or double, of what the position has fed and what the job now feeds."""
    last, costs = last_success(job, branch), []
    for version in filter(None, [last.version if last else None, job.head(branch)]):
        datasets = {port.reference: port.dataset for port in version.ports.select_related("dataset")}
        for sink in wiring_of(version.workflow).flows.sinks:
            dataset = None if sink.is_outside else datasets.get(sink.place.subject[0])
            head = dataset and newest(dataset, branch)
            if sink.effect == "append" and sink.is_outside and branch == MAIN:
                costs.append(DOUBLES.format(sink.label))
            elif sink.effect == "append" and head and head.branch == branch and head.row_count:
                costs.append(DROPS.format(sink.label))
    return " ".join(dict.fromkeys(costs))


def loss_ahead(run: Run, wiring: Wiring) -> str:
    """What the run would drop or double, as far as that is known before it reads anything."""
    try:
        return "" if run.is_development or wiring.faults else Resumption(run, wiring.flows).losses
    except Invalid:  # the run itself will tell, such as that a connection has no development settings
        return ""
