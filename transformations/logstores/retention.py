"""A Logstore that exists has rounds of its own; see `upkeep`."""

from pathlib import Path

from jobsite.core.retention import Sweep, uuid_of, whole_folder
from transformations.logstores.models import Logstore


def leftovers(sweep: Sweep, folder: Path) -> list[Path]:
    if not (uuid := uuid_of(folder)) or Logstore.objects.filter(uuid=uuid).exists():
        return []
    return whole_folder(sweep, folder)
