import numpy as np
import polars as pl
import pyarrow.compute as pc

from .. import casts, jsontext
from ..budget import Budget
from ..errors import Unusable
from ..vectors import (
    FAR,
    SLOT,
    Items,
    each,
    filled,
    flags,
    integers,
    joined,
    pairs,
    patch,
    pick,
    places_in,
    size,
    spread,
    to_arrow,
    total_size,
    where,
)
from .registry import Call, Family, Kernel

family = Family()
_SHORT_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\b": r"\b", "\f": r"\f", "\\": "\\\\"}
_ESCAPES = {chr(code): f"\\x{code:02x}" for code in (*range(32), 127)} | _SHORT_ESCAPES
_HEX_ESCAPES = {f"\\x{a}{b}": chr(int(a + b, 16)) for a in "0123456789abcdefABCDEF" for b in "0123456789abcdefABCDEF"}
_UNESCAPES = _HEX_ESCAPES | {escape: char for char, escape in _SHORT_ESCAPES.items()}
_BARE = {char: escape for char, escape in jsontext.ESCAPES.items() if char != "\\"}
WIDEST_PADDING = 100_000


def split(text: pl.Series, delimiter: pl.Series | str, budget: Budget) -> pl.Series:
    """Polars' split, which can take many times the text's room."""
    if isinstance(delimiter, str):
        cuts = text.str.count_matches(delimiter, literal=True)
    else:
        cuts = text.str.len_bytes() // delimiter.str.len_bytes().clip(1) // 4
    budget.allow(2 * SLOT * int(cuts.cast(pl.Int64).sum()))
    return text.str.split(delimiter)


def _reverse(text: pl.Series) -> pl.Series:
    # By code point; Polars keeps accents on their letters.
    return pl.Series(pc.utf8_reverse(to_arrow(text)))


family.add("concat(a varchar, b varchar, ...) -> varchar", "The texts end to end", lambda _, *texts: joined(*texts))
family.add("length(s varchar) -> bigint", "The number of characters", lambda _, s: s.str.len_chars())
family.add("lower(s varchar) -> varchar", "In lower case", lambda _, s: s.str.to_lowercase())
family.add("upper(s varchar) -> varchar", "In upper case", lambda _, s: s.str.to_uppercase())
family.add("reverse(s varchar) -> varchar", "Back to front", lambda _, s: _reverse(s))
family.add("trim(s varchar) -> varchar", "Without white space at either end", lambda _, s: s.str.strip_chars())
family.add("ltrim(s varchar) -> varchar", "Without white space at the start", lambda _, s: s.str.strip_chars_start())
family.add("rtrim(s varchar) -> varchar", "Without white space at the end", lambda _, s: s.str.strip_chars_end())


@family.define(
    "substr|substring(s varchar, start bigint, [length bigint]) -> varchar",
    "The text from `start`, which counts from the end if negative; `''` if that is 0 or outside",
)
def substr(_: Call, text: pl.Series, start: pl.Series, length: pl.Series | None = None) -> pl.Series:
    start = start.clip(-FAR, FAR)
    offset = start - 1 if (start > 0).all() else pick(start > 0, start - 1, start + text.str.len_chars())
    part = text.str.slice(offset.clip(0), None if length is None else length.clip(0, FAR))
    return pick((start != 0) & (offset >= 0), part, "")


@family.define("replace(s varchar, old varchar, [new varchar]) -> varchar", "Every `old` replaced, or deleted")
def replace(call: Call, text: pl.Series, old: pl.Series, new: pl.Series | None = None) -> pl.Series:
    new = filled("", pl.String, len(text)) if new is None else new
    pieces = split(text, old, call.budget)
    call.budget.allow(total_size(integers(pieces.list.len()), integers(new.str.len_bytes())))
    replaced = pieces.list.join(new)
    if (old == "").any():  # It is found at both ends too.
        return pick(old != "", replaced, pick(text == "", new, joined(new, replaced, new)))
    return replaced


def _find(call: Call, text: pl.Series, part: pl.Series, nth: pl.Series | None = None) -> pl.Series:
    wanted = np.ones(len(text), np.int64) if nth is None else nth.to_numpy()
    position = np.where(flags(part == ""), 1, 0)
    rows, found = np.flatnonzero((position == 0) & (wanted > 0)), 0
    while len(rows):
        call.budget.allow()
        rest = text.gather(rows).str.slice(pl.Series(position[rows])) if found else text.gather(rows)
        before, after = rest.str.splitn(part.gather(rows), 2).struct.unnest()
        there = flags(after.is_not_null())
        position[rows] = np.where(there, position[rows] + integers(before.str.len_chars()) + 1, 0)
        found += 1
        rows = rows[there & (wanted[rows] > found)]
    return pick(pl.Series(wanted > 0), pl.Series(position))


_NOT_POSITIVE = "`n` must be 1 or more."
family.add(
    "strpos(s varchar, part varchar, [n bigint]) -> bigint",
    "Where `part` is found for the n-th time; 0 if it is not",
    _find,
    _NOT_POSITIVE,
)


@family.define("strrpos(s varchar, part varchar, [n bigint]) -> bigint", "The same, from the right", _NOT_POSITIVE)
def strrpos(call: Call, text: pl.Series, part: pl.Series, nth: pl.Series | None = None) -> pl.Series:
    position = _find(call, _reverse(text), _reverse(part), nth)
    from_left = text.str.len_chars().cast(pl.Int64) - part.str.len_chars() - position + 2
    return pick((position > 0) & (part != ""), from_left, position)


@family.define(
    "split(s varchar, delimiter varchar, [limit bigint]) -> array(varchar)",
    "The pieces; with a limit, the last holds the remainder",
    "The delimiter is empty, or the limit is below 1.",
)
def split_to_array(call: Call, text: pl.Series, delimiter: pl.Series, limit: pl.Series | None = None) -> pl.Series:
    pieces = split(text, delimiter, call.budget)
    if limit is None:
        return pick(delimiter != "", pieces)
    whole = limit.clip(1, FAR) - 1
    remainder = pieces.list.slice(pl.lit(whole), FAR).list.join(delimiter)
    capped = pick(pieces.list.len() > limit, pieces.list.head(pl.lit(whole)).list.concat(remainder), pieces)
    return pick((delimiter != "") & (limit > 0), capped)


@family.define("split_part(s varchar, delimiter varchar, n bigint) -> varchar", "The n-th piece; NULL past the end")
def split_part(call: Call, text: pl.Series, delimiter: pl.Series, nth: pl.Series) -> pl.Series:
    call.rows.fail(nth < 1, call.token, _NOT_POSITIVE, text)
    return pick(nth > 0, split(text, delimiter, call.budget).list.get(nth.clip(1, FAR) - 1, null_on_oob=True))


@family.define(
    "split_to_map(s varchar, delimiter varchar, separator varchar) -> map(varchar,varchar)",
    "The pieces as keys and values",
    "A piece does not have exactly one separator, or a key is repeated.",
)
def split_to_map(call: Call, text: pl.Series, delimiter: pl.Series, separator: pl.Series) -> pl.Series:
    pieces = Items.of(split(text, delimiter, call.budget))
    is_last = pl.Series(places_in(pieces.counts) == pieces.counts[pieces.owner] - 1)
    pieces = pieces.filter(~is_last | (pieces.values != ""))
    keys, values, surplus = pieces.values.str.splitn(separator.gather(pieces.owner), 3).struct.unnest()
    faulty = pieces.any(values.is_null() | surplus.is_not_null() | ~casts.is_first(pieces.owner, keys))
    return pick(~faulty & (delimiter != "") & (separator != ""), pieces.lists(pairs(keys, values)))


def _padding(left: bool) -> Kernel:
    def kernel(call: Call, text: pl.Series, width: pl.Series, pad: pl.Series) -> pl.Series:
        room = pick(width.is_between(0, WIDEST_PADDING), width, 0)
        lack = (room - text.str.len_chars()).clip(0)
        times = lack // pad.str.len_chars().clip(1) + 1
        call.budget.allow(3 * total_size(integers(times), integers(pad.str.len_bytes())) + size(text))
        fill = pl.Series(pc.binary_repeat(to_arrow(pad), times.to_arrow())).str.head(lack)
        padded = joined(fill, text) if left else joined(text, fill)
        return pick((width == room) & (pad != ""), padded.str.head(room))

    return kernel


for name, side in ("lpad", "left"), ("rpad", "right"):
    family.add(
        f"{name}(s varchar, n bigint, pad varchar) -> varchar",
        f"Filled on the {side} to `n` characters, or cut to the first `n`",
        _padding(side == "left"),
        f"The length is not from 0 to {WIDEST_PADDING:,}, or the padding is empty.",
    )


@family.define("chr(code bigint) -> varchar", "The character with this code point", "This is not a code point.")
def character(_: Call, codes: pl.Series) -> pl.Series:
    distinct = codes.unique()
    return codes.replace_strict(distinct, each(lambda code: chr(code).encode().decode(), pl.String, distinct))


@family.define("codepoint(c varchar) -> bigint", "The code point of one character", "This is not one character.")
def codepoint(_: Call, text: pl.Series) -> pl.Series:
    single = text.str.len_chars() == 1
    codes = np.frombuffer(pick(single, text, " ").str.join("").item().encode("utf-32-le"), np.uint32)
    return pick(single, pl.Series(codes))


family.add("to_utf8(s varchar) -> varbinary", "The text's bytes", lambda _, s: s.cast(pl.Binary))
family.add(
    "from_utf8(b varbinary) -> varchar", "Bytes as text; invalid ones become U+FFFD", lambda _, b: casts.from_utf8(b)
)


@family.define(
    "from_utf8(b varbinary, replacement! varchar) -> varchar",
    "Bytes as text; invalid ones become this character, or are left out if it is `''`",
)
def from_utf8(replacement: str) -> Kernel:
    if len(replacement) > 1:
        raise Unusable("The replacement must be one character, or `''`.")
    mark = "\ufffd"

    def decoded(data: bytes) -> str:
        # A U+FFFD that the text really has stays.
        return mark.join(part.decode(errors="replace").replace(mark, replacement) for part in data.split(mark.encode()))

    def kernel(_: Call, data: pl.Series) -> pl.Series:
        text = casts.from_utf8(data)
        is_marked = text.str.contains(mark, literal=True)
        mended = each(decoded, pl.String, data.filter(is_marked))
        return pick(is_marked, spread(mended, where(is_marked), len(data)), text)

    return kernel


family.add(
    "ascii_escape(s varchar) -> varchar",
    "Control characters and `\\` written as escapes",
    lambda _, s: s.str.replace_many(_ESCAPES),
)
family.add(
    "ascii_unescape(s varchar) -> varchar",
    r"Decodes `\n \r \t \b \f \\ \xHH`",
    lambda _, s: s.str.replace_many(_UNESCAPES),
)


@family.define("unicode_unescape(s varchar) -> varchar", r"Decodes `\uXXXX`")
def unicode_unescape(_: Call, text: pl.Series) -> pl.Series:
    def decode(escaped: pl.Series) -> pl.Series:
        # As the inside of a JSON string, in which only these escapes are left unescaped.
        return jsontext.unescape(
            escaped.str.replace_all(r"\\(u[0-9a-fA-F]{4})|(\\)", r"\${1}${2}").str.replace_many(_BARE)
        )

    return patch(text, text.str.contains("\\u", literal=True), decode)
