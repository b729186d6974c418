"""The instructions that take fields out of a text."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl
from lark import Token

from .. import jsontext
from ..budget import Budget, Run
from ..errors import rule_error
from ..frame import Frame, Pairs
from ..functions.text import split
from ..nodes import Rows
from ..regexes import Regex, literal
from ..syntax import unquote
from ..vectors import Items, encode, flags, joined, patch, pick, size
from .registry import Step, Written, checked, distinct, instruction

_ESCAPE = re.compile(r"\\(?:([tnr])|x([0-9a-fA-F]{2})|([0-7]{1,3}))")
_WHITE_SPACE = " \t\n\r\f\v"


def _delimiter(token: Token | None, default: str = "") -> str:
    def decode(match: re.Match[str]) -> str:
        letter, hexadecimal, octal = match.groups()
        return "\t\n\r"["tnr".index(letter)] if letter else chr(int(hexadecimal, 16) if hexadecimal else int(octal, 8))

    if token is None:
        return default
    if not unquote(token):
        raise rule_error(token, "This cannot be empty.")
    return _ESCAPE.sub(decode, unquote(token))


def _assigning(
    written: Written, source: str, names: list[str], extract: Callable[[pl.Series, Budget], Iterable[pl.Series]]
) -> Step:
    """A step that sets these fields in the rows where `extract` gives them a value."""
    settable = list(map(written.is_text, names))

    def step(frame: Frame, run: Run) -> Frame:
        for name, wanted, values in zip(names, settable, extract(frame.get(source), run.budget), strict=False):
            run.budget.hold(size(values))
            if wanted:
                frame.fill(name, values)
        return frame

    return step if written.is_text(source) else lambda frame, _: frame


@instruction("parse-regexp field, 'regex' [as a, b, ...]", "Sets fields from the groups of the first match")
def parse_regexp(written: Written) -> Step:
    source = written.source(strings=1)
    regex = checked(written.arguments[1], Regex)
    if len(written.targets) > regex.groups:
        raise rule_error(written.targets[regex.groups], f"There are more names than the regex's {regex.groups} groups.")
    groups = {name: number for number, name in enumerate(distinct(written.targets), 1)} or regex.names
    if not groups:
        raise written.misuse(written.word, "This needs `as`, or a group written `(?P<name>...)`.")

    def extract(text: pl.Series, budget: Budget) -> Iterator[pl.Series]:
        found = regex.all_groups(text, budget)
        # A group is NULL both without a match and when it took no part in one.
        matched = pl.DataFrame(found).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        matched = patch(matched, ~matched, lambda _: regex.matches(text.filter(~matched), budget))
        for values in (found[number - 1] for number in groups.values()):
            yield pick(matched, values.fill_null("")) if values.count() < matched.sum() else values

    return _assigning(written, source, list(groups), extract)


@instruction("parse-csv [-delim=','] [-quote='\"'] [-strict] field as a, b, ...", "Sets fields from delimited values")
def parse_csv(written: Written) -> Step:
    source, names = written.source(), distinct(written.targets)
    delimiter, quote = _delimiter(written.options.get("-delim"), ","), _delimiter(written.options.get("-quote"), '"')
    if not names:
        raise written.misuse(written.word, "This needs `as` and the names of the values.")
    if len(delimiter) > 3 or not delimiter.isascii():
        raise rule_error(written.options["-delim"], "A delimiter is 1 to 3 ASCII characters.")
    if "-quote" in written.options and (len(quote) != 1 or quote == delimiter):
        raise rule_error(written.options["-quote"], "A quote is one character, and not the delimiter.")
    mark, gap = literal(quote), literal(delimiter)
    inside = f"(?:[^{mark}]|{mark}{mark})*"

    def unwrap(values: pl.Series) -> pl.Series:
        inner = values.str.strip_prefix(quote).str.strip_suffix(quote)
        knotty = inner.str.contains(quote, literal=True)
        return patch(inner, knotty, lambda _: unescape(values.filter(knotty)))

    def unescape(values: pl.Series) -> pl.Series:
        quoted, after = values.str.extract_groups(f"(?s)^{mark}({inside}){mark}?(.*)").struct.unnest()
        return joined(quoted.str.replace_all(quote * 2, quote, literal=True), after)

    def extract(text: pl.Series, budget: Budget) -> Iterator[pl.Series]:
        lists = split(text, delimiter, budget)
        quoting = len(delimiter) == 1 and quote != delimiter and text.str.contains(quote, literal=True).any()
        if quoting:
            # Most quoted values hold no delimiter, and splitting has then left them whole.
            cut = text.str.contains(f"(?:^|{gap}){mark}(?:[^{mark}{gap}]|{mark}{mark})*{gap}")
            lists = patch(lists, cut, lambda _: split_quoted(text.filter(cut)))
        if "-strict" in written.options:
            lists = pick(lists.list.len() == len(names), lists)
        for index in range(len(names)):
            values = lists.list.get(index, null_on_oob=True)
            values = patch(values, values.str.starts_with(quote), unwrap) if quoting else values
            yield pick(text.is_not_null(), values.fill_null("")) if values.has_nulls() else values

    def split_quoted(text: pl.Series) -> pl.Series:
        found = Items.of(joined(delimiter, text).str.extract_all(f"{gap}(?:{mark}{inside})?[^{gap}]*"))
        return found.lists(found.values.str.strip_prefix(delimiter))

    return _assigning(written, source, names, extract)


def _merging(written: Written, source: str, extract: Callable[[pl.Series, Rows], Pairs]) -> Step:
    """A step that makes a field of each pair that `extract` finds."""
    mode, prefix, protected = written.text("-mode", "overwrite"), written.text("-prefix"), list(written.types)
    if mode not in ("overwrite", "preserve"):
        raise rule_error(written.options["-mode"], "The mode is `overwrite` or `preserve`.")

    def step(frame: Frame, run: Run) -> Frame:
        frame.open_ended = True
        text = frame.get(source)
        if text.count():
            pairs = extract(text, Rows.of(frame, run))
            run.budget.allow(size(pairs.values) + len(pairs.rows) * (len(prefix) + 64))
            pairs.keys = joined(prefix, pairs.keys)
            frame.merge(pairs, mode == "overwrite", protected)
        return frame

    return step if written.is_text(source) else lambda frame, _: frame


def path_of(written: Written) -> jsontext.Path:
    return checked(written.options["-path"], jsontext.parse_path) if "-path" in written.options else ()


@instruction(
    "parse-json [-mode='overwrite'] [-path='$'] [-prefix=''] field", "Makes a field of each member of a JSON object"
)
def parse_json(written: Written) -> Step:
    path = path_of(written)

    def extract(text: pl.Series, rows: Rows) -> Pairs:
        members = rows.json_members(text, written.word)
        if path:
            members = jsontext.scan(jsontext.follow(text, members, path, rows.run.budget))
        return Pairs(members.owner, members.codes, members.keys, jsontext.as_text(members.values))

    return _merging(written, written.source(), extract)


@instruction(
    "parse-kv [-mode='overwrite'] [-prefix=''] [-greedy] field, 'delimiter', 'separator'"
    " | -regexp field, 'regex' | [-delims='\\s'] [-kv-sep='='] field",
    "Makes a field of each key and value in a text",
)
def parse_kv(written: Written) -> Step:
    by_regex = "-regexp" in written.options
    strings = 1 if by_regex else 2 if len(written.arguments) > 1 else 0
    source = written.source(strings)
    for option, form in {"-greedy": 2, "-delims": 0, "-kv-sep": 0}.items():
        if option in written.options and strings != form:
            raise written.misuse(written.word, f"`{option}` does not go with this form.")
    form_of = [_pairs_by_characters, _pairs_by_regex, _pairs_by_delimiter][strings]
    return _merging(written, source, form_of(written))


def _pairs_by_regex(written: Written) -> Callable[[pl.Series, Rows], Pairs]:
    regex = checked(written.arguments[1], Regex)
    if regex.groups != 2:
        raise rule_error(written.arguments[1], "The regex must have two groups: the key and the value.")

    def extract(text: pl.Series, rows: Rows) -> Pairs:
        keys, values = regex.find_all(text, [1, 2], rows.run.budget)
        codes, names = encode(keys.values)
        return Pairs(keys.owner, codes, pick(names != "", names), values.values)

    return extract


def _cut_pieces(pieces: Items, separator: str) -> Pairs:
    keys, values = pieces.values.str.splitn(separator, 2).struct.unnest()
    codes, names = encode(pick(values.is_not_null(), keys) if values.has_nulls() else keys)
    names = names.str.strip_chars(" ")
    return Pairs(pieces.owner, codes, pick(names != "", names), values)


def _pairs_by_delimiter(written: Written) -> Callable[[pl.Series, Rows], Pairs]:
    delimiter, separator = map(_delimiter, written.arguments[1:])

    def extract(text: pl.Series, rows: Rows) -> Pairs:
        pieces = Items.of(split(text, delimiter, rows.run.budget))
        if "-greedy" in written.options:
            starts = flags(pieces.values.str.contains(separator, literal=True)) | (
                np.diff(pieces.owner, prepend=-1) > 0
            )
            runs = Items(pieces.values, np.cumsum(starts) - 1, int(starts.sum()))
            pieces = Items(runs.lists().list.join(delimiter), pieces.owner[starts], pieces.height)
        return _cut_pieces(pieces, separator)

    return extract


def _pairs_by_characters(written: Written) -> Callable[[pl.Series, Rows], Pairs]:
    first, *others = dict.fromkeys(_delimiter(written.options.get("-delims"), r"\s").replace(r"\s", _WHITE_SPACE))
    separator = _delimiter(written.options.get("-kv-sep"), "=")

    def extract(text: pl.Series, rows: Rows) -> Pairs:
        uniform = text.str.replace_many(others, [first] * len(others)) if others else text
        pairs = _cut_pieces(Items.of(split(uniform, first, rows.run.budget)), separator)
        quoted = pairs.values.str.starts_with('"') & pairs.values.str.ends_with('"') & (pairs.values != '"')
        pairs.values = patch(pairs.values, quoted, lambda values: values.str.strip_prefix('"').str.strip_suffix('"'))
        return pairs

    return extract
