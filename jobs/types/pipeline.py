"""Spark jobs: a graph of stages."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jobs.execution.workspace import Workspace
from jobs.runtime.run import describe
from jobs.types.base import CHOSEN, Handler, LogstoreRead, Mention, Read, Wiring, Write
from jobs.types.pipeline_checks import Check
from jobs.types.text_columns import settled_types, text_columns
from jobsite.core.access.models import Project
from jobsite.core.database import persevere
from jobsite.core.faults import Conflict, Fault, Invalid
from jobsite.core.launcher import Exit, Launch
from jobsite.core.workers.confinement import require_confinement_here
from transformations.connections.drivers import Unreachable
from transformations.connections.models import secrets_in
from transformations.datasets.reading import newest
from transformations.engines import PRELOAD, EngineSettings
from transformations.files import store
from transformations.pipelines import protocol
from transformations.pipelines.choice import OUT_OF_MEMORY, reason_for_spark
from transformations.pipelines.needs import Need, Values, needs
from transformations.pipelines.protocol import DatasetSupply, FileSupply, RunReport, Supplies, Validation

if TYPE_CHECKING:
    from jobs.definitions.bindings import Bindings
    from jobs.execution.execution import Execution
    from jobs.execution.supplies import PinnedInput
    from jobs.execution.supplies import Supplies as Gathered

_CODE_KEYS = (
    "code",
    "git",
    "interpreter",
    "arguments",
    "requirements",
    "inputs",
    "logstores",
    "outputs",
    "secrets",
    "connections",
    "pure",
)


class PipelineHandler(Handler):
    def wire(self, values: Values | None) -> Wiring:
        needed = needs(self.workflow.stages, values)
        return Wiring(
            reads=[Read(**_place(need), incremental=need.incremental, keys=need.keys) for need in needed.reads],
            writes=[
                Write(**_place(need), mode=need.mode, partition=need.partition, key_follows_time=need.key_follows_time)
                for need in needed.writes
            ],
            logstores=[LogstoreRead(**_place(need), config=need.config) for need in needed.logstores],
            secrets=_mentions(needed.secrets),
            connections=_mentions(needed.connections),
            files_read=_mentions(needed.files + needed.postponed_reads),
            files_written=_mentions(needed.files_written + needed.postponed_writes),
            flows=needed.flows,
            outside_sinks=needed.outside_sinks,
            appends_outside=needed.appends_outside,
            overwrites_outside=needed.overwrites_outside,
            pure=not needed.reads_outside,
            uses_logical_time=needed.uses_logical_time,
            faults=needed.faults,
            risks=needed.risks,
        )

    def check(self, bindings: "Bindings") -> list[Fault]:
        faults = self.foreign_keys(*_CODE_KEYS)
        if not self.workflow.stages:
            return [*faults, Fault("The pipeline has no stages.", "stages", hint="Start with a source.")]
        validation, before = self.validate(bindings), bindings.saved.shown_types if bindings.saved else {}
        types = {source.name: validation.types_of(source.name) for source in self.sources}
        # With no file to look at, there is nothing to put in its place.
        unseen = (name for name, found in types.items() if not found and protocol.ALL_AMOUNTS in before.get(name, ()))
        self.workflow.note_types(types | {name: before[name] for name in unseen})
        return faults + validation.errors

    @property
    def sources(self) -> list[protocol.StageDocument]:
        return [stage for stage in self.workflow.stages if not stage.inputs]

    def validate(self, bindings: "Bindings") -> Validation:
        """Call every stage's `configure_pipeline`, in a confined process. It changes nothing."""
        require_confinement_here(bindings.user)
        heads = {
            name: None if name in bindings.changing_inputs else newest(dataset, bindings.branch)
            for name, dataset in bindings.inputs.items()
        }
        patterns = self.wiring(Values(self.workflow.params)).files_read
        texts = text_columns(settled_types(bindings, self.sources))
        stored = {name: row.settings for name, row in bindings.connections.items()}
        connections = dict(stored)
        for name, row in bindings.connections.items():
            with suppress(Unreachable):  # its stages' checks then wait for a run
                connections[name] = row.supply(production=True)

        def request_in(workspace: Workspace) -> protocol.ValidateRequest:
            return protocol.ValidateRequest(
                stages=self.workflow.stages,
                params=self.workflow.params,
                supplies=Supplies(
                    datasets={name: DatasetSupply(columns=head and head.schema) for name, head in heads.items()},
                    files=_lay_out_files(bindings.project, patterns, workspace),
                    connections=connections,
                    text_columns=texts,
                ),
                files_may_follow=bindings.files_may_follow,
                scratch=workspace.scratch,
            )

        masks = [value for each in connections.values() for value in secrets_in(each)]
        # What a process has been shown may still be in its memory.
        whose = [bindings.user.pk, bindings.project.pk, stored, bool(patterns)]
        validation = Check(request_in, masks, whose).make()
        if self.workflow.engine == "spark":
            validation.engine_used, validation.engine_reason = "spark", CHOSEN
        # Only the platform knows which names are close to a missing one.
        places = {(fault.stage, fault.field) for fault in bindings.missing}
        others = [fault for fault in validation.errors if (fault.stage, fault.field) not in places]
        validation.errors = [*bindings.missing, *bindings.wiring.flows.faults, *others]
        return validation

    def execute(self, execution: "Execution") -> None:
        if reason := CHOSEN if self.workflow.engine == "spark" else reason_for_spark(self.workflow.stages):
            execution.use_spark(reason)
        else:
            execution.note_engine("sail", protocol.ALL_PROVEN)
        report, stuck = self._run(execution), list[str]()
        while report.start_over and report.start_over not in stuck and len(stuck) < len(self.workflow.stages):
            stuck.append(report.start_over)
            execution.prepare(afresh="\n".join(" ".join(reason.splitlines()) for reason in stuck))
            report = self._run(execution)
        if report.start_over:
            raise Invalid(report.start_over)
        execution.outcome.report = report.model_dump(
            mode="json", include={"stages", "previews", "error"}, exclude_none=True
        )
        if report.error:
            raise Invalid.of([report.error])
        if report.needs_spark:
            raise Invalid(f"The run could not move to Apache Spark, as it had begun to append: {report.needs_spark}.")
        execution.supplies.stage_positions = report.positions

    def _run(self, execution: "Execution") -> RunReport:
        if execution.spark:
            return _report_of(execution.spark.launch(self._launch(execution, execution.spark.engine)))
        assert execution.engine is not None
        ended = execution.launch(self._launch(execution, execution.engine))
        if execution.workspace.has_appended:
            return _report_of(ended)
        if ended.ok and ended.result is not None:
            report = _report_of(ended)
        else:
            how = f"killed by signal {ended.signal}" if ended.signal else f"exit code {ended.code}"
            report = RunReport(needs_spark=OUT_OF_MEMORY if ended.out_of_memory else f"Sail crashed ({how})")
        if not report.needs_spark:
            return report
        execution.say(f"Moving to Apache Spark: {report.needs_spark}.")
        execution.begin_again()
        try:
            execution.use_spark(report.needs_spark)
        except Conflict as no_java:
            raise Conflict(f"{no_java} Sail's own error: {report.error}" if report.error else str(no_java)) from None
        return self._run(execution)

    def _launch(self, execution: "Execution", engine: EngineSettings) -> Launch:
        run, workspace, gathered = execution.run, execution.workspace, execution.supplies
        workspace.code.mkdir(exist_ok=True)
        workspace.files_written.mkdir(parents=True, exist_ok=True)
        supplies = Supplies(
            datasets={name: _supply(pin) for name, pin in gathered.inputs.items()},
            partitions={stage: _supply(pin) for stage, pin in gathered.partitions.items()},
            files=persevere(lambda: _lay_out_files(run.project, execution.wiring.files_read, workspace)),
            logstores=gathered.logstores,
            connections=gathered.connections,
            secrets=gathered.secrets,
            positions=gathered.stage_positions,
            replaced_positions=gathered.replaced_positions,
            text_columns=text_columns(execution.version.shown_types),
        )
        request = protocol.RunRequest(
            stages=self.workflow.stages,
            params=run.params,
            logical_time=run.logical_time,
            timezone=run.zone,
            period=run.period.key,
            start_before=run.start_before() if execution.wiring.mentions_period else None,
            supplies=supplies,
            shown_types=execution.version.shown_types,
            catch_up=_catch_up(gathered),
            newcomers=gathered.resumption.newcomers if gathered.resumption else [],
            outputs=execution.output_folders,
            files_output=workspace.files_written,
            scratch=workspace.scratch,
            engine=engine,
            development=run.is_development,
            outside_sinks=run.is_production,
            append_marker=workspace.append_marker,
        )
        payload = request.model_dump(mode="json")
        return replace(execution.base_launch, cwd=workspace.code, entry=protocol.RUN, payload=payload, preload=PRELOAD)


def _supply(pin: "PinnedInput") -> DatasetSupply:
    return DatasetSupply(folder=pin.folder, columns=pin.view.transaction and pin.view.transaction.schema)


def _catch_up(gathered: "Gathered") -> protocol.CatchUp | None:
    if not (gathered.resumption and gathered.resumption.read_twice):
        return None
    datasets = {name: _supply(pin) for name, pin in gathered.whole_inputs.items()}
    sinks = [*gathered.resumption.beginning]
    return protocol.CatchUp(sinks=sinks, datasets=datasets, logstores=gathered.whole_logstores)


def _report_of(ended: Exit) -> RunReport:
    if not ended.ok or ended.result is None:
        raise Invalid(describe(ended))
    return RunReport.model_validate(ended.result)


def _lay_out_files(project: Project, patterns: Iterable[Mention], workspace: Workspace) -> FileSupply:
    files = list({file.path: file for pattern in patterns for file in store.matching(project, pattern.name)}.values())
    store.lay_out(files, workspace.project_files)
    return FileSupply(
        folder=workspace.project_files,
        versions={file.path: file.version.hex for file in files},
        modified={file.path: file.updated_at.timestamp() for file in files},
    )


def _place(need: Need) -> dict[str, Any]:
    return {"name": need.name, "stage": need.stage, "field": need.field}


def _mentions(found: Iterable[Need]) -> list[Mention]:
    return [Mention(**_place(need)) for need in found]
