"""A site's answers to GET calls, and how today's differ from those that were recorded."""

import hashlib
import re
from contextlib import suppress
from datetime import datetime

# They depend on the moment of the call, and not only on what is stored.
_PASSING = re.compile(r"last_used_at|last_login|next_\w+|\w*lag\w*|\w*waiting\w*|delay\w*")


def answer(site, path):
    reply = site.api.get(path)
    assert reply.is_success, f"{path}: {reply.text}\n{site.output[-3000:]}"
    if "json" in reply.headers["Content-Type"]:
        return _lasting(reply.json())
    return _lasting(reply.text) if len(reply.content) < 5000 else hashlib.sha256(reply.content).hexdigest()


def is_audit(path):
    """Downloads add to it, so it is recorded after all other answers, and compared before them."""
    return path.endswith("/audit")


def differences(recorded, found, moved_by, where=""):
    """An answer may gain keys. A time may have been moved."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key, value in recorded.items():
            yield from differences(value, found.get(key, "(absent)"), moved_by, f"{where} {key}")
    elif isinstance(recorded, list) and isinstance(found, list) and len(recorded) == len(found):
        for index, pair in enumerate(zip(recorded, found, strict=True)):
            yield from differences(*pair, moved_by, f"{where} {index}")
    elif recorded != found and _time_between(recorded, found) != moved_by:
        yield f"{where}: was {recorded!r:.200}, is {found!r:.200}"


def _time_between(earlier, later):
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(later) - datetime.fromisoformat(earlier)
    return None


def _lasting(value):
    if isinstance(value, dict):
        return {key: _lasting(each) for key, each in value.items() if not _PASSING.fullmatch(key)}
    if isinstance(value, list):
        return [_lasting(each) for each in value]
    return re.sub(r"(?<=127\.0\.0\.1):\d+|(?<=, until) [\d :-]+ UTC", "", value) if isinstance(value, str) else value
