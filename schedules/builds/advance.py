"""The clock's duty to builds: note the runs that have ended, and start or skip what they held back.

A run's commit holds its job's row, so it only wakes the clock. Locks are taken here in one order: the build, the
right to start builds' runs on its branch, then jobs by id.
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import cached_property

from django.db.models import Exists, OuterRef, Q, QuerySet

from jobs.definitions.models import Job
from jobs.runs.admission import admit_waiting
from jobs.runs.models import UNFINISHED, Run, Status, Trigger
from jobs.runs.new_runs import place, submit
from jobs.runs.stops import stop_runs
from jobsite.core.access.resources import lock_name
from jobsite.core.database import database_now, notify
from jobsite.core.events.delivery import EVENTS_CHANNEL, tend_each
from jobsite.core.periods import ByPeriod, Moment
from schedules.builds.holdups import Holdups, Undone
from schedules.builds.models import DONE, UNDONE, UNSTARTED, Build, BuildStatus, Step, StepStatus
from schedules.builds.needs import Need, Needs
from schedules.definitions.results import report
from schedules.planning.freshness import FRESH
from schedules.planning.graph import among
from schedules.planning.reasons import Reason, Why

_ENDS_AS = {Status.SUCCEEDED: StepStatus.SUCCEEDED, Status.FAILED: StepStatus.FAILED}


def advance_builds(now: datetime) -> datetime | None:
    """What is due is read from the runs themselves, so nothing is lost when a clock dies or a run is deleted."""
    ended = Q(status=StepStatus.RUNNING) & (Q(run=None) | Q(run__finished_at__isnull=False))
    freed = Q(status=StepStatus.BLOCKED) & (Q(waits_for=None) | Q(waits_for__finished_at__isnull=False))
    backfilling = Run.objects.filter(backfill=OuterRef("backfill"), finished_at=None).exclude(trigger=Trigger.BUILD)
    new = Build.objects.filter(~Exists(backfilling), status=BuildStatus.RUNNING, is_new=True)
    due = new.values_list("pk", flat=True).union(
        *(steps.order_by().values_list("build") for steps in (Step.objects.filter(ended | freed), _cured()))
    )
    wait = tend_each("build", sorted(due), _advance)
    return now + wait if wait else None


def _advance(pk: int) -> bool:
    build = locked_builds(skip_locked=True).filter(pk=pk).first()
    if build and build.backfill_id and _cured().filter(build=build).exists():
        held_back = build.steps.filter(status=StepStatus.CANCELLED, why__in=[Why.BACKFILL_FAILED, Why.PARENT])
        held_back.update(status=StepStatus.WAITING, why="", about=None, finished_at=None)
        build.status, build.finished_at, build.is_new = BuildStatus.RUNNING, None, True
        build.tell_backfill()
    if build and build.status == BuildStatus.RUNNING:
        Advance(build).perform()
    return build is not None


def _cured() -> QuerySet[Step]:
    """The steps that a failure in their backfill held back, if its period has been made since."""
    cured = Run.objects.filter(pk=OuterRef("about"), lacks=None)
    return Step.objects.filter(
        Exists(cured), why=Why.BACKFILL_FAILED, build__cancelling=False, build__backfill__cancelled=False
    )


def locked_builds(*, skip_locked: bool = False) -> QuerySet[Build]:
    return Build.objects.select_for_update(no_key=True, skip_locked=skip_locked)


class Advance:
    """One move of a build whose row is locked."""

    def __init__(self, build: Build) -> None:
        self.build, self.now = build, database_now()
        self.steps = list(build.steps.all())
        self._of_job: dict[int, list[Step]] = defaultdict(list)
        for step in self.steps:
            self._of_job[step.key].append(step)
        self._changed: dict[int, Step] = {}
        self._rivals: dict[int, int] | None = None

    def perform(self) -> None:
        self.build.cancelling |= bool(self.build.backfill and self.build.backfill.cancelled)
        self._note_ended_runs()
        to_start = [] if self._is_stopping() else self._decide()
        if not self._is_stopping():
            self._start(to_start)
        if self._is_stopping():
            self._stop(Reason(Why.CANCELLED if self.build.cancelling else Why.ABORTED))
        # Steps come last, since deleting a job locks its row and then its steps.
        self._save_steps()
        self._conclude()

    def _save_steps(self) -> None:
        """Those that changed alike, such as a thousand fresh ones, take one statement."""
        alike = defaultdict(list)
        for step in self._changed.values():
            values = {name: getattr(step, name) for name in ("status", "why", "about", "waits_for_id", "finished_at")}
            # Only a run that has just been made is sure to be still there.
            values |= {"run_id": step.run_id} if step.status == StepStatus.RUNNING else {}
            alike[tuple(values.items())].append(step.pk)
        for change, ids in alike.items():
            Step.objects.filter(pk__in=among(ids)).update(**dict(change))

    def _having(self, *statuses: StepStatus) -> list[Step]:
        return [step for step in self.steps if step.status in statuses]

    def _set(self, step: Step, status: StepStatus, reason: Reason | None = None, waits_for: int | None = None) -> None:
        step.status, step.waits_for_id = status, waits_for
        if reason:
            step.why, step.about = reason
        if status in (*DONE, *UNDONE):
            step.finished_at = self.now
        self._changed[step.pk] = step

    def _is_stopping(self) -> bool:
        return self.build.cancelling or (self.build.abort_on_failure and bool(self._having(StepStatus.FAILED)))

    def _note_ended_runs(self) -> None:
        running = self._having(StepStatus.RUNNING)
        runs = Run.objects.filter(pk__in=among(step.run_id for step in running))
        found = {pk: facts for pk, *facts in runs.values_list("pk", "status", "attempt", "unless_commit", "chose_skip")}
        for step in running:
            if step.run_id not in found:
                self._set(step, StepStatus.FAILED, Reason(Why.DELETED))
                continue
            status, attempts, commit, chose_skip = found[step.run_id]
            if chose_skip:
                self._set(step, StepStatus.SKIPPED, Reason(Why.CHOSE_SKIP))
            elif status == Status.SKIPPED and attempts:
                self._set(step, StepStatus.SKIPPED, FRESH if commit else Reason(Why.LEFT_OUT))
            elif status not in UNFINISHED:
                self._set(step, _ENDS_AS.get(Status(str(status)), StepStatus.CANCELLED))

    def _decide(self) -> list[tuple[Step, Need]]:
        """In build order, so that one pass settles all that can be. Returns the steps to start."""
        unstarted = self._having(*UNSTARTED)
        ready = [steps[0] for steps in self._of_job.values() if self._is_ready(steps[0])]
        needs, to_start = Needs(self.build, [step for step in ready if self._is_open(step.key)], unstarted), []
        for steps in self._of_job.values():
            if not (waiting := [step for step in steps if step.status in UNSTARTED]):
                continue
            holdups, is_ready = self._holdups(waiting[0]), self._is_ready(waiting[0])
            skipped = self._skipped_above(waiting[0])
            room = self.build.parallel - sum(step.status == StepStatus.RUNNING for step in steps)
            for step in waiting:
                has_turn = is_ready and room > 0
                if reason := holdups.of_period(step.moment) or (holdups.of_reads(step.moment) if has_turn else None):
                    self._set(step, StepStatus.CANCELLED, reason)
                elif is_ready and (reason := skipped(step.moment)):
                    self._set(step, StepStatus.SKIPPED, reason)
                elif has_turn and (need := self._need(step, needs)):
                    to_start.append((step, need))
                    room -= 1
        return to_start

    def _skipped_above(self, step: Step) -> Callable[[Moment | None], Reason | None]:
        """Gives a parent whose code has skipped that period. A job that runs once goes on if any period was made."""
        skipped = []
        for parents in (self._of_job.get(key, []) for key in step.parents):
            chosen = [each for each in parents if each.why in (Why.CHOSE_SKIP, Why.AFTER_SKIP)]
            is_whole = len(chosen) == len(parents)
            skipped += [(None if is_whole else each.moment, Reason(Why.AFTER_SKIP, each.key)) for each in chosen]
        periods = ByPeriod((moment.period, reason) for moment, reason in skipped if moment)
        whole = next((reason for moment, reason in skipped if not moment), None)
        return lambda moment: whole or (periods.overlapping(moment.period) if moment else None)

    def _is_open(self, job: int) -> bool:
        return any(step.status not in (*DONE, *UNDONE) for step in self._of_job.get(job, ()))

    def _is_ready(self, step: Step) -> bool:
        """A period waits for all of its parents' periods, since it may read any of them."""
        return not any(map(self._is_open, step.parents))

    def _holdups(self, step: Step) -> Holdups:
        parents = [each for key in step.parents for each in self._of_job.get(key, ()) if each.status in UNDONE]
        undone = [Undone(each.version_id, each.moment, Reason(Why.PARENT, each.key)) for each in parents]
        return Holdups(step.version_id, undone + self._undone_in_backfill)

    @cached_property
    def _undone_in_backfill(self) -> list[Undone]:
        if self.build.backfill is None:
            return []
        own = self.build.backfill.runs.filter(job=self.build.backfill.job_id, lacks__isnull=False).select_related("job")
        return [Undone(run.version_id, run.moment, Reason(Why.BACKFILL_FAILED, run.pk)) for run in own]

    def _need(self, step: Step, needs: Needs) -> Need | None:
        """If it is not to start, it has been given the status that says why."""
        rivals = self._rival_runs()
        if (spec := needs.spec(step)) is None:
            self._set(step, StepStatus.FAILED, Reason(Why.DELETED))
        elif rival := next((rivals[held] for held in (spec.job, *spec.outputs) if held in rivals), None):
            self._set(step, StepStatus.BLOCKED, Reason(Why.OTHER_BUILD), rival)
        elif (need := needs.of(step)).run:
            return need
        elif need.rival:
            self._set(step, StepStatus.BLOCKED, need.reason, need.rival)
        elif step.run_id:
            # It succeeded before a retry, and that still stands.
            self._set(step, StepStatus.SUCCEEDED)
        else:
            self._set(step, StepStatus.SKIPPED, need.reason)
        return None

    def _rival_runs(self) -> dict[int, int]:
        """Other builds' unfinished runs, by their jobs and their outputs. No other can start until we commit."""
        if self._rivals is None:
            lock_name(f"builds on {self.build.branch}")
            runs = Run.objects.filter(trigger=Trigger.BUILD, finished_at=None, branch=self.build.branch)
            runs = runs.exclude(pk__in=among(step.run_id for step in self._having(StepStatus.RUNNING)))
            self._rivals = {}
            ports = runs.values_list("pk", "job", "version__ports__dataset", "version__ports__is_output")
            for run, job, dataset, is_output in ports:
                self._rivals[job] = self._rivals[dataset if is_output else job] = run
        return self._rivals

    def _start(self, steps: list[tuple[Step, Need]]) -> None:
        locked = Job.locked().select_related("pool").filter(pk__in={step.key for step, _ in steps})
        jobs = {job.pk: job for job in locked}
        for step, (reason, run, _) in steps:
            assert run is not None
            if step.key not in jobs:
                # Deleted this very moment. The next move deals with that, and with its dependents.
                self._set(step, StepStatus.BLOCKED)
                notify(EVENTS_CHANNEL)
                continue
            if step.run_id:
                Step.objects.filter(pk=step.pk).update(earlier_runs=[*step.earlier_runs, step.run_id])
            run.job = jobs[step.key]
            place(run)
            step.run = submit(run)
            self._set(step, StepStatus.RUNNING, reason)

    def _stop(self, reason: Reason) -> None:
        for step in self._having(*UNSTARTED):
            self._set(step, StepStatus.CANCELLED, reason)
        running = self._having(StepStatus.RUNNING)
        jobs = list(Job.locked().filter(pk__in=[step.key for step in running]))
        stop_runs(Run.objects.filter(pk__in=among(step.run_id for step in running)), Status.CANCELLED, str(reason))
        for job in jobs:
            admit_waiting(job)
        self._note_ended_runs()

    def _conclude(self) -> None:
        build = self.build
        if not self._having(*UNSTARTED, StepStatus.RUNNING):
            build.status, build.finished_at = self._final_status(), self.now
            build.tell_backfill()
            self._report()
        if build.is_new or build.finished_at or build.cancelling:
            build.is_new = False
            build.save(update_fields=["status", "finished_at", "is_new", "cancelling"])

    def _final_status(self) -> BuildStatus:
        if self._having(StepStatus.FAILED):
            return BuildStatus.FAILED
        return BuildStatus.CANCELLED if self._having(StepStatus.CANCELLED) else BuildStatus.SUCCEEDED

    def _report(self) -> None:
        build = self.build
        if build.firing is None:
            return
        # The schedule may be due again.
        notify(EVENTS_CHANNEL)
        if build.status != BuildStatus.CANCELLED:
            failure = self._failure() if build.status == BuildStatus.FAILED else ""
            report(build.firing, self.now, build.get_absolute_url(), failure)

    def _failure(self) -> str:
        """Alerts go to the project's channels, so they name only its own jobs."""
        failed = [step.key for step in self._having(StepStatus.FAILED)]
        names = Job.objects.filter(pk__in=failed, project=self.build.project_id).order_by("name")
        listed = ", ".join(f"`{name}`" for name in names.values_list("name", flat=True))
        return f"{self.build} failed{listed and f' at {listed}'}."
