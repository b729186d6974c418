"""Batches from the bytes that people send, and back to text."""

import codecs
import json
from collections.abc import Callable

import polars as pl
import pyarrow as pa

from jobsite.core.faults import Invalid

from . import jsontext
from .batches import to_batch, to_frame, to_objects
from .errors import shorten
from .frame import TIME_FIELDS, Frame, Pairs
from .vectors import where


def _decode(data: bytes, first_line: int = 1) -> pl.Series:
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return pl.Series([data.decode()])
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + first_line
        raise Invalid(f"Line {line} is not valid UTF-8.") from None


def _lines(data: bytes, first_line: int = 1) -> pl.Series:
    return _decode(data, first_line).str.split("\n").explode().str.strip_suffix("\r")


def from_text_lines(data: bytes) -> pa.Table:
    """One event for each line that is not empty, in the field `content`."""
    lines = _lines(data)
    frame = Frame.blank(int((lines != "").sum()))
    frame.put("content", lines.filter(lines != ""))
    return to_batch(frame)


def from_json_lines(data: bytes, first_line: int = 1) -> pa.Table:
    """One event for each line that is not blank. Members become fields as in `parse-json`."""
    lines = _lines(data, first_line)
    used = where(lines.str.strip_chars_start(jsontext.SPACE) != "")
    return _from_objects(lines.gather(used), lambda row: f"Line {used[row] + first_line}")


def from_json(data: bytes) -> pa.Table:
    """The events of a JSON array of objects, or the one event of an object."""
    text = _decode(data)
    members = jsontext.scan(text)
    if not members.valid[0]:
        line, reason = _diagnose(text[0])
        raise Invalid(f"Line {line} is not valid JSON: {reason}.")
    return _from_objects(members.values if members.is_array[0] else text, lambda row: f"Event {row + 1}")


def _diagnose(text: str) -> tuple[int, str]:
    constants: list[str] = []
    try:
        json.loads(text, parse_constant=constants.append, parse_int=str)
    except json.JSONDecodeError as error:
        return error.lineno, f"{error.msg.removesuffix(' at')} at column {error.colno}"
    except RecursionError:
        return 1, "its brackets do not pair up"
    return text.count("\n", 0, text.find(constants[0])) + 1, f"`{constants[0]}` is not a JSON value"


def _from_objects(texts: pl.Series, place: Callable[[int], str]) -> pa.Table:
    members = jsontext.scan(texts)
    if not members.is_object.all():
        row = int(members.is_object.argmin())
        if members.valid[row]:
            raise Invalid(f"{place(row)} is not a JSON object.", hint='Write each event as `{"field": "value"}`.')
        raise Invalid(f"{place(row)} is not valid JSON: {_diagnose(texts[row])[1]}.")
    frame = Frame.blank(len(texts))
    frame.merge(Pairs(members.owner, members.codes, members.keys, jsontext.as_text(members.values)))
    for name in TIME_FIELDS:
        if column := frame.column(name):
            numbers = column.values.cast(pl.Int64, strict=False)
            for row in where(numbers.is_null() & column.values.is_not_null())[:1].tolist():
                raise Invalid(f"{place(row)}: `{name}` must be a whole number, not `{shorten(column.values[row])}`.")
            frame.put(name, numbers)
    return to_batch(frame)


def to_json_lines(batch: pa.Table) -> bytes:
    """One JSON object of output text for each row, each followed by a line break."""
    return to_objects(to_frame(batch)).str.join("\n").cast(pl.Binary).item() + b"\n" if batch.num_rows else b""


def to_rows(batch: pa.Table) -> list[dict[str, str]]:
    """Each row as output text, with its fields in order."""
    return json.loads(f"[{to_objects(to_frame(batch)).str.join(',').item()}]") if batch.num_rows else []
