"""A source whose ids start again cannot go on from its position. One that only loses rows can."""

import pytest

from tests.transformations.pipelines.documents import query, write
from tests.transformations.pipelines.on_engines.test_database_sources import new_rows
from transformations.connections.drivers.mysql import MySql
from transformations.connections.drivers.postgresql import Postgres

pytestmark = pytest.mark.parametrize("spark", ["sail"], indirect=True)
on_postgres = pytest.mark.parametrize("database", ["postgres"], indirect=True)
TABLE, QUERY = {"table": "t"}, {"query": "select * from t"}


class Events:
    def __init__(self, pipeline, database, source):
        self.pipeline, self.database, self.config = pipeline, database, source | {"mark_column": "id"}
        self.is_postgres = database.kind == "postgresql"
        database.sql(
            f"create table t (id {'serial' if self.is_postgres else 'int auto_increment'} primary key, k text)"
        )
        self.add("abc")
        assert self.read() == [1, 2, 3]

    def add(self, letters):
        self.database.sql(*(f"insert into t (k) values ('{letter}')" for letter in letters))

    def restart(self):
        self.database.sql("truncate t" + " restart identity" * self.is_postgres)

    def read(self):
        return new_rows(self.pipeline, self.database, **self.config)

    def is_stuck(self):
        report = self.pipeline.run(query(self.database, **self.config), write("db"))
        return "`id` had reached 3, and its numbers have started again" in (report.start_over or "")


@pytest.fixture
def no_counter(monkeypatch):
    """As for a user who may only select from the table."""
    for driver in (Postgres, MySql):
        monkeypatch.setattr(driver, "last_number", lambda *_: None)


def test_the_servers_counter_tells_a_restart_from_a_queue_whose_first_row_is_stuck(pipeline, database):
    events = Events(pipeline, database, TABLE)
    database.sql("delete from t where id > 1", "update t set k = 'tried'")
    assert events.read() == []
    events.restart()
    events.add("ab")
    assert events.is_stuck()


@on_postgres
@pytest.mark.parametrize("source", [TABLE, QUERY], ids=["table", "query"])
def test_without_a_counter_other_rows_under_the_first_numbers_tell(pipeline, database, source, no_counter):
    events = Events(pipeline, database, source)
    events.restart()
    events.add("xy")
    assert events.is_stuck()


@on_postgres
def test_a_first_number_that_comes_back_tells_even_if_the_mark_is_passed(pipeline, database):
    events = Events(pipeline, database, TABLE)
    events.restart()
    assert events.read() == []
    events.add("abcd")
    assert events.is_stuck()


@pytest.mark.long
@on_postgres
@pytest.mark.parametrize("source", [TABLE, QUERY], ids=["table", "query"])
def test_a_queue_goes_on_whichever_rows_are_deleted(pipeline, database, source, no_counter):
    events = Events(pipeline, database, source)
    for change in ("delete from t where id = 3", "delete from t where id = 1", "update t set k = 'z'", "truncate t"):
        database.sql(change)
        assert events.read() == []
    events.add("de")
    assert events.read() == [4, 5]
