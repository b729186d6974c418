"""Apache Spark for one attempt: its Java, the spare that it takes, and the one that it leaves."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from uuid import UUID

from jobs.execution import spares
from jobs.execution.sandbox import Sandbox
from jobsite.core import java
from jobsite.core.faults import Conflict
from jobsite.core.launcher import Exit, Launch, LaunchError, Process, Taken
from jobsite.core.workers.site_launcher import launcher
from transformations.engines import EngineSettings


class Spark:
    """It does nothing until `provide` is called."""

    def __init__(self, sandbox: Sandbox) -> None:
        assert sandbox.attempt.worker is not None
        self._sandbox, self._worker = sandbox, sandbox.attempt.worker
        self.is_provided = self._cold = False
        self._spare: Taken | None = None
        self._launched: Launch | None = None

    @property
    def engine(self) -> EngineSettings:
        assert self._sandbox.engine is not None
        return self._sandbox.engine.model_copy(update={"kind": "spark"})

    def provide(self, reason: str, *, read: Sequence[Path] = (), cold: bool = False) -> None:
        """Call it before using any path of the workspace, since that may change. `read` is what the job will need."""
        sandbox = self._sandbox
        sandbox.note_engine("spark", reason)
        self.is_provided, self._cold = True, cold or self.engine.on_cluster
        try:
            self._java = java.find() or java.fetch(self._fetch)
        except java.NoJava as cause:
            raise Conflict(f"The run needs Apache Spark ({reason}), which needs Java. {cause}") from None
        base = sandbox.base_launch
        expected = java.given_to(replace(base, read=[*base.read, *read]), self._java)
        self._spare = None if self._cold else spares.take(self._shape_of(expected))
        if self._spare:
            sandbox.move_to(UUID(self._spare.waiting.folder))

    def launch(self, launch: Launch) -> Exit:
        # Java would use all the time that it got, to remove files that go with the workspace anyway.
        launch = self._launched = java.given_to(replace(launch, linger_seconds=0), self._java)
        # A connection may have been changed since the spare was chosen.
        if self._spare and self._spare.waiting.shape == self._shape_of(launch):
            ended = self._sandbox.launch(launch, self._start)
            if ended.began:
                self.let_go()
                return ended
        self.let_go()
        return self._sandbox.launch(launch)

    def let_go(self) -> None:
        if self._spare:
            self._spare.end()
            self._spare = None

    def leave_spare(self) -> None:
        if self._launched and not self._cold:
            spares.start(self._sandbox.run, self._launched, self._sandbox.workspace, self.engine, self._worker)

    def _start(self, launch: Launch) -> Process:
        assert self._spare is not None
        try:
            process = self._spare.start(launch)
        except LaunchError:
            return launcher().start(launch)
        if self._sandbox.wiring.writes:
            # A slot's first outputs would otherwise wait for Arrow to load, which now happens beside the job.
            importlib.import_module("transformations.datasets.intake")
        return process

    def _fetch(self, launch: Launch) -> Exit:
        base = self._sandbox.base_launch
        return self._sandbox.launch(replace(launch, log=base.log, log_limit=base.log_limit))

    def _shape_of(self, launch: Launch) -> str:
        return spares.shape_of(launch, self._sandbox.workspace, self.engine, self._worker)
