"""The clock's duty to builds: note the runs that have ended, and start or skip what they held back.

A run's commit holds its job's row, so it only wakes the clock. Locks are taken here in one order: the build, the
right to start builds' runs on its branch, then jobs by id.
"""

from collections import defaultdict
from datetime import datetime

from django.db.models import Q, QuerySet

from jobs.definitions.models import Job, Version
from jobs.runs.admission import admit_waiting
from jobs.runs.models import UNFINISHED, Run, Status, Trigger
from jobs.runs.starting import new_run, submit
from jobs.runs.stopping import stop_runs
from jobsite.core.access.resources import lock_name
from jobsite.core.database import database_now, notify
from jobsite.core.events.emitting import EVENTS_CHANNEL
from jobsite.core.events.tending import tend_each
from schedules.builds.models import DONE, UNDONE, UNSTARTED, Build, BuildStatus, Step, StepStatus
from schedules.definitions.results import report
from schedules.planning.freshness import FRESH, judge
from schedules.planning.graph import Spec, among, load_specs
from schedules.planning.reasons import Reason, Why

_ENDS_AS = {Status.SUCCEEDED: StepStatus.SUCCEEDED, Status.FAILED: StepStatus.FAILED}


def advance_builds(now: datetime) -> datetime | None:
    """What is due is read from the runs themselves, so nothing is lost when a clock dies or a run is deleted."""
    ended = Q(status=StepStatus.RUNNING) & (Q(run=None) | Q(run__finished_at__isnull=False))
    freed = Q(status=StepStatus.BLOCKED) & (Q(waits_for=None) | Q(waits_for__finished_at__isnull=False))
    new = Build.objects.filter(status=BuildStatus.RUNNING, is_new=True).values_list("pk", flat=True)
    due = new.union(Step.objects.filter(ended | freed).order_by().values_list("build"))
    wait = tend_each("build", sorted(due), _advance)
    return now + wait if wait else None


def _advance(pk: int) -> bool:
    build = locked_builds(skip_locked=True).filter(pk=pk, status=BuildStatus.RUNNING).first()
    if build:
        Advance(build).perform()
    return build is not None


def locked_builds(*, skip_locked: bool = False) -> QuerySet[Build]:
    return Build.objects.select_for_update(no_key=True, skip_locked=skip_locked)


class Advance:
    """One move of a build whose row is locked."""

    def __init__(self, build: Build) -> None:
        self.build, self.now = build, database_now()
        self.steps = {step.key: step for step in build.steps.all()}
        self._changed: dict[int, Step] = {}
        self._specs: dict[int, Spec] = {}
        self._verdicts: dict[int, Reason] = {}
        self._rivals: dict[int, int] | None = None

    def perform(self) -> None:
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
        return [step for step in self.steps.values() if step.status in statuses]

    def _set(self, step: Step, status: StepStatus, reason: Reason | None = None, waits_for: int | None = None) -> None:
        step.status, step.waits_for_id = status, waits_for
        if reason:
            step.why, step.about = reason
        if status in (*DONE, *UNDONE):
            step.finished_at = self.now
        self._changed[step.key] = step

    def _is_stopping(self) -> bool:
        return self.build.cancelling or (self.build.abort_on_failure and bool(self._having(StepStatus.FAILED)))

    def _note_ended_runs(self) -> None:
        running = self._having(StepStatus.RUNNING)
        statuses = dict(Run.objects.filter(pk__in=among(step.run_id for step in running)).values_list("pk", "status"))
        for step in running:
            if step.run_id not in statuses:
                self._set(step, StepStatus.FAILED, Reason(Why.DELETED))
            elif (status := Status(statuses[step.run_id])) not in UNFINISHED:
                self._set(step, _ENDS_AS.get(status, StepStatus.CANCELLED))

    def _decide(self) -> list[Step]:
        """In build order, so that one pass settles all that can be. Returns the steps to start."""
        to_start = []
        for step in self._having(*UNSTARTED):
            parents = [self.steps[key] for key in step.parents]
            if undone := next((parent for parent in parents if parent.status in UNDONE), None):
                self._set(step, StepStatus.CANCELLED, Reason(Why.PARENT, undone.key))
            elif self._is_ready(step) and self._is_needed(step):
                to_start.append(step)
        return to_start

    def _is_ready(self, step: Step) -> bool:
        return all(self.steps[key].status in DONE for key in step.parents)

    def _is_needed(self, step: Step) -> bool:
        """If not, it has been given the status that says why."""
        rivals = self._rival_runs()
        if step.key not in self._verdicts:
            self._judge()
        if (spec := self._specs.get(step.key)) is None:
            self._set(step, StepStatus.FAILED, Reason(Why.DELETED))
        elif rival := next((rivals[held] for held in (spec.job, *spec.outputs) if held in rivals), None):
            self._set(step, StepStatus.BLOCKED, Reason(Why.OTHER_BUILD), rival)
        elif self._verdicts[step.key] == FRESH:
            self._set(step, StepStatus.SKIPPED, FRESH)
        else:
            return True
        return False

    def _rival_runs(self) -> dict[int, int]:
        """Builds' unfinished runs, by their jobs and the datasets they write. No other can start until we commit."""
        if self._rivals is None:
            lock_name(f"builds on {self.build.branch}")
            runs = Run.objects.filter(trigger=Trigger.BUILD, finished_at=None, branch=self.build.branch)
            self._rivals = {}
            ports = runs.values_list("pk", "job", "version__ports__dataset", "version__ports__is_output")
            for run, job, dataset, is_output in ports:
                self._rivals[job] = self._rivals[dataset if is_output else job] = run
        return self._rivals

    def _judge(self) -> None:
        """First the steps that are ready. Once a skip has made another ready, all the rest in one go."""
        steps = [step for step in self._having(*UNSTARTED) if step.key not in self._verdicts]
        steps = steps if self._verdicts else [step for step in steps if self._is_ready(step)]
        specs = load_specs(Version.objects.filter(pk__in=among(step.version_id for step in steps)))
        specs = [spec._replace(params=self.steps[spec.job].params or spec.params) for spec in specs]
        self._specs |= {spec.job: spec for spec in specs}
        self._verdicts |= dict.fromkeys((step.key for step in steps), Reason(Why.FORCED))
        if not self.build.force:
            self._verdicts |= judge(specs, self.build.branch, self.build.logical_time)

    def _start(self, steps: list[Step]) -> None:
        jobs = {job.pk: job for job in Job.locked().select_related("pool").filter(pk__in=[s.key for s in steps])}
        versions = Version.objects.in_bulk([step.version_id for step in steps])
        for step in steps:
            if step.key not in jobs:
                # Deleted this very moment. The next move deals with that, and with its dependents.
                self._set(step, StepStatus.BLOCKED)
                notify(EVENTS_CHANNEL)
                continue
            details = {"branch": self.build.branch, "started_by_id": self.build.started_by_id}
            run = new_run(jobs[step.key], versions[step.version_id], Trigger.BUILD, self.build.logical_time, **details)
            run.cause_zone = self.build.zone
            run.params = self._specs[step.key].params
            step.run = submit(run)
            self._set(step, StepStatus.RUNNING, self._verdicts[step.key])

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
