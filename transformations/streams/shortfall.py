"""What events still owe their destinations, and what they must not write twice.

An event has *reached* a Logstore once it has written rows there. If a row error cost it other rows for the same
Logstore, the written ones are noted, so that the missing ones can be told from them later.

This loads Arrow, so import it where it is used.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from transformations import spl
from transformations.logstores.models import Logstore
from transformations.spl.rule import Result
from transformations.streams.router import Parcel

UNSURE = (
    "Some rows of this event were written before, and the rule now gives others in their place, so the missing ones "
    "cannot be told from them. Let the rule give those rows as it did; it may add fields."
)

Row = dict[str, str]
# By a Logstore's id as text: the rows written there, or None if it has all that it is due.
Reached = dict[str, list[Row] | None]
Takers = Mapping[str, Sequence[Logstore]]


@dataclass
class Note:
    """Why an event is kept, and which result sets lack it."""

    reason: str
    missed: list[str] = field(default_factory=list)
    reached: Reached = field(default_factory=dict)


def losses(result: Result, takers: Takers, before: Sequence[Reached] = ()) -> dict[str, np.ndarray]:
    """For each result set that a destination takes, marks the source rows that lost a row which is still wanted."""
    found = {}
    for name, reasons in result.losses.items():
        if name in takers:
            found[name] = _marks(reasons.is_valid())
            if before:
                found[name] &= lacking(takers[name], before)
    return found


def lacking(logstores: Sequence[Logstore], before: Sequence[Reached]) -> np.ndarray:
    """Marks the events of which one of these Logstores is still due something."""
    keys = [str(logstore.pk) for logstore in logstores]
    return np.array([any(reached.get(key, []) is not None for key in keys) for reached in before])


def of(
    result: Result, parcels: list[Parcel], takers: Takers, before: Sequence[Reached] = (), unsure: Collection[int] = ()
) -> dict[int, Note]:
    """By source row, the events to keep once these parcels are written."""
    lost, notes = losses(result, takers, before), dict[int, Note]()
    for name, marks in lost.items():
        rows = np.flatnonzero(marks)
        for row, reason in zip(rows.tolist(), result.losses[name].take(rows).to_pylist(), strict=True):
            notes.setdefault(row, Note(reason)).missed.append(name)
    for row in unsure:
        notes.setdefault(row, Note(UNSURE))
    for row, note in notes.items() if before else ():
        note.reached = {key: rows and list(rows) for key, rows in before[row].items()}

    is_kept = np.zeros(result.read, bool)
    is_kept[list(notes)] = True
    for parcel in parcels:
        # Tags may send any result set to a Logstore.
        feeding = {each.result_set for each in parcels if each.logstore == parcel.logstore}
        is_short = np.zeros(result.read, bool)
        for name, marks in lost.items():
            if name in feeding or parcel.logstore in takers[name]:
                is_short |= marks
        key, origins = str(parcel.logstore.pk), parcel.origins
        for row in origins[is_kept[origins] & ~is_short[origins]].tolist():
            notes[row].reached[key] = None
        partial = parcel.take(np.flatnonzero(is_short[origins]))
        for row, written in zip(partial.origins.tolist(), spl.to_rows(partial.rows), strict=True):
            notes[row].reached.setdefault(key, []).append(written)  # type: ignore[union-attr]
    return dict(sorted(notes.items()))


def without_repeats(parcels: list[Parcel], before: Sequence[Reached]) -> tuple[list[Parcel], set[int]]:
    """The rows that their Logstores lack, and the source rows for which that cannot be told."""
    is_new: list[np.ndarray] = []
    # By event and Logstore: each row's parcel, its place in that, and its fields.
    doubtful: dict[tuple[int, str], list[tuple[int, int, Row]]] = defaultdict(list)
    for number, parcel in enumerate(parcels):
        key, origins = str(parcel.logstore.pk), parcel.origins.tolist()
        is_new.append(np.array([key not in before[row] for row in origins], bool))
        places = np.flatnonzero([bool(before[row].get(key)) for row in origins])
        for place, fields in zip(places.tolist(), spl.to_rows(parcel.rows.take(places)), strict=True):
            doubtful[origins[place], key].append((number, place, fields))
    unsure = set()
    for (row, key), found in doubtful.items():
        missing = missing_rows([fields for *_, fields in found], before[row][key] or [])
        if missing is None:
            unsure.add(row)
        for number, place, _ in map(found.__getitem__, missing or ()):
            is_new[number][place] = True
    kept = [parcel.take(np.flatnonzero(new)) for parcel, new in zip(parcels, is_new, strict=True) if new.any()]
    return kept, unsure


def missing_rows(given: Sequence[Row], written: Sequence[Row]) -> list[int] | None:
    """Which of the rows that an event gives now were not written before. None if that cannot be told.

    A written row is known again by its fields, even if the row has gained others.
    """
    by_names: dict[tuple[str, ...], Counter[tuple[str | None, ...]]] = defaultdict(Counter)
    for row in written:
        names = tuple(sorted(row))
        by_names[names][tuple(map(row.get, names))] += 1
    # The closest fits are paired first.
    left = sorted(range(len(given)), key=lambda index: len(given[index]))
    for names in sorted(by_names, key=len, reverse=True):
        counts, unpaired = by_names[names], []
        for index in left:
            if counts[values := tuple(map(given[index].get, names))]:
                counts[values] -= 1
            else:
                unpaired.append(index)
        left = unpaired
    if not left or len(given) - len(left) == len(written):
        return sorted(left)
    # As many rows as before, each in a new shape.
    return [] if len(left) == len(given) == len(written) else None


def _marks(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)
