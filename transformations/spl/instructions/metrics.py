"""Metric rows: `__name__`, `__labels__`, `__value__` and `__time_nano__`."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from ..budget import Budget, Run
from ..casts import NUMBER
from ..errors import Unusable
from ..frame import NANOSECONDS, NO_ENTRIES, TIME, TIME_FIELDS, Frame, without_repeats
from ..functions.text import split
from ..regexes import Regex, wildcards
from ..vectors import Items, encode, integers, joined, pick, wide
from .expand_and_pack import as_text
from .registry import Step, Written, checked, instruction

_LINK = "#$#"
_BAD_IN_NAME = r"^[^a-zA-Z_:]|[^a-zA-Z0-9_:]|^$"
_BAD_IN_KEY = r"^[^a-zA-Z_]|[^a-zA-Z0-9_]|^$"
_BAD_IN_VALUE = r"[|#$]"

Selection = Callable[[Frame, Budget], pl.DataFrame]


def _read_list(text: str) -> list[tuple[str, str]]:
    try:
        listed = json.loads(text)
        json.dumps(listed, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        listed = None
    items: list[Any] = listed if isinstance(listed, list) else [listed if isinstance(listed, dict) else None]
    found = [pair for item in items for pair in (item.items() if isinstance(item, dict) else [(item, item)])]
    if not all(isinstance(name, str) for _, name in found):
        raise Unusable('This must be JSON such as `["a", "b"]` or `{"a": "new_name"}`.')
    return list(dict.fromkeys(found))


def _listed(written: Written, option: str) -> list[tuple[str, str]]:
    return checked(written.options[option], _read_list) if option in written.options else []


def _matching(frame: Frame, regex: Regex, budget: Budget) -> pl.DataFrame:
    matching = frame.copy()
    matching.keep(lambda keys: regex.matches(keys, budget) & ~keys.is_in(TIME_FIELDS))
    return matching.entries()


def _selection(written: Written, option: str) -> Selection:
    """Gives the listed fields of a frame of text as entries under their new names, in the order of the list."""
    listed = _listed(written, option)
    patterns: dict[str, Regex] = {}
    if "-wildcard" in written.options and listed:
        starred = [field for field, _ in listed if "*" in field]
        patterns = checked(written.options[option], lambda _: {field: wildcards([field]) for field in starred})

    def select(frame: Frame, budget: Budget) -> pl.DataFrame:
        parts = [NO_ENTRIES]
        for field, name in listed:
            if field in patterns:
                parts.append(_matching(frame, patterns[field], budget))
            elif column := frame.column(field):
                parts.append(column.entries(name, np.arange(frame.height)).cast({"value": pl.String}))
            budget.hold(parts[-1].estimated_size() + 32 * parts[-1].height)
        entries = pl.concat(parts).sort("row", maintain_order=True)
        return without_repeats(entries) if len(patterns) and len(listed) > 1 else entries

    return select


def _cleaned(texts: pl.Series, bad: str, fix: bool) -> pl.Series:
    """With `fix`, each offending character becomes `_`; without it, a text that has one becomes NULL."""
    return texts.str.replace_all(bad, "_") if fix else pick(~texts.str.contains(bad), texts)


def _label_text(labels: pl.DataFrame, height: int, fix: bool) -> pl.Series:
    """Each row's `__labels__`, in which a later label replaces one of the same key; NULL if one is faulty."""
    labels = labels.filter(pl.col("value") != "")
    codes, keys = encode(labels["key"])
    keys, rows = _cleaned(keys, _BAD_IN_KEY, fix), labels["row"].to_numpy()
    places = rows * (len(keys) + 1) + integers(keys.rank("dense"))[codes]
    order = np.argsort(places, kind="stable")
    last = order[np.diff(places[order], append=-1) != 0]
    values = _cleaned(labels["value"].gather(last), _BAD_IN_VALUE, fix)
    items = Items(joined(keys.gather(codes[last]), _LINK, values), rows[last], height)
    return pick(~items.any(items.values.is_null()), items.lists().list.join("|"))


def _metrics(frame: Frame, rows: np.ndarray, budget: Budget, *values: pl.Series) -> Frame:
    """Metric rows from their name, labels, value and time. One that lacks any of them is dropped."""
    names = ("__name__", "__labels__", "__value__", "__time_nano__")
    found = pl.DataFrame(dict(zip(names, values, strict=True))).with_columns(row=rows)
    found = found.filter(pl.col("__value__").str.contains(NUMBER)).drop_nulls()
    budget.allow(found.estimated_size())
    frame.keep(lambda keys: keys.is_in(TIME_FIELDS))
    frame = frame.take(found["row"].to_numpy())
    frame.open_ended = False
    for name in names:
        frame.put(name, found[name])
    return frame


def _forget_types(written: Written) -> Callable[[Frame, Budget], Frame]:
    types = dict(written.types)
    for name in types.keys() - TIME_FIELDS:
        del written.types[name]
    return lambda frame, budget: as_text(frame, types, budget)


@instruction(
    "log-to-metric [-wildcard] [-format] -names='[...]' [-labels='[...]'] [-time_field='field']",
    "Replaces each row by one metric for each listed field that holds a number",
    reads_unnamed=True,
)
def log_to_metric(written: Written) -> Step:
    written.no_arguments()
    if "-names" not in written.options:
        raise written.misuse(written.word, "This needs `-names`.")
    select_values, select_labels = _selection(written, "-names"), _selection(written, "-labels")
    to_text, fix = _forget_types(written), "-format" in written.options

    def nanoseconds(frame: Frame) -> pl.Series:
        if "-time_field" in written.options:
            text = frame.get(written.text("-time_field")).cast(pl.String)
            return pick(text.str.contains("^[0-9]{10}(?:[0-9]{3}){0,3}$"), text.str.pad_end(19, "0"))
        seconds = wide(frame.get(TIME, pl.Int64))
        return (seconds * wide(10**9) + frame.get(NANOSECONDS, pl.Int64).fill_null(0)).cast(pl.String)

    def step(frame: Frame, run: Run) -> Frame:
        frame = to_text(frame, run.budget)
        found = select_values(frame, run.budget)
        rows = found["row"].to_numpy()
        labels = _label_text(select_labels(frame, run.budget), frame.height, fix)
        names = _cleaned(found["key"], _BAD_IN_NAME, fix)
        return _metrics(frame, rows, run.budget, names, labels[rows], found["value"], nanoseconds(frame)[rows])

    return step


@instruction(
    "metric-to-metric [-format] [-add_labels='[...]'] [-del_labels='[...]'] [-rename_labels='{...}']",
    "Deletes, then renames, then adds labels",
    reads_unnamed=True,
)
def metric_to_metric(written: Written) -> Step:
    written.no_arguments()
    select_added, renamed = _selection(written, "-add_labels"), dict(_listed(written, "-rename_labels"))
    deleted = [key for key, _ in _listed(written, "-del_labels")]
    to_text, fix = _forget_types(written), "-format" in written.options

    def step(frame: Frame, run: Run) -> Frame:
        frame = to_text(frame, run.budget)
        pieces = Items.of(split(frame.get("__labels__"), "|", run.budget))
        keys, values = pieces.values.str.splitn(_LINK, 2).struct.unnest()
        old = pl.DataFrame({"row": pieces.owner, "key": keys, "value": values}).filter(~pl.col("key").is_in(deleted))
        is_renamed = old["key"].is_in(list(renamed))
        moved = old.filter(is_renamed).with_columns(pl.col("key").replace(renamed))
        added = select_added(frame, run.budget).drop("rank")
        labels = _label_text(pl.concat([old.filter(~is_renamed), moved, added]), frame.height, fix)
        names = _cleaned(frame.get("__name__"), _BAD_IN_NAME, fix)
        rows = np.arange(frame.height)
        return _metrics(frame, rows, run.budget, names, labels, frame.get("__value__"), frame.get("__time_nano__"))

    return step
