"""Making a successful attempt's outputs visible, all or none."""

from django.db import transaction
from django.utils.text import Truncator

from jobs.runs.models import Attempt, DatasetAccess, Position, Run
from jobs.runs.outcome import Outcome, Output
from jobsite.core.events.emitting import caused_by
from jobsite.core.faults import Conflict
from transformations.datasets.models import Dataset, Mode
from transformations.datasets.reading import newest
from transformations.datasets.writing import commit_output
from transformations.files.store import commit_files


def publish(attempt: Attempt, outcome: Outcome) -> None:
    if not (outcome.outputs or outcome.files or outcome.position):
        return
    run = attempt.run
    with transaction.atomic(), caused_by(run.pk):
        present = _still_there([output.dataset.pk for output in outcome.outputs])
        for output in sorted(outcome.outputs, key=lambda output: output.dataset.pk):
            if output.dataset.pk not in present:
                raise Conflict(f"The dataset `{output.dataset.name}` was deleted while the job ran.")
            _commit(attempt, output).save()
        if outcome.files:
            commit_files(run.project, outcome.files)
        if outcome.position:
            Position.objects.update_or_create(job=run.job, branch=run.branch, defaults=outcome.position)


def reads_of(run: Run, outcome: Outcome) -> list[DatasetAccess]:
    present = _still_there([read.dataset_id for read in outcome.reads])
    for read in outcome.reads:
        read.pk, read.run = None, run
    return [read for read in outcome.reads if read.dataset_id in present]


def _still_there(dataset_ids: list[int]) -> set[int]:
    return set(Dataset.objects.filter(pk__in=dataset_ids).values_list("pk", flat=True) if dataset_ids else ())


def _commit(attempt: Attempt, output: Output) -> DatasetAccess:
    access = DatasetAccess(run=attempt.run, dataset=output.dataset, is_output=True)
    if output.staged is None:
        access.note = "Nothing was written, so the dataset is unchanged."
        return access
    branch, mode = attempt.run.branch, output.mode
    if mode == Mode.APPEND and output.starts_over and newest(output.dataset, branch):
        mode, access.note = Mode.SNAPSHOT, "Its input started over, so this replaces what was appended before."
    access.transaction = commit_output(
        output.staged, branch=branch, mode=mode, partition_key=output.partition_key, started_at=attempt.started_at
    )
    if access.transaction is None:
        access.note = "Not published: a run that started later had already written it."
    else:
        access.rows = access.transaction.rows_written
        access.note = f"{access.note} {_left_out(output.staged.ignored)}".strip()
    return access


def _left_out(names: tuple[str, ...]) -> str:
    if not names:
        return ""
    others = f" and {len(names) - 1:,} more" if names[1:] else ""
    return f"Only Parquet files are published, so not {Truncator(names[0]).chars(60)}{others}."
