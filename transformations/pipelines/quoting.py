"""Column names that SQL would not take for names."""

import re
from collections.abc import Iterable

from sqlglot import exp

from jobsite.core.faults import Invalid
from transformations.pipelines import queries

HOW = "Put a column's name in backticks (`), or pick it from the list that opens as you type."


def check_names(sql: str, columns: Iterable[str]) -> None:
    """Other databases read `"Net Amount"` as a column. Spark reads it as text, and would give a wrong result."""
    if '"' not in sql:
        return
    names = {name.lower() for name in columns}
    for tree in queries.parse(sql):
        for literal in tree.find_all(exp.Literal):
            start = literal.meta.get("start")
            if literal.is_string and literal.name.lower() in names and start is not None and sql[start] == '"':
                raise Invalid(
                    f'`"{literal.name}"` is text here, and not the column of that name.',
                    hint=f"{HOW} For text, use single quotes.",
                )


def check_expression(sql: str, columns: list[str]) -> None:
    try:
        queries.check_expression(sql)
    except Invalid:
        bare = re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", "", sql).lower()
        if unquoted := [name for name in columns if not name.isidentifier() and name.lower() in bare]:
            raise Invalid(f"SQL cannot read `{max(unquoted, key=len)}` as one name.", hint=HOW) from None
        raise
    check_names(queries.as_expression(sql), columns)
