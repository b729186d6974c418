"""What a subject's retention is written with. `jobsite.site.retention` puts the parts in order and runs them."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from jobsite.core import file_removal
from jobsite.core.database import OUTAGES

logger = logging.getLogger(__name__)

BATCH = 500
LONGEST_SPAN = 50_000
MOST_ERRORS = 10
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class BackupUnderWay(Exception):
    """No file may be removed now."""


@dataclass(frozen=True)
class Sweep:
    now: datetime
    at_work_since: datetime
    """When the oldest live attempt began, or else now. What it pinned or staged is no older."""
    errors: list[str]
    dry_run: bool

    def before(self, days: int) -> datetime:
        """What ended before this is old. With 0 days nothing is."""
        return self.now - timedelta(days=days) if 0 < days < (self.now - _EPOCH).days else _EPOCH

    def unused_before(self, days: int) -> datetime:
        """The same, for what a live attempt may be using."""
        return min(self.before(days), self.at_work_since)

    def is_past_grace(self, path: Path) -> bool:
        return changed_before(path, self.now - timedelta(seconds=settings.SWEEP_GRACE_SECONDS))

    def is_abandoned(self, path: Path) -> bool:
        """For a file that no row names, and that a live attempt may have staged or be reading."""
        return changed_before(path, self.at_work_since - timedelta(seconds=settings.SWEEP_GRACE_SECONDS))

    @contextmanager
    def despite_faults(self, subject: str) -> Iterator[None]:
        """One damaged thing must not keep all that come after it for ever."""
        try:
            yield
        except (*OUTAGES, BackupUnderWay):
            raise
        except Exception as error:
            logger.exception("Retention failed on %s.", subject)
            message = f"It failed on {subject} ({type(error).__name__}). The worker's log has the details."
            if message not in self.errors and len(self.errors) < MOST_ERRORS:
                self.errors.append(message)


# After each short batch, a step gives how many things went, and a mark in JSON from which it can be taken up again.
# At first the mark is None.
Batches = Iterator[tuple[int, Any]]
Step = Callable[[Sweep, Any], Batches]


def delete(rows: QuerySet[Any]) -> None:
    """A row that is being changed is left for the next round."""
    held = list(rows.select_for_update(of=["self"], skip_locked=True).values_list("pk", flat=True))
    rows.model.objects.filter(pk__in=held).only("pk").delete()


def rows(old: Callable[[Sweep], QuerySet[Any]], remove: Callable[[QuerySet[Any]], None] = delete) -> Step:
    """`remove` gets a batch, inside a transaction."""

    def step(sweep: Sweep, mark: Any) -> Batches:
        found, span = old(sweep), BATCH
        while True:
            rest = Q() if mark is None else Q(pk__gt=mark)
            # Each query looks at a span of rows, so that it is short whatever plan the database chooses.
            end = _keys(found.model.objects.filter(rest))[span : span + 1].first()
            batch = list(_keys(found.filter(rest, Q() if end is None else Q(pk__lte=end)))[:BATCH])
            if batch and not sweep.dry_run:
                with transaction.atomic():
                    remove(found.filter(pk__in=batch))
            mark, span = (batch[-1], BATCH) if len(batch) == BATCH else (end, min(4 * span, LONGEST_SPAN))
            if mark is None:
                break
            yield len(batch), mark
        if batch:
            yield len(batch), batch[-1]

    return step


def _keys(found: QuerySet[Any]) -> QuerySet[Any, Any]:
    return found.order_by("pk").values_list("pk", flat=True)


def files(place: str, leftovers: Callable[[Sweep, Path], Iterable[Path]]) -> Step:
    """`leftovers` says what goes of each entry of that place in the data folder."""

    def step(sweep: Sweep, mark: str | None) -> Batches:
        for entry in entries(settings.DATA_FOLDER / place):
            if mark is not None and entry.name <= mark:
                continue
            with sweep.despite_faults(f"`{place}/{entry.name}`"):
                found = list(leftovers(sweep, entry))
                for start in range(0, len(found), BATCH):
                    batch = found[start : start + BATCH]
                    if not sweep.dry_run:
                        remove_files(batch)
                    # What cannot be removed must not be found again and again.
                    yield len(batch), entry.name if os.path.lexists(batch[0]) else mark
            mark = entry.name
            yield 0, mark

    return step


def remove_files(paths: Iterable[Path]) -> None:
    if not file_removal.remove(paths):
        raise BackupUnderWay


def whole_folder(sweep: Sweep, folder: Path) -> list[Path]:
    """Of an object that was deleted: its entries first, so that they go in batches."""
    return [*entries(folder), folder] if sweep.is_past_grace(folder) else []


def entries(folder: Path) -> list[Path]:
    """By name, and without links, which only an operator can have put there."""
    try:
        with os.scandir(folder) as found:
            return [folder / name for name in sorted(entry.name for entry in found if not entry.is_symlink())]
    except (FileNotFoundError, NotADirectoryError):
        return []


def uuid_of(path: Path) -> UUID | None:
    """None for a name that Jobsite did not give, such as `lost+found`."""
    try:
        return UUID(path.name)
    except ValueError:
        return None


def changed_before(path: Path, time: datetime) -> bool:
    """By the time of its last change of any kind, as a file that is moved into place keeps that of its content."""
    try:
        return path.lstat().st_ctime < time.timestamp()
    except FileNotFoundError:
        return False
