"""Spark jobs: a graph of stages."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from jobs.definitions.documents import PRESETS
from jobs.execution.workspace import Workspace
from jobs.runtime.run import describe
from jobs.types.base import Handler, LogstoreRead, Mention, Read, Wiring, Write
from jobsite.core.access.models import Project
from jobsite.core.database import persevere
from jobsite.core.faults import Fault, Invalid
from jobsite.core.launcher import Launch
from jobsite.core.workers.confinement import require_confinement_here
from jobsite.core.workers.launching import launcher
from transformations.connections.folders import folders_of
from transformations.datasets.reading import newest
from transformations.engines import PRELOAD
from transformations.files import store
from transformations.pipelines import protocol
from transformations.pipelines.needs import Need, Values, needs
from transformations.pipelines.protocol import DatasetSupply, FileSupply, RunReport, Supplies, Validation

if TYPE_CHECKING:
    from jobs.definitions.bindings import Bindings
    from jobs.execution.execution import Execution

VALIDATION_SECONDS = 60
VALIDATION_MEMORY_MB = PRESETS["medium"]["driver"]["memory_mb"]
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
    def wiring(self, values: Values | None = None) -> Wiring:
        needed = needs(self.workflow.stages, values)
        return Wiring(
            reads=[Read(**_place(need), incremental=need.incremental) for need in needed.reads],
            writes=[Write(**_place(need), mode=need.mode, partition=need.partition) for need in needed.writes],
            logstores=[LogstoreRead(**_place(need), config=need.config) for need in needed.logstores],
            secrets=_mentions(needed.secrets),
            connections=_mentions(needed.connections),
            files_read=_mentions(needed.files + needed.postponed_reads),
            files_written=_mentions(needed.files_written + needed.postponed_writes),
            positioned_stages=needed.positioned,
            outside_sinks=needed.outside_sinks,
            appends_outside=needed.appends_outside,
            overwrites_outside=needed.overwrites_outside,
            pure=not needed.reads_outside,
            uses_logical_time=needed.uses_logical_time,
            faults=needed.faults,
        )

    def check(self, bindings: "Bindings") -> list[Fault]:
        faults = self.foreign_keys(*_CODE_KEYS)
        if not self.workflow.stages:
            return [*faults, Fault("The pipeline has no stages.", "stages", hint="Start with a source.")]
        return faults + self.validate(bindings).errors

    def validate(self, bindings: "Bindings") -> Validation:
        """Call every stage's `configure_pipeline`, in a confined process. It changes nothing."""
        require_confinement_here(bindings.user)
        heads = {
            name: None if name in bindings.changing_inputs else newest(dataset, bindings.branch)
            for name, dataset in bindings.inputs.items()
        }
        with Workspace.named(uuid.uuid4().hex) as workspace:
            patterns = self.wiring(Values(self.workflow.params)).files_read
            supplies = Supplies(
                datasets={name: DatasetSupply(columns=head and head.schema) for name, head in heads.items()},
                files=_lay_out_files(bindings.project, patterns, workspace),
                connections={name: row.settings_for(production=True) for name, row in bindings.connections.items()},
            )
            request = protocol.ValidateRequest(
                stages=self.workflow.stages,
                params=self.workflow.params,
                supplies=supplies,
                files_may_follow=bindings.files_may_follow,
                scratch=workspace.scratch,
            )
            launch = Launch(
                cwd=workspace.scratch,
                entry=protocol.VALIDATE,
                payload=request.model_dump(mode="json"),
                preload=PRELOAD,
                read=[workspace.inputs, *_folders_here(supplies)],
                write=[workspace.scratch],
                masks=[value for row in bindings.connections.values() for value in row.secret_values(production=True)],
                memory_mb=VALIDATION_MEMORY_MB,
            )
            validation = _validation_from(launch)
        # Only the platform knows which names are close to a missing one.
        places = {(fault.stage, fault.field) for fault in bindings.missing}
        others = [fault for fault in validation.errors if (fault.stage, fault.field) not in places]
        validation.errors = bindings.missing + bindings.wiring.lost_increments + others
        return validation

    def execute(self, execution: "Execution") -> None:
        report = self._run(execution)
        if report.start_over:
            execution.prepare(afresh=report.start_over)
            report = self._run(execution)
        if report.start_over:
            raise Invalid(report.start_over)
        execution.outcome.report = report.model_dump(
            mode="json", include={"stages", "previews", "error"}, exclude_none=True
        )
        if report.error:
            raise Invalid.of([report.error])
        execution.supplies.stage_positions = report.positions

    def _run(self, execution: "Execution") -> RunReport:
        run, workspace, gathered, engine = execution.run, execution.workspace, execution.supplies, execution.engine
        assert engine is not None
        workspace.files_written.mkdir(parents=True, exist_ok=True)
        supplies = Supplies(
            datasets={
                name: DatasetSupply(folder=pin.folder, columns=pin.view.transaction and pin.view.transaction.schema)
                for name, pin in gathered.inputs.items()
            },
            files=persevere(lambda: _lay_out_files(run.project, execution.wiring.files_read, workspace)),
            logstores=gathered.logstores,
            connections=gathered.connections,
            secrets=gathered.secrets,
            positions=gathered.stage_positions,
            replaced_positions=gathered.replaced_positions,
        )
        request = protocol.RunRequest(
            stages=self.workflow.stages,
            params=run.params,
            logical_time=run.logical_time,
            timezone=run.zone,
            supplies=supplies,
            outputs=execution.output_folders,
            files_output=workspace.files_written,
            scratch=workspace.scratch,
            engine=engine,
            development=run.is_development,
            outside_sinks=run.is_production,
            append_marker=workspace.append_marker,
        )
        payload = request.model_dump(mode="json")
        ended = execution.launch(replace(execution.base_launch, entry=protocol.RUN, payload=payload, preload=PRELOAD))
        if not ended.ok or ended.result is None:
            raise Invalid(describe(ended))
        return RunReport.model_validate(ended.result)


def _validation_from(launch: Launch) -> Validation:
    try:
        ended = launcher().call(launch, VALIDATION_SECONDS)
        if ended.ok:
            return Validation.model_validate(ended.result)
        cause = f"{ended.describe()}. {ended.tail.strip().rpartition(chr(10))[2]}"
    except TimeoutError:
        cause = f"It took more than {VALIDATION_SECONDS} s."
    except ValidationError:
        cause = "Its process ended without an answer."
    return Validation(errors=[Fault(f"The pipeline could not be checked. {cause}", "stages")])


def _folders_here(supplies: Supplies) -> Iterator[Path]:
    """One that is not on this machine is left out, and its stages' checks wait for a run."""
    for connection in supplies.connections.values():
        with suppress(Invalid):
            yield from folders_of([connection])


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
