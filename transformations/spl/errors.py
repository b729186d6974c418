"""What can go wrong with a rule. Importing this loads no engine."""

from dataclasses import dataclass
from typing import Any

from jobsite.core.faults import Invalid, TooLarge

LONGEST_QUOTE = 80


def shorten(text: str) -> str:
    return text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…"


class RuleError(Invalid):
    """A fault in a rule's text, found before any row is read. Lines and columns count from 1."""

    def __init__(self, reason: str, line: int, column: int, word: str, hint: str | None = None):
        place = f"Line {line}, column {column}" + (f", at `{shorten(word)}`" if word else "")
        super().__init__(f"{place}: {reason}", field="rule", hint=hint)
        self.line, self.column, self.word = line, column, word


def rule_error(token: Any, reason: str, hint: str | None = None) -> RuleError:
    return RuleError(reason, token.line, token.column, str(token), hint)


class TooCostly(TooLarge):
    """A rule needs more time or memory than its batch allows. Fewer rows at once may succeed."""

    def __init__(self, need: str):
        super().__init__(
            f"The rule needs {need} for these rows.",
            field="rule",
            hint="Filter rows and remove large fields earlier, or simplify the costly step.",
        )


class Unusable(ValueError):
    """A regex, path, format or unit that makes no sense: a rule error if it is constant, else a row error."""


@dataclass(frozen=True, order=True)
class RowError:
    """An operation that gave NULL for one row. `row` is its index in the batch, from 0."""

    row: int
    line: int
    column: int
    word: str
    message: str
    value: str

    def __str__(self) -> str:
        return f"Line {self.line}, column {self.column}, at `{self.word}`, with `{self.value}`: {self.message}"
