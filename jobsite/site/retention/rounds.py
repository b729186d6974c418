"""Taking a round through its steps, all at once or a moment at a time."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime

from django.conf import settings
from django.db import connection

from jobs.runs.retention import begin_sweep
from jobsite.core import disk
from jobsite.core.database import OUTAGES, database_now
from jobsite.core.faults import Conflict
from jobsite.core.home import write_private
from jobsite.core.retention import BackupUnderWay, Step
from jobsite.core.workers.broker import enqueue
from jobsite.core.workers.models import Worker
from jobsite.core.workers.retention import own_queue
from jobsite.site.retention.models import Round
from jobsite.site.retention.steps import FOLLOWS_FROM, STEPS
from jobsite.site.startup import CannotStart
from jobsite.site.system.data_folder import check_data_folder

MARK = "retention_round"
LOCK = zlib.crc32(b"jobsite retention")


@contextmanager
def alone(*, wait: bool = False) -> Iterator[bool]:
    """Gives whether no one else works on a round until the block ends."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_{'' if wait else 'try_'}advisory_lock(%s)", [LOCK])
        is_held = cursor.fetchone()[0] is not False
    try:
        yield is_held
    finally:
        if is_held:
            with suppress(*OUTAGES), connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [LOCK])


def run_now() -> Round:
    """A whole round, in place of any that is under way."""
    with alone(wait=True):
        Round.objects.filter(finished_at=None).update(finished_at=database_now())
        current = Round.objects.create()
        for _ in advance(current):
            pass
    return current


def preview() -> Round:
    """What a round would remove now. It changes nothing, and is not saved."""
    current = Round()
    try:
        _check_folder()
    except Conflict as refusal:
        current.errors = [str(refusal)]
        return current
    for _ in perform(current, STEPS, dry_run=True):
        pass
    return current


def uncountable(previewed: Round) -> list[str]:
    """The steps whose numbers a preview cannot know, as it has not removed what they follow from."""
    found: list[str] = []
    for step, causes in FOLLOWS_FROM.items():
        if any(cause in previewed.removed or cause in found for cause in causes):
            found.append(step)
    return found


def advance(current: Round) -> Iterator[None]:
    """Inside `alone`. It pauses after each batch; save the round there to go on later."""
    try:
        _check_folder()
        if not current.step:
            _mark_folder(current)
    except (Conflict, OSError) as refusal:
        current.errors = [str(refusal)]
    else:
        yield from perform(current, STEPS)
        for worker in Worker.objects.live():
            enqueue(own_queue(worker), "jobsite.site.retention.tasks.sweep_machine")
    current.step, current.mark, current.finished_at = "", None, database_now()
    current.save_progress()


def perform(current: Round, steps: Mapping[str, Step], *, dry_run: bool = False) -> Iterator[None]:
    sweep, names = begin_sweep(current.errors, dry_run=dry_run), list(steps)
    for name in names[names.index(current.step) if current.step in steps else 0 :]:
        if name != current.step:
            current.step, current.mark = name, None
        try:
            with sweep.despite_faults(name):
                for count, mark in steps[name](sweep, current.mark):
                    current.mark = mark
                    current.count(name, count)
                    yield
        except BackupUnderWay:
            current.met_backup = True


def _mark_folder(current: Round) -> None:
    """A full disk needs the round most, so there the earlier mark has to do."""
    try:
        write_private(settings.DATA_FOLDER / MARK, current.started_at.isoformat())
    except OSError as error:
        if not disk.refusal_for(error):
            raise


def _check_folder() -> None:
    """With any database but the folder's own, as it is now, files that are needed would look unused."""
    try:
        check_data_folder()
    except CannotStart as refusal:
        raise Conflict(f"Nothing was removed. {refusal}") from None
    mark = settings.DATA_FOLDER / MARK
    if mark.exists() and not Round.objects.filter(started_at=datetime.fromisoformat(mark.read_text().strip())).exists():
        raise Conflict(
            "Nothing was removed. The data folder was last swept for another copy of this database, or a newer one.",
            hint=f"If this is the right one, delete `{mark}`; files that it does not name will then be removed.",
        )
