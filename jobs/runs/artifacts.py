"""The files that a code job keeps with its run, failed or not. They are masked, shown and removed like its log."""

import os
from pathlib import Path

from jobs.runs.models import Attempt
from jobsite.core import disk
from jobsite.core.faults import NotFound, Refusal, TooLarge
from jobsite.core.launcher import Masker
from transformations.files.leftovers import regular_files

MOST_FILES, MOST_BYTES = 1000, 256 * 2**20
_BLOCK = 2**20


def keep(attempt: Attempt, folder: Path, masks: list[str]) -> tuple[dict[str, int], str]:
    """Their sizes by name, and why any were left out. That is no reason to fail."""
    kept: dict[str, int] = {}
    try:
        with os.scandir(folder) as entries:
            names = regular_files(folder) if any(entries) else []
        for name in names:
            if len(kept) == MOST_FILES or sum(kept.values()) + (folder / name).stat().st_size > MOST_BYTES:
                raise TooLarge(f"A run may keep {MOST_FILES:,} files, and {MOST_BYTES >> 20} MB.")
            disk.require_room()
            kept[name] = _copy(folder / name, attempt.artifacts_folder / name, Masker(masks))
    except (Refusal, OSError) as error:
        return kept, f"Not all of the run's files were kept. {getattr(error, 'strerror', None) or error}"
    return kept, ""


def _copy(source: Path, target: Path, masker: Masker) -> int:
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as given, target.open("wb") as copy:
        while block := given.read(_BLOCK):
            copy.write(masker.feed(block))
        copy.write(masker.feed(b"", last=True))
        return copy.tell()


def listed(attempt: Attempt | None) -> dict[str, int]:
    return attempt.report.get("artifacts", {}) if attempt and not attempt.log_removed else {}


def path_of(attempt: Attempt | None, name: str) -> Path:
    if attempt is None or name not in listed(attempt) or not (path := attempt.artifacts_folder / name).is_file():
        raise NotFound(f"The run has kept no file `{name[:200]}`.")
    return path
