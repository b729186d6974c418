"""A few plain events, read without SPL's engine, which takes milliseconds for even one.

The batch is the same as the engine's. For anything else these give None, and the engine reads it or words its fault.
"""

import json
import re
from collections.abc import Sequence

import pyarrow as pa

from transformations.logstores.segments import NANOSECONDS, TIME

# Larger posts are worth the engine, which does not hold up other threads.
LARGEST = 32 << 10
_MOST_FIELDS = 100
_TIMES = (TIME, NANOSECONDS)
_PLAIN_NAME = re.compile(r"(?!__)[^\0]+")
_WHOLE_NUMBER = re.compile("[0-9]{1,18}")
_WORDS = {True: "true", False: "false"}
# Numbers keep their spelling. An object becomes a tuple of pairs, and so does NaN, which is no value here either.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: (), object_pairs_hook=tuple).decode


def from_text_lines(data: bytes) -> pa.Table | None:
    lines = (line.removesuffix("\r") for line in _text(data).split("\n"))
    return _batch([(("content", line),) for line in lines if line])


def from_json_lines(data: bytes) -> pa.Table | None:
    try:
        return _batch([_decode(line) for line in _text(data).removesuffix("\n").split("\n")])
    except (ValueError, RecursionError):
        return None


def from_json(data: bytes) -> pa.Table | None:
    try:
        found = _decode(_text(data))
        return _batch(found if isinstance(found, list) else [found])
    except (ValueError, RecursionError):
        return None


def _text(data: bytes) -> str:
    """Empty if it is not for here."""
    try:
        text = data.decode() if len(data) <= LARGEST else ""
    except UnicodeDecodeError:
        return ""
    return "" if text.startswith("\ufeff") else text


def _batch(events: Sequence[object]) -> pa.Table | None:
    """Of objects that all have the same fields in the same order, with neither null nor anything nested."""
    objects = [event for event in events if isinstance(event, tuple) and 0 < len(event) <= _MOST_FIELDS]
    if not objects or len(objects) < len(events) or any(len(event) != len(objects[0]) for event in objects):
        return None
    columns = {}
    for members in zip(*objects, strict=True):
        names, values = zip(*members, strict=True)
        if len(set(names)) > 1 or names[0] in columns or (column := _column(names[0], values)) is None:
            return None
        columns[names[0]] = column
    return pa.table({name: columns[name] for name in _TIMES if name in columns} | columns)


def _column(name: str, values: Sequence[object]) -> pa.Array | None:
    texts = [_WORDS[value] if isinstance(value, bool) else value for value in values if isinstance(value, str | bool)]
    if len(texts) < len(values):
        return None
    if name in _TIMES:
        return pa.array(map(int, texts), pa.int64()) if all(map(_WHOLE_NUMBER.fullmatch, texts)) else None
    return pa.array(texts, pa.large_string()) if _PLAIN_NAME.fullmatch(name) else None
