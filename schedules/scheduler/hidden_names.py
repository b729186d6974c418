"""A schedule's document without the names that its reader may not see."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from jobsite.core.access.models import Project, Resource, User
from jobsite.core.audit.models import Entry
from schedules.planning.selections import SELECTED, full_name, visible_by_name
from schedules.scheduler.subscriptions import NAMED
from transformations.connections.models import Connection

# Not a valid name, so a document that holds it cannot be saved.
HIDDEN = "(hidden)"
_IN_TRIGGERS = NAMED | {"connection": Connection}


class Sight:
    """It looks up all those documents' names at once."""

    def __init__(self, user: User, documents: Iterable[tuple[Project, dict[str, Any]]]) -> None:
        wanted = defaultdict(set)
        for project, document in documents:
            for model, holder, key in _places(document):
                wanted[model].add(full_name(project, holder[key]))
        self._visible = {model: visible_by_name(model, user, names) for model, names in wanted.items()}

    def document(self, project: Project, document: dict[str, Any]) -> dict[str, Any]:
        document = deepcopy(document)
        for model, holder, key in _places(document):
            if full_name(project, holder[key]) not in self._visible[model]:
                holder[key] = HIDDEN
        return document


def screen_entries(user: User, entries: list[Entry]) -> None:
    """The same for audit entries, whose before and after hold only the keys that changed."""
    unchanged = {"build": dict.fromkeys(SELECTED, ()), "trigger": None}
    sides = [(Project(name=entry.project), side) for entry in entries for side in (entry.before, entry.after) if side]
    sight = Sight(user, [(project, unchanged | side) for project, side in sides])
    for project, side in sides:
        visible = sight.document(project, unchanged | side)
        side.update({key: visible[key] for key in side})


def _places(document: dict[str, Any]) -> Iterator[tuple[type[Resource], Any, Any]]:
    """Where the names stand: what each names, the list or mapping that holds it, and its index or key."""
    for key, model in SELECTED.items():
        references = document["build"][key]
        yield from ((model, references, index) for index in range(len(references)))
    for trigger in with_parts(document["trigger"]):
        yield from ((model, trigger, key) for key, model in _IN_TRIGGERS.items() if key in trigger)


def with_parts(trigger: dict[str, Any] | None) -> list[dict[str, Any]]:
    """A stored trigger and all that is nested in it."""
    found = [trigger] if trigger else []
    for each in found:
        found += each.get("all") or each.get("any") or []
    return found
