"""Making a successful attempt's outputs visible, all or none."""

from contextlib import nullcontext
from copy import copy
from typing import Any

from django.db import transaction
from django.utils.text import Truncator

from jobs.runs import gate, states
from jobs.runs.models import Attempt, DatasetAccess, Export, Position, Run, RunResult, StrayAppend
from jobs.runs.outcome import MIXED, Basis, Checked, Load, Outcome, Output
from jobs.runs.parts import Parts
from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.policies import report_on_run
from jobsite.core.events.delivery import caused_by
from jobsite.core.faults import Conflict
from jobsite.core.periods import Period
from transformations.checks import in_words
from transformations.datasets import check_results
from transformations.datasets.commits import Moved, commit_load, commit_output, hold_output
from transformations.datasets.holdings import note_nothing_written
from transformations.datasets.models import BY_PERIOD, Dataset, Holding, WriteMode
from transformations.datasets.snapshots import newest
from transformations.files.store import commit_files


class Objected(Exception):
    def __init__(self, objection: gate.Objection) -> None:
        self.objection = objection


def publish(attempt: Attempt, outcome: Outcome, parts: Parts) -> None:
    """Raises Objected, having published nothing, if what has happened since the run began is in its way."""
    run = attempt.run
    if run.is_child:
        _hold(run, outcome)
        return
    _publish(attempt, outcome, parts)
    if outcome.result is not None:
        RunResult.objects.create(run=run, value=outcome.result)


@transaction.atomic
def _hold(child: Run, outcome: Outcome) -> None:
    """For its parent to publish."""
    for output in outcome.outputs:
        if output.staged:
            hold_output(output.staged, child.pk, output.partition_key if output.mode == WriteMode.PARTITION else "")
    if outcome.result is not None or outcome.state:
        RunResult.objects.create(run=child, value=outcome.result, state_change=outcome.state)


def _publish(attempt: Attempt, outcome: Outcome, parts: Parts) -> None:
    run = attempt.run
    exports = run.is_production and bool(parts.version.workflow_json["stages"] and parts.wiring.outside_sinks)
    if not (outcome.outputs or outcome.files or outcome.position or outcome.state or exports):
        return
    outputs = sorted(outcome.outputs, key=lambda output: output.dataset.pk)
    with transaction.atomic(), caused_by(run.pk):
        for dataset in dict.fromkeys(output.dataset for output in outputs):
            if not dataset.lock():
                raise Conflict(f"The dataset `{dataset.name}` was deleted while the job ran.")
        if any(output.basis != basis_of(output.dataset, run.branch) for output in outputs if output.basis):
            raise Moved
        # Project files have not been written yet, unlike all else outside the datasets.
        outside = bool(outcome.files) and not outcome.appended_outside
        for asked in [run, *(_with_params(run, output.params) for output in outputs if output.params)]:
            if found := gate.objection(asked, parts, rivals=False, outside=outside):
                raise Objected(found)
        states.refuse_loss(run)
        record = _record_of(run, outcome, parts)
        for output in outputs:
            # Its position guards an incremental append, so a record for each day is enough.
            by_day = parts.version.incremental and output.mode in BY_PERIOD
            day = Holding.fields_for(Period(run.period.day), run.logical_time) if by_day else {}
            own = {"made_from": record["made_from"] | {"params": output.params}} if output.params else {}
            _commit(attempt, output, Holding(**record | day | own)).save()
        if exports:
            _note_export(run, parts, record)
        if outcome.files:
            commit_files(run.project, outcome.files)
        if outcome.position:
            Position.objects.update_or_create(job=run.job, branch=run.branch, defaults=outcome.position)
        if outcome.state:
            states.commit(run, outcome.state)
        elif run.confirmed and run.job.keeps_state:
            states.accept_rollbacks(run)


def basis_of(dataset: Dataset, branch: str) -> Basis:
    head = newest(dataset, branch)
    return Basis(
        head.pk if head else None, Dataset.objects.filter(pk=dataset.pk).values_list("checks", flat=True).first() or []
    )


def lock_datasets(outcome: Outcome) -> None:
    """All in one order, if there are others than the outputs. Those that are gone are left out of the outcome."""
    if outcome.loads or outcome.checked:
        parts: list[Output | Load | Checked] = [*outcome.outputs, *outcome.loads, *outcome.checked]
        used = {each.dataset for each in parts}
        gone = {dataset for dataset in sorted(used, key=lambda each: each.pk) if not dataset.lock()}
        outcome.loads = [each for each in outcome.loads if each.dataset not in gone]
        outcome.checked = [each for each in outcome.checked if each.dataset not in gone]


def note_tables_and_checks(attempt: Attempt, outcome: Outcome, *, succeeded: bool) -> None:
    run = attempt.run
    with caused_by(run.pk) if outcome.loads else nullcontext():
        for dataset, rows in outcome.loads:
            change = commit_load(dataset, rows, attempt.started_at)
            DatasetAccess.objects.create(run=run, dataset=dataset, is_output=True, transaction=change, rows=rows)
    warnings = []
    for dataset, source, findings, is_all in outcome.checked:
        check_results.record(dataset, run.branch, source, findings, run.pk)
        if run.is_production and is_all:
            check_results.keep_only(dataset, source, [each.name for each in findings])
        if run.is_production and (succeeded or dataset.is_outside):
            check_results.plan_next_look(dataset, findings)
        if warned := [each for each in findings if each.status == "warned"]:
            warnings.append(f"`{dataset.table or dataset.reference_from(run.project_id)}`: {in_words(warned)}.")
    if warnings and succeeded and run.is_production:
        news = "published data that fails checks"
        report_on_run(run.job, Event.CHECK, news, "\n".join(warnings), run.get_absolute_url(), run.pk)


def _with_params(run: Run, params: dict[str, Any]) -> Run:
    alike = copy(run)
    alike.params = params
    return alike


def _note_export(run: Run, parts: Parts, record: dict[str, Any]) -> None:
    version = parts.version
    if run.confirmed or not parts.wiring.appends_outside:
        StrayAppend.objects.filter(pk__in=[each.pk for each in gate.strays_repeated_by(run, parts)]).delete()
    if version.incremental or not (version.by_period or parts.wiring.appends_outside):
        # Only the last can stand in another run's way.
        Export.objects.filter(job=run.job, made_from__logic=version.logic).delete()
    Export.objects.update_or_create(
        job=run.job, ends_by=run.period.ends_by, period_text=str(run.period), defaults=record
    )


def _record_of(run: Run, outcome: Outcome, parts: Parts) -> dict[str, Any]:
    made_from = {
        "logic": MIXED if MIXED in outcome.report else parts.version.logic,
        "commit": outcome.git_commit,
        "params": run.params,
        "zone": run.zone,
        "for_now": run.is_for_now and not parts.wiring.mentions_period,
        # Which of a table's rows a load has changed is not known, so it would make every period stale.
        "reads": [read.source for read in outcome.reads if not read.dataset.is_outside],
    }
    return Holding.fields_for(run.period, run.logical_time) | {"run_id": run.pk, "made_from": made_from}


def reads_of(run: Run, outcome: Outcome) -> list[DatasetAccess]:
    present = set(
        Dataset.objects.filter(pk__in=[read.dataset_id for read in outcome.reads]).values_list("pk", flat=True)
    )
    for read in outcome.reads:
        read.pk, read.run = None, run
    return [read for read in outcome.reads if read.dataset_id in present]


def _commit(attempt: Attempt, output: Output, made: Holding) -> DatasetAccess:
    access = DatasetAccess(run=attempt.run, dataset=output.dataset, is_output=True)
    branch, mode, key = attempt.run.branch, output.mode, output.partition_key
    if output.staged is None:
        access.note = f"Nothing {'new ' * bool(output.merge)}was written, so the dataset is unchanged."
        if key or mode != WriteMode.PARTITION:
            note_nothing_written(output.dataset, branch, mode, key, made)
        return access
    if mode == WriteMode.APPEND and output.starts_over and newest(output.dataset, branch):
        mode, access.note = WriteMode.SNAPSHOT, "Its input started over, so this replaces what was appended before."
    access.transaction = commit_output(
        output.staged, branch=branch, mode=mode, partition_key=key, started_at=attempt.started_at, made=made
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
