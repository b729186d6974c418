import pytest

from transformations.pipelines import queries


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("with a as (select * from t), b as (select * from A) select * from b, U", {"t", "U"}),
        ("with a as (select 1) select * from a union all select (select 1 from u) from a", {"u"}),
        ("select * from range(3)", set()),
    ],
)
def test_the_tables_that_a_query_surely_reads_are_found(sql, tables):
    assert set(queries.tables_read(sql)) == tables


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
    assert queries.columns_named(sql, "query") is None


def test_a_query_needs_the_columns_that_it_names():
    assert queries.columns_named("select `A b`, count(*) from t join u using (k) order by Date", "query") >= {
        "a b",
        "k",
        "date",
    }
