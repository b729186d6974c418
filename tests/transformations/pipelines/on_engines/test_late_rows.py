"""A source row that commits after a later one was read."""

from contextlib import closing, contextmanager

import pytest

from tests.transformations.pipelines.documents import query, write
from tests.transformations.pipelines.on_engines.test_database_sources import new_rows
from transformations.connections.drivers.database import Database
from transformations.connections.drivers.probe import driver_for

pytestmark = pytest.mark.parametrize("spark", ["sail"], indirect=True)
MANY = 300_000


class Shop:
    """A table that numbers and dates its rows itself, on a server whose clock the test can put forward."""

    def __init__(self, database):
        self.database, self.seconds = database, 0
        self.is_postgres = database.kind == "postgresql"
        id, at = ("serial", "timestamptz") if self.is_postgres else ("int auto_increment", "datetime(6)")
        database.sql(f"create table t (id {id} primary key, at {at}, note text)")

    @property
    def insert(self):
        return f"insert into t (at) values (now() + interval '{self.seconds}' second)"

    def add(self):
        self.database.sql(self.insert)

    def add_many(self):
        """In three seconds, a minute from now."""
        rows = f"generate_series(1, {MANY}) seq" if self.is_postgres else f"seq_1_to_{MANY}"
        step = "seq * interval '10 microseconds'" if self.is_postgres else "interval seq * 10 microsecond"
        self.database.sql(f"insert into t (at) select now() + interval '60' second + {step} from {rows}")

    @contextmanager
    def open_transaction(self):
        with closing(driver_for(self.database.supply).connect()) as other:
            for statement in ("begin", self.insert):
                other.cursor().execute(statement)
            yield
            other.cursor().execute("commit")


@pytest.fixture
def shop(database, monkeypatch):
    shop, now = Shop(database), Database.now
    monkeypatch.setattr(Database, "now", lambda self: now(self) + shop.seconds)
    return shop


@pytest.mark.long
@pytest.mark.parametrize("column", ["id", "at"])
def test_a_transaction_that_is_open_for_ten_minutes_from_before_the_first_read_loses_nothing(pipeline, shop, column):
    def read():
        return new_rows(pipeline, shop.database, table="t", mark_column=column)

    for late in (1, 5):
        with shop.open_transaction():
            for later in range(late + 1, late + 4):
                shop.seconds += 200
                shop.add()
                assert read() == [later]
        shop.seconds += 86_400
        assert (read(), read()) == ([late], [])
    position = pipeline.supplies.positions["db"]
    assert position["floor"] == position["mark"]


@pytest.mark.long
@pytest.mark.parametrize(("database", "column"), [("postgres", "at"), ("mariadb", "id")], indirect=["database"])
def test_a_late_row_is_found_below_more_rows_than_have_fingerprints(pipeline, shop, column):
    stages = query(shop.database, table="t", mark_column=column), write("db")
    with shop.open_transaction():
        shop.add_many()
        report = pipeline.run(*stages)
    assert (report.error, report.stages["db"].rows_read) == (None, MANY)
    pipeline.supplies.positions = report.positions
    assert [row[0] for row in pipeline.result(*stages)] == [1]


def test_only_the_first_rows_of_a_serial_key_are_fetched_a_second_time(pipeline, postgres):
    pipeline.supplies.connections["db"] = postgres.supply
    postgres.sql("create table t (id int, n int)", "insert into t values (1, 1), (101, 1), (102, 1), (104, 1)")
    config = {"query": "select id, 1 / n as share from t", "mark_column": "id", "keys": ["id"]}
    assert new_rows(pipeline, postgres, **config) == [1, 101, 102, 104]
    postgres.sql("update t set n = 0 where id > 1", "insert into t values (103, 1), (105, 1)")
    assert new_rows(pipeline, postgres, **config) == [103, 105]


def test_without_a_key_an_updated_row_is_not_taken_for_a_late_one(pipeline, shop):
    config = {"query": "select id, note from t", "mark_column": "id"}
    with shop.open_transaction():
        shop.add()
        shop.add()
        assert new_rows(pipeline, shop.database, **config) == [2, 3]
    shop.database.sql("update t set note = 'paid'")
    assert new_rows(pipeline, shop.database, **config) == [1]


def test_a_look_back_of_zero_finds_no_late_row(pipeline, shop):
    with shop.open_transaction():
        shop.add()
        assert new_rows(pipeline, shop.database, table="t", mark_column="id", look_back=0) == [2]
    assert new_rows(pipeline, shop.database, table="t", mark_column="id", look_back=0) == []
