"""What a query reads, and what its columns are made from. SQL that is not understood gives no answer, not a guess."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

# Parsing is in Python, and takes about a second for so much.
LONGEST_QUERY = 100_000
_STAND_IN = "jobsite_macro"
# A table's name and one of its columns, in lower case.
Source = tuple[str, str]


class Traced(NamedTuple):
    columns: dict[str, set[Source]]
    named: set[Source]
    """All that the query mentions, also to filter or join by."""


def _parsed(query: str, dialect: str) -> Any:
    import sqlglot

    if len(query) > LONGEST_QUERY:
        raise ValueError("too long")
    return sqlglot.parse_one(re.sub(r"\$\{[^}]*\}", _STAND_IN, query.strip().rstrip(";")), dialect=dialect)


def tables_in(query: str, dialect: str) -> list[str]:
    """As `name` or `schema.name`."""
    from sqlglot import exp
    from sqlglot.errors import SqlglotError
    from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
    from sqlglot.optimizer.scope import traverse_scope

    with suppress(SqlglotError, ValueError, RecursionError):
        scopes = traverse_scope(normalize_identifiers(_parsed(query, dialect), dialect=dialect))
        tables = [each for scope in scopes for each in scope.sources.values() if isinstance(each, exp.Table)]
        return sorted({name for each in tables if each.name and _STAND_IN not in (name := _name(each))})
    return []


def _name(table: Any) -> str:
    return f"{table.db}.{table.name}" if table.db else table.name


def trace(query: str, dialect: str, tables: Mapping[str, list[str]]) -> Traced | None:
    """`tables` has the columns of each, under each name that the query may use. Case does not count."""
    from sqlglot import exp
    from sqlglot.errors import SqlglotError
    from sqlglot.lineage import lineage
    from sqlglot.optimizer.qualify import qualify
    from sqlglot.optimizer.scope import build_scope

    try:
        tree, names = _flattened(_parsed(query, dialect), list(tables))
        schema = {alias: dict.fromkeys(map(str.lower, tables[name]), "unknown") for alias, name in names.items()}
        known: dict[str, Any] = {alias: columns for alias, columns in schema.items() if columns}
        # Before `*` is spelled out, as a column that only goes along with the others breaks nothing when it goes.
        mentioned = {each.name for each in tree.find_all(exp.Column)}
        mentioned |= {each.name for join in tree.find_all(exp.Join) for each in join.args.get("using") or ()}
        tree = qualify(tree, dialect=dialect, schema=known, validate_qualify_columns=False, identify=False)
        if tree.is_star or not (scope := build_scope(tree)):
            return None
        found: dict[str, set[Source]] = {}
        for column in tree.named_selects:
            wanted = exp.column(column, quoted=True)
            nodes = lineage(wanted, tree, {}, scope=scope, dialect=dialect, trim_selects=False, copy=False).walk()
            ends = [node for node in nodes if isinstance(node.expression, exp.Table) and node.expression.name in names]
            found[column] = {
                (names[end.expression.name], exp.to_column(end.name, dialect=dialect).name) for end in ends
            }
        named = {
            (names[source.name], column.name)
            for part in scope.traverse()
            for column in part.columns
            if column.name in mentioned
            and isinstance(source := part.sources.get(column.table), exp.Table)
            and source.name in names
        }
    except (SqlglotError, ValueError, RecursionError, AttributeError):
        return None
    return Traced(found, named | {source for some in found.values() for source in some if source[1] in mentioned})


def _flattened(tree: Any, known: list[str]) -> tuple[Any, dict[str, str]]:
    """With all names in lower case, and each known table under a plain one."""
    from sqlglot import exp

    for identifier in tree.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
    for macro in [each for each in tree.find_all(exp.Column) if each.name == _STAND_IN]:
        macro.replace(exp.null())
    own, by_name, names = {each.alias for each in tree.find_all(exp.CTE)}, {name.lower(): name for name in known}, {}
    for table in list(tree.find_all(exp.Table)):
        if (name := by_name.get(_name(table))) and (table.db or table.name not in own):
            names[plain := f"jobsite_table_{known.index(name)}"] = name
            alias = table.args.get("alias") or exp.TableAlias(this=table.this)
            for key, value in {"this": exp.to_identifier(plain), "db": None, "catalog": None, "alias": alias}.items():
                table.set(key, value)
    return tree, names
