"""An attempt on a disk that fills up. Whoever holds the space is stopped first, so that other runs can go on."""

import os
import time
from contextlib import suppress
from pathlib import Path

from jobs.runs.models import Status
from jobs.runs.outcome import Outcome
from jobs.workspaces.folders import Workspace
from jobsite.core import disk

# For those that hold the space to give it back. After that, a run may be writing where it cannot be measured.
PATIENCE_SECONDS = 15
KEPT_LOG_BYTES = 2**20


class Room:
    def __init__(self, workspace: Workspace, log: Path) -> None:
        self._workspace, self._log = workspace, log
        self._bearable_at = time.monotonic()
        self._stopped_for = ""

    def cause_to_stop(self) -> str:
        """Asked again and again while a process runs. Empty if it may go on."""
        space, now = disk.tightest(), time.monotonic()
        if not _is_dire(space):
            self._bearable_at = now
        if not self._stopped_for and (self._is_hogging(space) or now - self._bearable_at > PATIENCE_SECONDS):
            self._stopped_for = str(disk.refusal(space))
        return self._stopped_for

    def settle(self, outcome: Outcome) -> None:
        """Name the disk if it is the cause, and give the space back: the outcome cannot be saved without any."""
        space = disk.tightest()
        hogging = bool(self._stopped_for) or self._is_hogging(space)
        if outcome.status == Status.FAILED and not outcome.error.startswith("The disk is"):
            if hogging or _is_dire(space):
                outcome.error = f"{disk.refusal(space)} The run ended with: {outcome.error}"
            elif disk.is_blamed_in(outcome.error + outcome.log_tail):
                outcome.error = f"A disk was full. The run ended with: {outcome.error}"
        if hogging or space.is_full:
            self._workspace.clear()
        if hogging:
            self._shorten_log(outcome.log_tail)

    def _is_hogging(self, space: disk.Space) -> bool:
        if not space.is_full:
            return False
        files = (Path(folder, name) for folder, _, names in os.walk(self._workspace.root) for name in names)
        with suppress(RecursionError):
            return _own_size(self._log) + sum(map(_own_size, files)) > space.reserve // 10
        return True

    def _shorten_log(self, tail: str) -> None:
        if (size := _own_size(self._log)) > 2 * KEPT_LOG_BYTES:
            with suppress(OSError), self._log.open("a", encoding="utf-8") as log:
                log.truncate(KEPT_LOG_BYTES)
                log.write(f"\n[The disk is full: about {size - KEPT_LOG_BYTES:,} bytes are left out here.]\n{tail}\n")


def _is_dire(space: disk.Space) -> bool:
    return space.free < space.reserve // 2


def _own_size(file: Path) -> int:
    """Inputs are links to files that stay."""
    with suppress(OSError):
        found = file.lstat()
        return found.st_blocks * 512 if found.st_nlink == 1 else 0
    return 0
