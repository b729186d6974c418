"""JSON for a whole series at once. Values keep their spelling (`1.50`), which no parser that builds values would do.

One regex checks the words of each text and which may follow which. What a regex cannot check, that brackets pair up
and hold the right kind of member, is done on the positions of the punctuation, which then also give the members.
"""

import json
import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from .budget import Budget
from .errors import Unusable
from .vectors import (
    each,
    encode,
    flags,
    integers,
    joined,
    on_present,
    pack,
    patch,
    pick,
    spans,
    spread,
    to_arrow,
    unpack,
    without_bytes,
)

SPACE = " \t\n\r"
LONGEST_PATH = 64
_PIECE = 1 << 20  # Scanned at once: small enough to stay in the processor's cache.

_GAP = r"[ \t\n\r]*"
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_KEY = f"{_STRING}{_GAP}:{_GAP}"
_ATOM = rf"{_STRING}|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null|\[{_GAP}\]|\{{{_GAP}\}}"
_ITEM = rf"(?:\[{_GAP}|\{{{_GAP}{_KEY})*(?:{_ATOM}){_GAP}(?:[\]}}]{_GAP})*"
_WORDS = f"^{_GAP}{_ITEM}(?:,{_GAP}(?:{_KEY})?{_ITEM})*$"

_QUOTE, _BACKSLASH, _COMMA, _COLON, _OBJECT, _ARRAY, _CLOSE = b'"\\,:{[}'
_BEFORE_KEY = ord(";")  # Stands for a comma that a key follows.
_STEP = np.zeros(256, np.int8)
_STEP[list(b"{[")], _STEP[list(b"}]")] = 1, -1
_MAY_FOLLOW = np.zeros((256, 256), bool)
_MAY_FOLLOW[:, list(b"{[")] = True
_MAY_FOLLOW[list(b"{;:{:[,[,"), list(b"::;}},,]]")] = True

ESCAPES = {char: json.dumps(char)[1:-1] for char in ['"', "\\", *map(chr, range(32))]}
_SHIELDS = {'"': '\\"'} | {
    spelling: json.dumps(escaped)[1:-1]
    for char, escaped in ESCAPES.items()
    for spelling in (escaped, f"\\u{ord(char):04x}", f"\\u{ord(char):04X}")
}
_PAIR = r"\\ud[89ab]..\\ud[c-f].."
_SURROGATES = re.compile(rf"(\\\\|{_PAIR})|\\ud[89a-f]..", re.IGNORECASE)
_ONLY_PAIRS = rf"(?i)^(?:[^\\]|\\[^u]|\\u[^d]|\\ud[0-7]|{_PAIR})*$"
_PATH_STEP = re.compile(r"""\.([^.\[\]*?\s]+)|\["((?:[^"\\]|\\.)*)"\]|\['([^']*)'\]|\[([0-9]{1,9})\]""")

Path = tuple[str | int, ...]


@dataclass
class Members:
    """The first-level members of many JSON texts, in order."""

    valid: np.ndarray  # For each text.
    kind: np.ndarray  # For each text: its opening bracket, or 0.
    depth: np.ndarray  # For each valid text: how deep its brackets nest.
    owner: np.ndarray
    codes: np.ndarray  # For each member: its place in `keys`.
    keys: pl.Series  # Each is decoded, may repeat, and is NULL for the elements of arrays.
    values: pl.Series  # As written.

    @property
    def is_object(self) -> np.ndarray:
        return self.kind == _OBJECT

    @property
    def is_array(self) -> np.ndarray:
        return self.kind == _ARRAY

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.owner, minlength=len(self.valid))

    def step(self, step: str | int) -> pl.Series:
        """Each text's member with this key or index."""
        if isinstance(step, str):
            found = np.flatnonzero(flags(self.keys == step)[self.codes])
        else:
            rows = np.flatnonzero(self.is_array & (self.counts > step))
            found = np.searchsorted(self.owner, rows) + step
        return spread(self.values.gather(found), self.owner[found], len(self.valid))


def scan(texts: pl.Series) -> Members:
    valid = flags(texts.str.contains(_WORDS)).copy()
    kind, depth = np.zeros(len(texts), np.uint8), np.zeros(len(texts), np.int32)
    rows = np.flatnonzero(valid)
    worded = texts if valid.all() else texts.gather(rows)
    owners, keys, values = [], [], []
    for span in spans(integers(worded.str.len_bytes()), _PIECE):
        these = rows[span]
        valid[these], kind[these], depth[these], owner, key, value = _scan_piece(to_arrow(worded[span]))
        owners.append(these[owner])
        keys.append(key)
        values.append(value)
    codes, names = encode(pl.Series(pa.concat_arrays(keys)))
    names = names.str.strip_chars(SPACE)
    return Members(
        valid,
        kind,
        depth,
        np.concatenate(owners),
        codes,
        as_text(pick(names != "", names)),
        pl.Series(pa.chunked_array(values)).rechunk().str.strip_chars(SPACE),
    )


def _scan_piece(
    texts: pa.LargeStringArray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, pa.Array, pa.Array]:
    data, offsets = unpack(texts)
    at = _punctuation(data)
    marks = data[at]
    bounds = np.searchsorted(at, offsets)
    counts = np.diff(bounds)
    row = np.repeat(np.arange(len(texts), dtype=np.int32), counts)
    step = _STEP[marks]
    depth = np.concatenate([[0], np.cumsum(step, dtype=np.int32)], dtype=np.int32)
    level = depth[1:] - np.repeat(depth[bounds[:-1]], counts) + (step < 0)

    valid = depth[bounds[1:]] == depth[bounds[:-1]]
    valid[row[level < 1]] = False
    marks[:-1][(marks[:-1] == _COMMA) & (marks[1:] == _COLON)] = _BEFORE_KEY
    # Sorted by level, the marks of each object or array stand side by side.
    order = np.argsort(level.clip(0).astype(np.min_scalar_type(level.max(initial=0))), kind="stable")
    sorted_marks = marks[order]
    valid[row[order[1:][~_MAY_FOLLOW[sorted_marks[:-1], sorted_marks[1:]]]]] = False
    kind = np.append(marks, 0)[bounds[:-1]] * (valid & (counts > 0))
    deepest = np.maximum.reduceat(np.append(level, 0), bounds[:-1]) * (counts > 0)

    top = (level == 1) & valid[row]
    at, marks, row = at[top], marks[top], row[top]
    before = np.flatnonzero((marks == _COLON) | (marks == _COMMA) | (marks == _ARRAY))
    values = _cut(data, at[before] + 1, at[before + 1])
    if (marks == _ARRAY).any():
        present = pl.Series(values).str.strip_chars_start(SPACE) != ""
        values, before = values.filter(to_arrow(present)), before[flags(present)]
    keys = _cut(data, np.where(marks[before] == _COLON, at[before - 1] + 1, at[before]), at[before])
    return valid, kind, deepest, row[before], keys, values


def _quotes(data: np.ndarray) -> np.ndarray:
    """Which bytes open or close a string."""
    quotes = data == _QUOTE
    slashes = np.flatnonzero(data[:-1] == _BACKSLASH)
    if len(slashes):
        run_start = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) > 1, slashes, 0))
        quotes[slashes[(slashes - run_start) % 2 == 0] + 1] = False
    return quotes


def _outside_strings(data: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    quotes = _quotes(data)
    at = np.flatnonzero(quotes | wanted)
    is_quote = quotes[at]
    return at[~(np.logical_xor.accumulate(is_quote) | is_quote)]


def _punctuation(data: np.ndarray) -> np.ndarray:
    """The positions of the brackets, commas and colons."""
    folded = data | 0x20  # Square brackets become curly ones.
    return _outside_strings(data, (data == _COMMA) | (data == _COLON) | (folded == _OBJECT) | (folded == _CLOSE))


def elements(inside: np.ndarray) -> pl.Series:
    """What is between an array's brackets, cut at its own commas. The array is valid if every piece is."""
    at = _punctuation(inside)
    marks = inside[at]
    commas = at[(marks == _COMMA) & (np.cumsum(_STEP[marks], dtype=np.int32) == 0)]
    return pl.Series(_cut(inside, np.append(0, commas + 1), np.append(commas, len(inside))))


def _cut(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.Array:
    """Pieces of the data that come in order and do not overlap."""
    offsets = np.full(2 * len(starts) + 1, len(data), np.int64)
    offsets[:-1:2], offsets[1::2] = starts, ends
    return pack(data, offsets).take(to_arrow(np.arange(0, 2 * len(starts), 2)))


def as_text(values: pl.Series) -> pl.Series:
    """Strings lose their quotes and escapes, `null` becomes NULL, and the rest stays as written."""
    text = values.str.strip_prefix('"').str.strip_suffix('"')
    if (is_null := values == "null").any():
        text = pick(is_null, None, text)
    escaped = values.str.contains("\\", literal=True)
    return patch(text, escaped & values.str.starts_with('"'), unescape) if escaped.any() else text


def unescape(text: pl.Series) -> pl.Series:
    """The insides of valid JSON strings, decoded. Half a surrogate pair becomes U+FFFD."""
    mended = partial(each, partial(_SURROGATES.sub, lambda match: match[1] or "\ufffd"), pl.String)
    if text.str.contains(r"\\u[dD]").any():
        text = patch(text, ~text.str.contains(_ONLY_PAIRS), mended)
    return joined('"', text, '"').str.json_decode(pl.String)


def escape(text: pl.Series) -> pl.Series:
    return patch(text, text.str.contains(r'["\\\x00-\x1f]'), lambda part: part.str.replace_many(ESCAPES))


def quote(text: pl.Series) -> pl.Series:
    return joined('"', escape(text), '"')


def compact(values: pl.Series) -> pl.Series:
    """Valid JSON as the JSON type holds it: no spaces, and no escapes but those that are needed."""
    tight = on_present(values, pl.String(), _without_spaces)
    # Decoded as if it were one string, once the escapes that must stay have been escaped again.
    return patch(tight, tight.str.contains(r"\\[u/]"), lambda part: unescape(part.str.replace_many(_SHIELDS)))


def _without_spaces(values: pl.Series) -> pl.Series:
    parts = []
    for span in spans(integers(values.str.len_bytes()), _PIECE):
        data, offsets = unpack(to_arrow(values[span]))
        parts.append(pack(*without_bytes(data, offsets, _outside_strings(data, data <= ord(" ")))))
    return pl.Series(pa.chunked_array(parts)).rechunk()


def parse_path(text: str) -> Path:
    if not re.fullmatch(rf"\$(?:{_PATH_STEP.pattern})*+", text):
        raise Unusable('A JSON path is `$` followed by `.key`, `["key"]` or `[0]`, with no wildcards or filters.')
    steps = _PATH_STEP.findall(text)
    if len(steps) > LONGEST_PATH:
        raise Unusable(f"A JSON path may have at most {LONGEST_PATH} steps.")
    return tuple(
        int(index) if index else bare or single or re.sub(r"\\(.)", r"\1", double)
        for bare, double, single, index in steps
    )


def follow(texts: pl.Series, members: Members, path: Path, budget: Budget) -> pl.Series:
    """The value at a path in each text, as written, given the texts' members."""
    if not path:
        return pick(pl.Series(members.valid), texts.str.strip_chars(SPACE))
    values = members.step(path[0])
    for step in path[1:]:
        budget.allow()
        values = scan(values).step(step)
    return values
