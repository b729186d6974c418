"""The one gate: what a run would do to the data that is there, however it is started.

A person is asked. Anything else is left out, or runs for the period that it would have replaced.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from jobs.runs.models import Export, Mode, Run, StrayAppend, Trigger
from jobs.runs.parts import Parts, Target
from jobsite.core.faults import Conflict
from jobsite.core.periods import ByPeriod, Moment, Period
from transformations.datasets.models import ForPeriod, PeriodQuerySet, WriteMode
from transformations.datasets.snapshots import holdings_of

OUTSIDE = "outside Jobsite"
MOST_AHEAD = timedelta(days=180)


class NeedsConfirmation(Conflict):
    def __init__(self, reason: str) -> None:
        super().__init__(reason, "confirm", hint="If that is meant, confirm it.")


@dataclass(frozen=True)
class Objection:
    reason: str
    instead: Moment | None = None
    """The later period that it would replace."""
    rival: int | None = None
    """The unfinished run that is to append its period."""


Found = Iterator[tuple[int, Objection]]


def objection(run: Run, parts: Parts | None = None, *, rivals: bool = True, outside: bool = True) -> Objection | None:
    if run.version is None or run.version.is_draft or run.mode != Mode.PRODUCTION or run.confirmed:
        return None
    return objections([run], parts or Parts(run.version), rivals=rivals, outside=outside).get(0)


def objections(runs: Sequence[Run], parts: Parts, *, rivals: bool = True, outside: bool = True) -> dict[int, Objection]:
    """By their place in `runs`, which differ only in their periods. It takes a few queries however many they are.

    With `rivals`, earlier runs that are not finished count too. Without `outside`, only datasets do.
    """
    first, wiring, periods = runs[0], parts.wiring, [run.period for run in runs]
    is_once = wiring.appends and not wiring.incremental and _is_once_per_period(first, parts)
    found: list[Found] = []
    for target in parts.targets:
        if target.mode != WriteMode.PARTITION and not target.adds:
            found.append(_rewinds(runs, holdings_of(target.dataset, first.branch), f"The dataset `{target.name}`"))
        elif target.mode == WriteMode.PARTITION:
            found.append(_in_partitions(runs, target, parts.version.logic))
        elif is_once and target.mode == WriteMode.APPEND:
            held = holdings_of(target.dataset, first.branch).around(periods)
            found.append(_doubles(runs, held, f"to `{target.name}`"))
    if outside and first.is_production and wiring.overwrites_outside:
        found.append(_rewinds(runs, Export.objects.filter(job=first.job_id), f"What the job writes {OUTSIDE}"))
    if outside and first.is_production and wiring.appends_outside and is_once:
        found.append(_doubles(runs, Export.objects.filter(job=first.job_id).around(periods), OUTSIDE))
    if rivals and is_once:
        found.append(_rivalled(runs))
    # Going over to another period comes first, as that is then asked about in its turn.
    ranked = sorted((pair for some in found for pair in some), key=lambda pair: pair[1].instead is None)
    return dict(reversed(ranked))


def doubles_ahead(run: Run, parts: Parts) -> str:
    """Unlike after an objection, the run's work has not been done. So it fails, unless a person confirms it."""
    if run.confirmed or not (run.is_production and parts.wiring.appends_outside):
        return ""
    is_again = parts.version.incremental or run.trigger == Trigger.MANUAL or _is_once_per_period(run, parts)
    if not (strays := strays_repeated_by(run, parts) if is_again or parts.wiring.sequential else []):
        return ""
    return (
        f"Run #{strays[0].run_id} did not succeed, but had begun to append {OUTSIDE}. "
        "Its rows would be there twice, unless you first remove them."
    )


def strays_repeated_by(run: Run, parts: Parts) -> list[StrayAppend]:
    """A job that goes on from its last success comes to the same rows again, whatever period it is run for."""
    strays = StrayAppend.objects.filter(job=run.job_id).order_by("pk")
    if parts.version.incremental or parts.wiring.sequential:
        return list(strays)
    return [each for each in strays.around([run.period]) if each.period.overlaps(run.period)]


def far_ahead(logical_time: datetime) -> str:
    """What to ask a person who may have mistyped the year."""
    ahead = logical_time - timezone.now()
    return f"{logical_time.date()} is {ahead.days:,} days in the future." if ahead > MOST_AHEAD else ""


def follows(run: Run) -> bool:
    """Whether it goes over to the later period. No person or tick has chosen its own."""
    was_for_its_period = run.fans_out or hasattr(run, "wait")
    return run.trigger in (Trigger.JOB, Trigger.BUILD) and not was_for_its_period


def _is_once_per_period(run: Run, parts: Parts) -> bool:
    """A job that knows nothing of periods may append whenever it is called on, and for each thing that it follows."""
    if parts.wiring.mentions_period or run.backfill_id:
        return True
    # Its state says what it has fetched, as a position would.
    if run.job.keeps_state and run.is_for_now:
        return False
    settings = run.job.settings
    if run.trigger == Trigger.JOB and (settings.trigger_by.failure or len(settings.trigger_by.success) > 1):
        return False
    return not run.is_for_now or (run.trigger == Trigger.MANUAL and settings.schedule is not None)


def _by(held: ForPeriod) -> str:
    return f", by run #{held.run_id}" if held.run_id else ""


def _covered(held: ForPeriod) -> Period:
    """A run that was merely for the moment does not stand for the other hours of its day."""
    if held.made_from.get("for_now") and held.period.start is None:
        return Period(held.period.day, held.logical_time, held.logical_time + timedelta.resolution)
    return held.period


def _doubles(runs: Sequence[Run], held: Iterable[ForPeriod], place: str) -> Found:
    known = ByPeriod((_covered(each), each) for each in held)
    for index, run in enumerate(runs):
        if other := known.overlapping(run.period):
            written = f"{other.period.key} has already been written {place}{_by(other)}."
            unless = ", unless its parameters bring others" * bool(run.overrides)
            yield index, Objection(f"{written} Its rows would be there twice{unless}.")


def _rivalled(runs: Sequence[Run]) -> Found:
    first, times, margin = runs[0], [run.logical_time for run in runs], timedelta(days=2)
    others = Run.objects.filter(
        job=first.job_id,
        branch=first.branch,
        mode=Mode.PRODUCTION,
        finished_at=None,
        stop_as="",
        logical_time__range=(min(times) - margin, max(times) + margin),
        **({"pk__lt": first.pk} if first.pk else {}),
    ).only("job", "period_text", "logical_time")
    known = ByPeriod((other.period, other) for other in others)
    for index, run in enumerate(runs):
        if other := known.overlapping(run.period):
            reason = f"{other} is to append {other.period.key}. Its rows would be there twice."
            yield index, Objection(reason, rival=other.pk)


def _rewinds(runs: Sequence[Run], held: PeriodQuerySet, subject: str) -> Found:
    latest = held.filter(logical_time__lte=timezone.now()).order_by("-logical_time").first()
    for index, run in enumerate(runs):
        if found := _rewind(run, latest, subject):
            yield index, found


def _rewind(run: Run, held: ForPeriod | None, subject: str) -> Objection | None:
    """What was made for a time to come holds nothing back."""
    if not (held and run.period.precedes(held.period) and run.logical_time < held.logical_time <= timezone.now()):
        return None
    reason = f"{subject} holds {held.period.key}{_by(held)}. It would be replaced with the earlier {run.period.key}."
    return Objection(reason, instead=held.moment)


def _in_partitions(runs: Sequence[Run], target: Target, logic: str) -> Found:
    held, keys = holdings_of(target.dataset, runs[0].branch), [target.key(run.moment, run.params) for run in runs]
    own = {each.key: each for each in held.filter(mode=WriteMode.PARTITION, key__in=keys)}
    for index, (run, key) in enumerate(zip(runs, keys, strict=True)):
        if found := _rewind(run, own.get(key), f"The partition `{key}` of `{target.name}`"):
            yield index, found
    if not target.by_period:
        return

    def is_stray(each: ForPeriod, place: tuple[str, str]) -> bool:
        """Written when the job had another mode or key, so that no run replaces it now."""
        return place != (
            WriteMode.PARTITION,
            target.key(each.moment, runs[0].params | each.made_from.get("params", {})),
        )

    near = held.around([run.period for run in runs]).filter(rows__gt=0).exclude(mode=WriteMode.SNAPSHOT)
    strays = [each for each in near if each.made_from.get("logic") != logic and is_stray(each, (each.mode, each.key))]
    yield from _doubles(runs, strays, f"to `{target.name}` under another mode or key")
