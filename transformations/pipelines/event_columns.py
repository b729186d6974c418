"""What the fields of log events are called as columns, in pipelines and in SQL alike."""

from collections import defaultdict
from collections.abc import Collection
from itertools import count

from transformations.pipelines.columns import HIDDEN

NAMELESS = "(no name)"
TIME_FIELDS = ("__time__", "__time_ns_part__")


def column_names(fields: Collection[str]) -> dict[str, str]:
    """Of fields that differ only in case, the one in lower case keeps its name, and the next is `Host (2)`."""
    ordered = sorted(fields, key=lambda field: (_usable(field) == field, field), reverse=True)
    owners = {_usable(field).lower(): field for field in reversed(ordered)}
    names = {field: _usable(field) for field in owners.values()}
    taken = set(owners)
    for field in ordered:
        if field not in names:
            numbered = (f"{_usable(field)} ({number})" for number in count(2))
            names[field] = next(name for name in numbered if name.lower() not in taken)
            taken.add(names[field].lower())
    return {field: names[field] for field in fields}


def other_spellings(fields: Collection[str]) -> dict[str, list[str]]:
    """By the field that keeps its name. SQL takes them all for that name, so its column has their values too."""
    names, alike = column_names(fields), defaultdict(list)
    for field in sorted(fields, key=lambda field: (len(names[field]), names[field])):
        alike[field.lower()].append(field)
    return {first: others for first, *others in alike.values() if others and first not in TIME_FIELDS}


def _usable(field: str) -> str:
    name = field.replace("\0", "\ufffd") or NAMELESS
    return f"({name})" if name.lower().startswith(HIDDEN) else name
