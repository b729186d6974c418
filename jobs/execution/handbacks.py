"""The result and the state that a job's process has left. It may have left anything."""

from pathlib import Path
from typing import Any

from jobs.runs.models import State
from jobs.runs.states import Change
from jobsite.core import handover
from jobsite.core.database import storable
from jobsite.core.documents import same_json
from jobsite.core.faults import Invalid, TooLarge
from jobsite.core.launcher import Masker

DEEPEST = 32


def result_in(folder: Path, masker: Masker) -> Any:
    return _masked(_read(folder, handover.RESULT), masker)


def change_in(folder: Path, before: State, masker: Masker) -> Change | None:
    old, new = before.value or {}, _read(folder, handover.STATE)
    if not isinstance(new, dict):
        raise Invalid("The state must be a JSON object.", hint="To empty it, write `{}`.")
    written = {key: value for key, value in new.items() if key not in old or not same_json(old[key], value)}
    removed = [key for key in old if key not in new]
    if not (written or removed):
        return None
    return Change(revision=before.revision, written=written, shown=_masked(written, masker), removed=removed)


def skip_reason(folder: Path, masker: Masker) -> str:
    text = handover.left_in(folder, handover.SKIP).decode(errors="replace")
    return storable(masker.mask_text(text), 2000).strip()


def _read(folder: Path, name: str) -> Any:
    try:
        return handover.value_in(folder, name)
    except ValueError as error:
        raise Invalid(str(error)) from None


def _masked(value: Any, masker: Masker, depth: int = 0) -> Any:
    if depth > DEEPEST:
        raise TooLarge(f"A result or a state may be nested {DEEPEST} deep.")
    if isinstance(value, dict):
        return {_masked(key, masker): _masked(item, masker, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, masker, depth + 1) for item in value]
    if isinstance(value, str):
        return storable(masker.mask_text(value), handover.LARGEST_VALUE)
    # A secret may be a number.
    return value if value is None or masker.mask_text(str(value)) == str(value) else "***"
