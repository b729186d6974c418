"""What a piece of SQL reads, found without running it."""

import re
from collections.abc import Iterator
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokens import TokenType

from jobsite.core.faults import Invalid
from transformations.pipelines.columns import lowered, quoted
from transformations.pipelines.stage import Wanted

# Table functions that make rows from their arguments alone.
ROW_MAKERS = {"range", "explode", "explode_outer", "posexplode", "posexplode_outer", "inline", "inline_outer", "stack"}
# With any of these, a query can depend on columns that it does not name.
UNNAMED_USE = {"natural", "pivot", "unpivot", "identifier", "table", "lateral"}
QUERY_STARTS = ("select", "with", "from", "values", "(")
SPARK = sqlglot.Dialect.get_or_raise("spark")
STATEMENT_WORDS = {
    word
    for word, kind in SPARK.tokenizer_class.KEYWORDS.items()
    if kind in SPARK.parser_class.STATEMENT_PARSERS or kind in SPARK.tokenizer_class.COMMANDS
}
FIRST_WORD = re.compile(r"\s*(\w+)\b(?!\s*\()")


def as_expression(sql: str) -> str:
    """sqlglot would take `load * 2` for a statement, unless the name is quoted."""
    first = FIRST_WORD.match(sql)
    return quoted(first[1]) + sql[first.end() :] if first and first[1].upper() in STATEMENT_WORDS else sql


def parse(sql: str) -> list[exp.Expr]:
    try:
        return [tree for tree in sqlglot.parse(sql, "spark") if tree]
    except ParseError as error:
        raise Invalid(unreadable(error)) from None
    except (SqlglotError, RecursionError):
        raise Invalid("The SQL cannot be read.") from None


def unreadable(error: ParseError) -> str:
    place = error.errors[0] if error.errors else {}
    return f"The SQL cannot be read at `{place.get('highlight')}` (line {place.get('line')})."


@lru_cache(256)
def query(sql: str) -> exp.Expr:
    """Parse a single query. Anything else is refused, as an engine would carry it out at once."""
    refusal = Invalid("Only a single query can be run here.", hint="Start with `select` or `with`.")
    if not sql.lstrip().lower().startswith(QUERY_STARTS):
        raise refusal
    trees = parse(sql)
    if len(trees) != 1 or not isinstance(trees[0], exp.Query | exp.Values):
        raise refusal
    if trees[0].find(exp.DML, exp.DDL, exp.Into, exp.Command, exp.QueryTransform):
        raise refusal
    return trees[0]


def tables_read(tree: exp.Expr) -> list[str]:
    """The tables that a query names and does not define itself, as it spells them."""
    names = []
    for table in tree.find_all(exp.Table):
        if not isinstance(table.this, exp.Identifier):
            function = table.this.sql("spark").partition("(")[0].lower()
            names += [] if function in ROW_MAKERS else [f"{function}(…)"]
        elif table.db or not cte_named(table):
            names.append(".".join(part.name for part in table.parts))
    return names


def visible_ctes(node: exp.Expr) -> Iterator[tuple[exp.With, list[exp.CTE]]]:
    """The `with` clauses that can be seen from a node, innermost first, and how much of each."""
    inner: exp.Expr | None = None
    around: exp.Expr | None = node
    while around:
        clause = around.args.get("with_")
        if isinstance(around, exp.With) and inner:
            if visible := around.expressions[: (inner.index or 0) + around.recursive]:
                yield around, visible
        elif clause and clause is not inner:
            yield clause, clause.expressions
        inner, around = around, around.parent


def cte_named(table: exp.Table) -> exp.CTE | None:
    found = (cte for _, ctes in visible_ctes(table) for cte in ctes if cte.alias.lower() == table.name.lower())
    return next(found, None)


def with_names_as_defined(sql: str) -> str:
    """Spell each use of a `with` name as its definition does, since letter case matters to the embedded engine."""
    uses = [table for table in query(sql).find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
    for table in sorted(uses, key=lambda table: -table.this.meta["start"]):
        if (cte := cte_named(table)) and cte.alias != table.name:
            sql = sql[: table.this.meta["start"]] + quoted(cte.alias) + sql[table.this.meta["end"] + 1 :]
    return sql


def is_sorted(tree: exp.Expr) -> bool:
    return bool(tree.args.get("order") or tree.unnest().args.get("order"))


def check_expression(sql: str) -> None:
    """Refuse what is more than one value worked out from a row."""
    if not sql.strip():
        raise Invalid("This is required.")
    trees = parse(as_expression(sql))
    if len(trees) != 1 or isinstance(trees[0], exp.Alias | exp.Aliases):
        raise Invalid(
            "This must be one SQL expression.", hint="Is an operator missing? Put a name with spaces in backticks."
        )
    if trees[0].find(exp.Query, exp.Table):
        raise Invalid("A query cannot be used here.", hint="Use a SQL stage.")
    for function in trees[0].find_all(exp.AggFunc):
        if not function.find_ancestor(exp.Window):
            raise Invalid(
                f"`{function.sql('spark')}` works on many rows.", hint="Use an aggregate stage, or add `over ()`."
            )


def columns_named(sql: str) -> Wanted:
    """Every word that could be a column, or None if the SQL may also use columns that it does not name."""
    sql = as_expression(sql)
    try:
        tokens, trees = SPARK.tokenize(sql), parse(sql)
    except (Invalid, SqlglotError):
        return None
    words = lowered(*(token.text for token in tokens if token.token_type != TokenType.STRING))
    for tree in trees:
        if any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star)):
            return None
        if any(alias.columns for alias in tree.find_all(exp.TableAlias)):
            return None
    # A keyword of two words, such as `order by`, is one token.
    return None if words & UNNAMED_USE else words.union(*(word.split() for word in words))


def adding(wanted: Wanted, *texts: str) -> Wanted:
    """`wanted`, and the columns that these pieces of SQL use."""
    for text in texts:
        named = columns_named(text)
        wanted = None if wanted is None or named is None else wanted | named
    return wanted
