"""Lists a connection's files, in a confined process with no Django."""

import re
from dataclasses import asdict
from typing import Any

from jobsite.core.faults import Refusal
from transformations.connections.drivers.probe import driver_for
from transformations.pipelines.paths import entries_in


def list_files(asked: dict[str, Any]) -> dict[str, Any]:
    try:
        entries = entries_in(driver_for(asked["settings"]), asked["pattern"])
    except Refusal as refusal:
        return {"error": str(refusal)}
    # PostgreSQL cannot hold a name that is not text.
    return {"files": [asdict(entry) for entry in entries if not re.search(r"[\x00\ud800-\udfff]", entry.name)]}
