"""Python functions that the engines call. They refer to nothing of ours, so a cluster's workers need no Jobsite."""

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa


def double_speller() -> Callable[[pa.Array], pa.Array]:
    """A function from either engine's text for a double to one spelling, which has no `1.0E7`."""

    def spell(texts: pa.Array) -> pa.Array:
        if texts.null_count == len(texts):
            return pa.nulls(len(texts), pa.string())
        spelled = (text and repr(float(text)) for text in texts.to_pylist())
        return pa.array([text and text.replace("nan", "NaN").replace("inf", "Infinity") for text in spelled], "string")

    return spell


def extractor(paths: list[list[str | int]]) -> Callable[[pa.Array], pa.Array]:
    """A function from JSON texts to the values at `paths`, as text; null for a text that is not JSON.

    It is Python because the engines' own JSON functions disagree on numbers, spacing and broken input.
    """

    def dump(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ",".join(f"{dump(key)}:{dump(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ",".join(map(dump, value)) + "]"
        return value.decode() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)

    def take(value: Any, path: list[str | int]) -> bytes | None:
        for step in path:
            if isinstance(step, int):
                value = value[step] if isinstance(value, list) and step < len(value) else None
            else:
                value = value.get(step) if isinstance(value, dict) else None
        if value is None or isinstance(value, bytes):
            return value
        return (value if isinstance(value, str) else dump(value)).encode()

    def take_all(decoder: json.JSONDecoder, text: str | None) -> list[bytes | None] | None:
        try:
            document = decoder.decode("null" if text is None else text)
            return [take(document, path) for path in paths]
        except (ValueError, RecursionError):
            return None

    def extract(texts: pa.Array) -> pa.Array:
        # Numbers become bytes, which keeps their spelling and tells them from strings.
        decoder = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode)
        return pa.array([take_all(decoder, text) for text in texts.to_pylist()], pa.list_(pa.string()))

    return extract
