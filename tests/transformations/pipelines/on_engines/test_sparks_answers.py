"""Users' own SQL gives Apache Spark's answer on both engines."""

import operator
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyspark.errors import PySparkException

from tests.transformations.pipelines.documents import read, stage, write
from transformations.engines import is_sail
from transformations.pipelines import proven

ROW = {
    "n": pa.array([7], pa.int32()),
    "big": [2**62],
    "f": [0.285],
    "price": pa.array([Decimal("12.35")], pa.decimal128(10, 2)),
    "s": ["Straße 12"],
    "d": [date(2024, 1, 31)],
}
ANSWERS = {
    "n * 2 - 1": 13,
    "+".join(["n"] * 40): 280,
    "price / 3": Decimal("4.116667"),
    "n / price": Decimal("0.56680161943"),
    "round(f, 2)": 0.29,
    "cast(f as decimal(5, 2))": Decimal("0.29"),
    "case when n = 0 then 0 else n / 2 end": 3.5,
    "if(n = 0, 1, 2.5)": Decimal("2.5"),
    "nvl(n, 0.5) + greatest(n, 7.5)": Decimal("14.5"),
    "f::decimal(5, 2) = 0.29 and cast(price as int) = 12": True,
    "extract(dow from d)": 4,
    "extract(dayofweek from d)": 4,
    "d + interval 1 hour": datetime(2024, 1, 31, 1, tzinfo=UTC),
    "left(s, instr(s, '@') - 1)": "",
    r"regexp_replace(s, '\\W', '')": "Strae12",
    r"regexp_replace(s, '(\\d)', '$1_\\$')": "Straße 1_$2_$",
    r"s rlike '^\\w+ '": False,
}
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}


def test_formulas_have_the_same_values(pipeline):
    names = ", ".join(f"{sql} as c{index}" for index, sql in enumerate(ANSWERS))
    (row,) = pipeline.through("sql", ROW, query=f"select {names} from t")
    assert dict(zip(ANSWERS, row, strict=True)) == ANSWERS


def test_groups_names_and_unions_survive(pipeline):
    query = """
        with T as (select * from (select n from t) union all select * from (select f from t))
        select n + 1, (n + 1) * 2 as twice, sum(2L) from t group by n + 1 having sum(2L) > 0
    """
    assert pipeline.through("sql", ROW, query=query) == [(1.285, 2.57, 2), (8.0, 16.0, 2)]
    assert pipeline.table().column_names == ["(n + 1)", "twice", "sum(2)"]


def test_groups_can_be_ordered_by_an_aggregate(pipeline):
    pipeline.dataset("t", {"k": list("abbc"), "n": [5, 1, 1, 3]})
    query = "select k, count(*) as rows, sum(n) from t group by k order by count(*) desc, sum(n)"
    assert pipeline.result(read(), stage("s", "sql", "t", query=query), write("s")) == [
        ("b", 2, 2),
        ("c", 1, 3),
        ("a", 1, 5),
    ]


@pytest.mark.not_on_sail
def test_a_pivot_keeps_its_names_and_types(pipeline):
    query = """
        with a as (select n, big, price, s, 0 as one, 1 as two from t)
        select p.`7_sum(big)`, p.`7_third`, `8_sum(big)`, v
        from a pivot (sum(big), max(price / 3) as third for `n` in (7, 8)) unpivot (v for k in (one, two)) as p
        join t on t.s = p.s
    """
    assert pipeline.through("sql", ROW, query=query) == [(2**62, Decimal("4.116667"), None, v) for v in (0, 1)]


@pytest.mark.parametrize("name", ["load", "show", "copy"])
def test_a_formula_can_begin_with_a_name_that_also_starts_statements(pipeline, name):
    table = {name: [Decimal("2.00")], "n": [3]}
    rows = pipeline.through("formula", table, columns=[{"name": name, "expression": f"{name} / cast(n as tinyint)"}])
    assert rows == [(Decimal("0.666667"), 3)]


def test_an_average_of_decimals_is_rounded(pipeline):
    table = {"x": [Decimal("1.00"), Decimal("1.00"), Decimal("0.00")]}
    assert pipeline.through("aggregate", table, measures=[{"function": "avg", "column": "x"}]) == [
        (Decimal("0.666667"),)
    ]


@pytest.mark.long
@pytest.mark.parametrize(
    ("type", "config"),
    [
        ("formula", {"columns": [{"name": "x", "expression": "year(d) * 1000000 * 1000"}]}),
        ("filter", {"condition": "big + big > 0"}),
        ("sql", {"query": "select sum(big) over () as x from t, (select 1 union all select 2)"}),
        (
            "sql",
            {"query": "with a as (select big as b from t, (select 1 union all select 2)) select sum(b) as x from a"},
        ),
        ("sql", {"query": "select * from (select n, big from t, range(2)) pivot (sum(big) for n in (7))"}),
        ("sql", {"query": "with a as (select n, big from t) select * from a pivot (max(big * 2) for n in (7))"}),
    ],
)
def test_overflow_fails_the_run(pipeline, type, config):
    pipeline.dataset("t", ROW)
    report = pipeline.run(read(), stage("s", type, "t", **config), write("s"))
    if is_sail(pipeline.spark):
        assert report.needs_spark and not list((pipeline.last / "out").iterdir())
    else:
        assert report.error.message == "A whole number is too large for its type."


@st.composite
def numbers(draw):
    type = draw(st.sampled_from(list(BITS)))
    edge = 2 ** (BITS[type] - 1)
    return type, draw(st.integers(-edge, edge - 1) | st.sampled_from([-edge, edge - 1, -1, 2]))


@pytest.mark.long
@pytest.mark.parametrize("spark", ["sail"], indirect=True)
@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(first=numbers(), steps=st.lists(st.tuples(st.sampled_from(list(OPERATORS)), numbers()), min_size=1, max_size=6))
def test_whole_numbers_are_exact_or_fail(spark, first, steps):
    sql, value, bits, overflows = "c0", first[1], BITS[first[0]], False
    for index, (sign, (type, other)) in enumerate(steps, 1):
        sql, value, bits = f"({sql}) {sign} c{index}", OPERATORS[sign](value, other), max(bits, BITS[type])
        overflows |= not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1)
    columns = enumerate([first, *(number for _, number in steps)])
    row = ", ".join(f"cast('{number}' as {type}) as c{index}" for index, (type, number) in columns)
    frame = spark.sql(proven.query(f"select {sql} as x from (select {row})", {}).sql)
    assert BITS[frame.dtypes[0][1]] == bits
    try:
        assert frame.collect()[0][0] == value
    except PySparkException:
        assert overflows
