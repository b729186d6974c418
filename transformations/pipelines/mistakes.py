"""Mistakes in SQL that are certain, so that naming them need not wait for Apache Spark to start."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path

from lark import Token

from jobsite.core.faults import Invalid
from transformations.pipelines import engine_errors
from transformations.pipelines.columns import lowered
from transformations.pipelines.proven.expressions import is_aggregate
from transformations.pipelines.proven.syntax import Node, Unread, parse, tokens_of
from transformations.pipelines.stage import Unproven

HOW = "Put a column's name in backticks (`), or pick it from the list that opens as you type."
QUERY_STARTS = ("select", "with", "from", "values", "table", "(")
# Written by the command that records Apache Spark's answers.
VOCABULARY = Path(__file__).with_name("spark_words.json")
AWAITING = {",", "+", "-", "/", "%", "=", "<", ">", "<=", ">=", "<>", "!=", "||"}


@cache
def spark_words(kind: str) -> frozenset[str]:
    """Its `keywords` or its `functions`."""
    return frozenset(json.loads(VOCABULARY.read_bytes())[kind].split())


def check_query(sql: str, columns: Iterable[str], sure_of_functions: bool) -> None:
    """An engine would carry out any other statement at once."""
    tokens = list(tokens_of(sql))
    if not tokens or tokens[0].lower() not in QUERY_STARTS or ";" in tokens:
        raise Invalid.of([engine_errors.NOT_A_QUERY])
    _check_quotes(tokens, columns)
    if (tree := _read(sql, "query", tokens)) and sure_of_functions:
        _check_functions(tree)


def check_expression(sql: str, columns: list[str], sure_of_functions: bool) -> None:
    """Refuse what is more than one value worked out from a row."""
    if not (tokens := list(tokens_of(sql))):
        raise Invalid("This is required.")
    _check_quotes(tokens, columns)
    with needing_backticks(sql, columns):
        if (tree := _read(sql, "value", tokens, columns)) and sure_of_functions:
            _check_functions(tree)
    if not tree:
        return
    if any(tree.find("subquery")):
        raise Invalid("A query cannot be used here.", hint="Use a SQL stage.")
    for call in filter(is_aggregate, tree.walk()):
        raise Invalid.of([engine_errors.many_rows(f"`{call.children[0]}`")])


@contextmanager
def needing_backticks(sql: str, columns: Iterable[str]) -> Iterator[None]:
    """Blame a fault from the block on a name such as `Net Amount`, if the SQL has one without backticks."""
    try:
        yield
    except Invalid:
        bare = re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", "", sql).lower()
        if unquoted := [name for name in columns if not name.isidentifier() and name.lower() in bare]:
            raise Invalid(f"SQL cannot read `{max(unquoted, key=len)}` as one name.", hint=HOW) from None
        raise


def _check_quotes(tokens: list[Token], columns: Iterable[str]) -> None:
    """Other databases read `"Net Amount"` as a column. Spark reads it as text, and would give a wrong result."""
    texts = [token for token in tokens if token.type == "STRING" and token[0] == '"']
    names = lowered(*columns) if texts else frozenset()
    for text in texts:
        if text[1:-1].lower() in names:
            message = f"`{text}` is text here, and not the column of that name."
            raise Invalid(message, hint=f"{HOW} For text, use single quotes.")


def _read(sql: str, start: str, tokens: list[Token], columns: Iterable[str] = ()) -> Node | None:
    """None if only Apache Spark can tell whether it is valid."""
    try:
        return parse(sql, start)
    except Unread as unread:
        if sum({"(": 1, ")": -1}.get(token, 0) for token in tokens) > 0 or (
            unread.place is None and tokens[-1].lower() != "interval"
        ):
            raise Invalid(engine_errors.ENDS_TOO_SOON) from None
        for before, token in pairwise(tokens):
            if token.start_pos == unread.place and (
                _cannot_follow(before, token, tokens) or _splits(sql, token, columns)
            ):
                raise Invalid(
                    engine_errors.UNREADABLE.format(token[:100]), hint=engine_errors.MISSING_OPERATOR
                ) from None
    except Unproven:
        pass
    return None


def _splits(sql: str, token: Token, columns: Iterable[str]) -> bool:
    """Whether the token stands in the middle of a column's name."""
    place, text = token.start_pos or 0, sql.lower()
    return any(0 <= text.find(name.lower(), max(0, place - len(name) + 1)) < place for name in columns)


def _cannot_follow(before: Token, token: Token, tokens: list[Token]) -> bool:
    if before in AWAITING:
        return token.lower() in (",", ")", "from", "and", "or") and not {"<", "|"} & set(tokens)
    are_operands = all(
        each.type in ("NAME", "QUOTED", "NUMBER") and each.lower() not in spark_words("keywords")
        for each in (before, token)
    )
    return are_operands and "interval" not in lowered(*tokens)


def _check_functions(tree: Node) -> None:
    for call in tree.find("call"):
        name = call.children[0].lower()
        if name not in spark_words("functions") and name not in spark_words("keywords"):
            raise Invalid.of([engine_errors.no_function(name, spark_words("functions"))])
