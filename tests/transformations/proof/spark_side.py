"""Asks Apache Spark, with the SQL exactly as it is written."""

from itertools import islice

from pyspark.sql import Column
from pyspark.sql import functions as F

from tests.transformations.proof.answers import FAILS, rows_of
from transformations.pipelines.engine_errors import ENGINE_ERRORS
from transformations.schema import cells

BATCH = 40


def answer_to_query(spark, sql):
    try:
        frame = spark.sql(sql)
        columns = frame.dtypes
    except ENGINE_ERRORS as error:
        return {"refused": str(error).partition("\n")[0][:200]}
    try:
        return {"columns": columns, "rows": rows_of(frame.toDF(*map(str, range(len(columns)))).toArrow())}
    except ENGINE_ERRORS:
        return {"columns": columns, "rows": FAILS}


def answers_by_row(spark, expressions):
    waiting = iter(expressions)
    while batch := list(islice(waiting, BATCH)):
        answers = {sql: _described(spark, sql) for sql in batch}
        accepted = [sql for sql in batch if "columns" in answers[sql]]
        for sql, values in zip(accepted, _values(spark, accepted), strict=True):
            answers[sql]["values"] = values
        yield from answers.items()


def _described(spark, sql):
    try:
        return {"columns": spark.sql(f"select {sql} from edge").dtypes}
    except ENGINE_ERRORS as error:
        return {"refused": str(error).partition("\n")[0][:200]}


def _values(spark, expressions):
    frame = spark.table("edge")
    try:
        tried = frame.select("id", *(_tried(spark, sql).alias(f"x{index}") for index, sql in enumerate(expressions)))
        parts = [part for name in tried.columns[1:] for part in (F.isnull(name), F.col(name)["value"])]
        table = tried.select("id", *(part.alias(f"p{n}") for n, part in enumerate(parts))).toArrow().sort_by("id")
    except ENGINE_ERRORS:
        # Spark works constants out, and fails on them, before it looks at any row.
        if (half := len(expressions) // 2) == 0:
            return [[FAILS] * frame.count()]
        return _values(spark, expressions[:half]) + _values(spark, expressions[half:])
    columns = list(map(cells, table.columns[1:]))
    pairs = zip(columns[::2], columns[1::2], strict=True)
    return [[FAILS if failed else cell for failed, cell in zip(*pair, strict=True)] for pair in pairs]


def _tried(spark, sql):
    """What Spark builds its own `try_` functions from. Without it, each row would take a query."""
    java = spark._jvm.org.apache.spark.sql
    parsed = spark._jsparkSession.sessionState().sqlParser().parseExpression(f"named_struct('value', {sql})")
    return Column(java.classic.ExpressionUtils.column(java.catalyst.expressions.TryEval(parsed)))
