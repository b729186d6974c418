"""Removes secret values, their usual encodings, and long parts of either from a stream of bytes."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress, count
from typing import Any
from urllib.parse import quote, quote_plus

MASK = b"***"
# Shorter pieces of a secret, such as the `}` of a key file, would match ordinary output.
_SHORTEST_PIECE = 8
# Tables and error messages cut long values, so this many bytes of a secret in a row are masked wherever they stand.
SHORTEST_PART = 10
_WORD = 4
# No part spans lines, or is only indentation or a table's border.
_BETWEEN_PARTS = re.compile(rb"[\r\n]+|[ \t=+_|*#.-]{%d,}" % SHORTEST_PART)
# What a result holds under these keys is for people. Programs act on the rest, where a name may well resemble a secret.
_FOR_PEOPLE = {"error", "errors", "message", "postponed", "rows"}


class Masker:
    """Gives the same output however its input is cut, and holds back only what may be the start of a secret or part."""

    def __init__(self, secrets: Iterable[str], *, parts: bool = True) -> None:
        self._secrets = [secret for secret in secrets if secret.strip()]
        forms = {form for secret in self._secrets for form in _forms(secret)}
        stretches = {stretch.strip() for form in forms if parts for stretch in _BETWEEN_PARTS.split(form)}
        long_enough = {stretch for stretch in stretches if len(stretch) >= SHORTEST_PART}
        self._parts = _Parts(long_enough)
        self._forms = forms - long_enough
        self._held = b""
        self._already_masked = 0

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        data = self._held + chunk
        cut = len(data)
        if not last:
            cut = min([self._parts.unfinished(data), *(_unfinished(data, form) for form in self._forms)])
        spans = [*self._parts.spans(data), *(span for form in self._forms for span in _spans(data, form))]
        position, pieces = self._already_masked, []
        for start, end in sorted(span for span in spans if span[0] < cut):
            if start >= position:
                pieces += [data[position:start], MASK]
            position = max(position, end)
        pieces.append(data[position:cut])
        self._held, self._already_masked = data[cut:], max(0, position - cut)
        return b"".join(pieces)

    def mask_text(self, text: str) -> str:
        return self.feed(_encode(text), last=True).decode(errors="replace") if self._secrets else text

    def mask_json(self, value: Any, *, for_people: bool = False) -> Any:
        if not self._secrets:
            return value
        if isinstance(value, str):
            return (self if for_people else self._of_wholes).mask_text(value)
        if isinstance(value, list):
            return [self.mask_json(item, for_people=for_people) for item in value]
        if isinstance(value, dict):
            return {
                self._mask_key(key): self.mask_json(item, for_people=for_people or key in _FOR_PEOPLE)
                for key, item in value.items()
            }
        return value

    @cached_property
    def _of_wholes(self) -> "Masker":
        return Masker(self._secrets, parts=False)

    def _mask_key(self, key: str) -> str:
        """A secret as short as `error` or `1` must not break the structure that the caller relies on."""
        encoded = _encode(key)
        revealing = any(form in encoded for form in self._of_wholes._forms if len(form) >= _SHORTEST_PIECE)
        return self.mask_json(key) if revealing else key


class _Parts:
    """Finds the parts of any number of stretches in one pass.

    Wherever a part stands, it covers one of the data's aligned words. So only those are looked up, without a loop in
    Python, and only a word that a stretch has is looked at more closely.
    """

    def __init__(self, stretches: set[bytes]) -> None:
        self._stretches = stretches
        self._joined = b"\n".join(stretches)

    @cached_property
    def _words(self) -> set[int]:
        return {word for offset in range(_WORD) for word in _words_of(self._joined[offset:])}

    @cached_property
    def _parts(self) -> set[bytes]:
        starts = ((stretch, range(len(stretch) - SHORTEST_PART + 1)) for stretch in self._stretches)
        return {stretch[start : start + SHORTEST_PART] for stretch, each in starts for start in each}

    def spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        if not self._stretches or self._words.isdisjoint(words := _words_of(data)):
            return
        for at in compress(count(0, _WORD), map(self._words.__contains__, words)):
            # The parts whose first aligned word this is.
            for start in range(max(0, at - _WORD + 1), at + 1):
                if data[start : start + SHORTEST_PART] in self._parts:
                    yield start, start + SHORTEST_PART

    def unfinished(self, data: bytes) -> int:
        """Where the longest ending of `data` begins that more bytes might turn into a part."""
        first = max(0, len(data) - SHORTEST_PART + 1)
        starts = range(max(first, data.rfind(b"\n", first) + 1), len(data))
        return next((start for start in starts if data[start:] in self._joined), len(data))


def _words_of(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) - len(data) % _WORD].cast("I")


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
