"""Checking a pipeline in a confined process: on Sail, and then on Apache Spark if only that can tell."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from jobs.definitions.documents import PRESETS
from jobs.execution import checkers
from jobs.execution.workspace import Workspace
from jobsite.core import java
from jobsite.core.faults import Fault, Invalid
from jobsite.core.launcher import Exit, Launch, LaunchError
from jobsite.core.workers.launching import launcher
from transformations.connections.folders import folders_of
from transformations.engines import PRELOAD
from transformations.pipelines import protocol
from transformations.pipelines.protocol import ValidateRequest, Validation

VALIDATION_SECONDS = 60
VALIDATION_MEMORY_MB = PRESETS["medium"]["driver"]["memory_mb"]
FETCH_SECONDS = 3600
_fetch = java.BackgroundFetch()


class NoAnswer(Exception):
    """Its text is a sentence that says why."""


@dataclass(frozen=True)
class Check:
    request_in: Callable[[Workspace], ValidateRequest]
    """Lays out the files there."""
    masks: list[str]
    whose: object
    """Checks share a process only if this is equal."""

    def make(self) -> Validation:
        with Workspace.named(uuid.uuid4().hex) as workspace:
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
