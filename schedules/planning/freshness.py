"""Whether running a job again would change anything, from what its last success read and wrote."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from jobs.definitions.models import Job
from jobs.runs.models import DatasetAccess, Mode, Position, Run, Status
from jobsite.core.documents import MAIN
from schedules.planning.graph import Spec, among
from schedules.planning.reasons import Reason, Why
from transformations.datasets.models import Dataset, Transaction

FRESH = Reason(Why.FRESH)


class Head(NamedTuple):
    transaction: int | None = None
    created_at: datetime | None = None


@dataclass
class LastBuild:
    run: int
    logic: str
    params: dict[str, Any]
    logical_time: datetime
    started_at: datetime
    was_reset: bool
    read: dict[int, int | None] = field(default_factory=dict)
    wrote: dict[int, int | None] = field(default_factory=dict)


def judge(specs: Collection[Spec], branch: str, logical_time: datetime | None) -> dict[int, Reason]:
    """By job: FRESH, or the first reason to run it. With no logical time, a change of that is left out of account."""
    builds = _last_builds({spec.job for spec in specs}, branch)
    heads = _heads({dataset for spec in specs for dataset in (*spec.inputs, *spec.outputs)}, branch)
    # A failure publishes nothing, so what is made of datasets alone stays as fresh as it was. Any other job has missed
    # what it was to bring in, or may have left its work half done.
    exposed = [spec.job for spec in specs if not spec.outputs or not spec.pure or spec.uses_logical_time]
    latest = _latest(exposed, branch, [Status.SUCCEEDED, Status.FAILED])
    failed = set(latest.filter(status=Status.FAILED).values_list("job", flat=True))
    verdicts = {spec.job: _compare(spec, builds.get(spec.job), heads, logical_time) for spec in specs}
    return verdicts | {job: Reason(Why.LAST_FAILED) for job in failed if verdicts[job].why in (Why.FRESH, Why.IMPURE)}


def _compare(spec: Spec, last: LastBuild | None, heads: dict[int, Head], logical_time: datetime | None) -> Reason:
    if last is None:
        return Reason(Why.NEVER_BUILT)
    if last.logic != spec.logic:
        return Reason(Why.LOGIC)
    if (last.params or spec.params) and _as_text(last.params) != _as_text(spec.params):
        return Reason(Why.PARAMS)
    if last.was_reset:
        return Reason(Why.RESET)
    for dataset in spec.inputs:
        if dataset not in last.read or last.read[dataset] != heads[dataset].transaction:
            return Reason(Why.INPUT, dataset)
    for dataset in spec.outputs:
        if not _is_as_left(last, dataset, heads[dataset]):
            return Reason(Why.OUTPUT, dataset)
    if spec.uses_logical_time and logical_time not in (None, last.logical_time):
        return Reason(Why.LOGICAL_TIME)
    return FRESH if spec.pure else Reason(Why.IMPURE)


def _as_text(params: dict[str, Any]) -> str:
    """Python takes `1` and `true` for the same."""
    return json.dumps(params, sort_keys=True)


def _is_as_left(last: LastBuild, dataset: int, head: Head) -> bool:
    if dataset not in last.wrote:
        return False
    if written := last.wrote[dataset]:
        return written == head.transaction
    # The run published nothing here, so it left no id to compare. Both times are the database's.
    return head.created_at is None or head.created_at < last.started_at


def _latest(jobs: Collection[int], branch: str, statuses: list[Status]) -> QuerySet[Run]:
    if not jobs:
        return Run.objects.none()
    runs = Run.objects.filter(job=OuterRef("pk"), branch=branch, mode=Mode.PRODUCTION, status__in=statuses)
    newest = Job.objects.filter(pk__in=among(jobs)).values(run=Subquery(runs.order_by("-id").values("pk")[:1]))
    return Run.objects.filter(pk__in=newest)


def _last_builds(jobs: set[int], branch: str) -> dict[int, LastBuild]:
    """A job that has not succeeded on the branch is judged by main's run, as main's data is what the branch sees."""
    facts = ("pk", "version__logic", "params", "logical_time", "started_at")
    position = Position.objects.filter(job=OuterRef("job"), branch=branch)
    runs = _latest(jobs, branch, [Status.SUCCEEDED]).annotate(was_reset=Q(~Exists(position), version__incremental=True))
    builds = {job: LastBuild(*rest) for job, *rest in runs.values_list("job", *facts, "was_reset")}
    by_run = {build.run: build for build in builds.values()}
    accesses = DatasetAccess.objects.filter(run__in=among(by_run))
    for run, dataset, is_output, transaction in accesses.values_list("run", "dataset", "is_output", "transaction"):
        (by_run[run].wrote if is_output else by_run[run].read)[dataset] = transaction
    return builds if branch == MAIN else builds | _last_builds(jobs - builds.keys(), MAIN)


def _heads(datasets: set[int], branch: str) -> dict[int, Head]:
    rows = list(Dataset.objects.filter(pk__in=among(datasets)).values_list("pk", "head", "head__created_at"))
    if branch != MAIN:
        own = Transaction.objects.filter(dataset__in=among(datasets), branch=branch)
        newest = own.order_by("dataset_id", "-position").distinct("dataset_id")
        rows += newest.values_list("dataset_id", "pk", "created_at")
    return dict.fromkeys(datasets, Head()) | {dataset: Head(pk, time) for dataset, pk, time in rows}
