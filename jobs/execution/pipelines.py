"""Running a pipeline: on Sail where that is proven, and else on Apache Spark."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from jobs.definitions.pipeline_checks import lay_out_files
from jobs.definitions.text_columns import text_columns
from jobs.execution.sandbox import Product, Sandbox
from jobs.execution.spark import Spark
from jobs.execution.supplies import PinnedInput, Provisions
from jobs.runs.outcome import Checked, Load
from jobs.runtime.run import describe
from jobsite.core import handover
from jobsite.core.database import persevere
from jobsite.core.faults import Conflict, Fault, Invalid
from jobsite.core.launcher import Exit, Launch
from transformations.checks import Finding, Status
from transformations.datasets import outside
from transformations.datasets.check_results import Source, examination_of
from transformations.engines import EngineSettings
from transformations.pipelines import protocol
from transformations.pipelines.choice import OUT_OF_MEMORY, reason_for_spark
from transformations.pipelines.graph import ERRORS
from transformations.pipelines.protocol import CHOSEN, PRELOAD, DatasetSupply, RunReport, Supplies

_COUNTED = ("rows_read", "rows_written", "rows_rejected")


def run_pipeline(sandbox: Sandbox, spark: Spark) -> Product:
    workflow = sandbox.version.workflow
    sandbox.provide_libraries()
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
    unshown = {"stages": {"__all__": {"table"}}}
    shown = report.model_dump(mode="json", include={"stages", "previews", "error"}, exclude=unshown, exclude_none=True)
    if error and (sandbox.workspace.scratch / handover.SKIP).exists():
        return Product({}, {}, is_skipped=True)
    rows = {key: sum(getattr(each, key) or 0 for each in report.stages.values()) for key in _COUNTED}
    product = Product(sandbox.output_folders, report.positions, shown, error, rows)
    _note_tables(sandbox, report, product)
    if not (error or sandbox.run.is_development or sandbox.run.is_child):
        product.checked += _diverted(sandbox, report)
    return product


def _note_tables(sandbox: Sandbox, report: RunReport, product: Product) -> None:
    """A sink checks its table before it commits."""
    for port in sandbox.tables:
        stages = [report.stages[name] for name in port.stages if name in report.stages]
        if looks := [stage.table for stage in stages if stage.table]:
            product.checked.append(Checked(port.dataset, Source.DATASET, looks[-1].findings, bool(looks[-1].findings)))
        if written := [stage for stage in stages if stage.table and stage.rows_written is not None]:
            persevere(partial(outside.note_columns, port.dataset, looks[-1].columns))
            product.checked_loads.append(Load(port.dataset, sum(stage.rows_written or 0 for stage in written)))


def _diverted(sandbox: Sandbox, report: RunReport) -> Iterator[Checked]:
    """The rows that Expect stages have set aside count as a check of the outputs that lack them."""
    stages = {stage.name: stage for stage in sandbox.version.workflow.stages}
    sinks = {write.stage: sandbox.supplies.outputs[write.name] for write in sandbox.wiring.writes}
    sinks |= {
        name: port.dataset
        for port in sandbox.tables
        if port.is_output and sandbox.run.is_production
        for name in port.stages
    }
    holders = {stages[name].inputs[0]: dataset for name, dataset in sinks.items() if name and stages[name].inputs}
    for sink, dataset in sinks.items():
        above, findings = [sink or ""], []
        for name in above:
            above += [each for each in stages[name].inputs if each in stages and each not in above]
            if stages[name].type == "expect" and name in report.stages:
                count, holder = report.stages[name].rows_rejected or 0, holders.get(f"{name}{ERRORS}")
                message = "They were set aside" + (f", in `{holder.name}`." if holder else ".") if count else ""
                status: Status = "warned" if count else "passed"
                findings.append(Finding(name=name, status=status, failing_count=count, message=message))
        yield Checked(dataset, Source.EXPECT, findings)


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
        examinations={
            stage: persevere(partial(examination_of, port.dataset, is_confirmed=run.confirmed))
            for port in sandbox.tables
            if port.is_output and port.dataset.is_checked
            for stage in port.stages
        },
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
        continued=gathered.resumption.continued if gathered.resumption else [],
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
