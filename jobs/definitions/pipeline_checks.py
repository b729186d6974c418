"""Checking a pipeline in a confined process: on Sail, and then on Apache Spark if only that can tell."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from jobs.definitions.bindings import Bindings
from jobs.definitions.documents import PRESETS, Workflow
from jobs.definitions.tables import awaited_stages
from jobs.definitions.text_columns import settled_types, text_columns
from jobs.definitions.wiring import wiring_of
from jobs.workspaces import checkers
from jobs.workspaces.folders import Workspace
from jobsite.core import java
from jobsite.core.access.models import Project
from jobsite.core.faults import Fault, Invalid
from jobsite.core.launcher import Exit, Launch, LaunchError
from jobsite.core.workers import short_work
from jobsite.core.workers.site_launcher import launcher, require_confinement_here
from transformations.connections.drivers import Unreachable
from transformations.connections.folders import folders_of
from transformations.connections.installs import Need, Provided, need_of, provide_soon
from transformations.connections.models import secrets_in
from transformations.datasets.snapshots import newest
from transformations.files import store
from transformations.pipelines import protocol
from transformations.pipelines.macros import Values
from transformations.pipelines.protocol import (
    PRELOAD,
    DatasetSupply,
    FileSupply,
    Supplies,
    ValidateRequest,
    Validation,
)
from transformations.pipelines.wiring import Mention

VALIDATION_SECONDS = 60
VALIDATION_MEMORY_MB = PRESETS["medium"]["driver"]["memory_mb"]
FETCH_SECONDS = 3600
_fetch = java.BackgroundFetch()


def pipeline_faults(workflow: Workflow, bindings: Bindings) -> list[Fault]:
    if not workflow.stages:
        return [Fault("The pipeline has no stages.", "stages", hint="Start with a source.")]
    validation, before = validate(workflow, bindings), bindings.saved.shown_types if bindings.saved else {}
    types = {source.name: validation.types_of(source.name) for source in _sources(workflow)}
    # With no file to look at, there is nothing to put in its place.
    unseen = (name for name, found in types.items() if not found and protocol.ALL_AMOUNTS in before.get(name, ()))
    workflow.note_types(types | {name: before[name] for name in unseen})
    for stage in workflow.stages:
        if stage.type == "write_dataset" and stage.inputs and stage.inputs[0] in validation.schemas:
            workflow.written_types[stage.name] = validation.types_of(stage.inputs[0])
    bindings.awaited_tables = [
        Fault(why, "stages", stage)
        for stage, why in validation.postponed.items()
        if why.startswith(protocol.TABLE_MAY_FOLLOW)
    ]
    return validation.errors


def _sources(workflow: Workflow) -> list[protocol.StageDocument]:
    return [stage for stage in workflow.stages if not stage.inputs]


def validate(workflow: Workflow, bindings: Bindings) -> Validation:
    """Call every stage's `configure_pipeline`, in a confined process. It changes nothing."""
    require_confinement_here(bindings.user)
    heads = {
        name: None if name in bindings.changing_inputs or not dataset.pk else newest(dataset, bindings.branch)
        for name, dataset in bindings.inputs.items()
    }
    patterns = wiring_of(workflow, Values(workflow.params)).files_read
    texts = text_columns(settled_types(bindings, _sources(workflow)))
    stored = {name: row.settings for name, row in bindings.connections.items()}
    connections, awaited = dict(stored), awaited_stages(workflow, bindings.connections)
    for name, row in bindings.connections.items():
        with suppress(Unreachable):  # its stages' checks then wait for a run
            connections[name] = row.supply(production=True)

    def request_in(workspace: Workspace) -> ValidateRequest:
        return ValidateRequest(
            stages=workflow.stages,
            params=workflow.params,
            supplies=Supplies(
                datasets={name: DatasetSupply(columns=head and head.schema) for name, head in heads.items()},
                files=lay_out_files(bindings.project, patterns, workspace),
                connections=connections,
                text_columns=texts,
            ),
            sources_may_follow=bindings.sources_may_follow,
            awaited_stages=awaited,
            scratch=workspace.scratch,
        )

    masks = [value for each in connections.values() for value in secrets_in(each)]
    # What a process has been shown may still be in its memory.
    whose = [bindings.user.pk, bindings.project.pk, stored, bool(patterns)]
    needs = [need_of(each, bindings.project.pk) for each in stored.values()]
    libraries = provide_soon([*needs, *map(Need, bindings.wiring.libraries.values())])
    validation = Check(request_in, masks, whose, libraries).make()
    if workflow.engine == "spark":
        validation.engine_used, validation.engine_reason = "spark", protocol.CHOSEN
    # Only the platform knows which names are close to a missing one.
    places = {(fault.stage, fault.field) for fault in bindings.missing}
    others = [fault for fault in validation.errors if (fault.stage, fault.field) not in places]
    validation.errors = [*bindings.missing, *bindings.wiring.flows.faults, *others]
    return validation


def lay_out_files(project: Project, patterns: Iterable[Mention], workspace: Workspace) -> FileSupply:
    files = list({file.path: file for pattern in patterns for file in store.matching(project, pattern.name)}.values())
    store.lay_out(files, workspace.project_files)
    return FileSupply(
        folder=workspace.project_files,
        versions={file.path: file.version.hex for file in files},
        modified={file.path: file.updated_at.timestamp() for file in files},
    )


class NoAnswer(Exception):
    """Its text is a sentence that says why."""


@dataclass(frozen=True)
class Check:
    request_in: Callable[[Workspace], ValidateRequest]
    """Lays out the files there."""
    masks: list[str]
    whose: object
    """Checks share a process only if this is equal."""
    libraries: Provided

    def make(self) -> Validation:
        # Apache Spark's checkers have a cap of their own, and whoever waits for one should hold no place.
        with short_work.place(), Workspace.named(uuid.uuid4().hex) as workspace:
            request = self.request_in(workspace)
            launch = Launch(
                cwd=workspace.scratch,
                entry=protocol.VALIDATE,
                payload=request.model_dump(mode="json"),
                preload=PRELOAD,
                read=[workspace.inputs, *_folders_here(request)],
                write=[workspace.scratch],
                masks=self.masks,
                memory_mb=VALIDATION_MEMORY_MB,
            )
            launch = self.libraries.given_to(launch)
            first = _on_sail(launch)
        if not first.awaits_spark:
            return first
        try:
            second = self._on_spark(launch, workspace)
        except NoAnswer as cause:
            first.postponed = {
                stage: f"{why} {cause}" if "Apache Spark" in why else why for stage, why in first.postponed.items()
            }
            return first
        second.engine_used, second.engine_reason = first.engine_used, first.engine_reason
        return second

    def _on_spark(self, on_sail: Launch, used: Workspace) -> Validation:
        if not (home := java.find()):
            raise NoAnswer(_fetch.start(partial(launcher().call, timeout=FETCH_SECONDS)))
        like = java.given_to(replace(on_sail, entry=checkers.CHECK, memory_mb=checkers.ENGINE.local_memory_mb), home)
        deadline = time.monotonic() + VALIDATION_SECONDS

        def call() -> Exit:
            with checkers.checker(like, used, self.whose, deadline) as (taken, workspace):
                request = self.request_in(workspace).model_dump(mode="json")
                payload = {"engine": checkers.ENGINE.model_dump_json(), "request": request}
                launch = replace(like, cwd=workspace.scratch, payload=payload)
                return taken.start(launch).finish(deadline - time.monotonic())

        try:
            # One that had been kept may have died since, or grown too large.
            return _answer_of(lambda: ended if (ended := call()).ok else call())
        except (NoAnswer, LaunchError, OSError) as cause:
            raise NoAnswer(f"That check could not be made now. {cause}") from cause


def _on_sail(launch: Launch) -> Validation:
    try:
        return _answer_of(partial(launcher().call, launch, VALIDATION_SECONDS))
    except NoAnswer as cause:
        return Validation(
            errors=[Fault(f"The pipeline could not be checked. {cause}", "stages")],
            engine_used="spark",
            engine_reason="Sail could not check it",
            awaits_spark=True,
        )


def _answer_of(call: Callable[[], Exit]) -> Validation:
    try:
        if (ended := call()).ok:
            return Validation.model_validate(ended.result)
    except TimeoutError:
        raise NoAnswer(f"It took more than {VALIDATION_SECONDS} s.") from None
    except ValidationError:
        raise NoAnswer("Its process ended without an answer.") from None
    raise NoAnswer(f"{ended.describe()}. {ended.tail.strip().rpartition(chr(10))[2]}".strip())


def _folders_here(request: ValidateRequest) -> Iterator[Path]:
    """One that is not on this machine is left out, and its stages' checks wait for a run."""
    for connection in request.supplies.connections.values():
        with suppress(Invalid):
            yield from folders_of([connection])
