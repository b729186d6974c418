from pathlib import Path
from uuid import UUID

from jobsite.core.retention import Sweep, entries
from transformations.files.models import ProjectFile


def leftovers(sweep: Sweep, folder: Path) -> list[Path]:
    """Of the contents whose names begin with the folder's, and of uploads that never ended."""
    if folder.name == "arriving":
        return list(filter(sweep.is_past_grace, entries(folder)))
    if len(folder.name) != 2:
        return []
    files = ProjectFile.objects.filter(version__range=[UUID(folder.name.ljust(32, digit)) for digit in "0f"])
    named = {version.hex for version in files.values_list("version", flat=True)}
    return [path for path in entries(folder) if path.name not in named and sweep.is_abandoned(path)]
