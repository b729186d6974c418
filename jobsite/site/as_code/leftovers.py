"""Deleting what the files no longer hold. Stored data and secret values stay."""

from django.db.models import F

from jobsite.core.access.models import Use
from jobsite.core.faults import Conflict, Fault
from jobsite.site.as_code.batch import Batch, State
from jobsite.site.as_code.sections import (
    CONNECTIONS,
    DATASETS,
    FOUNDATIONS,
    JOBS,
    LOGSTORES,
    SCHEDULES,
    SECTIONS,
    STREAMS,
    Section,
    Stored,
)

Doomed = dict[Section, list[str]]

_WORKERS = (SCHEDULES, JOBS, STREAMS)


def left_out(batch: Batch, state: State) -> Doomed:
    doomed = {section: [name for name in state[section] if name not in batch.given[section]] for section in SECTIONS}
    outputs = {output for job in batch.given[JOBS] for output in batch.outputs_of(job)}
    return doomed | {DATASETS: [name for name in doomed[DATASETS] if name not in outputs]}


def delete_workers(batch: Batch, state: State, doomed: Doomed) -> None:
    """Schedules, jobs and streams. They may name each other, and schedules that are yet to be saved may name them."""
    if not (keys := [state[section][name].row.pk for section in _WORKERS for name in doomed.get(section, ())]):
        return
    stored = state[SCHEDULES]
    changing = [stored[name].row.pk for name in batch.differing(SCHEDULES, state) if name in stored]
    Use.objects.filter(resource__in=keys, dependant__in=[*keys, *changing]).delete()
    for section in _WORKERS:
        for name in doomed[section]:
            with batch.noting(f"{section.key}.{name}"):
                section.delete(batch.user, batch.project_name, name)


def delete_foundations(batch: Batch, state: State, doomed: Doomed) -> None:
    """They may use each other, so those that were kept are tried again for as long as any goes."""
    left = [(section, name) for section in FOUNDATIONS for name in doomed.get(section, ())]
    while len(kept := _delete_each(batch, state, left)) < len(left):
        left = list(kept)
    for (section, name), reason in kept.items():
        batch.warnings.append(Fault(f"It was kept, although the files lack it. {reason}", f"{section.key}.{name}"))


def _delete_each(batch: Batch, state: State, named: list[tuple[Section, str]]) -> dict[tuple[Section, str], str]:
    """Returns those that were kept, each with the reason."""
    kept = {}
    for section, name in named:
        with batch.noting(f"{section.key}.{name}"):
            if reason := _delete_unless_needed(batch, section, state[section][name]):
                kept[section, name] = reason
    return kept


def _delete_unless_needed(batch: Batch, section: Section, stored: Stored) -> str | None:
    if contents := _contents(section, stored):
        return f"It holds {contents}, so only you can delete it."
    if section is CONNECTIONS and stored.row.tables.filter(is_found=False).exists():
        return "An outside table is reached through it."
    try:
        section.delete(batch.user, batch.project_name, stored.row.name)
    except Conflict as in_use:
        return in_use.faults[0].message
    return None


def _contents(section: Section, stored: Stored) -> str | None:
    """With its writers locked out, so that nothing arrives before it is deleted."""
    if section is DATASETS:
        stored.row.lock()
        return "data" if not stored.row.is_outside and stored.row.transactions.exists() else None
    if section is LOGSTORES:
        shards = stored.row.shards.select_for_update().order_by("pk")
        return "events" if any(shards.values_list(F("next_position") - F("first_position"), flat=True)) else None
    return "a secret value" if any(stored.secrets.values()) else None
