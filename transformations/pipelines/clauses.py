"""The clauses of any dialect's SQL, as far as its brackets and keywords tell. It need not be valid."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(r"""--[^\n]*|/\*.*?\*/|('(?:[^'\\]|\\.)*'|"[^"]*"|`[^`]*`|\$?\$\{[^{}]*\}|\w+|\S)""", re.DOTALL)
CONDITIONS = frozenset({"where", "having", "on", "qualify", "limit", "offset", "fetch"})
_OPENERS = CONDITIONS | {"with", "select", "from", "join", "semi", "anti", "group", "order", "window"}
DEEPEST = 100


@dataclass
class Clause:
    keyword: str
    """That which opens it; at the start of a bracket, none."""
    parts: list["str | list[Clause]"] = field(default_factory=list)
    """Its tokens, and for each bracket the clauses in that."""

    def tokens(self) -> Iterator[str]:
        for part in self.parts:
            yield from [part] if isinstance(part, str) else (token for inner in part for token in inner.tokens())


def clauses_of(sql: str) -> list[Clause]:
    brackets = [[Clause("")]]
    for token in filter(None, _TOKEN.findall(sql)):
        clauses, word = brackets[-1], token.lower()
        last = clauses[-1]
        if token == "(" and len(brackets) < DEEPEST:
            brackets.append([Clause("")])
            last.parts.append(brackets[-1])
        elif token == ")" and brackets[1:]:
            brackets.pop()
        elif word in _OPENERS and _opens(word, clauses):
            clauses.append(Clause(word))
        else:
            last.parts.append(token)
    return brackets[0]


def _opens(word: str, clauses: list[Clause]) -> bool:
    """Not in `extract(day from t)` or `is distinct from`, nor the second word of `semi join`."""
    last = clauses[-1]
    if word == "from":
        return last.keyword == "select" and str(last.parts[-1:]).lower() != "['distinct']"
    return word != "join" or last.keyword not in ("semi", "anti")


def name_in(token: str) -> str:
    return token.strip('`"').lower()
