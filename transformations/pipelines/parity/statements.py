"""The SQL that code hands to `spark.sql`: any statement, with parameters and with tables of its own."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any

from pyspark.sql.connect.proto import SQL, Relation
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokens import TokenType

from jobsite.core.faults import Invalid
from transformations.pipelines import queries
from transformations.pipelines.columns import quoted
from transformations.pipelines.engine_errors import ENGINE_ERRORS
from transformations.pipelines.parity import FOR_CALLS, matched, pivots
from transformations.pipelines.parity.functions import OnlyOnSpark
from transformations.pipelines.parity.messages import Engine, renamed, replace
from transformations.pipelines.parity.spans import tokens_of

QUERY_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.VALUES, TokenType.FROM)
CHANGES = {TokenType.INSERT, TokenType.UPDATE, TokenType.DELETE, TokenType.MERGE, TokenType.INTO}


def sql_in(relation: Relation) -> SQL | None:
    holder = relation.with_relations.root if relation.HasField("with_relations") else relation
    return holder.sql if holder.HasField("sql") else None


def matched_if_readable(sql: str, spark: Any, frame: Any = None, ask: Callable[[str], Any] | None = None) -> str:
    """The engine has not seen this SQL yet. What is wrong with it, such as a missing argument, is for it to say."""
    try:
        return matched(sql, spark, frame, ask)
    except ParseError as error:
        if calculates(sql) and is_accepted(sql, frame, ask or spark.sql):
            message = f"{queries.unreadable(error)} Its result could be wrong on the embedded engine."
            hint = "Put a name in backticks, write that part another way, or switch the job's engine to Apache Spark."
            raise OnlyOnSpark(message, hint=hint) from None
    except (SqlglotError, LookupError, ValueError):
        pass
    return sql


def calculates(sql: str) -> bool:
    words = {token.text.lower() for token in tokens_of(sql) if token.token_type != TokenType.STRING}
    return not words.isdisjoint({"+", "-", "*", "/", "case", "if", "union", *FOR_CALLS})


def is_accepted(sql: str, frame: Any, ask: Callable[[str], Any]) -> bool:
    with suppress(*ENGINE_ERRORS):
        return bool((ask(sql) if frame is None else frame.selectExpr(sql)).columns)
    return False


def correct_query(engine: Engine, relation: Relation, sql: SQL) -> None:
    name_parameters(sql)
    question = relation.common.plan_id, "query", sql.query
    sql.query, names = engine.remembered(question, lambda: corrected(engine, relation, sql.query))
    if names:
        replace(relation, renamed(relation, names))


def correct_statement(engine: Engine, relation: Relation, sql: SQL) -> None:
    """Such as `create view … as` or `insert`. A query comes back from the engine, and is corrected when it is used."""
    sql.query = pivots.bracketed(sql.query)
    if not start_of_query(sql.query):
        return
    name_parameters(sql)
    start = start_of_query(sql.query)
    query, names = corrected(engine, relation, sql.query[start:].rstrip().rstrip(";"))
    named = f"select * from ({query}\n) as result({', '.join(map(quoted, names))})" if names else query
    sql.query = sql.query[:start] + named


def corrected(engine: Engine, relation: Relation, query: str) -> tuple[str, list[str]]:
    """The query, and the names that its columns had if they have changed with it."""

    def asking(text: str) -> Relation:
        other = deepcopy(relation)
        sql_in(other).query = text  # type: ignore[union-attr]
        return other

    changed = matched_if_readable(query, engine.spark, ask=lambda text: engine.frame(asking(text)))
    if changed == query or not (before := engine.fields(asking(query))):
        return query, []
    names = [field.name for field in before]
    return changed, [] if names == [field.name for field in engine.fields(asking(changed))] else names


def start_of_query(statement: str) -> int | None:
    tokens = tokens_of(statement)
    for index, token in enumerate(tokens):
        if token.token_type in QUERY_STARTS:
            while index and tokens[index - 1].token_type == TokenType.L_PAREN:
                index -= 1
            # What comes before it, such as a comment, does not make a query a statement.
            start = tokens[index].start if index else 0
            return start if may_be_query(statement[tokens[index].start :]) else None
    return None


def may_be_query(sql: str) -> bool:
    """Even one that cannot be read. It must change nothing, as the engine will be asked about it."""
    with suppress(Invalid):
        return bool(queries.query(sql))
    return CHANGES.isdisjoint(token.token_type for token in tokens_of(sql))


def name_parameters(sql: SQL) -> None:
    """A `?` means another value once it is asked about alone, or written twice."""
    marks = [token for token in tokens_of(sql.query) if token.text == "?" and token.token_type != TokenType.STRING]
    if not marks or len(marks) != len(sql.pos_arguments):
        return
    for index, mark in reversed(list(enumerate(marks))):
        sql.query = f"{sql.query[: mark.start]} :p{index} {sql.query[mark.end + 1 :]}"
        sql.named_arguments[f"p{index}"].CopyFrom(sql.pos_arguments[index])
    del sql.pos_arguments[:]
