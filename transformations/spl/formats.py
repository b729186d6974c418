"""Batches from the bytes that people send, and back to text."""

import codecs
import json
import re
from collections.abc import Callable

import numpy as np
import polars as pl
import pyarrow as pa

from jobsite.core.faults import Invalid

from . import jsontext
from .batches import to_batch, to_frame, to_objects
from .errors import shorten
from .frame import TIME_FIELDS, Frame, Pairs
from .vectors import nulls, pack, where

DEEPEST_EVENT = 200


def _bytes_of(data: bytes, first_line: int = 1) -> np.ndarray:
    """UTF-8 text, less its byte-order mark."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + first_line
        raise Invalid(f"Line {line} is not valid UTF-8.") from None
    return np.frombuffer(data.removeprefix(codecs.BOM_UTF8), np.uint8)


def _lines(data: bytes, first_line: int = 1) -> pl.Series:
    """Each line with its line break."""
    text = _bytes_of(data, first_line)
    return pl.Series(pack(text, np.concatenate([[0], np.flatnonzero(text == ord("\n")) + 1, [len(text)]])))


def from_text_lines(data: bytes, first_line: int = 1) -> pa.Table:
    """One event for each line that is not empty, in the field `content`."""
    lines = _lines(data, first_line).str.strip_suffix("\n").str.strip_suffix("\r")
    frame = Frame.blank(int((lines != "").sum()))
    frame.put("content", lines.filter(lines != ""))
    return to_batch(frame)


def from_json_lines(data: bytes, first_line: int = 1) -> pa.Table:
    """One event for each line that is not blank. Members become fields as in `parse-json`."""
    lines = _lines(data, first_line)
    used = where(lines.str.strip_chars_start(jsontext.SPACE) != "")
    members = jsontext.scan(lines.gather(used))
    for index in used[~members.valid][:1].tolist():
        raise _not_json(lines[index].rstrip("\r\n"), first_line + index)
    return _from_objects(members, lambda row: f"Line {used[row] + first_line}")


def from_json(data: bytes) -> pa.Table:
    """The events of a JSON array of objects, or the one event of an object."""
    text = _bytes_of(data)
    if array := re.match(rb"[ \t\n\r]*+\[[ \t\n\r]*+(.*)\][ \t\n\r]*+\Z", text.data, re.DOTALL):
        inside = text[slice(*array.span(1))]
        members = jsontext.scan(jsontext.elements(inside) if len(inside) else nulls(pl.String, 0))
    else:
        members = jsontext.scan(pl.Series(pack(text, np.array([0, len(text)]))))
    if not members.valid.all():
        raise _not_json(data.decode("utf-8-sig"))
    return _from_objects(members, lambda row: f"Event {row + 1}")


def _not_json(text: str, first_line: int = 1) -> Invalid:
    """The standard library words the fault."""
    constants: list[str] = []
    try:
        json.loads(text, parse_constant=constants.append, parse_int=str)
        line, reason = text.count("\n", 0, text.find(constants[0])), f"`{constants[0]}` is not a JSON value"
    except json.JSONDecodeError as error:
        line, reason = error.lineno - 1, f"{error.msg.removesuffix(' at')} at column {error.colno}"
    except RecursionError:
        line, reason = 0, f"it is nested more than {DEEPEST_EVENT} deep"
    return Invalid(f"Line {first_line + line} is not valid JSON: {reason}.")


def _from_objects(members: jsontext.Members, place: Callable[[int], str]) -> pa.Table:
    for row in np.flatnonzero(~members.is_object)[:1].tolist():
        raise Invalid(f"{place(row)} is not a JSON object.", hint='Write each event as `{"field": "value"}`.')
    for row in np.flatnonzero(members.depth > DEEPEST_EVENT)[:1].tolist():
        raise Invalid(f"{place(row)} is nested more than {DEEPEST_EVENT} deep.")
    frame = Frame.blank(len(members.valid))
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
