from pathlib import Path

from django.conf import settings
from django.db.models import Q

from jobs.runs.models import Attempt
from jobs.workspaces.folders import Workspace
from jobsite.core.environments import cache
from jobsite.core.retention import Batches, Sweep, uuid_of


def dead_workspace(sweep: Sweep, folder: Path) -> list[Path]:
    """Of a slot, a spare or a validation that was killed."""
    if not (name := uuid_of(folder)) or not sweep.is_past_grace(folder) or Workspace(folder).is_reserved:
        return []
    return [] if Attempt.objects.filter(Q(token=name) | Q(spare=name), finished_at=None).exists() else [folder]


def sweep_cache(sweep: Sweep, _: None) -> Batches:
    """This machine's environments and clones."""
    before = sweep.unused_before(settings.KEEP_CACHE_DAYS)
    for entry in cache.unused(settings.HOME.cache, before):
        yield int(sweep.dry_run or cache.remove(entry, before)), None
