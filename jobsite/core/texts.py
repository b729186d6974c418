"""Text that jobs and events made, on its way into the database."""

import re
from typing import Any

# Of one text in an error or a report, such as a picture in a preview.
MAX_CHARACTERS = 10_000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def storable(value: Any, longest: int = MAX_CHARACTERS) -> Any:
    """It can be of any length, and hold characters that PostgreSQL refuses."""
    if isinstance(value, str):
        return _NOT_TEXT.sub("\ufffd", value if len(value) <= longest else value[: longest - 1] + "…")
    if isinstance(value, dict):
        return {storable(key, longest): storable(item, longest) for key, item in value.items()}
    return [storable(item, longest) for item in value] if isinstance(value, list) else value
