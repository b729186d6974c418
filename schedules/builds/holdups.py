"""What a build, or the backfill before it, has not made, and which steps need that."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from jobs.definitions.models import Version
from jobs.runs.parts import Parts
from jobsite.core.periods import ByPeriod, Moment
from schedules.planning.by_partition import ByPartition
from schedules.planning.graph import among
from schedules.planning.reasons import Reason


class Undone(NamedTuple):
    version: int | None
    moment: Moment | None
    """None for a job that runs once."""
    reason: Reason


class Holdups:
    """For the steps of one job, which has that version."""

    def __init__(self, version: int | None, undone: Sequence[Undone]) -> None:
        self._version, self._undone = version, undone
        self._periods = ByPeriod((each.moment.period, each.reason) for each in undone if each.moment)
        self._whole = next((each.reason for each in undone if not each.moment), None)

    def of_period(self, moment: Moment | None) -> Reason | None:
        """A period needs the same period, and a job that runs once needs them all."""
        if moment is None:
            return self._undone[0].reason if self._undone else None
        return self._whole or self._periods.overlapping(moment.period)

    def of_reads(self, moment: Moment | None) -> Reason | None:
        """It also needs the other periods that it reads. This takes longer, so ask only when its turn has come."""
        reader = self._parts.get(self._version) if moment and self._undone else None
        return self._partitions.read_by(reader, moment) if reader and moment else None

    @cached_property
    def _parts(self) -> dict[int | None, Parts]:
        versions = Version.objects.filter(pk__in=among({self._version, *(each.version for each in self._undone)}))
        return {version.pk: Parts(version) for version in versions}

    @cached_property
    def _partitions(self) -> ByPartition[Reason]:
        by_version, found = defaultdict(list), ByPartition[Reason]()
        for version, moment, reason in self._undone:
            if moment and version in self._parts:
                by_version[version].append((moment, reason))
        for version, periods in by_version.items():
            found.add(self._parts[version], periods)
        return found
