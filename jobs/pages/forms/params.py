"""Parameters as typed text. js/lib/params.js does the same for editors that save through the API."""

import json
from collections.abc import Iterator
from typing import Any

from django import forms

from jobsite.core.web.job_forms import Rows, RowsField

_EXPECTED = {"number": "a number, such as `12` or `0.5`", "boolean": "`true` or `false`", "json": "valid JSON"}


def kind_of(value: Any) -> str:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "number"
    # A one-line input would drop line ends.
    return "text" if isinstance(value, str) and value.isprintable() else "json"


def text_of(value: Any) -> str:
    if kind_of(value) == "text":
        return str(value)
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def value_of(name: str, kind: str, text: str) -> Any:
    if kind not in _EXPECTED:
        return text
    complaint = forms.ValidationError(f"`{name}` must be {_EXPECTED[kind]}.")
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        raise complaint from None
    if kind not in ("json", kind_of(value)):
        raise complaint
    return value


class ParamsField(RowsField):
    columns = ("name", "kind", "text")

    def rows_of(self, saved: dict[str, Any]) -> Iterator[dict[str, str]]:
        return ({"name": name, "kind": kind_of(value), "text": text_of(value)} for name, value in saved.items())

    def value_of(self, rows: Rows) -> dict[str, Any]:
        params: dict[str, Any] = {}
        for row in rows:
            if (name := row["name"].strip()) in params:
                raise forms.ValidationError(f"`{name[:80]}` is given twice.")
            if name or row["text"]:
                params[name] = value_of(name[:80], row["kind"], row["text"])
        return params
