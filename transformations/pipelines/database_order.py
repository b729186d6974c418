"""Finds the `order by` of a query, for a server that forgets it once the query stands in brackets."""

import re
from dataclasses import replace

from transformations.connections.drivers.database import SortTerm
from transformations.pipelines.database_sql import GAP, Dialect

_NAME = r"(?:\w+|`[^`]+`)"


def _keyword(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.$@])(?:{words})(?![\w.$])", re.IGNORECASE)


_ORDER = _keyword(r"order\s+by")
_AFTER_ORDER = _keyword("limit|offset|fetch|for|lock")
_FROM = _keyword("from")
_DISTINCT = _keyword("distinct|distinctrow")
_SET_OPERATOR = _keyword("union|except|intersect")
_ALL_IN_BRACKETS = re.compile(r"(?:\s*with\b.*\))?\s*\((\?+)\)\s*(?:limit\b.*)?", re.IGNORECASE | re.DOTALL)


def sort_terms(sql: str, dialect: Dialect) -> list[SortTerm]:
    """Those that sort the result, in SQL that `fill` has made."""
    sql, outline = _outlined(sql, dialect)
    if order := _ORDER.search(outline):
        ending = _AFTER_ORDER.search(outline, order.end())
        terms = _split(sql, outline, order.end(), ending.start() if ending else len(sql))
        return [_sort_term(term, sql, outline) for term in terms]
    if whole := _ALL_IN_BRACKETS.fullmatch(outline):
        inner = sort_terms(sql[whole.start(1) : whole.end(1)], dialect)
        return [replace(term, place=term.place and term.place + whole.start(1)) for term in inner]
    return []


def _outlined(sql: str, dialect: Dialect) -> tuple[str, str]:
    """The SQL with spaces for its comments, and again with `?` for all that is in quotes or brackets."""
    plain, outline, depth, at = [], [], 0, 0
    while token := dialect.token.match(sql, at):
        text, is_quoted = (" " * len(GAP), False) if sql.startswith(GAP, at) else (token[0], token.lastgroup)
        depth -= text == ")"
        plain.append(text)
        outline.append("?" * len(text) if depth or is_quoted else text)
        depth += text == "("
        at += len(text)
    return "".join(plain), "".join(outline)


def _split(sql: str, outline: str, start: int, end: int) -> list[str]:
    return [sql[item.start() : item.end()].strip() for item in re.compile("[^,]+").finditer(outline, start, end)]


def _sort_term(term: str, sql: str, outline: str) -> SortTerm:
    direction = _keyword(r"(?:asc|desc)\Z").search(term)
    expression = term[: direction.start()].strip() if direction else term
    is_descending = bool(direction and direction[0].lower() == "desc")
    return SortTerm(expression, is_descending, _place_for(expression, sql, outline))


def _place_for(expression: str, sql: str, outline: str) -> int | None:
    if not (source := _FROM.search(outline)) or _SET_OPERATOR.search(outline):
        return None
    if distinct := _DISTINCT.search(outline, 0, source.start()):
        table = re.fullmatch(rf"({_NAME})\.{_NAME}", expression)
        same = rf"{re.escape(expression)}(?:\s+(?:as\s+)?{_NAME})?|(?:{re.escape(table[1]) if table else ''}\.)?\*"
        items = _split(sql, outline, distinct.end(), source.start())
        if not any(re.fullmatch(same, item, re.IGNORECASE) for item in items):
            return None
    return source.start()
