"""A job's state: a small dict for each branch, which changes only with a success."""

from collections.abc import Collection, Iterable
from typing import Any, TypedDict

from django.db import transaction

from jobs.definitions.models import Job, Version
from jobs.definitions.wiring import wiring_of
from jobs.runs.models import Clock, DatasetAccess, Mode, Run, State
from jobsite.core.access.models import Role
from jobsite.core.access.resources import require
from jobsite.core.audit import entries as audit
from jobsite.core.documents import MAIN, json_size, same_json
from jobsite.core.faults import Conflict, TooLarge
from jobsite.core.handover import LARGEST_VALUE
from transformations.datasets.models import BY_PERIOD, Dataset, Transaction, WriteMode
from transformations.datasets.snapshots import newest

_CONFIRM = "If that is meant, start the job by hand and confirm."


class Change(TypedDict):
    """What one run has done to the state that it read."""

    revision: int
    written: dict[str, Any]
    shown: dict[str, Any]
    """The same, with secrets masked."""
    removed: list[str]


def state_of(job: Job, branch: str) -> State:
    """Unsaved if no run has left one."""
    found = job.states.filter(branch=branch).first() if job.keeps_state else None
    if found and found.value is None:
        found.value = found.shown  # the site's key was lost, and an empty state would have rows fetched twice
    return found or State(job=job, branch=branch, value={})


def joined(changes: Iterable[Change]) -> Change | None:
    """Those of a parent's children, which all read one state and may each keep keys of their own."""
    whole: Change | None = None
    for change in changes:
        whole = whole or Change(revision=change["revision"], written={}, shown={}, removed=[])
        for key, value in change["written"].items():
            if key in whole["removed"] or not same_json(whole["written"].setdefault(key, value), value):
                raise _clash(key)
        if both := whole["written"].keys() & change["removed"]:
            raise _clash(both.pop())
        whole["shown"] |= change["shown"]
        whole["removed"] += change["removed"]
        whole["revision"] = min(whole["revision"], change["revision"])
    return whole


def _clash(key: str) -> Conflict:
    message = f"Two children gave the key `{key[:80]}` of the state different values."
    return Conflict(message, hint="Have each keep a key of its own, such as its item.")


def commit(run: Run, change: Change) -> None:
    """With the job's row locked."""
    state = state_of(run.job, run.branch)
    if state.revision != change["revision"]:
        raise Conflict(
            "The job's state changed while this run used it, so nothing was published.", hint="Run it again."
        )
    # Only now is it known that code in Git keeps a state.
    if state.pk is None and run.version and not run.confirmed and (loss := _doubles(run, run.version)):
        raise Conflict(loss, hint=_CONFIRM)
    state.value, state.shown = (
        {key: value for key, value in (before | after).items() if key not in change["removed"]}
        for before, after in ((state.value or {}, change["written"]), (state.shown, change["shown"]))
    )
    if json_size(state.value) > LARGEST_VALUE:
        raise TooLarge(f"The state is larger than {LARGEST_VALUE >> 20} MB.", hint="Keep more in a dataset.")
    state.revision, state.run_id, state.changed_at = state.revision + 1, run.pk, Clock()
    state.save()
    if not run.job.keeps_state:
        run.job.keeps_state = True
        run.job.save(update_fields=["keeps_state"])


def starts_over(run: Run, dataset: Dataset) -> bool:
    """A branch begins with `main`'s rows but without its state, so it fetches those rows again."""
    if run.branch == MAIN or not run.job.keeps_state:
        return False
    head = newest(dataset, run.branch)
    return bool(head and head.branch == MAIN and state_of(run.job, MAIN).value)


def loss_ahead(run: Run) -> str:
    """If the state and the rows that it stands for have parted."""
    if run.confirmed or run.is_development or run.version is None:
        return ""
    state = state_of(run.job, run.branch)
    if state.pk is None and run.version.sequential and wiring_of(run.version.workflow).uses_state:
        return _doubles(run, run.version)
    return _lost_in_rollback(state, run.version) if state.value else ""


def _doubles(run: Run, version: Version) -> str:
    """The rows' own state stays with the job that made them, as when that is renamed."""
    for name, dataset in _written(version, [WriteMode.APPEND]).items():
        writes = DatasetAccess.objects.filter(dataset=dataset, is_output=True, run__job=run.job_id)
        own = sum(writes.filter(run=run.pk).values_list("rows", flat=True)) if run.pk else 0
        head, earlier = newest(dataset, run.branch), writes.exclude(run=run.pk or 0)
        if head and head.row_count > own and not earlier.filter(run__branch=head.branch).exists():
            return (
                f"`{name}` has rows that this job did not write, and the job's state is empty. "
                "Rows that it fetches again would be there twice."
            )
    return ""


def _lost_in_rollback(state: State, version: Version) -> str:
    """A rollback takes rows away, and leaves the state saying that they were fetched."""
    rollbacks = Transaction.objects.filter(
        dataset__in=[dataset.pk for dataset in _written(version, BY_PERIOD).values()],
        branch=state.branch,
        mode=WriteMode.ROLLBACK,
        created_at__gt=state.changed_at,
    )
    if not (name := rollbacks.values_list("dataset__name", flat=True).first()):
        return ""
    return f"`{name}` was rolled back after the job last saved its state, so the rows that it lost may not come again."


def refuse_loss(run: Run) -> None:
    if loss := loss_ahead(run):
        has_state = bool(state_of(run.job, run.branch).value)
        raise Conflict(loss, hint="Reset the state, or start the job by hand and confirm." if has_state else _CONFIRM)


def accept_rollbacks(run: Run) -> None:
    """A confirmed success settles them, whether or not it has changed the state."""
    State.objects.filter(job=run.job_id, branch=run.branch).update(changed_at=Clock())


def _written(version: Version, modes: Collection[str]) -> dict[str, Dataset]:
    names = [write.name for write in wiring_of(version.workflow).writes if write.mode in modes]
    ports = version.ports.filter(is_output=True, reference__in=names).select_related("dataset")
    return {port.reference: port.dataset for port in ports}


def cost_of_reset(job: Job, branch: str) -> str:
    version = job.head(branch)
    appended = _written(version, [WriteMode.APPEND]) if version else {}
    filled = [f"`{name}`" for name, dataset in appended.items() if (head := newest(dataset, branch)) and head.row_count]
    return f"Rows that the job fetches again would be twice in {', '.join(filled)}." if filled else ""


@transaction.atomic
def reset_state(job: Job, branch: str, confirm: bool = False) -> None:
    """For a job that `permitted` loaded."""
    require(job, Role.EDITOR)
    job.lock()
    if run := job.runs.filter(branch=branch, mode=Mode.PRODUCTION, admitted=True, held=False, finished_at=None).first():
        raise Conflict(f"Run #{run.pk} may set the state again.", hint="Wait for it to end, or cancel it.")
    state = state_of(job, branch)
    if not (state.value or state.shown):
        return
    if not confirm and (cost := cost_of_reset(job, branch)):
        raise Conflict(cost, "confirm", hint="If that is meant, confirm the reset.")
    state.value, state.shown, state.revision, state.run_id, state.changed_at = {}, {}, state.revision + 1, None, Clock()
    state.save()
    audit.record(audit.caller(), audit.Action.STATE_RESET, job, f"On `{branch}`")
