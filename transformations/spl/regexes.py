"""RE2 patterns: checked by RE2, respelled for Polars' engine, and run in pieces that the budget can stop between."""

import re
import secrets
import time
from collections.abc import Callable

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from .budget import Budget
from .errors import TooCostly, Unusable
from .vectors import Items, integers, size, spans, to_arrow

HEAVIEST = 10_000  # Characters and classes in a pattern, with its counted repetitions written out.
MOST_GROUPS = 256
# At worst, a search takes a step for each byte of text and each unit of the pattern's weight.
_STEPS_PER_PIECE, _STEPS_PER_VALUE = 2e8, 1e9
_WINDOW = 16_384
_TOO_LARGE = f"A regex may have {HEAVIEST:,} characters, repetitions included, and {MOST_GROUPS} groups."

_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)"
_POSIX = r"\[:\^?[a-z]+:\]"
_TOKEN = re.compile(
    rf"(?P<quoted>\\Q.*?(?:\\E|\Z))|(?P<escape>{_ESCAPE})|(?P<set>\[\^?\]?(?:{_POSIX}|{_ESCAPE}|[^\]])*+\])"
    r"|(?P<flags>\(\?[-a-zA-Z]*\))|(?P<open>\((?:\?P?<(?P<name>[^>]*)>|(?P<plain>\?[-a-zA-Z]*:))?)"
    r"|(?P<count>\{(?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*)?)?\})|(?P<sign>[)|*+?.^$])|.",
    re.DOTALL,
)
_SET_MEMBER = re.compile(rf"({_POSIX}|\\[dDsSwW]|\\[pP](?:\{{[^}}]*\}}|.))|({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.DOTALL)
# RE2's shorthands know only ASCII.
_SHORTHANDS = {r"\d": "[0-9]", r"\s": r"[\t\n\f\r ]", r"\w": "[0-9A-Za-z_]", r"\b": r"(?-u:\b)", r"\B": r"(?-u:\B)"}
_SHORTHANDS |= {name.upper(): "[^" + _SHORTHANDS[name][1:] for name in (r"\d", r"\s", r"\w")}


def literal(text: str) -> str:
    """A pattern for exactly this text, in both spellings and inside a class too."""
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def _atom(text: str) -> str:
    if len(text) == 1:
        return literal(text)
    if text in _SHORTHANDS:
        return _SHORTHANDS[text]
    if text[1] in "01234567":
        return literal(chr(int(text[1:], 8)))
    if text[1:4] in ("p{^", "P{^"):
        return f"\\{text[1].swapcase()}{{{text[4:]}"
    return text if text[0] == "[" or text[1].isalpha() else literal(text[1])


def _set(text: str) -> str:
    opening = "[^" if text[1] == "^" else "["
    members = _SET_MEMBER.findall(text[len(opening) : -1])
    return opening + "".join("-".join(map(_atom, filter(None, member))) for member in members) + "]"


class Regex:
    def __init__(self, source: str):
        if len(source) > 10 * HEAVIEST:
            raise Unusable(_TOO_LARGE)
        try:
            pc.match_substring_regex(to_arrow(pl.Series([""])), source)
        except pa.ArrowInvalid as error:
            reason = str(error).removeprefix("Invalid regular expression: ")
            raise Unusable(f"This is not a valid RE2 regex: {reason[:200]}.") from None
        self.groups = 0
        self.names: dict[str, int] = {}
        self.weight = 1
        # The outer group keeps Polars from taking a pattern for plain text.
        self.pattern = f"(?:{self._respell(source)})"
        if self.weight > HEAVIEST or self.groups > MOST_GROUPS:
            raise Unusable(_TOO_LARGE)
        try:
            pl.Series([""]).str.contains(self.pattern)
        except pl.exceptions.ComputeError as error:
            [reason, *_] = [*re.findall("^error: (.*)", str(error), re.MULTILINE), "it is too large"]
            raise Unusable(f"This regex is not supported: {reason}.") from None

    def _respell(self, source: str) -> str:
        pieces, outer, last = [], [], 0
        for token in _TOKEN.finditer(source):
            text, before = token[0], self.weight
            self.weight += 1
            if token["quoted"]:
                self.weight += len(text)
                text = literal(text[2:].removesuffix(r"\E"))
            elif token["set"]:
                text = _set(text)
            elif token["open"]:
                outer.append(before)
                text = text if token["plain"] else self._open_group(token["name"])
            elif token["count"]:
                self.weight += last * max(map(int, re.findall("[0-9]+", text)))
            elif not (token["sign"] or token["flags"]):
                text = _atom(text)
            last = self.weight - outer.pop() if text == ")" else 1
            pieces.append(text)
        return "".join(pieces)

    def _open_group(self, name: str | None) -> str:
        self.groups += 1
        if name and self.names.setdefault(name, self.groups) != self.groups:
            raise Unusable(f"The regex has two groups named `{name}`.")
        return "("

    def check_group(self, group: int) -> None:
        if not 0 <= group <= self.groups:
            raise Unusable(f"The regex has no group {group}.")

    def matches(self, text: pl.Series, budget: Budget) -> pl.Series:
        return self._run(text, budget, lambda part: part.str.contains(self.pattern))

    def group(self, text: pl.Series, group: int, budget: Budget) -> pl.Series:
        return self._run(text, budget, lambda part: part.str.extract(self.pattern, group))

    def all_groups(self, text: pl.Series, budget: Budget) -> list[pl.Series]:
        """The groups of each text's first match; NULL for one that took no part."""
        found = self._run(text, budget, lambda part: part.str.extract_groups(self.pattern), self.groups)
        return found.struct.unnest().get_columns()

    def replace(self, text: pl.Series, template: str, budget: Budget) -> pl.Series:
        """Replace every match. In the template, `${1}` is a group and `$$` a dollar sign."""
        references = template.count("${")

        def substitute(part: pl.Series) -> pl.Series:
            matches = part.str.count_matches(self.pattern).cast(pl.Int64).sum() if len(template) > 16 else 0
            budget.allow(size(part) * references + int(matches) * len(template))
            return part.str.replace_all(self.pattern, template)

        return self._run(text, budget, substitute, references, repeated=True)

    def every_match(self, text: pl.Series, budget: Budget) -> pl.Series:
        return self._run(text, budget, lambda part: part.str.extract_all(self.pattern), repeated=True)

    def find_all(self, text: pl.Series, groups: list[int], budget: Budget) -> list[Items]:
        """These groups of every match; with no groups, the texts between the matches."""
        # Polars finds groups in every match only to replace them, so they are set off with a mark that no text has.
        mark = "\x01"
        while text.str.contains(mark, literal=True).any():
            mark = "\x01" + secrets.token_hex(4)
        template = mark + "".join(f"${{{group}}}{mark}" for group in groups)
        marked = self.replace(text, template, budget)
        budget.allow(32 * int(marked.str.count_matches(mark, literal=True).cast(pl.Int64).sum()))
        pieces = Items.of(marked.str.split(mark))
        # With the piece after each text's last match set aside, the pieces come in equal turns.
        turns = np.delete(np.arange(len(pieces.owner)), np.cumsum(pieces.counts)[pieces.counts > 0] - 1)
        return [pieces.take(turns[index :: len(groups) + 1]) for index in range(1, len(groups) + 1)] or [pieces]

    def _run(
        self,
        text: pl.Series,
        budget: Budget,
        search: Callable[[pl.Series], pl.Series],
        groups: int = 0,
        repeated: bool = False,
    ) -> pl.Series:
        lengths = integers(text.str.len_bytes())
        steps = (lengths + 1.0) * self.weight * (1 + groups / 16)
        if steps.max(initial=0) > _STEPS_PER_VALUE:
            raise TooCostly(f"too long to search a value of {lengths.max():,} bytes with so large a regex")
        if repeated:
            self._try_long_values(text.filter(lengths > 2 * _WINDOW), budget)
            steps += lengths * np.minimum(lengths, 2 * _WINDOW) / 4
        parts = []
        for span in spans(steps, _STEPS_PER_PIECE):
            parts.append(search(text[span]))
            budget.hold(size(parts[-1]))
        return pl.concat(parts, rechunk=True)

    def _try_long_values(self, text: pl.Series, budget: Budget) -> None:
        """Finding every match can take time by the square of the length: time short windows, and scale up."""
        for value in text:
            windows = [value[start : start + _WINDOW] for start in range(0, len(value), _WINDOW)]
            spent = 0.0
            for window in windows:
                started = time.process_time()
                pl.Series([window]).str.count_matches(self.pattern)
                spent += time.process_time() - started
                budget.allow(seconds=spent * len(windows))


def wildcards(patterns: list[str]) -> Regex:
    """A regex for the names that fit any of these patterns, in which `*` is any run of characters."""
    return whole("(?s)" + "|".join(".*".join(map(literal, pattern.split("*"))) for pattern in patterns))


def whole(source: str) -> Regex:
    """A regex that must match all of a text."""
    Regex(source)  # Checked alone first, so that it cannot close the group around it.
    return Regex(rf"\A(?:{source})\z")
