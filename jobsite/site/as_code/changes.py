"""What an apply did, told from the project before and after it."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from jobs.definitions.history import changed_lines
from jobsite.core.documents import same_json
from jobsite.core.faults import Fault
from jobsite.site.as_code.batch import Batch, State, placed
from jobsite.site.as_code.sections import CONNECTIONS, SECTIONS, Stored
from jobsite.site.as_code.yaml_text import as_text


class Change(BaseModel):
    kind: str
    name: str
    action: Literal["create", "update", "delete"]
    difference: list[str] = Field(description="In a dry run: the lines of a unified diff, with no secret value.")


class Applied(BaseModel):
    dry_run: bool
    changes: list[Change]
    unchanged: int
    warnings: list[dict[str, str]] = Field(description="Shaped like errors: what is still to do, and what was kept.")
    runs: list[int] = Field([], description="Those that now read the dbt projects which were saved.")


def summarise(batch: Batch, settings: tuple[Any, Any], before: State, after: State) -> Applied:
    """`settings` are the project's own, before and after."""
    applied, warnings = Applied(dry_run=batch.options.dry_run, changes=[], unchanged=0, warnings=[]), []
    old, new = (None if document is None else Stored(None, document) for document in settings)
    _add(applied, "project", batch.project_name, old, new)
    for section in SECTIONS:
        for name in sorted({*before[section], *after[section]}):
            old, new = before[section].get(name), after[section].get(name)
            is_given = name in batch.given[section]
            if not _add(applied, section.label, name, old, new):
                applied.unchanged += is_given
            if is_given and new and (warning := new.warning or (section is CONNECTIONS and not old and _no_login(new))):
                warnings.append(placed(f"{section.key}.{name}", warning))
    applied.warnings = [warning.as_dict() for warning in dict.fromkeys(warnings + batch.warnings)]
    return applied


def _no_login(connection: Stored) -> Fault | None:
    if not connection.secrets or any(connection.secrets.values()):
        return None
    field = next(iter(connection.secrets))
    return Fault("The connection was created without this.", field, hint="If it needs one, set it on the site.")


def _add(applied: Applied, kind: str, name: str, old: Stored | None, new: Stored | None) -> bool:
    old_secrets, new_secrets = (each.secrets if each else {} for each in (old, new))
    secrets = [key for key, value in new_secrets.items() if (value or None) != (old_secrets.get(key) or None)]
    if old and new and not secrets and same_json(old.document, new.document):
        return False
    difference = []
    if applied.dry_run:
        difference = changed_lines(_lines(old), _lines(new))
        difference += [f"+{key}: (a new secret value)" if new_secrets[key] else f"-{key}: (secret)" for key in secrets]
    action: Any = "update" if old and new else "create" if new else "delete"
    applied.changes.append(Change(kind=kind, name=name, action=action, difference=difference))
    return True


def _lines(stored: Stored | None) -> list[str]:
    return as_text(stored.document).splitlines() if stored and stored.document else []
