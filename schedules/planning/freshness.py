"""Whether running a job again would change anything, from what its rows were made from."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import itemgetter
from typing import Any, NamedTuple

from django.db.models import Exists, F, OuterRef, Q, Subquery

from jobs.definitions.models import Job
from jobs.runs import children, failures
from jobs.runs.models import Attempt, DatasetAccess, Mode, Position, Run, Status
from jobsite.core.database import fetch
from jobsite.core.documents import MAIN, same_json
from schedules.planning.graph import Spec, among
from schedules.planning.reasons import Reason, Why
from transformations.datasets.models import NEVER, Dataset, Holding, Transaction, WriteMode
from transformations.datasets.snapshots import stamp_of
from transformations.pipelines.partitions import Keys

FRESH = Reason(Why.FRESH)
# Nothing is known to have changed.
UNCHANGED = (Why.FRESH, Why.IMPURE, Why.GIT, Why.OUTSIDE)
# A parent writes a transaction for each of its children's partitions.
_LAST_LAST = F("transaction").asc(nulls_first=True)
_EDITIONS = """
    SELECT dataset_id, branch, sum(hashtidextended(ctid, xmin::text::bigint)) FROM datasets_holding
    WHERE dataset_id = ANY(%s) AND removed = %s GROUP BY 1, 2
"""


class Head(NamedTuple):
    transaction: int | None = None
    created_at: datetime | None = None
    branch: str = MAIN


class Made(NamedTuple):
    logic: str = ""
    params: dict[str, Any] = {}
    commit: str = ""
    reads: Sequence[Sequence[Any]] = ()
    """As `DatasetAccess.source` gives them."""
    zone: str = "UTC"
    for_now: bool = False


@dataclass
class LastBuild:
    run: int
    logic: str
    params: dict[str, Any]
    logical_time: datetime
    started_at: datetime
    was_reset: bool
    reads: list[Sequence[Any]] = field(default_factory=list)
    wrote: dict[int, int | None] = field(default_factory=dict)


class Present:
    """The inputs and the code of those jobs as they are now, to compare with what was made of them."""

    def __init__(self, specs: Collection[Spec], branch: str) -> None:
        self.branch = branch
        self.heads = _heads({dataset for spec in specs for dataset in (*spec.inputs, *spec.outputs)}, branch)
        self._partitions: dict[int, list[tuple[str, int]]] = {}
        self._commits: dict[int, str] = {}

    def holdings(self, dataset: int) -> Any:
        return Holding.objects.filter(dataset=dataset, branch=self.heads[dataset].branch, removed=NEVER)

    def editions(self, datasets: Collection[int]) -> dict[int, Hashable]:
        """For each, a value that changes with its head and with any of its holdings, and never comes back."""
        held = {(dataset, branch): rest for dataset, branch, *rest in fetch(_EDITIONS, list(datasets), NEVER)}
        return {each: (self.heads[each], *held.get((each, self.heads[each].branch), ())) for each in datasets}

    def compare(self, spec: Spec, made: Made, params: dict[str, Any]) -> Reason | None:
        """The first thing that has changed."""
        if not made.logic:
            return Reason(Why.UNRECORDED)
        if made.logic != spec.logic or (spec.follows_git and made.commit != self.commit(spec)):
            return Reason(Why.LOGIC)
        if (made.params or params) and not same_json(made.params, params):
            return Reason(Why.PARAMS)
        read = {dataset for dataset, _, _ in made.reads}
        if unread := [dataset for dataset in spec.inputs if dataset not in read and dataset not in spec.tables]:
            return Reason(Why.INPUT, unread[0])
        for dataset, keys, stamp in made.reads:
            if dataset in spec.inputs and stamp != self._stamp(dataset, keys and Keys(*keys)):
                return Reason(Why.INPUT, dataset)
        return None

    def commit(self, spec: Spec) -> str:
        """The last that a run has seen."""
        if spec.job not in self._commits:
            runs = Run.objects.filter(job=spec.job, mode=Mode.PRODUCTION, version__logic=spec.logic)
            seen = Attempt.objects.filter(run__in=runs.order_by("-id").values("pk")[:100]).exclude(git_commit="")
            self._commits[spec.job] = seen.order_by("-pk").values_list("git_commit", flat=True).first() or ""
        return self._commits[spec.job]

    def _stamp(self, dataset: int, keys: Keys | None) -> str | int | None:
        if keys is None:
            return self.heads[dataset].transaction
        if dataset not in self._partitions:
            held = self.holdings(dataset).filter(mode=WriteMode.PARTITION)
            self._partitions[dataset] = sorted(held.values_list("key", "stamp"))
        return stamp_of(stamp for _, stamp in within(self._partitions[dataset], keys))


def within(by_key: Sequence[Any], keys: Keys) -> Sequence[Any]:
    """Of tuples that start with a key, and are in that order."""
    key = itemgetter(0)
    return by_key[bisect_left(by_key, keys.first, key=key) : bisect_right(by_key, keys.end, key=key)]


def unchanged(spec: Spec) -> Reason:
    return Reason(Why.IMPURE) if not spec.pure else Reason(Why.GIT) if spec.follows_git else FRESH


class LastBuilds:
    """Judges the jobs whose last success stands for all that they have made."""

    def __init__(self, specs: Collection[Spec], present: Present) -> None:
        self.present, jobs = present, {spec.job for spec in specs}
        self.builds = _last_builds(jobs, present.branch) if jobs else {}
        failed = failures.standing().filter(job__in=among(jobs), branch=present.branch)
        self.failed = set(failed.values_list("job", flat=True).distinct()) if jobs else set()

    def verdict(self, spec: Spec, logical_time: datetime | None) -> Reason:
        """FRESH, or the first reason to run it. With no logical time, a change of that is left out of account."""
        if (last := self.builds.get(spec.job)) is None:
            return Reason(Why.NEVER_BUILT)
        made = Made(last.logic, last.params, _commit_of(last.run) if spec.follows_git else "", last.reads)
        if changed := self.present.compare(spec, made, spec.params):
            return changed
        if last.was_reset:
            return Reason(Why.RESET)
        for dataset in spec.stored_outputs:
            if not _is_as_left(last, dataset, self.present.heads[dataset]):
                return Reason(Why.OUTPUT, dataset)
        if spec.uses_logical_time and logical_time not in (None, last.logical_time):
            return Reason(Why.LOGICAL_TIME)
        # A failure publishes nothing, so what is made of datasets alone stays as fresh as it was. Any other job has
        # missed what it was to bring in, or may have left its work half done.
        if spec.job in self.failed and (spec.tables or not spec.outputs or not spec.pure or spec.uses_logical_time):
            return Reason(Why.LAST_FAILED)
        return unchanged(spec)


def _commit_of(run: int) -> str:
    return Attempt.objects.filter(run=run).order_by("-number").values_list("git_commit", flat=True).first() or ""


def _is_as_left(last: LastBuild, dataset: int, head: Head) -> bool:
    if dataset not in last.wrote:
        return False
    if written := last.wrote[dataset]:
        return written == head.transaction
    # The run published nothing here, so it left no id to compare. Both times are the database's.
    return head.created_at is None or head.created_at < last.started_at


def _last_builds(jobs: set[int], branch: str) -> dict[int, LastBuild]:
    """A job that has not succeeded on the branch is judged by main's run, as main's data is what the branch sees."""
    facts = ("pk", children.logic_that_ran(), "params", "logical_time", "started_at")
    position = Position.objects.filter(job=OuterRef("job"), branch=branch)
    successes = Run.objects.filter(job=OuterRef("pk"), branch=branch, mode=Mode.PRODUCTION, status=Status.SUCCEEDED)
    newest = Job.objects.filter(pk__in=among(jobs)).values(run=Subquery(successes.order_by("-id").values("pk")[:1]))
    runs = Run.objects.filter(pk__in=newest).annotate(was_reset=Q(~Exists(position), version__incremental=True))
    builds = {job: LastBuild(*rest) for job, *rest in runs.values_list("job", *facts, "was_reset")}
    by_run = {build.run: build for build in builds.values()}
    accesses = DatasetAccess.objects.filter(run__in=among(by_run))
    columns = ("run", "dataset", "is_output", "transaction", "keys", "stamp")
    for run, dataset, is_output, transaction, keys, stamp in accesses.order_by("dataset", _LAST_LAST).values_list(
        *columns
    ):
        if is_output:
            by_run[run].wrote[dataset] = transaction
        else:
            by_run[run].reads.append((dataset, keys, stamp if keys else transaction))
    return builds if branch == MAIN else builds | _last_builds(jobs - builds.keys(), MAIN)


def _heads(datasets: set[int], branch: str) -> dict[int, Head]:
    rows = Dataset.objects.filter(pk__in=among(datasets)).values_list("pk", "head", "head__created_at")
    heads = dict.fromkeys(datasets, Head()) | {dataset: Head(pk, time) for dataset, pk, time in rows}
    if branch != MAIN:
        own = Transaction.objects.filter(dataset__in=among(datasets), branch=branch)
        newest = own.order_by("dataset_id", "-position").distinct("dataset_id")
        heads |= {of: Head(pk, time, branch) for of, pk, time in newest.values_list("dataset", "pk", "created_at")}
    return heads
