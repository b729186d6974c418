"""One field to many rows, and many fields to one."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from .. import casts, jsontext
from ..batches import to_objects
from ..budget import Budget, Run
from ..errors import rule_error
from ..frame import TIME_FIELDS, Column, Frame, Pairs
from ..functions.arrays import chained
from ..nodes import Rows
from ..regexes import whole
from ..types import JSON, VARCHAR, Type
from ..vectors import Items, flags, joined, pick, places_in, size, spread, total_size
from .parsers import path_of
from .registry import Step, Written, checked, instruction


def _target(written: Written, default: str | None = None) -> str:
    if len(written.targets) > 1 or (default is None and not written.targets):
        raise written.misuse(written.word, "This takes one name after `as`.")
    name = written.name(written.targets[0]) if written.targets else str(default)
    if name in TIME_FIELDS:
        raise rule_error(written.word, f"Only `extend` may set `{name}`.")
    return name


def as_text(frame: Frame, types: Mapping[str, Type], budget: Budget) -> Frame:
    """Turn these fields into their output text, but for the time fields."""
    for name, kind in types.items():
        if name not in TIME_FIELDS and (column := frame.column(name)):
            budget.hold(size(column.values))
            frame.columns[name] = Column(casts.output_text(column.values, kind), column.rank)
    return frame


def _entries(texts: pl.Series, members: jsontext.Members) -> Items:
    """What each valid JSON text expands to."""
    values = jsontext.as_text(members.values)
    if members.is_object.any():
        objects = joined("{", jsontext.quote(members.keys).gather(members.codes), ":", members.values, "}")
        values = pick(pl.Series(members.is_object[members.owner]), objects, values)
    scalars = np.flatnonzero(members.valid & (members.kind == 0))
    if not len(scalars):
        return Items(values, members.owner, len(texts))
    alone = jsontext.as_text(texts.gather(scalars).str.strip_chars(jsontext.SPACE))
    return Items.of(
        chained(Items(values, members.owner, len(texts)).lists(), Items(alone, scalars, len(texts)).lists())
    )


@instruction(
    "expand-values [-path='$'] [-limit=n] [-keep] field [as out]", "Makes a row of each entry of a JSON value or array"
)
def expand_values(written: Written) -> Step:
    source, path = written.source(), path_of(written)
    out, kind = _target(written, source), written.types.get(source, VARCHAR)
    if kind not in (VARCHAR, JSON) and kind.name != "array":
        raise rule_error(written.arguments[0], f"The field must be varchar, json or an array, not {kind}.")
    limit = float(written.options.get("-limit", "inf"))
    if limit < 1:
        raise rule_error(written.options["-limit"], "The limit must be 1 or more.")
    replaced = {out: written.types[out]} if out in written.types else {}
    removes = out != source and "-keep" not in written.options
    written.set_type(out, VARCHAR)

    def step(frame: Frame, run: Run) -> Frame:
        texts = casts.output_text(frame.get(source, kind.dtype), kind)
        members = Rows.of(frame, run).json_members(texts, written.word)
        if path:
            texts = jsontext.follow(texts, members, path, run.budget)
            members = jsontext.scan(texts)
        entries = _entries(texts, members)
        entries = entries.filter(pl.Series(places_in(entries.counts) < limit))
        copies = np.where(members.valid, entries.counts, 1)
        unchanged = pl.Series(~members.valid)

        as_text(frame, replaced, run.budget)
        place = frame.column(out)
        for name in [out, source] if removes else [out]:
            if column := frame.column(name):
                frame.columns[name] = Column(pick(unchanged, column.values), column.rank)
        run.budget.allow(total_size(copies, frame.row_sizes()) + size(entries.values))
        rows = np.arange(frame.height).repeat(copies)
        frame = frame.take(rows)
        rank = None
        if place:
            rank = np.where(flags(place.values.is_null()), frame.next_rank, place.rank)[rows]
            frame.next_rank += 1
        frame.fill(out, spread(entries.values, np.flatnonzero(members.valid[rows]), len(rows)), rank)
        return frame

    return step


@instruction(
    "pack-fields [-keep] [-ltrim='prefix'] [-include='regex'] [-exclude='regex'] as out",
    "Moves text fields into one JSON object",
    reads_unnamed=True,
)
def pack_fields(written: Written) -> Step:
    written.no_arguments()
    out, prefix, typed = _target(written), written.text("-ltrim"), list(written.types)
    tests = {
        wanted: checked(written.options[option], whole)
        for option, wanted in {"-include": True, "-exclude": False}.items()
        if option in written.options
    }
    written.set_type(out, VARCHAR)

    def step(frame: Frame, run: Run) -> Frame:
        def is_packed(keys: pl.Series) -> pl.Series:
            packed = ~keys.is_in(typed)
            for wanted, regex in tests.items():
                packed &= regex.matches(keys, run.budget) == wanted
            return packed

        packed = frame.copy()
        packed.keep(is_packed)
        run.budget.allow(3 * packed.size())
        if prefix:  # Two keys may become one.
            entries, packed = packed.entries(), Frame.blank(frame.height)
            packed.merge(Pairs.of(entries["row"].to_numpy(), entries["key"].str.strip_prefix(prefix), entries["value"]))
        if "-keep" not in written.options:
            frame.keep(lambda keys: ~is_packed(keys))
            frame.open_ended &= bool(tests)
        frame.put(out, to_objects(packed))
        return frame

    return step
