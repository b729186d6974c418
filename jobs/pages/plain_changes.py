"""Changes to a workflow, for someone who knows it from the editor and not as a document."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from jobsite.core.changes import Change

_OF_STAGE = re.compile(r"stages\.([^.]+)\.(?:config\.)?(.+)")


class PlainChange(NamedTuple):
    path: str
    before: str
    after: str
    lines: list[str]


def plain_changes(changes: Iterable[Change]) -> list[PlainChange]:
    return list(map(_plain, changes))


def _plain(change: Change) -> PlainChange:
    path = (
        f"Stage {found[1]}: {found[2].replace('_', ' ')}"
        if (found := _OF_STAGE.fullmatch(change.path))
        else change.path
    )
    before, after = map(_listed, (change.before, change.after))
    # Only text that was edited, such as code, reads better line by line.
    is_edited = before and after and (before, after) == (change.before, change.after)
    lines = ["…" if line.startswith("@@") else line for line in change.lines] if is_edited else []
    return PlainChange(path, before, after, lines[1:] if lines[:1] == ["…"] else lines)


def _listed(text: str) -> str:
    """A list in JSON with a line for each entry. Any other text stays as it is."""
    try:
        return "\n".join(map(_words, json.loads(text))) if text.startswith("[") else text
    except (ValueError, RecursionError):
        return text


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_words(each)}" for key, each in value.items() if each is not None)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
