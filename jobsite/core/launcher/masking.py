"""Removes secret values, and their usual encodings, from a stream of bytes."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

MASK = b"***"
# Shorter pieces of a secret, such as the `}` of a key file, would match ordinary output.
_SHORTEST_PIECE = 8


class Masker:
    """Gives the same output however its input is cut, and holds back only what may be the start of a secret."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._forms = {form for secret in secrets if secret.strip() for form in _forms(secret)}
        self._held = b""
        self._already_masked = 0

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        data = self._held + chunk
        cut = len(data) if last else min((_unfinished(data, form) for form in self._forms), default=len(data))
        position, pieces = self._already_masked, []
        for start, end in sorted(span for form in self._forms for span in _spans(data, form) if span[0] < cut):
            if start >= position:
                pieces += [data[position:start], MASK]
            position = max(position, end)
        pieces.append(data[position:cut])
        self._held, self._already_masked = data[cut:], max(0, position - cut)
        return b"".join(pieces)

    def mask_json(self, value: Any) -> Any:
        if not self._forms:
            return value
        if isinstance(value, str):
            return self.feed(_encode(value), last=True).decode(errors="replace")
        if isinstance(value, list):
            return [self.mask_json(item) for item in value]
        if isinstance(value, dict):
            return {self._mask_key(key): self.mask_json(item) for key, item in value.items()}
        return value

    def _mask_key(self, key: str) -> str:
        """A secret as short as `error` or `1` must not break the structure that the caller relies on."""
        encoded = _encode(key)
        revealing = any(form in encoded for form in self._forms if len(form) >= _SHORTEST_PIECE)
        return self.mask_json(key) if revealing else key


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _forms(secret: str) -> Iterator[bytes]:
    raw = _encode(secret)
    yield from (raw, raw.strip(), repr(raw)[2:-1].encode())
    for quoted in (quote(raw), quote(raw, safe=""), quote_plus(raw)):
        yield quoted.encode()
        yield re.sub("%..", lambda escape: escape[0].lower(), quoted).encode()
    for literal in (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret)):
        yield _encode(literal[1:-1])
    yield from (line for line in map(bytes.strip, raw.splitlines()) if len(line) >= _SHORTEST_PIECE)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw)
        # Inside longer text a secret starts at one of three offsets, and its edges blend with their neighbours.
        for offset in range(3):
            inner = encode(bytes(offset) + raw)[(offset * 4 + 2) // 3 : (offset + len(raw)) * 4 // 3]
            if len(inner) >= _SHORTEST_PIECE:
                yield inner


def _spans(data: bytes, form: bytes) -> Iterator[tuple[int, int]]:
    start = data.find(form)
    while start >= 0:
        yield start, start + len(form)
        start = data.find(form, start + 1)


def _unfinished(data: bytes, form: bytes) -> int:
    """Where the longest ending of `data` begins that more bytes could turn into `form`."""
    start = data.find(form[0], max(0, len(data) - len(form) + 1))
    while start >= 0 and not form.startswith(data[start:]):
        start = data.find(form[0], start + 1)
    return start if start >= 0 else len(data)
