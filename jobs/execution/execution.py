"""One attempt, from laying out its inputs to staging its outputs. Nothing here is visible until `finish`."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from uuid import UUID

from django.conf import settings

from jobs.execution import spares
from jobs.execution.room import Room
from jobs.execution.spark import Spark
from jobs.execution.supplies import Supplies, gather
from jobs.execution.watch import Start, Stopped, Watch
from jobs.execution.workspace import Workspace, folder_name
from jobs.runs import gate
from jobs.runs.models import Attempt, Run, Status
from jobs.runs.outcome import Outcome, Output
from jobs.runs.starting import engine_of, never_fits
from jobs.types import handler_for
from jobs.types.base import Wiring
from jobsite.core import disk
from jobsite.core.database import persevere
from jobsite.core.faults import Conflict, Refusal
from jobsite.core.launcher import Exit, Launch, LaunchError, Masker
from jobsite.core.periods import splits_days
from jobsite.core.texts import storable
from jobsite.core.workers.confinement import require_confinement
from transformations.datasets.writing import stage_output
from transformations.engines.settings import EngineName
from transformations.files.store import stage_folder

logger = logging.getLogger(__name__)


class Execution:
    def __init__(self, attempt: Attempt, watch: Watch) -> None:
        assert attempt.run.version is not None
        self.attempt, self.run, self.version = attempt, attempt.run, attempt.run.version
        self.workspace = Workspace.of(attempt)
        self.engine = engine_of(self.run)
        self.outcome = Outcome()
        self.supplies = Supplies()
        self.output_folders: dict[str, Path] = {}
        self.handler = handler_for(self.version.workflow)
        self._watch = watch
        self.spark: Spark | None = None
        self._room = Room(self.workspace, attempt.log_path)
        self._afresh = ""
        self._claimed = time.monotonic()

    def perform(self) -> Outcome:
        outcome = self.outcome
        try:
            self._check_worker()
            self._ask_gate()
            self.workspace.create()
            self.prepare()
            self.handler.execute(self)
            self._stage_outputs()
        except Stopped as stopped:
            outcome.status, outcome.error = stopped.status, stopped.error
        except (Refusal, LaunchError) as failure:
            outcome.fail(str(failure))
        except OSError as error:
            unusable = f"The run's files could not be read or written: {error.strerror or error}."
            outcome.fail(str(disk.refusal_for(error) or unusable))
        except Exception as error:
            logger.exception("Run %s failed inside Jobsite.", self.run.pk)
            outcome.fail(f"Jobsite itself failed ({type(error).__name__}). The worker's log has the details.")
        if self.spark:
            self.spark.let_go()
        if ended := self._watch.last_exit:
            outcome.log_tail, outcome.peak_memory_mb = ended.tail, ended.peak_memory_mb
        outcome.appended_outside = self.workspace.has_appended
        self._room.settle(outcome)
        return outcome

    @cached_property
    def wiring(self) -> Wiring:
        return self.handler.wiring(self.run.values)

    def prepare(self, *, afresh: str = "") -> None:
        """Pin the inputs and make the output folders. Given a reason in `afresh`, again and from no position."""
        if self.wiring.faults:
            raise Conflict.of(self.wiring.faults)
        if self.run.period.start and (undecided := self.wiring.undecided_keys):
            timetable = self.run.job.timetable()
            if not timetable or splits_days(timetable):
                raise Conflict.of(undecided)
        self._afresh = afresh or self._afresh
        self.supplies = persevere(self._gather)
        self.outcome.reads = self.supplies.reads()
        self.output_folders = {
            write.name: self.workspace.outputs / folder_name(write.name) for write in self.wiring.writes
        }
        for folder in self.output_folders.values():
            folder.mkdir(parents=True, exist_ok=True)
        self.attempt.log_path.parent.mkdir(parents=True, exist_ok=True)

    @property
    def base_launch(self) -> Launch:
        folders = self.supplies.folders
        writable = [*filter(Path.exists, [self.workspace.outputs]), *filter(folders.__getitem__, folders)]
        hadoop = self.engine.hadoop_folders if self.engine else {}
        return Launch(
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

    def launch(self, launch: Launch, start: Start | None = None) -> Exit:
        if self.outcome.process_started_at is None:
            waited = timedelta(seconds=time.monotonic() - self._claimed)
            self.outcome.process_started_at = self.attempt.started_at + waited
        # No sooner, as the spare that this run has taken by now is part of its own memory.
        spares.give_way(self.attempt.memory_left_mb)
        return self._watch.launch(launch, self._room.cause_to_stop, start)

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
        self.workspace = Workspace.of(self.attempt)
        self._room = Room(self.workspace, self.attempt.log_path)
        persevere(lambda: Attempt.objects.filter(pk=self.attempt.pk).update(spare=spare))
        self.prepare()

    def use_spark(self, reason: str, *, read: Sequence[Path] = (), cold: bool = False) -> Spark:
        """Call it before using any path of the workspace, since that may change. `read` is what the job will need."""
        self.note_engine("spark", reason)
        self.spark = Spark(self, cold)
        self.spark.provide(reason, read)
        return self.spark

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
        self.outcome.git_commit = commit
        persevere(lambda: Attempt.objects.filter(pk=self.attempt.pk).update(git_commit=commit))
        if commit == self.run.unless_commit:
            raise Stopped(Status.SKIPPED, "Its inputs, parameters and commit are those of its last build.")

    def _masked(self, text: str) -> str:
        return storable(Masker(self.supplies.masks).mask_text(text))

    def _check_worker(self) -> None:
        run, worker = self.run, self.attempt.worker
        assert run.pool is not None and worker is not None
        self.outcome.may_retry = False
        if run.memory_mb > worker.memory_mb:
            raise Conflict(never_fits(run) or "The job asks for more memory than its worker has.")
        if not worker.confined or (self.engine and self.engine.on_cluster):
            require_confinement(self.version.runs_as, run.pool)
        self.outcome.may_retry = True

    def _ask_gate(self) -> None:
        """A tick has not asked yet, and the commit is too late for what is written outside."""
        if not (self.wiring.appends or self.wiring.overwrites_outside):
            return
        if found := persevere(lambda: gate.objection(self.run, rivals=self.wiring.appends_outside)):
            raise Stopped(Status.SKIPPED, found.reason)

    def _gather(self) -> Supplies:
        self.workspace.empty_inputs()
        return gather(self.run, self.wiring, self.workspace, afresh=self._afresh)

    def _stage_outputs(self) -> None:
        if self.run.is_development:
            return
        if self.wiring.writes or self.wiring.files_written:
            disk.require_room()
        # Once all is appended outside, a stop would only have it appended again.
        go_on = (lambda: None) if self.workspace.has_appended else self._watch.raise_if_stopped
        for write in self.wiring.writes:
            dataset = self.supplies.outputs[write.name]
            staged = stage_output(dataset, self.output_folders[write.name], go_on)
            key = write.partition or self.run.logical_date.isoformat()
            self.outcome.outputs.append(Output(dataset, staged, write.mode, key, self.supplies.replaces(write)))
        if self.wiring.files_written and self.run.is_production:
            self.outcome.files = stage_folder(self.workspace.files_written)
        if self.wiring.incremental:
            self.outcome.position = self.supplies.new_position()
        go_on()
