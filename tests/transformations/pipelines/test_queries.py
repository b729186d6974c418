from contextlib import suppress

import pytest
from pyspark.sql import functions
from transformations.pipelines.parity.spans import Text

from jobsite.core.faults import Invalid
from transformations.pipelines import queries


@pytest.mark.parametrize(
    "sql",
    [
        "set spark.sql.ansi.enabled = false",
        "create table x as select 1",
        "select 1; drop view t",
        "with a as (select 1) insert into t select * from a",
        "from t insert overwrite directory '/x' using csv select *",
        "select transform(a) using 'cat' as b from t",
    ],
)
def test_what_is_not_a_single_query_is_refused(sql):
    with pytest.raises(Invalid):
        queries.query(sql)


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("with a as (select * from t), b as (select * from A) select * from b, range(3)", {"t"}),
        ("with t as (select * from t) select * from t", {"t"}),
        ("select * from (with a as (select 1) select * from a), a", {"a"}),
        ("with a as (select 1) select * from a union all select (select 1 from u) from a", {"u"}),
        ("select x from t lateral view explode(l) v as x", {"t"}),
        ("select * from parquet.`/some/file`", {"parquet./some/file"}),
        ("select * from identifier('other')", {"identifier(…)"}),
    ],
)
def test_every_table_that_a_query_reads_is_found(sql, tables):
    assert set(queries.tables_read(queries.query(sql))) == tables


@pytest.mark.parametrize(
    "sql",
    [
        "select * from t",
        "select hash(t.*) from t",
        "select count(distinct *) from t",
        "select count(t.*) from t",
        "select a from t natural join u",
        "select x from t as u(x, y)",
        "select a from t pivot (sum(n) for k in (1))",
        "from t",
        "select identifier('a') from t",
    ],
)
def test_a_query_that_may_use_columns_without_naming_them_needs_all(sql):
    assert queries.columns_named(sql) is None


def test_a_query_needs_the_columns_that_it_names():
    assert queries.columns_named("select `A b`, count(*) from t join u using (k) order by Date") >= {"a b", "k", "date"}


@pytest.mark.parametrize("arguments", ["a + 1", "a, 'b'", "a, b * 2, 3"])
def test_a_call_of_any_function_is_read_and_given_back_as_typed(arguments):
    for name in functions.__all__:
        sql = f"select {name}({arguments}) from t"
        with suppress(Invalid):
            queries.parse(sql)
            text = Text(sql)
            assert text.of(text.root) == sql
