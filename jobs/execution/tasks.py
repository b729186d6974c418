"""The life of an attempt, from its claim to its commit. Nothing that it does is visible until `finish`."""

import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from django.db import transaction

from jobs.execution import handbacks
from jobs.execution.code_jobs import run_code_job
from jobs.execution.dbt import run_dbt
from jobs.execution.pipelines import run_pipeline
from jobs.execution.preparation import Preparation, check_loads, refuse_if_failed
from jobs.execution.sandbox import Product, Sandbox
from jobs.execution.spark import Spark
from jobs.execution.watch import Stopped, Watch
from jobs.runs import artifacts, children, gate, states
from jobs.runs.claims import claim
from jobs.runs.commit import finish
from jobs.runs.models import Attempt, Status
from jobs.runs.new_runs import never_fits
from jobs.runs.outcome import Outcome, Output
from jobs.runs.parts import Parts
from jobsite.core import disk
from jobsite.core.database import persevere
from jobsite.core.faults import Conflict, Invalid, Refusal
from jobsite.core.launcher import LaunchError
from jobsite.core.log_lines import about
from jobsite.core.workers.site_launcher import require_confinement
from jobsite.core.workers.slot import Slot
from transformations.datasets.commits import Moved, discard_output, stage_output
from transformations.files.store import discard_files, stage_folder
from transformations.pipelines.protocol import CONFIRM

logger = logging.getLogger(__name__)


def execute_run(run_id: int) -> None:
    slot = Slot.current
    try:
        attempt = persevere(partial(_claim, run_id, uuid.uuid4(), slot))
    except Exception:
        # Or the run would stay queued for ever.
        slot.leave_task_in_queue()
        raise
    if attempt is None:
        return
    with about(run=run_id, attempt=attempt.number, job=attempt.run.job.name):
        logger.info("Run %s began attempt %s.", run_id, attempt.number)
        _execute(attempt, slot)


@transaction.atomic
def _claim(run_id: int, token: uuid.UUID, slot: Slot) -> Attempt | None:
    slot.remove_task_from_queue()
    return claim(run_id, token, slot.worker, slot.channel)


def _execute(attempt: Attempt, slot: Slot) -> None:
    with Watch(attempt, slot, attempt.run.job.settings.timeout_seconds) as watch:
        sandbox = Sandbox(attempt, watch)
        spark = Spark(sandbox)
        with sandbox.progress:
            outcome = perform(sandbox, spark, watch)
            # Not sooner, or it would slow this run; nor later, or the runs that it triggers would compete with it.
            if not slot.stop:
                spark.leave_spare()
            hand_in(sandbox, watch, outcome)
    sandbox.workspace.remove()
    # What children have made is their parent's to publish, or else is swept.
    is_held = attempt.run.gathers or (attempt.run.is_child and outcome.status == Status.SUCCEEDED)
    for staged in [*outcome.merged, *(each.staged for each in outcome.staged if each.staged and not is_held)]:
        persevere(partial(discard_output, staged))
    if outcome.files:
        persevere(partial(discard_files, outcome.files))


def perform(sandbox: Sandbox, spark: Spark, watch: Watch) -> Outcome:
    outcome = Outcome(may_retry=False)
    with _ending(sandbox, outcome):
        _check_worker(sandbox)
        outcome.may_retry = True
        sandbox.workspace.create()
        sandbox.attempt.log_path.parent.mkdir(parents=True, exist_ok=True)
        if sandbox.run.gathers:
            _gather_children(sandbox, outcome)
        else:
            _run_job(sandbox, spark, watch, outcome)
        Preparation(sandbox, _go_on(sandbox, watch), outcome).prepare()
    spark.let_go()
    if ended := watch.last_exit:
        outcome.log_tail, outcome.peak_memory_mb = ended.tail, ended.peak_memory_mb
        _keep_artifacts(sandbox, outcome)
    if not sandbox.run.gathers:
        outcome.reads, outcome.git_commit = sandbox.supplies.reads(), sandbox.git_commit
    outcome.process_started_at, outcome.appended_outside = sandbox.process_started_at, sandbox.workspace.has_appended
    sandbox.room.settle(outcome)
    return outcome


def _run_job(sandbox: Sandbox, spark: Spark, watch: Watch, outcome: Outcome) -> None:
    _ask_gate(sandbox)
    sandbox.prepare()
    workflow = sandbox.version.workflow
    if workflow.type == "spark":
        # Code tells of its own progress.
        with sandbox.progress.step("Running the pipeline"):
            product = run_pipeline(sandbox, spark)
    else:
        product = (run_dbt if workflow.dbt else run_code_job)(sandbox, spark)
    outcome.report = product.report
    check_loads(sandbox, product, outcome)
    if product.error:
        raise Invalid.of([product.error])
    refuse_if_failed(outcome.checked, "after the job had written to the database")
    if product.is_skipped:
        outcome.chose_skip = True
        raise Stopped(Status.SKIPPED, _why_skipped(sandbox, watch))
    _take_back(product, sandbox, outcome)
    if not sandbox.run.is_development:
        _stage(product, sandbox, watch, outcome)


def _gather_children(sandbox: Sandbox, outcome: Outcome) -> None:
    with sandbox.progress.step("Gathering what the children have made"):
        vars(outcome).update(vars(persevere(partial(children.gather, sandbox.run))))
    outcome.staged = outcome.outputs
    check_loads(sandbox, Product({}, {}, loads=sandbox.declared_loads), outcome)
    refuse_if_failed(outcome.checked, "after the children had written to the database")


def _keep_artifacts(sandbox: Sandbox, outcome: Outcome) -> None:
    with sandbox.progress.step("Keeping the run's files"):
        kept, problem = artifacts.keep(sandbox.attempt, sandbox.workspace.artifacts, sandbox.supplies.masks)
    outcome.report |= {"artifacts": kept} if kept else {}
    if problem:
        sandbox.say(problem)


def hand_in(sandbox: Sandbox, watch: Watch, outcome: Outcome) -> None:
    while True:
        with suppress(Moved), sandbox.progress.step("Saving the outcome", is_last=True):
            return _commit(sandbox.attempt, outcome)
        with _ending(sandbox, outcome):
            Preparation(sandbox, _go_on(sandbox, watch), outcome).prepare()


def _go_on(sandbox: Sandbox, watch: Watch) -> Callable[[], None]:
    """Once all is appended outside, a stop would only have it appended again."""
    return (lambda: None) if sandbox.workspace.has_appended else watch.raise_if_stopped


@contextmanager
def _ending(sandbox: Sandbox, outcome: Outcome) -> Iterator[None]:
    """Whatever is raised inside becomes the outcome."""
    try:
        yield
    except Stopped as stopped:
        outcome.status, outcome.error = stopped.status, stopped.error
    except (Refusal, LaunchError) as failure:
        outcome.fail(str(failure))
    except OSError as error:
        unusable = f"The run's files could not be read or written: {error.strerror or error}."
        outcome.fail(str(disk.refusal_for(error) or unusable))
    except Exception as error:
        logger.exception("Run %s failed inside Jobsite.", sandbox.run.pk)
        outcome.fail(f"Jobsite itself failed ({type(error).__name__}). The worker's log has the details.")


def _check_worker(sandbox: Sandbox) -> None:
    run, worker = sandbox.run, sandbox.attempt.worker
    assert run.pool is not None and worker is not None
    if run.memory_mb > worker.memory_mb:
        raise Conflict(never_fits(run) or "The job asks for more memory than its worker has.")
    if not worker.confined or (sandbox.engine and sandbox.engine.on_cluster):
        require_confinement(sandbox.version.runs_as, run.pool)


def _ask_gate(sandbox: Sandbox) -> None:
    """A tick has not asked yet, and the commit is too late for what is written outside."""
    wiring = sandbox.wiring
    if sandbox.state.value and not sandbox.run.is_child:
        persevere(partial(states.refuse_loss, sandbox.run))
    if not (wiring.appends or wiring.overwrites_outside):
        return
    if found := persevere(lambda: gate.objection(sandbox.run, rivals=wiring.appends_outside)):
        raise Stopped(Status.SKIPPED, found.reason)
    if doubles := wiring.appends_outside and persevere(lambda: gate.doubles_ahead(sandbox.run, Parts(sandbox.version))):
        raise Conflict(doubles, hint=CONFIRM)


def _why_skipped(sandbox: Sandbox, watch: Watch) -> str:
    """A script gives its reason by printing it last."""
    is_script = sandbox.version.workflow.type == "script"
    last_line = watch.last_exit.tail.strip().rpartition("\n")[2][:2000] if is_script and watch.last_exit else ""
    return handbacks.skip_reason(sandbox.workspace.scratch, sandbox.masker) or last_line or "The job skipped itself."


def _take_back(product: Product, sandbox: Sandbox, outcome: Outcome) -> None:
    folder, masker = sandbox.workspace.scratch, sandbox.masker
    left = handbacks.result_in(folder, masker)
    outcome.result = product.result if left is None else left
    if not sandbox.run.is_development:
        outcome.state = handbacks.change_in(folder, sandbox.state, masker)


def _stage(product: Product, sandbox: Sandbox, watch: Watch, outcome: Outcome) -> None:
    """Check what the job has made, and move it into the data folder. What is staged is noted at once, to be removed."""
    run, wiring, supplies = sandbox.run, sandbox.wiring, sandbox.supplies
    if wiring.writes or wiring.files_written:
        disk.require_room()
    go_on = _go_on(sandbox, watch)
    for write in wiring.writes:
        dataset = supplies.outputs[write.name]
        with sandbox.progress.step(f"Storing `{write.name}`"):
            staged = stage_output(dataset, product.output_folders[write.name], go_on, sandbox.progress.reach)
        key = write.partition or run.logical_date.isoformat()
        starts_over = supplies.replaces(write) or persevere(partial(states.starts_over, run, dataset))
        outcome.staged.append(Output(dataset, staged, write.mode, key, starts_over, merge=write.merge))
    if wiring.files_written and run.is_production:
        with sandbox.progress.step("Storing the project files"):
            outcome.files = stage_folder(sandbox.workspace.files_written)
    if wiring.incremental:
        outcome.position = supplies.new_position(product.positions)
    go_on()


def _commit(attempt: Attempt, outcome: Outcome) -> None:
    try:
        persevere(partial(finish, attempt, outcome))
    except Moved:
        raise
    except Exception as error:
        # Or the run would hang until its lease ran out, and then be called lost.
        logger.exception("The outcome of run %s could not be saved.", attempt.run_id)
        unsaved = f"The outcome could not be saved ({type(error).__name__}). The worker's log has the details."
        failure = Outcome(Status.FAILED, unsaved, appended_outside=outcome.appended_outside)
        persevere(partial(finish, attempt, failure))
