"""Comparing two states of a JSON document, and joining two people's changes to one."""

import difflib
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from jobsite.core.documents import same_json

# Comparing lines can take time in proportion to the square of their number.
MOST_COMPARED_LINES = 5000


@dataclass(frozen=True)
class Change:
    path: str
    before: str
    after: str

    @property
    def lines(self) -> list[str]:
        """For long values, such as code: a unified diff without its file headers."""
        old, new = self.before.splitlines(), self.after.splitlines()
        if max(len(old), len(new)) < 2:
            return []
        if len(old) + len(new) > MOST_COMPARED_LINES:
            return [f"-{line}" for line in old] + [f"+{line}" for line in new]
        return list(difflib.unified_diff(old, new, lineterm=""))[2:]


def changes_between(before: Any, after: Any, path: str = "") -> Iterator[Change]:
    if isinstance(before or {}, dict) and isinstance(after or {}, dict) and (before or after):
        old, new = before or {}, after or {}
        for key in sorted(old.keys() | new.keys()):
            yield from changes_between(old.get(key), new.get(key), f"{path}.{key}" if path else key)
    elif _text(before) != _text(after):
        yield Change(path, _text(before), _text(after))


def _text(value: Any) -> str:
    if value is None or value in ([], {}):
        return ""
    if isinstance(value, str):
        return value
    is_nested = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    return json.dumps(value, ensure_ascii=False, indent=2 if is_nested else None)


# Parts of two of these make no valid one.
_WHOLE = re.compile(r"trigger|stages\.[^.]+\.position")
# Nothing depends on these, so they are not worth a question.
COSMETIC = re.compile(r"stages\.[^.]+\.position\b")
_ABSENT: Any = object()


class Merge:
    """`result` has the changes of both. At the `contested` paths they contradict each other, and it has mine."""

    def __init__(self, base: Any, theirs: Any, mine: Any) -> None:
        self.contested: list[str] = []
        self.result = self._join(base, theirs, mine, "")

    def _join(self, base: Any, theirs: Any, mine: Any, path: str) -> Any:
        if _same(base, theirs) or _same(theirs, mine):
            return mine
        if _same(base, mine):
            return theirs
        sides = (base, theirs, mine)
        if all(isinstance(side, dict) for side in sides) and not _WHOLE.fullmatch(path):
            return self._join_keys(base, theirs, mine, path)
        if all(map(_is_named_list, sides)):
            old, other, own = (by_name(side) for side in sides)
            items = self._join_keys(old, other, own, path)
            return [items[name] for name in self._join_orders(old, other, own, path) if name in items]
        if all(isinstance(side, str) for side in sides) and (text := _join_lines(*sides)) is not None:
            return text
        if not COSMETIC.fullmatch(path):
            self.contested.append(path)
        return mine

    def _join_keys(self, base: dict[str, Any], theirs: dict[str, Any], mine: dict[str, Any], path: str) -> Any:
        joined = {}
        for key in mine | theirs:
            old, other, own = (side.get(key, _ABSENT) for side in (base, theirs, mine))
            joined[key] = self._join(old, other, own, f"{path}.{key}" if path else key)
        return {key: value for key, value in joined.items() if value is not _ABSENT}

    def _join_orders(
        self, base: Collection[str], theirs: Collection[str], mine: Collection[str], path: str
    ) -> list[str]:
        """The order of whoever has changed it. What only the other has comes after all that it follows there."""
        shared = set(base).intersection(theirs, mine)
        old, other, own = ([name for name in side if name in shared] for side in (base, theirs, mine))
        if old != own != other != old:
            self.contested.append(path)
        leading, following = (theirs, mine) if own == old != other else (mine, theirs)
        order, place = list(leading), 0
        for name in following:
            if name not in leading:
                order.insert(place, name)
            place = max(place, order.index(name) + 1)
        return order


def by_name(value: Any) -> Any:
    """A list of named things, such as stages, as a mapping."""
    if value and _is_named_list(value):
        return {item["name"]: item for item in value}
    return {} if value == [] else value


def _same(one: Any, other: Any) -> bool:
    return one is other if one is _ABSENT or other is _ABSENT else same_json(one, other)


def _is_named_list(value: Any) -> bool:
    if not isinstance(value, list):
        return False
    names = {item["name"] for item in value if isinstance(item, dict) and isinstance(item.get("name"), str)}
    return len(names) == len(value)


class _Hunk(NamedTuple):
    start: int
    end: int
    lines: tuple[str, ...]


def _join_lines(base: str, theirs: str, mine: str) -> str | None:
    """None unless an unchanged line stands between each change of theirs and each of mine."""
    old, *changed = (text.splitlines(keepends=True) for text in (base, theirs, mine))
    if max(map(len, (old, *changed))) > MOST_COMPARED_LINES:
        return None
    lines: list[str] = []
    done = -1
    for hunk in sorted({hunk for new in changed for hunk in _hunks(old, new)}):
        if hunk.start <= done:
            return None
        lines += [*old[max(done, 0) : hunk.start], *hunk.lines]
        done = hunk.end
    return "".join(lines + old[max(done, 0) :])


def _hunks(old: list[str], new: list[str]) -> Iterator[_Hunk]:
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield _Hunk(start, end, tuple(new[new_start:new_end]))
