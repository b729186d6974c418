"""Running a pipeline: on Sail where that is proven, and else on Apache Spark."""

from dataclasses import replace

from jobs.definitions.pipeline_checks import lay_out_files
from jobs.definitions.text_columns import text_columns
from jobs.execution.sandbox import Product, Sandbox
from jobs.execution.spark import Spark
from jobs.execution.supplies import PinnedInput, Provisions
from jobs.runtime.run import describe
from jobsite.core import handover
from jobsite.core.database import persevere
from jobsite.core.faults import Conflict, Fault, Invalid
from jobsite.core.launcher import Exit, Launch
from transformations.engines import EngineSettings
from transformations.pipelines import protocol
from transformations.pipelines.choice import OUT_OF_MEMORY, reason_for_spark
from transformations.pipelines.protocol import CHOSEN, PRELOAD, DatasetSupply, RunReport, Supplies

_COUNTED = ("rows_read", "rows_written", "rows_rejected")


def run_pipeline(sandbox: Sandbox, spark: Spark) -> Product:
    workflow = sandbox.version.workflow
    if reason := CHOSEN if workflow.engine == "spark" else reason_for_spark(workflow.stages):
        spark.provide(reason)
    else:
        sandbox.note_engine("sail", protocol.ALL_PROVEN)
    report, stuck = _run(sandbox, spark), list[str]()
    while report.start_over and report.start_over not in stuck and len(stuck) < len(workflow.stages):
        stuck.append(report.start_over)
        sandbox.prepare(afresh="\n".join(" ".join(reason.splitlines()) for reason in stuck))
        report = _run(sandbox, spark)
    if report.start_over:
        raise Invalid(report.start_over)
    error = report.error
    if report.needs_spark and not error:
        error = Fault(f"The run could not move to Apache Spark, as it had begun to append: {report.needs_spark}.")
    shown = report.model_dump(mode="json", include={"stages", "previews", "error"}, exclude_none=True)
    if error and (sandbox.workspace.scratch / handover.SKIP).exists():
        return Product({}, {}, is_skipped=True)
    rows = {key: sum(getattr(each, key) or 0 for each in report.stages.values()) for key in _COUNTED}
    return Product(sandbox.output_folders, report.positions, shown, error, rows)


def _run(sandbox: Sandbox, spark: Spark) -> RunReport:
    if spark.is_provided:
        return _report_of(spark.launch(_launch(sandbox, spark.engine)))
    assert sandbox.engine is not None
    ended = sandbox.launch(_launch(sandbox, sandbox.engine))
    if sandbox.workspace.has_appended:
        return _report_of(ended)
    if ended.ok and ended.result is not None:
        report = _report_of(ended)
    else:
        how = f"killed by signal {ended.signal}" if ended.signal else f"exit code {ended.code}"
        report = RunReport(needs_spark=OUT_OF_MEMORY if ended.out_of_memory else f"Sail crashed ({how})")
    if not report.needs_spark:
        return report
    sandbox.say(f"Moving to Apache Spark: {report.needs_spark}.")
    sandbox.begin_again()
    try:
        spark.provide(report.needs_spark)
    except Conflict as no_java:
        raise Conflict(f"{no_java} Sail's own error: {report.error}" if report.error else str(no_java)) from None
    return _run(sandbox, spark)


def _launch(sandbox: Sandbox, engine: EngineSettings) -> Launch:
    run, workspace, gathered = sandbox.run, sandbox.workspace, sandbox.supplies
    workspace.code.mkdir(exist_ok=True)
    workspace.files_written.mkdir(parents=True, exist_ok=True)
    supplies = Supplies(
        datasets={name: _supply(pin) for name, pin in gathered.inputs.items()},
        partitions={stage: _supply(pin) for stage, pin in gathered.partitions.items()},
        files=persevere(lambda: lay_out_files(run.project, sandbox.wiring.files_read, workspace)),
        logstores=gathered.logstores,
        connections=gathered.connections,
        secrets=gathered.secrets,
        positions=gathered.stage_positions,
        replaced_positions=gathered.replaced_positions,
        text_columns=text_columns(sandbox.version.shown_types),
    )
    request = protocol.RunRequest(
        stages=sandbox.version.workflow.stages,
        params=run.params,
        logical_time=run.logical_time,
        timezone=run.zone,
        period=run.period.key,
        start_before=run.start_before() if sandbox.wiring.mentions_period else None,
        given=sandbox.values.given,
        supplies=supplies,
        shown_types=sandbox.version.shown_types,
        catch_up=_catch_up(gathered),
        newcomers=gathered.resumption.newcomers if gathered.resumption else [],
        outputs=sandbox.output_folders,
        files_output=workspace.files_written,
        scratch=workspace.scratch,
        engine=engine,
        development=run.is_development,
        outside_sinks=run.is_production,
        append_marker=workspace.append_marker,
    )
    payload = request.model_dump(mode="json")
    return replace(sandbox.base_launch, cwd=workspace.code, entry=protocol.RUN, payload=payload, preload=PRELOAD)


def _supply(pin: PinnedInput) -> DatasetSupply:
    return DatasetSupply(folder=pin.folder, columns=pin.view.transaction and pin.view.transaction.schema)


def _catch_up(gathered: Provisions) -> protocol.CatchUp | None:
    if not (gathered.resumption and gathered.resumption.read_twice):
        return None
    datasets = {name: _supply(pin) for name, pin in gathered.whole_inputs.items()}
    sinks = [*gathered.resumption.beginning]
    return protocol.CatchUp(sinks=sinks, datasets=datasets, logstores=gathered.whole_logstores)


def _report_of(ended: Exit) -> RunReport:
    if not ended.ok or ended.result is None:
        raise Invalid(describe(ended))
    return RunReport.model_validate(ended.result)
