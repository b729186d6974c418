"""Cancelling or rerunning many runs. A filter gives a selection, and the action is for exactly the ids in that."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from django.db import transaction
from django.db.models import QuerySet

from jobs.definitions.models import Job
from jobs.runs import admission, gate, stops
from jobs.runs.lookups import runs_in
from jobs.runs.models import RESULTS, UNFINISHED, Run, Status
from jobs.runs.new_runs import RerunDocument, run_again
from jobsite.core.access.models import Project, Role, User
from jobsite.core.audit import entries as audit
from jobsite.core.documents import same_json
from jobsite.core.faults import Forbidden, Refusal

Action = Literal["cancel", "rerun"]
# Each rerun goes through the gate by itself.
MOST: dict[Action, int] = {"cancel": 20_000, "rerun": 1000}

# Each is said of one run or of many.
_NOT_FOUND = "Not among the project's runs. Children go with their parent."
_NOT_PERMITTED = "You lack the operator role on the job."
_ENDED = "Already ended."
_STOPPING = "Already being stopped."
_UNFINISHED = "Not ended yet."
_SURVEY = "Only read a dbt project that was saved."
_REPEATED = "Already run again."
_TWIN = "A later one of these runs is for the same time and parameters."
_REPLACES = "Would stop another run, as the job's policy is Replace."


@dataclass
class LeftOut:
    reason: str
    count: int
    runs: list[int]
    """Empty if they were told apart by a count alone."""


@dataclass
class Question:
    run: int
    reason: str


@dataclass
class Report:
    runs: list[int] = field(default_factory=list)
    """Those that the action is for, or was done to."""
    started: list[int] = field(default_factory=list)
    """The new run for each of them."""
    questions: list[Question] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    def leave_out(self, reason: str, runs: Sequence[int] = (), count: int = 0) -> None:
        if not (count := count or len(runs)):
            return
        if not (group := next((each for each in self.left_out if each.reason == reason), None)):
            self.left_out.append(group := LeftOut(reason, 0, []))
        group.count += count
        group.runs += runs


def operated_jobs(user: User, project: Project) -> QuerySet[Job]:
    return Job.objects.permitted(user, Role.OPERATOR).filter(project=project)


def require_operator(user: User, project: Project) -> None:
    if not (project.can.operate or operated_jobs(user, project).exists()):
        raise Forbidden("This needs the operator role on a job of the project.", hint="Ask one of its owners.")


def select(user: User, project: Project, action: Action, runs: QuerySet[Run]) -> Report:
    """Of a list that the user may see. It changes nothing, and the gate is only asked by the action."""
    require_operator(user, project)
    report, operated = Report(), list(operated_jobs(user, project).values_list("pk", flat=True))
    report.leave_out(_NOT_PERMITTED, count=runs.exclude(job__in=operated).count())
    runs = runs.filter(job__in=operated).order_by("-id")
    unfinished, ended = runs.filter(finished_at=None), runs.exclude(status__in=UNFINISHED)
    if action == "cancel":
        report.leave_out(_ENDED, count=ended.count())
        report.leave_out(_STOPPING, count=unfinished.exclude(stop_as="").count())
        runs = unfinished.filter(stop_as="")
    else:
        report.leave_out(_UNFINISHED, count=unfinished.count())
        runs = ended
    newest = list(runs.values_list("pk", flat=True)[: MOST[action]])
    too_many = f"Only the newest {MOST[action]:,} are taken at once. Narrow the filter for the others."
    report.leave_out(too_many, count=runs[MOST[action] :].count())
    if action == "rerun":
        newest = [run.pk for run in _worth_repeating(_loaded(user, project, newest, report), report)]
    report.runs = sorted(newest)
    return report


def cancel(user: User, project: Project, ids: Sequence[int]) -> Report:
    """A job's runs all at once, so that none of them starts because the one before it has gone."""
    report = Report()
    for job, runs in _by_job(_loaded(user, project, ids, report)).items():
        asked = {run.pk for run in runs}
        try:
            stopped, stopping = _cancel_in(user, job, asked)
        except Refusal as refusal:
            report.leave_out(str(refusal), sorted(asked))
            continue
        report.runs += stopped
        report.leave_out(_STOPPING, stopping)
        report.leave_out(_ENDED, sorted(asked - {*stopped, *stopping}))
    report.runs.sort()
    return report


@transaction.atomic
def _cancel_in(user: User, job: Job, ids: set[int]) -> tuple[list[int], list[int]]:
    job.lock()
    found = list(Run.objects.filter(pk__in=ids, finished_at=None).order_by("pk").values_list("pk", "stop_as"))
    if stopped := [pk for pk, stop_as in found if not stop_as]:
        stops.stop_runs(Run.objects.filter(pk__in=stopped), Status.CANCELLED, f"Cancelled by {user}.")
        note = f"{len(stopped):,} runs at once" if stopped[1:] else f"Run #{stopped[0]}"
        audit.record(user, audit.Action.CANCELLED, job, note, after={"runs": stopped})
        admission.admit_waiting(job)
    return stopped, [pk for pk, stop_as in found if stop_as]


def rerun(user: User, project: Project, ids: Sequence[int], is_confirmed: Callable[[Question], bool]) -> Report:
    """Each as by Run again, the earliest period first. What the gate asks about starts only if that is confirmed."""
    report = Report()
    for run in _worth_repeating(_loaded(user, project, ids, report), report):
        try:
            with transaction.atomic():
                run.job.lock()
                # Someone else may be doing the same.
                for same in _worth_repeating([run], report):
                    report.started += _ask_and_start(user, same, is_confirmed, report)
        except Refusal as refusal:
            report.leave_out(str(refusal), [run.pk])
    return report


def _ask_and_start(user: User, run: Run, is_confirmed: Callable[[Question], bool], report: Report) -> list[int]:
    try:
        new = run_again(user, run.job, run)
    except gate.NeedsConfirmation as refusal:
        if not is_confirmed(question := Question(run.pk, refusal.faults[0].message)):
            report.questions.append(question)
            return []
        new = run_again(user, run.job, run, RerunDocument(confirm=True))
    report.runs.append(run.pk)
    return [new.pk]


def _loaded(user: User, project: Project, ids: Sequence[int], report: Report) -> list[Run]:
    """Those that the user may operate, each with its job."""
    require_operator(user, project)
    runs = list(runs_in(user, project).filter(pk__in=ids).order_by("logical_time", "pk"))
    jobs = operated_jobs(user, project).in_bulk({run.job_id for run in runs})
    report.leave_out(_NOT_FOUND, sorted(set(ids) - {run.pk for run in runs}))
    report.leave_out(_NOT_PERMITTED, [run.pk for run in runs if run.job_id not in jobs])
    runs = [run for run in runs if run.job_id in jobs]
    for run in runs:
        run.job = jobs[run.job_id]
        run.job.project = project
    return runs


def _by_job(runs: Sequence[Run]) -> dict[Job, list[Run]]:
    found = defaultdict(list)
    for run in runs:
        found[run.job].append(run)
    return found


def _worth_repeating(runs: Sequence[Run], report: Report) -> list[Run]:
    """In their order. So the same request, sent twice or by two people, starts each once."""
    later = Run.objects.filter(
        job__in={run.job_id for run in runs},
        pk__gt=min((run.pk for run in runs), default=0),
        logical_time__in={run.logical_time for run in runs},
        repeats__isnull=False,
    )
    reruns = defaultdict(list)
    for other in later.filter(status__in=[*UNFINISHED, *RESULTS], stop_as=""):
        reruns[_aim(other)].append(other)
    refused = {pk: reason for job, own in _by_job(runs).items() for pk, reason in _objections(job, own, reruns)}
    for pk, reason in sorted(refused.items()):
        report.leave_out(reason, [pk])
    return [run for run in runs if run.pk not in refused]


def _objections(job: Job, runs: Sequence[Run], reruns: defaultdict[Any, list[Run]]) -> Iterator[tuple[int, str]]:
    chosen = defaultdict[Any, list[Run]](list)
    replaces = job.settings.policy == "replace"
    lanes = set(admission.in_lanes(job.runs.all()).values_list("branch", flat=True)) if replaces else set()
    for run in reversed(runs):
        if not run.is_finished:
            yield run.pk, _UNFINISHED
        elif run.is_survey:
            yield run.pk, _SURVEY
        elif any(each.repeats == run.pk or (each.pk > run.pk and _alike(each, run)) for each in reruns[_aim(run)]):
            yield run.pk, _REPEATED
        elif any(_alike(each, run) for each in chosen[_aim(run)]):
            yield run.pk, _TWIN
        elif run.branch in lanes and not run.is_development:
            yield run.pk, _REPLACES
        else:
            chosen[_aim(run)].append(run)
            if replaces and not run.is_development:
                lanes.add(run.branch)


def _aim(run: Run) -> tuple[Any, ...]:
    return run.job_id, run.logical_time, run.branch, run.mode


def _alike(one: Run, other: Run) -> bool:
    return same_json(one.overrides, other.overrides) and one.files == other.files
