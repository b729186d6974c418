"""Users' own PySpark code gets the same numbers, names and types from both engines."""

from decimal import Decimal

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import Window
from pyspark.sql import functions as F

from jobsite.core.faults import Invalid
from tests.transformations.pipelines.documents import read, stage, write
from transformations.pipelines.parity.plans import correcting

ROWS = f"""
    select 'a' as k, 2000000000 as i, 6000000000000000000 as big, cast(2 as decimal(10,2)) as price,
           cast({6 * 10**37} as decimal(38,0)) as huge, array(2000000000, 2000000000) as list, id from range(2)
"""
THIRD = Decimal("0.666667")


def view(t, statement):
    t.createOrReplaceTempView("source")
    t.sparkSession.sql(f"create or replace temporary view made as {statement}")
    return t.sparkSession.table("made")


OVERFLOWS = {
    "operator": lambda t: t.withColumn("x", t.i + t.i),
    "inside a call": lambda t: t.select(F.abs(F.abs("big") * 2)),
    "after a count": lambda t: t.groupBy("big").agg(F.count("*") * F.col("big")),
    "sum": lambda t: t.groupBy("k").sum("big"),
    "window": lambda t: t.select(F.sum("big").over(Window.partitionBy("k"))),
    "pivot": lambda t: t.groupBy("i").pivot("k", ["a"]).sum("big"),
    "join": lambda t: t.alias("a").join(t.alias("b"), F.col("a.i") * F.col("b.i") % 7 == F.col("b.id")),
    "left-out column": lambda t: t.select("k").orderBy(t.i * (t.id + 2).cast("int")),
    "lambda": lambda t: t.select(F.aggregate("list", F.lit(0), lambda total, item: total + item)),
    "lambda in SQL": lambda t: t.selectExpr("transform(list, i -> i * 2) as x"),
    "SQL in a column": lambda t: t.select(F.expr("i") * 2),
    "query": lambda t: t.sparkSession.sql("select ? as a, i * ? from {t}", args=[1.5, 2], t=t),
    "statement": lambda t: view(t, "select sum(big) as x from source"),
    "pivot in SQL": lambda t: t.sparkSession.sql(
        "select * from (select k, big from {t}) pivot (sum(big) for k in ('a'))", t=t
    ),
    "subquery": lambda t: t.select(t.i + t.agg(F.max("i")).scalar()),
    "subquery in a call": lambda t: t.withColumn("x", F.abs(t.agg(F.max("big")).scalar()) * 2),
    "subquery in a filter": lambda t: t.filter((t.i + t.agg(F.max("i")).scalar()) % 7 == t.id),
    "outer column": lambda t: t.filter(
        t.selectExpr("i as j").filter((F.col("j") + F.col("i").outer()) % 7 == 1).exists()
    ),
    "a name that starts statements": lambda t: t.withColumnRenamed("i", "load").selectExpr("load * 2"),
    "decimal sum": lambda t: t.agg(F.sum("huge")),
    "decimal operator": lambda t: t.selectExpr("huge + huge"),
}
ANSWERS = {
    "quotient": (lambda t: t.select((t.price / 3).alias("x")), "x", "decimal(14,6)", THIRD),
    "average": (lambda t: t.agg(F.avg((t.id * 2).cast("decimal(4,2)")).alias("x")), "x", "decimal(8,6)", 1),
    "unnamed": (lambda t: t.select("*", t.i - 1), "(i - 1)", "int", 1999999999),
    "named by its sum": (lambda t: t.groupBy(t.i - 1).sum("id").orderBy("sum(id)"), "sum(id)", "bigint", 1),
    "sorted by its sum": (lambda t: t.groupBy("k").agg(F.sum("id")).orderBy(F.sum("id")), "sum(id)", "bigint", 1),
    "rollup": (lambda t: t.rollup(t.i - 1).agg(F.sum("id")), "sum(id)", "bigint", 1),
    "pivot": (lambda t: t.groupBy("i").pivot("k").agg(F.count("id"), F.sum("id").alias("n")), "a_n", "bigint", 1),
    "unnamed in a pivot": (
        lambda t: t.groupBy(t.i - 1).pivot("k", ["b", "a"]).agg(F.sum("id"), F.avg("price")),
        "a_avg(price)",
        "decimal(14,6)",
        2,
    ),
    "key of a pivot": (lambda t: t.groupBy("i").pivot("k").sum("id").filter(t.i > 0), "a", "bigint", 1),
    "branches": (lambda t: t.select(F.when(t.id > 5, 0).otherwise(0.5).alias("x")), "x", "double", 0.5),
    "query": (lambda t: t.sparkSession.sql("select sum(id) from {t}", t=t), "sum(id)", "bigint", 1),
    "parameter": (lambda t: t.sparkSession.sql("select ? + 1 as a, ? * 3 as x", args=[1, 0.5]), "x", "double", 1.5),
    "statement": (lambda t: view(t, "select price / 3 as x from source;"), "x", "decimal(14,6)", THIRD),
    "wide sum": (lambda t: t.selectExpr("sum(distinct huge) as x"), "x", "decimal(38,0)", 6 * 10**37),
    "a field": (
        lambda t: t.selectExpr("transform(array(struct(price)), i -> i.price / 3)[0] x"),
        "x",
        "decimal(14,6)",
        THIRD,
    ),
    "subquery": (
        lambda t: t.select((t.price / t.agg(F.max("price") + 1).scalar()).cast("decimal(7,6)").alias("x")),
        "x",
        "decimal(7,6)",
        THIRD,
    ),
    "corrected once": (lambda t: t.sparkSession.sql(r"select regexp_replace('a', 'a', '\\$1') x"), "x", "string", "$1"),
}


@pytest.fixture
def t(spark):
    with correcting(spark):
        yield spark.sql(ROWS)


@pytest.mark.parametrize("name", OVERFLOWS)
def test_overflow_fails(t, name):
    with pytest.raises(PySparkException, match=r"(?i)overflow|can't cast value|out.of.range|too large to store"):
        OVERFLOWS[name](t).collect()


@pytest.mark.parametrize("name", ANSWERS)
def test_a_result_has_the_same_name_type_and_value(t, name):
    make, column, type, value = ANSWERS[name]
    frame = make(t)
    assert (frame.dtypes[-1], frame.collect()[0][-1]) == ((column, type), value)


def test_a_view_that_is_replaced_is_asked_about_again(t):
    doubled = view(t, "select 1 as x").select((F.col("x") * 2).alias("y"))
    doubled.collect()
    assert view(t, "select 0.25d as x").select(F.col("x") * 2).collect()[0][0] == 0.5


def test_a_mistake_is_still_reported_by_the_engine(t):
    for mistake in (lambda: t.select(F.col("absent") + 1), lambda: t.selectExpr("sum()"), lambda: t.filter("i +")):
        with pytest.raises(PySparkException):
            mistake().collect()


@pytest.mark.parametrize("spark", ["embedded"], indirect=True)
def test_arithmetic_that_cannot_be_checked_is_refused(t):
    for unreadable in (
        lambda: t.selectExpr("i + i + (1 >>> 1)"),
        lambda: t.sparkSession.sql("select i + i, 1 >>> 1 from {t}", t=t),
        lambda: view(t, "select i + i as x, 1 >>> 1 as y from source"),
    ):
        with pytest.raises(Invalid, match="cannot be read at `>`"):
            unreadable().collect()
    assert t.selectExpr("i >>> 1").collect()[0][0] == 10**9


@pytest.mark.parametrize("spark", ["embedded"], indirect=True)
def test_a_pivot_that_the_engine_cannot_read_is_reported_by_it(t):
    t.createOrReplaceTempView("source")
    with pytest.raises(PySparkException, match="pivot"):
        view(t, "select * from source join (select 1 z) on z = id pivot (sum(big) for k in ('a'))").collect()


def test_overflow_in_a_python_stage_fails_the_run(pipeline):
    pipeline.dataset("t", {"big": [2**62]})
    code = "def transform(df):\n    return df.withColumn('x', df.big * 2)"
    error = pipeline.run(read(), stage("s", "python", "t", code=code), write("s")).error
    assert error.message == "A whole number is too large for its type."


def test_the_stages_above_a_python_stage_are_not_corrected_twice(pipeline):
    pipeline.dataset("t", {"k": ["a"]})
    formula = stage("f", "formula", "t", columns=[{"name": "k", "expression": r"regexp_replace(k, 'a', '\\$1')"}])
    code = stage("s", "python", "f", code="def transform(df):\n    return df.select('k')")
    assert pipeline.result(read(), formula, code, write("s")) == [("$1",)]
