"""`for_each`: a parent makes a child run for each item, and publishes what they have made, all together or not at all.

The parent has no process. `advance_parent` is queued when its turn comes, and again when its last child has ended.
Only if its outputs have to be merged or checked does it then take a slot, as that can take long.
"""

from collections import Counter, defaultdict
from typing import Any

from django.db import transaction
from django.db.models import Case, Count, Exists, F, OuterRef, Q, QuerySet, Sum, TextField, Value, When
from django.db.models.functions import Cast, Length
from django.utils.text import Truncator

from jobs.definitions.documents import MAX_PARAMS_BYTES, MOST_ITEMS, ForEach
from jobs.definitions.models import Job
from jobs.runs import admission, gate, states, upstream
from jobs.runs.commit import finish_unattended, lock_with_followers
from jobs.runs.models import Attempt, DatasetAccess, Mode, Run, RunResult, Status, Trigger
from jobs.runs.outcome import MIXED, Outcome, Output
from jobs.runs.parts import Parts, Target
from jobsite.core.database import database_now
from jobsite.core.documents import json_size
from jobsite.core.faults import Invalid, Refusal, TooLarge
from jobsite.core.workers.slot import Slot
from transformations.datasets.commits import joined_outputs
from transformations.datasets.models import PendingOutput

LARGEST_RESULTS = 16 * 2**20
DONE = (Status.SUCCEEDED, Status.SKIPPED)
_INHERITED = (
    *("job_id", "project_id", "version_id", "branch", "pool_id", "resources", "memory_mb", "is_repair", "files"),
    *("logical_time", "interval_start", "cause_zone", "period_text", "is_for_now", "started_by_id"),
)


def advance_parent(run_id: int) -> None:
    with transaction.atomic():
        advance(run_id)
        Slot.current.remove_task_from_queue()


def advance(run_id: int) -> None:
    """Safe to repeat."""
    if not (run := Run.objects.filter(pk=run_id).first()) or not lock_with_followers(run):
        return
    job = run.job
    if not (run := Run.objects.select_related("version").filter(pk=run_id, finished_at=None, held=False).first()):
        return
    run.job = job
    if run.gathers:
        return
    if run.status == Status.RUNNING and run.children.filter(finished_at=None).exists():
        return
    try:
        with transaction.atomic():
            outcome = _spread(run) if run.status == Status.QUEUED else gather(run)
    except Refusal as refusal:
        outcome = Outcome(Status.FAILED, str(refusal))
    if outcome and outcome.status == Status.SUCCEEDED and _has_own_work(run, outcome):
        run.status, run.gathers = Status.QUEUED, True
        run.save(update_fields=["status", "gathers"])
        admission.dispatch(run)
    elif outcome:
        finish_unattended(run, outcome)


def _has_own_work(parent: Run, outcome: Outcome) -> bool:
    assert parent.version is not None
    tables = parent.version.ports.filter(is_output=True).exclude(dataset__table="")
    return any(output.needs_preparation for output in outcome.outputs) or tables.exists()


def _spread(run: Run) -> Outcome | None:
    """Gives an outcome if there is nothing to wait for."""
    assert run.version is not None and run.version.workflow.for_each is not None
    for_each = run.version.workflow.for_each
    if found := gate.objection(run, rivals=False):
        return Outcome(Status.SKIPPED, found.reason)
    states.refuse_loss(run)
    # A retry has been given its children.
    if not run.children.exists():
        add_children(run, dict(enumerate(_items(run, for_each))))
    run.status, run.started_at = Status.RUNNING, database_now()
    run.save(update_fields=["status", "started_at"])
    admission.admit_children(run.pk, for_each.parallel)
    return None


def _items(run: Run, for_each: ForEach) -> list[Any]:
    if isinstance(for_each.items, list):
        return for_each.items
    name, keys = for_each.source.removeprefix(f"{run.project.name}/"), for_each.keys
    results = upstream.results_for(run)
    if name not in results:
        project, _, own_name = name.rpartition("/")
        source = Job.objects.filter(project__name=project or run.project.name, name=own_name).first()
        last = upstream.last_success(source.pk, run) if source else None
        results = upstream.results_for(run, [last] if last else [])
    if name not in results:
        raise Invalid(f"The items come from `{name}`, which has not succeeded yet.", hint="Run that job first.")
    items = results[name]
    for key in keys:
        items = items.get(key) if isinstance(items, dict) else None
    if not isinstance(items, list):
        found = "nothing" if items is None else f"`{Truncator(str(items)).chars(60)}`"
        raise Invalid(f"`{for_each.items}` must be a list, and is {found}.", hint=f"Have `{name}` return one.")
    if len(items) > MOST_ITEMS:
        message = f"`{for_each.items}` has {len(items):,} items, and a run can fan out to {MOST_ITEMS:,}."
        raise TooLarge(message, hint="Make each item a list of several.")
    if any(json_size(item) > MAX_PARAMS_BYTES for item in items):
        raise TooLarge(f"An item may take {MAX_PARAMS_BYTES >> 10} KB.", hint="Put more in a dataset.")
    return items


def add_children(parent: Run, items: dict[int, Any]) -> None:
    alike = {name: getattr(parent, name) for name in _INHERITED} | {"upstream_ids": upstream.pin(parent)}
    alike |= {"parent": parent, "mode": Mode.CHILD, "trigger": Trigger.PARENT, "created_at": database_now()}
    runs = [Run(**alike, item=place, params=params_for(parent, item)) for place, item in items.items()]
    Run.objects.bulk_create(runs, batch_size=1000)


def params_for(parent: Run, item: Any) -> dict[str, Any]:
    assert parent.version is not None
    return parent.params | {parent.version.item_param: item}


def shown_params(run: Run) -> dict[str, Any]:
    """A parent has no item. What it holds under that name is only the job's default."""
    item = run.version.item_param if run.fans_out and run.version else None
    return {name: value for name, value in run.params.items() if name != item}


def keys_left_undone(parent: Run, target: Target) -> list[str]:
    """For a failed run of a job with a partition for each item. If no child failed, publishing them all did."""
    found = list(parent.children.values_list("status", "params"))
    undone = [params for status, params in found if status not in DONE] or [params for _, params in found]
    return [target.key(parent.moment, params) for params in undone] or ([parent.period.key] if target.by_period else [])


def logic_that_ran() -> Case:
    """For a query of runs."""
    is_mixed = Exists(Attempt.objects.filter(run=OuterRef("pk"), report__has_key=MIXED))
    return Case(When(Q(fans_out=True) & is_mixed, then=Value(MIXED)), default=F("version__logic"))


def counts_of(parent: Run) -> Counter[str]:
    return Counter(dict(parent.children.values_list("status").annotate(Count("pk"))))


def item_of(child: Run) -> Any:
    return child.params.get(child.version.item_param) if child.version else None


def _pending(parent: Run) -> QuerySet[PendingOutput]:
    return PendingOutput.objects.filter(run_id__in=parent.children.values("pk"))


def gather(parent: Run) -> Outcome:
    assert parent.version is not None
    if parent.stop_as:
        return Outcome(parent.stop_as)
    counts = counts_of(parent)
    if first := parent.children.exclude(status__in=DONE).order_by("item").first():
        undone = counts.total() - sum(counts[status] for status in DONE)
        error = f"{undone:,} of {counts.total():,} children did not succeed, so nothing was published. "
        error += f"The first is run #{first.pk}, for `{Truncator(str(item_of(first))).chars(80)}`: "
        tail = first.attempts.order_by("-number").values_list("log_tail", flat=True).first()
        return Outcome(Status.FAILED, error + (first.error or first.reason), log_tail=tail or "")
    succeeded = parent.children.filter(status=Status.SUCCEEDED)
    results = RunResult.objects.filter(run__parent=parent)
    if results.aggregate(size=Sum(Length(Cast("value", TextField())), default=0))["size"] > LARGEST_RESULTS:
        message = f"The children's results take more than {LARGEST_RESULTS >> 20} MB together."
        raise TooLarge(message, hint="Have them write to a dataset instead.")
    rows = list(results.order_by("run__item").values_list("run__item", "value", "state_change"))
    values = {place: value for place, value, _ in rows}
    attempts = Attempt.objects.filter(run__parent=parent, status=Status.SUCCEEDED)
    commits = set(attempts.values_list("git_commit", flat=True).distinct())
    is_mixed = len(commits) > 1 or parent.children.exclude(version__logic=parent.version.logic).exists()
    return Outcome(
        report={MIXED: True} if is_mixed else {},
        result=[values.get(place) for place in range(counts.total())],
        state=states.joined(change for _, _, change in rows if change),
        outputs=_outputs(parent, Parts(parent.version)),
        reads=_oldest_reads(DatasetAccess.objects.filter(run__in=succeeded, is_output=False)),
        # If the branch moved meanwhile, no one commit has made all of it.
        git_commit=commits.pop() if len(commits) == 1 else "",
        began_at=parent.children.order_by("created_at").values_list("created_at", flat=True).first(),
    )


def _outputs(parent: Run, parts: Parts) -> list[Output]:
    """One for each dataset, or for each partition if the item is part of its key."""
    order = dict(parent.children.values_list("pk", "item"))
    groups: dict[tuple[int, str], list[PendingOutput]] = defaultdict(list)
    for pending in sorted(_pending(parent), key=lambda each: order[each.run_id] or 0):
        groups[pending.dataset_id, pending.partition_key].append(pending)
    outputs = []
    for target in parts.targets:
        own_key = target.key(parent.moment, parent.params)
        found = {key: group for (dataset, key), group in groups.items() if dataset == target.dataset.pk}
        makers = parent.children.in_bulk(group[0].run_id for key, group in found.items() if key not in ("", own_key))
        starts_over = states.starts_over(parent, target.dataset)
        merge = next(write.merge for write in parts.wiring.writes if write.name == target.name)
        for key, group in found.items():
            staged, maker = joined_outputs(target.dataset, group), makers.get(group[0].run_id)
            outputs.append(
                Output(target.dataset, staged, target.mode, key, starts_over, maker.params if maker else None, merge)
            )
        if not found:
            # With no item there is no key. A period has been made all the same.
            key = own_key if not target.by_item else parent.period.key if target.by_period else ""
            outputs.append(Output(target.dataset, None, target.mode, key, False))
    return outputs


def _oldest_reads(reads: QuerySet[DatasetAccess]) -> list[DatasetAccess]:
    """If an input changed while the children ran, the result is out of date at once."""
    return list(reads.select_related("dataset").order_by("dataset", "keys", "transaction").distinct("dataset", "keys"))
