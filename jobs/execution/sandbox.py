"""One attempt's workspace with its inputs laid out, and the confined processes that run in it."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import UUID

from django.conf import settings

from jobs.definitions.models import Port
from jobs.definitions.wiring import wiring_of
from jobs.execution import spares
from jobs.execution.progress import Progress
from jobs.execution.room import Room
from jobs.execution.supplies import Provisions, gather
from jobs.execution.watch import Start, Stopped, Watch
from jobs.runs import states, upstream
from jobs.runs.models import Attempt, DatasetAccess, Run, State, Status
from jobs.runs.new_runs import engine_of
from jobs.runs.outcome import Checked, Load
from jobs.workspaces.folders import folder_name
from jobsite.core import handover
from jobsite.core.database import persevere, storable
from jobsite.core.faults import Conflict, Fault
from jobsite.core.launcher import Exit, Launch, Masker
from jobsite.core.periods import splits_days
from transformations.connections.installs import Need, Provided, need_of, provide
from transformations.engines.settings import EngineName
from transformations.pipelines.flows import Flows
from transformations.pipelines.macros import Values
from transformations.pipelines.wiring import Wiring


@dataclass
class Product:
    """What a job's processes have made. With an `error`, only the report counts."""

    output_folders: dict[str, Path]
    positions: dict[str, Any]
    report: dict[str, Any] = field(default_factory=dict)
    error: Fault | None = None
    result: Any = None
    """Unless the job's code has left one."""
    is_skipped: bool = False
    loads: list[Load] = field(default_factory=list)
    """Those that are yet to be checked."""
    checked_loads: list[Load] = field(default_factory=list)
    checked: list[Checked] = field(default_factory=list)


class Sandbox:
    def __init__(self, attempt: Attempt, watch: Watch) -> None:
        assert attempt.run.version is not None
        self.attempt, self.run, self.version = attempt, attempt.run, attempt.run.version
        self.workspace = attempt.workspace
        self.engine = engine_of(self.run)
        self.supplies = Provisions()
        self.room = Room(self.workspace, attempt.log_path)
        self.progress = Progress(self.say)
        self.process_started_at: datetime | None = None
        self.git_commit = ""
        self._watch = watch
        self._afresh = ""
        self._libraries = Provided()
        self._claimed = time.monotonic()

    @property
    def output_folders(self) -> dict[str, Path]:
        return {write.name: self.workspace.outputs / folder_name(write.name) for write in self.wiring.writes}

    @cached_property
    def wiring(self) -> Wiring:
        """Without the outside tables that code names, for which it gets no folders."""
        wiring = wiring_of(self.version.workflow, self.values)
        if not self.version.workflow.stages and (tables := {port.reference for port in self.tables}):
            wiring.reads = [each for each in wiring.reads if each.name not in tables]
            wiring.writes = [each for each in wiring.writes if each.name not in tables]
        if self.run.is_survey:
            wiring.reads, wiring.logstores, wiring.flows = [], [], Flows()
        return wiring

    @cached_property
    def tables(self) -> list[Port]:
        """Those of its ports that are outside tables."""
        if not any(self.version.workflow_json.get(key) for key in ("inputs", "outputs", "stages", "dbt")):
            return []
        ports = self.version.ports.exclude(dataset__table="").select_related("dataset__database").order_by("pk")
        return persevere(lambda: list(ports.all()))

    @property
    def declared_loads(self) -> list[Load]:
        """Of the tables that its code writes. A parent stands for its children."""
        is_ours = self.run.is_production and not self.run.is_child
        return [Load(port.dataset) for port in self.tables if is_ours and port.is_output and not port.is_found]

    @cached_property
    def state(self) -> State:
        return persevere(lambda: states.state_of(self.run.job, self.run.branch))

    @cached_property
    def values(self) -> Values:
        # A development run gets no production secret, so not one that the state holds either.
        state = self.state.shown if self.run.is_development else self.state.value or {}
        return replace(
            self.run.values, given=persevere(lambda: upstream.given_to(self.run, state, self.attempt.number))
        )

    @property
    def masker(self) -> Masker:
        return Masker(self.supplies.masks)

    def prepare(self, *, afresh: str = "") -> None:
        """Pin the inputs and make the output folders. Given a reason in `afresh`, again and from no position."""
        if self.wiring.faults:
            raise Conflict.of(self.wiring.faults)
        if self.run.period.start and (undecided := self.wiring.undecided_keys):
            timetable = self.run.job.timetable()
            if not timetable or splits_days(timetable):
                raise Conflict.of(undecided)
        self._afresh = afresh or self._afresh
        with self.progress.step("Laying out the inputs"):
            self.supplies = persevere(self._gather)
        for folder in self.output_folders.values():
            folder.mkdir(parents=True, exist_ok=True)
        handover.lay_out(self.workspace.scratch, self.values.given or {})

    @property
    def base_launch(self) -> Launch:
        folders = self.supplies.folders
        writable = [*filter(Path.exists, [self.workspace.outputs]), *filter(folders.__getitem__, folders)]
        hadoop = self.engine.hadoop_folders if self.engine else {}
        launch = Launch(
            cwd=self.workspace.scratch,
            env=hadoop,
            read=[self.workspace.inputs, *folders, *map(Path, hadoop.values())],
            write=[self.workspace.scratch, *writable],
            log=self.attempt.log_path,
            log_limit=settings.MAX_LOG_BYTES,
            masks=self.supplies.masks,
            memory_mb=self.run.memory_mb,
            cores=self.engine.local_cores if self.engine else self.run.resources["driver"]["cores"],
            grace_seconds=settings.STOP_GRACE_SECONDS,
        )
        return self._libraries.given_to(launch)

    def provide_libraries(self) -> None:
        """Those of a pipeline's stages and connections, but not of the sinks that this run skips."""
        skipped = [] if self.run.is_production else self.wiring.outside_sinks
        needs = [Need(libraries) for stage, libraries in self.wiring.libraries.items() if stage not in skipped]
        needs += [need_of(each, self.run.project_id) for each in self.supplies.connections.values()]
        self._libraries = provide(needs, self.base_launch, self.launch)

    def launch(self, launch: Launch, start: Start | None = None) -> Exit:
        if self.process_started_at is None:
            waited = timedelta(seconds=time.monotonic() - self._claimed)
            self.process_started_at = self.attempt.started_at + waited
        # No sooner, as the spare that this run has taken by now is part of its own memory.
        spares.give_way(self.attempt.memory_left_mb)
        return self._watch.launch(launch, self.room.cause_to_stop, start)

    def launch_afterwards(self, launch: Launch) -> Exit:
        """The attempt's last lines and peak of memory stay those of the job's own process."""
        own = self._watch.last_exit
        try:
            return self.launch(launch)
        finally:
            self._watch.last_exit = own

    def move_to(self, spare: UUID) -> None:
        """Go on in a spare's workspace, with the inputs pinned anew."""
        self.workspace.remove()
        self.attempt.spare = spare
        self.workspace = self.attempt.workspace
        self.room = Room(self.workspace, self.attempt.log_path)
        persevere(lambda: Attempt.objects.filter(pk=self.attempt.pk).update(spare=spare))
        self.prepare()

    def begin_again(self) -> None:
        """Without anything that a process has written."""
        self.workspace.remove()
        self.workspace.create()
        self.prepare()

    def say(self, line: str) -> None:
        with suppress(OSError), self.attempt.log_path.open("a", encoding="utf-8") as log:
            print(self._masked(line), file=log)

    def note_engine(self, engine: EngineName, reason: str) -> None:
        under_way = Run.objects.filter(pk=self.run.pk, attempt=self.attempt.number, finished_at=None)
        persevere(lambda: under_way.update(engine_used=engine, engine_reason=self._masked(reason)))

    def note_commit(self, commit: str) -> None:
        self.git_commit = commit
        persevere(lambda: Attempt.objects.filter(pk=self.attempt.pk).update(git_commit=commit))
        if commit == self.run.unless_commit:
            raise Stopped(Status.SKIPPED, "Its inputs, parameters and commit are those of its last build.")

    def _masked(self, text: str) -> str:
        return storable(self.masker.mask_text(text))

    def _gather(self) -> Provisions:
        self.workspace.empty_inputs()
        supplies = gather(self.run, self.wiring, self.workspace, afresh=self._afresh)
        read = [port.dataset for port in self.tables if not port.is_output]
        supplies.tables_read = [
            DatasetAccess(dataset=each, is_output=False, transaction_id=each.head_id) for each in read
        ]
        return supplies
