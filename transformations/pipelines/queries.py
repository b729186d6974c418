"""What can be told about a piece of SQL without an engine. In doubt, each answer is the safe one."""

import re
from contextlib import suppress

from transformations.pipelines.columns import lowered
from transformations.pipelines.proven.syntax import Node, name_of, parse
from transformations.pipelines.stage import Unproven, Wanted


def tree_of(sql: str, start: str) -> Node | None:
    with suppress(Unproven):
        return parse(sql, start)
    return None


def single_query(sql: str) -> str:
    return sql.rstrip("; \t\r\n")


def tables_read(sql: str) -> list[str]:
    """The tables that a query surely takes from outside itself, as it spells them."""
    if not (tree := tree_of(sql, "query")):
        return []
    defined = lowered(*(name_of(cte.children[0]) for cte in tree.find("cte")))
    names = (name_of(table.children[0]) for table in tree.find("table"))
    return [name for name in names if name.lower() not in defined]


def may_be_sorted(sql: str) -> bool:
    """A false alarm costs only time."""
    if not (tree := tree_of(sql, "query")):
        return bool(re.search(r"\border\s+by\b", sql, re.IGNORECASE))
    return any(query.children[2] for query in tree.find("query"))


def columns_named(sql: str, start: str = "value") -> Wanted:
    """Every name that could be a column, or None if the SQL may also use columns that it does not name."""
    if not (tree := tree_of(sql, start)):
        return None
    for node in tree.walk():
        name, distinct, arguments = node.children[:3] if node.data == "call" else ("", None, None)
        takes_all = arguments and arguments.data == "every_row" and (distinct or name.lower() != "count")
        by_place = node.data == "table" and node.children[2]
        if node.data in ("star", "table_star") or takes_all or by_place or name.lower() == "identifier":
            return None
    return lowered(*map(name_of, tree.find("name")))


def adding(wanted: Wanted, *texts: str) -> Wanted:
    """`wanted`, and the columns that these expressions use."""
    for text in texts:
        named = columns_named(text)
        wanted = None if wanted is None or named is None else wanted | named
    return wanted
