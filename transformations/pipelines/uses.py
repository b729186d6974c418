"""How a piece of SQL uses a column, as far as its text tells. That works for SQL of any kind, parsed or not."""

import re
from collections.abc import Collection
from functools import lru_cache

_STRING = re.compile(r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"|(`[^`]*`)", re.DOTALL)
_STAR = re.compile(r"(select|distinct|[.,(])\s*\*\s*(,|from\b|except\b)")
_ON_WHOLE_ROWS = re.compile(r"\b(distinct|union(?!\s+all)|intersect|except|natural|by\s+(\d+|all))\b")
_ORDERING = re.compile("min|max|least|greatest|order|sort|between|[<>]")
_LIST = r"(?:(?:[^()]|\([^()]*\))*?,)?\s*"
_UNEQUAL = r"\s*(?:<=?(?![=>])|>=?)\s*"
_END_OF_KEY = r"\s*(?:[,);]|$|(?:asc|desc|nulls|limit|offset|rows|range)\b)"


def depends_on_type(sql: str, column: str) -> bool:
    """Not where it is only cast."""
    sql, name = _plain(sql), _name(column)
    if _STAR.search(sql) and _ON_WHOLE_ROWS.search(sql):
        return True
    return bool(re.search(name, re.sub(rf"cast\s*\(\s*{name}\s+as\b|\bas\s+{name}", " ", sql)))


def orders_by(sql: str, column: str, texts: Collection[str]) -> bool:
    """Whether it sorts by that column of text, or compares it with other text. Beside a number, Spark casts it."""
    if not _mentions(sql := _plain(sql), column) or not _ORDERING.search(sql):
        return False
    name, other = _name(column), "|".join(["''", *(_name(each) for each in texts if each in sql)])
    uses = [
        rf"\b(?:min|max|least|greatest)\s*\({_LIST}{name}\s*[,)]",
        rf"\b(?:min|max)_by\s*\({_LIST}(?<=[,\s]){name}\s*\)",
        rf"\b(?:order|sort)\s+by\b{_LIST}{name}{_END_OF_KEY}",
        rf"{name}(?:{_UNEQUAL}|\s+(?:not\s+)?between\s*)(?:{other})",
        rf"(?:{other}){_UNEQUAL}{name}",
    ]
    return any(re.search(use, sql) for use in uses)


def names_of(sql: str, column: str) -> list[str]:
    """What a query's result may call the column as it is."""
    if not _mentions(sql := _plain(sql), column):
        return [column]
    name = _name(column)
    aliases = re.findall(rf"(?:select|distinct|,)\s*{name}\s+as\s+(?:`([^`]+)`|(\w+))", sql)
    is_made_anew = re.search(rf"\)\s*as\s+{name}", sql)
    return [quoted or bare for quoted, bare in aliases] + ([] if is_made_anew else [column])


def _mentions(sql: str, column: str) -> bool:
    """It spares most columns their patterns, each of which takes a millisecond to compile."""
    return column in sql or column.replace("`", "``") in sql


@lru_cache(64)
def _plain(sql: str) -> str:
    return _STRING.sub(lambda found: found[1] or "''", sql.lower())


def _name(column: str) -> str:
    spellings = f"`{re.escape(column.replace('`', '``'))}`|{re.escape(column)}"
    return rf"(?<![\w`.])(?:\w+\.)?(?:{spellings})(?![\w`(])"
