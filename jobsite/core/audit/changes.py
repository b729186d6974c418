"""An entry's before and after, as people read them: setting by setting."""

import difflib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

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
