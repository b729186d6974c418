"""Lists a connection's files, in a confined process with no Django."""

import re
from typing import Any

from jobsite.core.faults import Refusal
from transformations.connections.drivers.probe import driver_for
from transformations.pipelines.paths import matches


def list_files(asked: dict[str, Any]) -> dict[str, Any]:
    pattern = asked["pattern"]
    try:
        entries = driver_for(asked["settings"]).candidates(pattern)
    except Refusal as refusal:
        return {"error": str(refusal)}
    # Other programs keep unfinished files under names that start with a dot.
    shown = [entry for entry in entries if "/." in f"/{pattern}" or "/." not in f"/{entry.name}"]
    # PostgreSQL cannot hold a name that is not text.
    named = [entry for entry in shown if not re.search(r"[\x00\ud800-\udfff]", entry.name)]
    return {"files": {entry.name: entry.version for entry in named if matches(pattern, entry.name)}}
