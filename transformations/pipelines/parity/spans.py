"""SQL as a tree whose nodes know their place in the text, so that a change leaves the rest as it was typed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokens import Token

from transformations.pipelines.columns import quoted
from transformations.pipelines.queries import SPARK

# In a template: the text that it goes around. Users' own SQL cannot hold this character.
IT = "\0"
PLACED = ["atom", "column", "unary", "factor", "term", "disjunction", "assignment"]
PLACED += ["from", "join", "lateral", "cte", "named_window", "pivot"]
WITH_KEYWORDS = [
    "CAST",
    "TRY_CAST",
    "EXTRACT",
    "SUBSTRING",
    "SUBSTR",
    "TRIM",
    "POSITION",
    "OVERLAY",
    "LISTAGG",
    "STRING_AGG",
]

StandIn = Callable[[exp.Expr], str | None]


def placing(parse: Callable[..., Any]) -> Callable[..., Any]:
    def placed(parser: Any, *arguments: Any, **options: Any) -> Any:
        first = parser._curr
        node = link = parse(parser, *arguments, **options)
        if isinstance(node, exp.Expr) and "span" not in node.meta:
            node.meta["span"] = first.start, parser._prev.end + 1
            # No call returns the `a + b` of `a + b + c`.
            while isinstance(link, exp.Binary) and isinstance(link := link.this, exp.Binary) and not span(link):
                if right := span(link.expression):
                    link.meta["span"] = first.start, right[1]
        return node

    return placed


def parse_table(parser: Any, *arguments: Any, **options: Any) -> Any:
    """A table has a beginning but no span, as joins may be added to it later."""
    first = parser._curr
    if table := SPARK.parser_class._parse_table(parser, *arguments, **options):
        table.meta.setdefault("beginning", first.start)
    return table


Parser = type(
    "Parser",
    (SPARK.parser_class,),
    # With no parser of its own, a call keeps its name and its arguments.
    {"FUNCTIONS": {}, "FUNCTION_PARSERS": {name: SPARK.parser_class.FUNCTION_PARSERS[name] for name in WITH_KEYWORDS}}
    # A lambda's variables stay columns, which have a place.
    | {"_replace_lambda": lambda parser, body, variables: body, "_parse_table": parse_table}
    | {f"_parse_{name}": placing(getattr(SPARK.parser_class, f"_parse_{name}")) for name in PLACED},
)


def tokens_of(sql: str) -> list[Token]:
    with suppress(SqlglotError):
        return SPARK.tokenize(sql)
    return []


def span(node: exp.Expr) -> tuple[int, int] | None:
    return node.meta.get("span")


def placed_below(node: exp.Expr) -> Iterator[exp.Expr]:
    for child in node.iter_expressions():
        yield from [child] if span(child) else placed_below(child)


class Text:
    def __init__(self, sql: str) -> None:
        self.sql = sql
        self.tree: exp.Expr = Parser(dialect=SPARK).parse(SPARK.tokenize(sql), sql)[0]
        self.root = exp.Paren(this=self.tree)
        self.root.meta["span"] = 0, len(sql)

    def wrap(self, node: exp.Expr, template: str) -> None:
        node.meta["template"] = template.replace(IT, node.meta.get("template", IT))

    def of(self, node: exp.Expr, stand_in: StandIn = lambda _: None) -> str:
        """A node's text, with the changes so far. `stand_in` may give other text for it and for each part."""
        text = stand_in(node)
        if text is None:
            text = self.spliced(node.meta["span"], placed_below(node), stand_in)
        if "template" in node.meta:
            text = f" {node.meta['template'].replace(IT, text)} "
        return f"{text} as {quoted(node.meta['name'])}" if "name" in node.meta else text

    def spliced(self, place: tuple[int, int], parts: Iterable[exp.Expr], stand_in: StandIn = lambda _: None) -> str:
        """A stretch of the text, with the changes to these parts of it."""
        (at, end), text = place, ""
        for part in sorted(parts, key=lambda part: part.meta["span"]):
            start, stop = part.meta["span"]
            text += self.sql[at:start] + self.of(part, stand_in)
            at = stop
        return text + self.sql[at:end]
