"""What is typed into a search box before the first `|`: words, phrases and comparisons, joined by and, or and not.

A term is true or false, never NULL, and meets no row errors: `not status:500` finds events without a status too.
"""

import operator
import re
from collections.abc import Callable, Collection
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from . import casts
from .budget import Run
from .errors import RuleError, Unusable
from .frame import TIME_FIELDS, Frame
from .nodes import Rows
from .regexes import Regex, literal
from .syntax import DEEPEST_NESTING, check_text, error_at
from .types import DOUBLE, VARCHAR
from .vectors import flags
from .words import words_in

MOST_TERMS = 200
# Whether a batch may hold that word.
MayHold = Callable[[str], bool]


class Test(NamedTuple):
    rows: Callable[[Frame, Run], np.ndarray]
    may_match: Callable[[MayHold], bool] = lambda _: True


_GAP = r"(?:\s|--[^\n]*+|/\*[\s\S]*?\*/)*+"
# Among terms, a comment starts with a space, so that `--force` and `/*.php` can be searched for.
_SPACE = re.compile(r"(?:\s|--(?!\S)[^\n]*+|/\*\s[\s\S]*?\*/)*+")
_PLAIN_RULE = re.compile(rf"{_GAP}(?:\*{_GAP}(?:[|;]|\Z)|\||\.let\b)|{_SPACE.pattern}\Z", re.IGNORECASE)
_QUOTED = r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|''|[^'\\])*+'|“[^”]*+”)"""
_BARE = r"""[^\s()|;"'“<>=][^\s()|;"]*+"""
_NAME = rf"(?:__tag__:)?(?:@|[^\W\d])[\w.-]*+(?<!-)|{_QUOTED}"
_NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_WORD_END = r"""(?![^\s()|"'“])"""
_VALUE = rf"#?{_QUOTED}|{_BARE}"
_OR, _AND, _NOT = rf"or{_WORD_END}|\|\|", rf"and{_WORD_END}|&&", rf"not{_WORD_END}"
_END = r"\)|\|(?!\|)|\Z"
_SIGN = r"[!<>=]=|<>|[<>=]"
# What a `-`, `!` or `+` can apply to. So `-1`, `--verbose` and `+49` are text.
_TERM_START = r"""(?=["'“(@]|\**+[^\W\d])"""
_BOUND = rf"""{_QUOTED}|[^\s()\[\]{{}}|"']++"""
_RANGE = rf"[\[{{]\s*+(?:{_BOUND})\s++to\s++(?:{_BOUND})\s*+[\]}}]"
_OTHER_RANGE = rf"\[\d++(?:,?\s++|,|-|\.\.)\d++\]|\d++\.\.\d++{_WORD_END}"
_HOW_TO_RANGE = "Write a range as `status:[500 TO 599]`."
_COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_QUOTE_IT = 'To search for it as text, put it in "double quotes".'

# Scripts that put spaces between words. In others, such as Chinese, a word may start anywhere.
_LETTERS = r"0-9\p{Latin}\p{Greek}\p{Cyrillic}"
_IS_LETTER = re.compile(r"(?=[^\W_])[\0-\u052f\u1e00-\u1fff]")
_WILDCARDS = {"*": r"\S*", "?": r"\S"}


class Terms:
    """The terms at the start of a text, up to `end`. They read the fields that are `named`, or all."""

    def __init__(self, text: str):
        check_text(text)
        self._text, self._count = text, 0
        self.end = 0
        self.named: set[str] = set()
        self.reads_all = False
        self._take("")
        self.test = self._any_of(None, 0)
        if self._sees(r"\)"):
            raise self._error("This bracket was not opened.", _QUOTE_IT)

    @classmethod
    def before_rule(cls, text: str) -> "Terms | None":
        return None if _PLAIN_RULE.match(text) else cls(text)

    @classmethod
    def alone(cls, text: str) -> "Terms":
        terms = cls(text)
        if terms.end < len(text):
            raise terms._error("A filter has only terms, and no rule.")
        return terms

    def keep(self, frame: Frame, run: Run) -> Frame:
        kept = np.flatnonzero(self.test.rows(frame, run))
        return frame if len(kept) == frame.height else frame.take(kept)

    def _sees(self, pattern: str) -> re.Match[str] | None:
        return re.compile(pattern, re.IGNORECASE | re.DOTALL).match(self._text, self.end)

    def _take(self, pattern: str) -> re.Match[str] | None:
        if found := self._sees(pattern):
            self.end = next(_SPACE.finditer(self._text, found.end())).end()
        return found

    def _error(self, reason: str, hint: str | None = None, position: int | None = None) -> RuleError:
        return error_at(self._text, self.end if position is None else position, reason, hint)

    def _any_of(self, field: str | None, depth: int) -> Test:
        tests = [self._all_of(field, depth)]
        while self._take(_OR):
            tests.append(self._all_of(field, depth))
        return _joined(operator.or_, tests)

    def _all_of(self, field: str | None, depth: int) -> Test:
        tests = [self._one(field, depth)]
        while self._take(_AND) or not self._sees(f"{_OR}|{_END}"):
            tests.append(self._one(field, depth))
        return _joined(operator.and_, tests)

    def _one(self, field: str | None, depth: int) -> Test:
        """Inside `field:( )`, words are looked for in that field."""
        if depth == DEEPEST_NESTING:
            raise self._error(f"A search may nest at most {DEEPEST_NESTING} levels deep.")
        if self._take(_NOT):
            return _negated(self._one(field, depth + 1))
        # Straight after `field:`, it is part of the value.
        if not self._text[: self.end].rstrip().endswith(":") and (mark := self._take(f"[-!+]{_TERM_START}")):
            test = self._one(field, depth + 1)
            return test if mark[0] == "+" else _negated(test)
        if opening := self._take(r"\("):
            test = self._any_of(field, depth + 1)
            if not self._take(r"\)"):
                raise self._error("This bracket is not closed.", _QUOTE_IT, opening.start())
            return test
        self._refuse_sql()
        if field is None and (found := self._take(rf"({_NAME})\s*+(:(?!//|:)|{_SIGN})")):
            name = self._field(found[1])
            return self._one(name, depth + 1) if found[2] == ":" else self._comparison(name, found[2], self._value())
        if field is None and (found := self._take(rf"({_NAME})\s++(not\s++)?in\s*+(?=[\[(])")):
            test = self._among(self._field(found[1]))
            return _negated(test) if found[2] else test
        if field is not None and (found := self._take(_SIGN)):
            return self._comparison(field, found[0], self._value())
        if field is not None and self._sees(_RANGE):
            return self._between(field)
        if field is not None and self._sees(_OTHER_RANGE):
            raise self._error(_HOW_TO_RANGE, _QUOTE_IT)
        return self._words(field, self._value())

    def _refuse_sql(self) -> None:
        """Read as words, these would find nothing and not say why."""
        if self._sees(rf"""like\s*+(?=["'“]?[^"'”%]*+%)(?:{_QUOTED}|[^\s%]*+%)"""):
            hint = "Write `*500*` for a part of a word, or `* | where content like '%500%'`."
            raise self._error("`like` belongs in a `where`.", hint)
        if self._sees(r"where\s++[^\s|]") and self._text[: self.end].strip() in ("", "*"):
            raise self._error("An instruction needs a `|` before it.", _QUOTE_IT)

    def _field(self, written: str) -> str:
        name = _unquoted(written)
        self.named.add(name)
        return name

    def _value(self, pattern: str = _VALUE) -> re.Match[str]:
        self._count += 1
        if self._count > MOST_TERMS:
            raise self._error(f"A search may have at most {MOST_TERMS} terms.")
        if pattern == _VALUE and self._sees(_RANGE):
            raise self._error(_HOW_TO_RANGE, _QUOTE_IT)
        if not self._sees(f"{_OR}|{_AND}") and (found := self._take(pattern)):
            return found
        if self._sees("[\"'“]"):
            raise self._error("This quote is not closed.", "End the text with the same quote.")
        if self.end == len(self._text):
            raise self._error("The search ends too early after this.", _QUOTE_IT, max(len(self._text.rstrip()) - 1, 0))
        raise self._error("This is not expected here.", _QUOTE_IT)

    def _words(self, field: str | None, written: re.Match[str]) -> Test:
        text, is_quoted = _unquoted(written[0]), _is_quoted(written[0])
        if not is_quoted and not text.strip("*"):
            if field is None:
                return Test(lambda frame, _: np.ones(frame.height, bool))
            return _of_field(field, lambda values, _: values.is_not_null())
        try:
            regex = _whole_words(text, {} if is_quoted else _WILDCARDS)
        except Unusable:
            raise self._error("This is too long to search for.", "Search for a part of it.", written.start()) from None
        needed = words_in(text, "" if is_quoted else "".join(_WILDCARDS))
        if field is not None:
            return _of_field(field, lambda values, run: regex.matches(values, run.budget), needed)
        self.reads_all = True
        return _anywhere(text, regex, needed)

    def _comparison(self, field: str, sign: str, written: re.Match[str]) -> Test:
        if sign in ("!=", "<>"):
            return _negated(self._comparison(field, "=", written))
        compare, text = _COMPARISONS.get(sign, operator.eq), _unquoted(written[0])
        if re.fullmatch(_NUMBER, written[0]):
            return _of_field(field, lambda values, _: _compared(values, compare, text))
        if not _is_quoted(written[0]) and compare is not operator.eq:
            hint = "To compare as text, such as a date, put it in quotes."
            raise self._error(f"`{sign}` needs a number.", hint, written.start())
        if not _is_quoted(written[0]) and "*" in text:
            raise self._error(f"`{sign}` takes no wildcard.", "Use `:` in its place.", written.start())
        if re.fullmatch(_NUMBER, text) and compare is not operator.eq:
            return _of_field(field, lambda values, _: _compared(values, compare, text))
        needed = words_in(text) if compare is operator.eq else ()
        return _of_field(field, lambda values, _: compare(values, text), needed)

    def _between(self, field: str) -> Test:
        """A range such as `[200 TO 300}`, where a brace leaves its end out and `*` is no end."""
        above = ">=" if self._value(r"[\[{]")[0] == "[" else ">"
        low, _, high = self._value(_BOUND), self._take("to"), self._value(_BOUND)
        below = "<=" if self._value(r"[\]}]")[0] == "]" else "<"
        tests = [self._comparison(field, sign, end) for sign, end in [(above, low), (below, high)] if end[0] != "*"]
        return _joined(operator.and_, tests or [self._words(field, low)])

    def _among(self, field: str) -> Test:
        """A range such as `[200 300)`, or a list such as `(200, 204)`."""
        if self._sees(rf"[\[(]\s*+{_NUMBER}\s++{_NUMBER}\s*+[\])]"):
            above = ">=" if self._value(r"[\[(]")[0] == "[" else ">"
            low, high = self._value(_NUMBER), self._value(_NUMBER)
            below = "<=" if self._value(r"[\])]")[0] == "]" else "<"
            return _joined(operator.and_, [self._comparison(field, above, low), self._comparison(field, below, high)])
        tests: list[Test] = []
        while self._take("," if tests else r"\("):
            tests.append(self._comparison(field, "=", self._value(rf"""{_QUOTED}|[^\s(),|"']++""")))
        if not tests or not self._take(r"\)"):
            raise self._error("This is not expected here.", "Write a range as `in [200 299]`, a list as `in (1, 2)`.")
        return _joined(operator.or_, tests)


def _is_quoted(written: str) -> bool:
    return bool(re.fullmatch(f"#?{_QUOTED}", written, re.DOTALL))


def _unquoted(written: str) -> str:
    """A backslash is itself, except before the quote or another backslash."""
    if not _is_quoted(written):
        return written
    quote, inside = written[-1], written.removeprefix("#")[1:-1]
    return inside if quote == "”" else re.sub(rf"\\([\\{quote}])|{quote}({quote})", r"\1\2", inside)


def _joined(combine: Callable[[Any, Any], Any], tests: list[Test]) -> Test:
    return Test(
        lambda frame, run: reduce(combine, (test.rows(frame, run) for test in tests)),
        lambda may_hold: reduce(combine, (test.may_match(may_hold) for test in tests)),
    )


def _negated(test: Test) -> Test:
    return Test(lambda frame, run: ~test.rows(frame, run))


def _of_field(name: str, holds: Callable[[pl.Series, Run], pl.Series], needed: Collection[str] = ()) -> Test:
    def test(frame: Frame, run: Run) -> np.ndarray:
        run.budget.allow()
        return flags(holds(Rows.of(frame, run).read(name, VARCHAR.dtype).cast(pl.String), run))

    return Test(test, lambda may_hold: name in TIME_FIELDS or all(map(may_hold, needed)))


def _anywhere(text: str, regex: Regex, needed: Collection[str]) -> Test:
    """In any field's value, or as a field's whole name."""

    def test(frame: Frame, run: Run) -> np.ndarray:
        found, name = np.zeros(frame.height, bool), text.lower()
        for key, column in frame.columns.items():
            if key.lower() == name:
                found |= flags(column.values.is_not_null())
            elif key not in TIME_FIELDS:
                found |= flags(regex.matches(column.values, run.budget))
        if (loose := frame.loose).height:
            hits = regex.matches(loose["value"], run.budget) | (loose["key"].str.to_lowercase() == name)
            found[loose["row"].filter(hits).to_numpy()] = True
        return found

    return Test(test, lambda may_hold: all(map(may_hold, needed)))


def _compared(values: pl.Series, compare: Callable[[Any, Any], pl.Series], number: str) -> pl.Series:
    """Whole numbers are compared as such, since doubles cannot tell long ids apart."""
    roughly = compare(casts.cast(values, VARCHAR, DOUBLE), float(number))
    if abs(float(number)) < 2**53 or not re.fullmatch(r"[-+]?[0-9]{1,38}", number):
        return roughly
    wide = values.str.strip_chars(" ").cast(pl.Int128, strict=False)
    return compare(wide, pl.Series([int(number)], dtype=pl.Int128)).fill_null(roughly)


def _whole_words(text: str, wildcards: dict[str, str]) -> Regex:
    """In any case, and neither inside a longer word nor inside a number with a point, such as `0.500`."""
    if not text.strip():
        return Regex(rf"\A{literal(text)}\z")
    words = text.split()
    before = after = ""
    if "0" <= words[0][0] <= "9":
        before = rf"(?:\A|[^.{_LETTERS}]|(?:\A|[^0-9])\.)"
    elif _IS_LETTER.match(words[0][0]):
        before = rf"(?:\A|[^{_LETTERS}])"
    if "0" <= words[-1][-1] <= "9":
        after = rf"(?:\z|[^.{_LETTERS}]|\.(?:\z|[^0-9]))"
    elif _IS_LETTER.match(words[-1][-1]):
        after = rf"(?:\z|[^{_LETTERS}])"
    spelled = r"[\s\pZ]+".join("".join(wildcards.get(char) or literal(char) for char in word) for word in words)
    return Regex(f"{before}(?i:{spelled}){after}")
