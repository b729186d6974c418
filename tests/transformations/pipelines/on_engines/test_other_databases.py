"""Databases that are reached by a SQLAlchemy URL."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.servers import HOST, PASSWORD, USER, Server, free_port
from tests.transformations.pipelines.documents import load, query, read, stage, write
from tests.transformations.pipelines.on_engines.test_database_sources import new_rows
from transformations.checks import Check, Examination
from transformations.connections.drivers import alchemy, table_looks
from transformations.connections.drivers.probe import probe, which_give_rows

pytestmark = pytest.mark.parametrize("spark", ["sail"], indirect=True)
ALL = "select * from target order by 1"
AT = datetime(2027, 3, 1, 2, 3, 4, 567891)  # noqa: DTZ001


class SqliteFile(Server):
    def sql(self, *statements):
        with closing(sqlite3.connect(self.client, isolation_level=None)) as file:
            return [file.execute(statement).fetchall() for statement in statements][-1]


@pytest.fixture(params=["sqlite", *(pytest.param(name, marks=pytest.mark.long) for name in ("postgres", "mariadb"))])
def other(request, pipeline, tmp_path):
    if request.param == "sqlite":
        file = tmp_path / "a shop.db"
        found = SqliteFile("sqlalchemy", {"url": f"sqlite:///{file}", "writable": True}, file)
    else:
        server = request.getfixturevalue(request.param)
        driver = "postgresql+psycopg" if request.param == "postgres" else "mariadb+pymysql"
        url = "{driver}://{user}@{host}:{port}/{database}".format(driver=driver, **server.settings)
        found = Server("sqlalchemy", {"url": url, "password": PASSWORD}, server.client)
    found.product, pipeline.supplies.connections["db"] = request.param, found.supply
    return found


only_sqlite = pytest.mark.parametrize("other", ["sqlite"], indirect=True)


def attempt(pipeline, other, rows, **config):
    pipeline.dataset("t", rows)
    return pipeline.run(read(), load(other, **config)).error


def test_values_come_back_as_they_were_written(pipeline, other):
    rows = {
        "id": [2**63 - 1, 2],
        'Odd "name" %s :x': ["ü😀\n'\\", None],
        "amount": pa.array([Decimal("1234567890.12"), None], pa.decimal128(12, 2)),
        "ratio": [0.1 + 0.2, None],
        "day": [date(2027, 3, 1), None],
        "bytes": [b"\x00\xff", None],
        "flag": [True, None],
    }
    pipeline.dataset("t", rows)
    # A dataset's times are instants, so one without a zone has to come from a stage.
    other.sql(f"create table times (at {'timestamp' if other.product == 'postgres' else 'datetime'}(6))")
    other.sql(f"insert into times values ('{AT}')")
    timed = stage("timed", "sql", "t", "times", query="select * from t cross join times")
    for _ in range(2):
        stages = [
            read(),
            query(other, "times", table="times"),
            timed,
            load(other, "timed", table="100% odd", mode="overwrite"),
        ]
        assert pipeline.run(*stages).error is None
    expected = [(*row.values(), AT) for row in pa.table(rows).to_pylist()]
    quoted = "`100% odd`" if other.product == "mariadb" else '"100% odd"'
    for source in (query(other, table="100% odd"), query(other, query=f"select * from {quoted} order by id desc")):
        assert pipeline.result(source, write("db")) == expected
        foretold = [(column.name, column.type) for column in pipeline.validate(source).schemas["db"]]
        assert foretold == pipeline.spark.read.parquet(str(pipeline.last / "out")).dtypes


def test_instants_are_stored_in_utc_and_nested_values_as_json(pipeline, other):
    for _ in range(2):
        assert attempt(pipeline, other, {"at": [AT.replace(tzinfo=UTC)], "items": [[1, None]]}) is None
    found = pipeline.result(query(other, table="target"), write("db"))
    assert [(at.replace(tzinfo=None), items) for at, items in found] == [(AT, "[1, null]")] * 2


def test_each_mode(pipeline, other):
    other.sql("create table target (id int primary key, note varchar(10), kept int default 7)")
    steps = [
        ({"id": [1, 2], "note": ["a", "b"]}, {}, [(1, "a", 7), (2, "b", 7)]),
        (
            {"id": [1, 2, 3], "note": [None, "B", "c"], "op": ["D", "U", "U"]},
            {"mode": "upsert", "keys": ["id"], "delete_when": "op = 'D'"},
            [(2, "B", 7), (3, "c", 7)],
        ),
        ({"id": [4]}, {"mode": "replace", "condition": "id > 2"}, [(2, "B", 7), (4, None, 7)]),
        ({"ID": [5]}, {"mode": "overwrite"}, [(5, None, 7)]),
    ]
    for rows, config, expected in steps:
        assert attempt(pipeline, other, rows, **config) is None
        assert other.sql(ALL) == expected


def test_a_load_that_fails_late_leaves_all_as_it_was(pipeline, other, monkeypatch):
    monkeypatch.setattr(alchemy, "BATCH_ROWS", 2)
    assert "The database says" in attempt(pipeline, other, {"id": [1, 2, 3, 3]}, keys=["id"]).message
    assert "no table" in pipeline.validate(query(other, table="target")).errors[0].message
    other.sql("create table target (id int primary key)", "insert into target values (9)")
    for mode in ("append", "overwrite"):
        assert "The database says" in attempt(pipeline, other, {"id": [1, 2, 3, 3]}, mode=mode).message
    pipeline.supplies.examinations["load"] = Examination(
        checks=[Check(name="low", failing_rows="select * from dataset where id < 5")]
    )
    assert "checks failed: `low` (1 row)" in attempt(pipeline, other, {"id": [1]}).message
    assert other.sql(ALL) == [(9,)]


def test_faults_while_editing(pipeline, other):
    other.sql(
        "create table target (id int primary key, day date, note text not null)",
        "create table child (id int, foreign key (id) references target (id) on delete cascade)",
    )
    pipeline.dataset("t", {"id": [1], "day": [1.5], "noet": ["x"]})
    faults = " ".join(map(str, pipeline.validate(read(), load(other, mode="overwrite")).errors))
    for words in ("`day` is `double`", "Did you mean `note`?", "needs a value for `note`", "other rows of `child`"):
        assert words in faults
    validation = pipeline.validate(query(other, table="targte"))
    assert (validation.errors[0].hint, validation.offers["db"]["table"]) == (
        "Did you mean `target`?",
        ["child", "target"],
    )
    assert "db" in pipeline.validate(query(other, query="select * from later"), sources_may_follow=True).postponed
    assert pipeline.validate(query(other, query="delete from target")).errors[0].field == "query"


@pytest.mark.parametrize("source", [{"table": "t"}, {"query": "select id, at from t"}])
@pytest.mark.parametrize("mark", ["id", "at"])
def test_a_mark_gives_each_row_once_from_an_empty_table_on(pipeline, other, source, mark):
    other.sql(f"create table t (id int primary key, at {'timestamp' if other.product == 'postgres' else 'datetime'})")
    assert new_rows(pipeline, other, mark_column=mark, **source) == []
    other.sql("insert into t values (1, '2027-03-01 10:00:00'), (3, '2027-03-01T10:05:00')")
    assert new_rows(pipeline, other, mark_column=mark, **source) == [1, 3]
    other.sql("insert into t values (2, '2027-03-01 10:04'), (4, '2027-03-01 10:05:00')")
    assert new_rows(pipeline, other, mark_column=mark, **source) == [2, 4]
    assert new_rows(pipeline, other, mark_column=mark, **source) == []


def test_a_macro_stays_one_value(pipeline, other):
    source = query(other, query="select ${v} as a, '<${v}>' as b, 5 -${n} as c, '%s :x' as d -- it's ${v}")
    for value in ("it's", "'; drop table t; --", '%s :v $$ "`]', "/* */"):
        rows = pipeline.result(source, write("db"), params={"v": value, "n": -2})
        assert rows == [(value, f"<{value}>", 7, "%s :x")]
    assert "backslash" in pipeline.run(source, write("db"), params={"v": "\\", "n": 1}).error.message
    assert (
        "backslash" in pipeline.validate(query(other, query="select 'a\\', '${v}'"), params={"v": 1}).errors[0].message
    )


def test_a_preview_a_look_a_wait_and_a_test(pipeline, other):
    other.sql("create table t (n int)", "insert into t values (1), (2), (3)")
    preview = pipeline.run(query(other, query="select n from t order by n desc"), development=True, sample_rows=2)
    assert preview.previews["db"].rows == [{"n": 3}, {"n": 2}]
    assert pipeline.run(query(other, table="t"), development=True, sample_rows=2).previews["db"].count == 2
    assert table_looks.look({"settings": other.supply, "tables": [("t", {})], "rows": [1, 1]})["looks"][0]["rows"] == [
        [2]
    ]
    queries = ["select n from t", "select n from t where n > 3"]
    assert which_give_rows({"settings": other.supply, "queries": queries}) == [True, False]
    assert probe({"settings": other.supply})["message"].endswith("in sight: 1.")


@only_sqlite
@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("int", "1.5"),
        ("int", "'x'"),
        ("datetime", "1800000000"),
        ("decimal(5,2)", "1.234"),
        ("boolean", "2"),
        ("text", "x'ff'"),
    ],
)
def test_sqlites_value_of_another_type_fails_and_is_not_changed(pipeline, other, declared, value):
    other.sql(f"create table t (v {declared})", f"insert into t values ({value})")
    assert "`v` holds a value that" in pipeline.run(query(other, table="t"), write("db")).error.message


@only_sqlite
def test_sqlite_takes_no_value_that_it_would_change(pipeline, other):
    for values in ([float("nan")], [Decimal("1234567890123456789.12")]):
        assert "SQLite would change" in attempt(pipeline, other, {"v": values}).message


@only_sqlite
def test_sqlite_stays_in_its_file(pipeline, other, tmp_path):
    other.sql("create table target (id int)")
    with alchemy.open_database(alchemy.SqlAlchemySettings(**other.settings)).session(writable=True) as database:
        database.execute("commit")
        for statement in (f"attach '{tmp_path}/second' as second", f"vacuum into '{tmp_path}/second'"):
            with pytest.raises(database.errors, match="attached"):
                database.execute(statement)
    pipeline.supplies.connections["db"]["writable"] = False
    assert "read-only" in attempt(pipeline, other, {"id": [1]}).message
    other.client.rename(tmp_path / "moved")
    other.client.symlink_to(tmp_path / "moved")
    assert "has become a link" in pipeline.run(query(other, table="target"), write("db")).error.message


def test_what_keeps_it_from_connecting_is_named_without_the_password(spark):
    causes = {"postgresql+psycopg": "refused", "mysql+pymysql": "refused", "mysql": "no driver", "nosuch": "no driver"}
    for driver, cause in causes.items():
        url = f"{driver}://{USER}@{HOST}:{free_port()}/shop"
        message = probe({"settings": {"kind": "sqlalchemy", "url": url, "password": PASSWORD}})["message"]
        assert cause in message and PASSWORD not in message


@pytest.mark.long
@pytest.mark.parametrize("other", ["postgres"], indirect=True)
def test_a_database_that_may_not_roll_back_is_loaded_only_if_its_owner_says_so(pipeline, other, monkeypatch):
    monkeypatch.setattr(alchemy, "ROLL_BACK", ())
    assert "may keep the rows" in attempt(pipeline, other, {"id": [1]}).message
    pipeline.supplies.connections["db"]["has_transactions"] = True
    assert attempt(pipeline, other, {"id": [1]}) is None


@pytest.mark.long
@pytest.mark.parametrize("other", ["postgres"], indirect=True)
def test_text_and_lists_go_into_a_servers_own_types_and_come_back_as_text(pipeline, other):
    other.sql("create table target (id uuid, doc jsonb, tags int[], n numeric, span interval)")
    rows = {
        "id": ["0" * 32],
        "doc": ['{"n": 0.12345678901234567890123}'],
        "tags": [[1, 2]],
        "n": [3],
        "span": ["1 day"],
    }
    assert attempt(pipeline, other, rows) is None
    for source in ({"table": "target"}, {"query": "select * from target"}):
        [row] = pipeline.result(query(other, **source), write("db"))
        assert row == ("00000000-0000-0000-0000-000000000000", rows["doc"][0], "[1, 2]", 3, "1 day, 0:00:00")


@pytest.mark.long
@pytest.mark.parametrize("other", ["mariadb"], indirect=True)
def test_mariadbs_own_types_and_tables_without_transactions(pipeline, other):
    other.sql(
        "create table target (big bigint unsigned, bits bit(8), year year, kind enum('a'), hour time) engine = MyISAM",
        f"insert into target values ({2**64 - 1}, 5, 2027, 'a', '10:00')",
    )
    assert pipeline.result(query(other, table="target"), write("db")) == [(2**64 - 1, b"\x05", 2027, "a", "10:00:00")]
    assert "no transactions" in attempt(pipeline, other, {"year": [2028]}).message


@only_sqlite
def test_sqlites_times_with_an_offset_become_utc(pipeline, other):
    other.sql(
        "create table t (at datetime)",
        "insert into t values ('2027-03-01T04:03:04.567891+02:00'), (null)",
        f"insert into t values ('{AT}')",
    )
    assert pipeline.result(query(other, table="t"), write("db")) == [(AT,), (None,), (AT,)]
