"""What was changed on the site since the last apply, and would be lost by this one."""

import hashlib
import json
from collections.abc import Iterator

from django.utils import timezone

from jobsite.core.access.models import Project
from jobsite.core.documents import MAIN
from jobsite.core.faults import Fault
from jobsite.site.as_code.batch import Batch, State
from jobsite.site.as_code.models import LastApply
from jobsite.site.as_code.sections import SECTIONS, Stored


class Drift:
    def __init__(self, batch: Batch, project: Project, before: State, after: State) -> None:
        self._batch, self._before, self._after = batch, before, after
        records = LastApply.objects.filter(resource__project=project).order_by("applied_at")
        self._records = {record.resource_id: record for record in records.filter(branch=batch.branch)}
        # For what no apply to this branch has touched: a branch starts from `main`, and may create things for it.
        others = records.exclude(resource__in=records.filter(branch=batch.branch).values("resource"))
        by_rank = sorted(others, key=lambda record: record.branch == MAIN)
        self._bases = {record.resource_id: record for record in by_rank} | self._records

    def overwritten(self) -> Iterator[Fault]:
        latest = max((record.applied_at for record in self._records.values()), default=None)
        for section in SECTIONS:
            for name, old in self._before[section].items():
                new = self._after[section].get(name)
                is_unchanged = new and (new.document, new.secrets) == (old.document, old.secrets)
                # A branch's first version of a job replaces nothing, and nobody has made what is implied.
                if is_unchanged or old.branch != self._batch.branch or old.is_implied:
                    continue
                place, verb = f"{section.key}.{name}", "overwrites" if new else "deletes"
                if (record := self._bases.get(old.row.pk)) and (keys := _lost_keys(record, old, new)):
                    named = ", ".join(f"`{key}`" for key in keys)
                    yield Fault(f"This {verb} a change that was made on the site since the last apply: {named}.", place)
                elif not record and latest and old.row.created_at > latest:
                    yield Fault(f"This {verb} what was created on the site since the last apply.", place)

    def record(self) -> None:
        """Someone who may not change an object cannot make a change to it look applied."""
        now, records = timezone.now(), []
        for section in SECTIONS:
            for name, stored in self._after[section].items():
                is_given = name in self._batch.given[section] and stored.branch == self._batch.branch
                is_ours = is_given or name not in self._before[section]
                if not (is_ours and stored.row.can.edit):
                    continue
                known, digests = self._records.get(stored.row.pk), _digests(stored)
                if not known or known.digests != digests:
                    place = {"resource_id": stored.row.pk, "branch": self._batch.branch}
                    records.append(LastApply(**place, digests=digests, applied_at=now))
        LastApply.objects.bulk_create(
            records,
            update_conflicts=True,
            unique_fields=["resource", "branch"],
            update_fields=["digests", "applied_at"],
        )


def _lost_keys(record: LastApply, old: Stored, new: Stored | None) -> list[str]:
    if record.digests is None:
        return []
    applied, found, wanted = record.digests, _digests(old), _digests(new) if new else None
    changed = [key for key in sorted({*applied, *found}) if applied.get(key) != found.get(key)]
    return [key for key in changed if wanted is None or wanted.get(key) != found.get(key)]


def _digests(stored: Stored) -> dict[str, str]:
    values = stored.document | {key: value for key, value in stored.secrets.items() if value}
    return {
        key: hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
        for key, value in values.items()
    }
