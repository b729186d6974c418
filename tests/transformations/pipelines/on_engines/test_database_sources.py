import random

import pytest

from tests.transformations.pipelines.documents import places, query, stage, write

pytestmark = pytest.mark.parametrize("spark", ["sail"], indirect=True)
VALUES = ["x' or '1'='1", "\\' or 1=1 -- ", '" or ""="', "a\\", "$$; drop table t; $$", "*/ #", "%s ${v}", "Köln\n"]


def new_rows(pipeline, database, **config):
    """Runs as the platform would: the position is kept after a success."""
    report = pipeline.run(query(database, **config), write("db"))
    assert (report.error, report.start_over) == (None, None)
    pipeline.supplies.positions = report.positions
    return sorted(row[0] for row in pipeline.rows())


def test_a_macro_stays_one_value_wherever_it_stands(pipeline, database):
    own = "E'\\'${v}'" if database.kind == "postgresql" else '"\'${v}"'
    sql = f"select ${{v}} as a, '<${{v}}>' as b, {own} as c, 5 -${{n}} as d /* it's ${{v}} */ -- '\n;"
    for value in VALUES:
        rows = pipeline.result(query(database, query=sql), write("db"), params={"v": value, "n": -2})
        assert rows == [(value, f"<{value}>", f"'{value}", 7)]


def test_a_source_cannot_write(pipeline, database):
    database.sql("create table t (n int)")
    if database.kind == "postgresql":
        database.sql("create function sneak() returns int language sql as 'insert into t values (1) returning n'")
    else:
        database.sql("create function sneak() returns int begin insert into t values (1); return 1; end")
    error = pipeline.run(query(database, query="select sneak() as n"), write("db")).error
    assert "read only" in error.message.lower().replace("-", " ")
    for sql in ("select 1; commit; insert into t values (1)", "select 1) q; insert into t (select 1"):
        assert places(pipeline.validate(query(database, query=sql)).errors) == [("db", "query")]
    assert database.sql("select * from t") == []


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("1 / (n - 50000)", "division by zero"),
        ("case when n = 50000 then pg_terminate_backend(pg_backend_pid()) end", "terminating connection"),
    ],
)
def test_a_read_that_breaks_off_after_many_rows_fails(pipeline, postgres, value, cause):
    pipeline.supplies.connections["db"] = postgres.supply
    sql = f"select n, {value} as v from generate_series(1, 60000) n"
    assert cause in pipeline.run(query(postgres, query=sql), write("db")).error.message


def test_the_tables_and_views_are_offered_before_one_is_chosen(pipeline, database):
    database.sql("create table orders (id int)", "create view big_orders as select id from orders")
    assert pipeline.validate(query(database)).offers["db"]["table"][:2] == ["big_orders", "orders"]
    assert pipeline.validate(query(database, table="order")).errors[0].hint == "Did you mean `orders`?"


def test_the_columns_that_can_be_a_mark_are_offered_also_while_a_wrong_one_is_set(pipeline, database):
    database.sql("create table t (id int, name text, weight float, day date)")
    found = pipeline.validate(query(database, table="t", mark_column="name"))
    assert places(found.errors) == [("db", "mark_column")]
    assert found.offers["db"]["mark_column"] == ["id", "day"]
    assert found.offers["db"]["keys"] == ["id", "name", "weight", "day"]


def test_editing_names_what_is_wrong(pipeline, database):
    database.sql("create table t (id int, name text)")
    stages = [
        query(database, "a", table="absent"),
        query(database, "b", query="select nmae from t"),
        query(database, "c", table="t", mark_column="name"),
        query(database, "d"),
        stage("e", "read_file", connection="db", path="a.csv"),
    ]
    errors = pipeline.validate(*stages).errors
    assert places(errors) == [("a", "table"), ("b", "query"), ("c", "mark_column"), ("d", "table"), ("e", "connection")]


def test_an_error_after_the_first_rows_fails_the_run(pipeline, database):
    database.sql("create table t (id int)", "insert into t values (1), (2)")
    sql = "select (select id from t inner_t where inner_t.id <= t.id) as n from t"
    assert "more than" in pipeline.run(query(database, query=sql), write("db")).error.message


def test_development_reads_a_sample_and_keeps_no_position(pipeline, database):
    database.sql("create table t (id int)", "insert into t values (1), (2), (3)")
    report = pipeline.run(query(database, table="t", mark_column="id"), development=True, sample_rows=2)
    assert (report.previews["db"].count, report.positions) == (2, {})


@pytest.mark.long
def test_rows_that_tie_with_the_mark_or_come_late_are_delivered_once(pipeline, database):
    kind = "timestamptz" if database.kind == "postgresql" else "timestamp"
    database.sql(f"create table t (id int primary key, at {kind}, note text)")

    def after(*rows):
        database.sql(*(f"insert into t values ({id}, '2027-03-01 10:{minute}', '')" for id, minute in rows))
        return new_rows(pipeline, database, table="t", mark_column="at", look_back=600)

    assert after() == []
    assert after((1, 10), (2, 30)) == [1, 2]
    assert after((3, 30), (4, 20)) == [3, 4]
    database.sql("update t set note = 'changed'")
    assert after() == []
    database.sql("update t set at = '2027-03-01 10:35' where id = 1")
    assert after((5, 31)) == [1, 5]
    assert after() == []


def test_a_table_without_a_key_may_hold_a_row_twice_and_gain_a_column(pipeline, database):
    big = 2**62 + 1
    database.sql("create table t (n bigint)", f"insert into t values ({big - 1}), ({big})")
    assert new_rows(pipeline, database, table="t", mark_column="n") == [big - 1, big]
    database.sql(f"insert into t values ({big})", "alter table t add note text")
    assert new_rows(pipeline, database, table="t", mark_column="n") == [big]
    assert new_rows(pipeline, database, table="t", mark_column="n", look_back=5) == []


def test_a_row_without_a_mark_is_not_passed_over(pipeline, database):
    database.sql("create table t (n int)", "insert into t values (1)")
    new_rows(pipeline, database, table="t", mark_column="n")
    database.sql("insert into t values (null)")
    assert pipeline.run(query(database, table="t", mark_column="n"), write("db")).error.field == "mark_column"


@pytest.mark.long
def test_a_querys_order_is_kept(pipeline, database):
    """MariaDB puts long texts aside on disk, where a short row fills a gap before longer ones."""
    generator, ranks = random.Random(1), list(range(300))
    generator.shuffle(ranks)
    rows = [f"({id}, {rank}, repeat('x', {generator.choice([1, 3000, 5000])}))" for id, rank in enumerate(ranks)]
    database.sql("create table t (id int primary key, k int, note text)", f"insert into t values {', '.join(rows)}")
    only_mariadb = [
        "select id, note, -k as j from t order by j + 1",
        "select id, note, -k as k from t order by k + 1",
        "select id, note, k from t where id < 9 union all select id, note, k from t where id >= 9 order by -k",
        "select distinct t.k div 2 as half from t order by t.k div 2 desc",
        "select id div 3 from t group by 1 order by sum(k), min(k)",
    ]
    for sql in (
        "select id, note, k from t order by k desc",
        "select id, note, -k as K from t ORDER /* so */ BY k, 1 limit 250;",
        "select id, note from t order by t.k",
        "select id, note from t order by mod(k, 7) desc, k limit 250",
        "(select id, note, k from t where id < 9 union all select id, note, k from t where id >= 9 order by 3)",
        "with a as (select * from t order by id) select id, note from a order by k",
        "(select id, note from t order by t.k desc)",
        "select distinct t.* from t order by t.k",
        *(only_mariadb if database.kind == "mysql" else []),
    ):
        expected = [row[0] for row in database.sql(sql)]
        assert [row[0] for row in pipeline.result(query(database, query=sql), write("db"))] == expected, sql
        sample = pipeline.run(query(database, query=sql), development=True, sample_rows=2).previews["db"]
        assert sample.count == 2


@pytest.mark.parametrize("database", ["mariadb"], indirect=True)
def test_an_order_that_cannot_be_kept_is_a_fault(pipeline, database):
    database.sql("create table t (id int, k int)")
    source = query(database, query="select distinct id from t order by k")
    (fault,) = pipeline.validate(source, write("db")).errors
    assert (fault.field, fault.message) == ("query", "MariaDB cannot keep the order by `k` here.")


@pytest.mark.parametrize("order", ["k desc", "-k"])
def test_new_rows_come_in_the_querys_order(pipeline, database, order):
    database.sql("create table t (id int primary key, k int)")
    source = query(database, query=f"select id, k from t order by {order}", mark_column="id", look_back=0)
    for start in (0, 3):
        database.sql(f"insert into t values ({start + 1}, 2), ({start + 2}, 3), ({start + 3}, 1)")
        pipeline.supplies.positions = pipeline.run(source, write("db")).positions
        assert pipeline.rows() == [(start + 2, 3), (start + 1, 2), (start + 3, 1)]


@pytest.mark.parametrize("database", ["mariadb"], indirect=True)
def test_a_table_whose_primary_key_is_invisible_is_read(pipeline, database):
    database.sql("create table t (my_row_id bigint unsigned not null auto_increment invisible primary key, n int)")
    database.sql("insert into t values (1), (2)")
    assert pipeline.result(query(database, table="t"), write("db")) == [(1,), (2,)]
    assert new_rows(pipeline, database, table="t", mark_column="n") == [1, 2]
    database.sql("insert into t values (2), (3)")
    assert new_rows(pipeline, database, table="t", mark_column="n") == [2, 3]
