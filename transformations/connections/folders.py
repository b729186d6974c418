"""Which of the server's folders a connection may open to jobs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.conf import settings

from jobsite.core.faults import Invalid
from jobsite.core.launcher import readable_roots
from transformations.connections.drivers.settings import settings_from

_KERNEL = [Path("/dev"), Path("/proc"), Path("/sys")]


def checked_folder(path: str, writable: bool, field: str = "path") -> Path:
    """The folder that the path leads to."""
    folder = Path(path).resolve()
    if _overlaps(folder, [settings.HOME.path, settings.DATA_FOLDER]):
        hint = "Choose one that is neither above nor inside them."
        raise Invalid(f"`{path}` would open Jobsite's home or data folder to jobs.", field, hint=hint)
    if _overlaps(folder, _KERNEL + (readable_roots() if writable else [])):
        raise Invalid(f"`{path}` holds parts of the system or of Jobsite.", field, hint="Choose a folder for data.")
    if not folder.is_dir():
        raise Invalid(f"There is no folder `{path}` on this machine.", field)
    return folder


def folders_of(connections: Iterable[dict[str, Any]]) -> dict[Path, bool]:
    """What a launch with these settings gets, and whether it may write there. Checked again, as disks change."""
    folders: dict[Path, bool] = {}
    for each in connections:
        if opened := settings_from(each).server_folder:
            path, writable = opened
            if (folder := checked_folder(path, writable)) != Path(path):
                hint = "A site admin can save the connection again."
                raise Invalid(f"The connected folder `{path}` has become a link to another.", hint=hint)
            folders[folder] = folders.get(folder, False) or writable
    return folders


def _overlaps(folder: Path, others: Iterable[Path]) -> bool:
    return any(folder.is_relative_to(other) or other.is_relative_to(folder) for other in map(Path.resolve, others))
