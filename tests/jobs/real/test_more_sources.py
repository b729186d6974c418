"""Lake tables, SFTP and SQLAlchemy on a running site, in confined processes."""

import sqlite3
from contextlib import closing

import pytest

from tests.jobs_on_site import LiveProject
from tests.schedules.test_on_site import ended

SHOP = {"connection": "shop", "table": "orders"}


def copy(live, name, source, sink, names=("in", "out"), **more):
    stages = [
        {"name": names[0], "type": source[0], "config": source[1]},
        {"name": names[1], "type": sink[0], "config": sink[1], "inputs": [names[0]]},
    ]
    return live.save(name, type="spark", stages=stages, **more)


def connect(live, name, kind, **settings):
    live.call("PUT", f"/connections/{name}", {"kind": kind, "settings": settings, "same_in_development": True})
    verdict = live.call("POST", f"/connections/{name}/test")
    assert verdict["ok"], verdict


@pytest.fixture
def shop(live, tmp_path):
    """Runs SQL in a SQLite file in WAL mode, which jobs may only read."""
    (tmp_path / "shop").mkdir()

    def sql(script):
        with closing(sqlite3.connect(tmp_path / "shop/shop.db")) as file:
            file.executescript(script)

    sql("pragma journal_mode = wal; create table orders (id integer primary key); insert into orders values (1), (2)")
    connect(live, "shop", "sqlalchemy", url=f"sqlite:///{tmp_path}/shop/shop.db")
    (tmp_path / "lake").mkdir()
    connect(live, "lake", "folder", path=str(tmp_path / "lake"), writable=True)
    return sql


def ids(live, dataset):
    return sorted(row["id"] for row in live.rows(dataset))


@pytest.mark.parametrize("format", ["delta", pytest.param("iceberg", marks=pytest.mark.slowest)])
def test_new_rows_reach_a_lake_table_once_through_a_rename_and_a_branch(live, shop, format):
    table = {"connection": "lake", "table": "sales/orders"}
    source, sink = ("read_sqlalchemy", SHOP | {"mark_column": "id"}), (f"write_{format}", table)
    copy(live, "load", source, sink)
    copy(live, "use", (f"read_{format}", table), ("write_dataset", {"dataset": "used"}))
    live.succeed("load")
    shop("insert into orders values (3)")
    copy(live, "load", source, sink, names=("renamed", "too"), branch="trial")
    live.succeed("load", branch="trial")
    assert ids(live, f"lake__{format}_sales_orders") == [1, 2]
    copy(live, "load", source, sink, names=("renamed", "too"))
    live.succeed("load")
    live.succeed("use")
    assert ids(live, "used") == [1, 2, 3]
    made_by = live.call("GET", f"/datasets/lake__{format}_sales_orders/column?column=id")["made_by"]
    assert [each["dataset"] for each in made_by[0]["made_from"]] == ["shop__orders"]


@pytest.mark.slowest
@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_a_period_is_not_appended_twice_or_taken_back_unasked(live, shop, mode):
    source = {"connection": "shop", "query": "select id, ${logical_date} as day from orders"}
    sink = {"connection": "lake", "table": "days", "mode": mode}
    copy(live, "load", ("read_sqlalchemy", source), ("write_delta", sink))
    live.succeed("load", logical_time="2026-03-02T00:00Z")
    again = {"logical_time": f"2026-03-0{2 if mode == 'append' else 1}T00:00Z"}
    assert live.site.api.post(f"{live.path}/jobs/load/runs", json=again).status_code == 409
    assert [row["day"] for row in live.rows("lake__delta_days")] == ["2026-03-02"] * 2


@pytest.mark.slowest
@pytest.mark.spark
def test_apache_spark_reads_and_writes_them_too(live, shop):
    table = {"connection": "lake", "table": "orders"}
    copy(live, "load", ("read_sqlalchemy", SHOP), ("write_iceberg", table), engine="spark")
    copy(live, "use", ("read_iceberg", table), ("write_delta", table | {"table": "copy"}), engine="spark")
    assert [live.succeed(job)["engine_used"] for job in ("load", "use")] == ["spark"] * 2
    assert ids(live, "lake__delta_copy") == [1, 2]


@pytest.mark.slowest
def test_a_file_on_an_sftp_server_fires_a_schedule(start_site, sftp):
    live = LiveProject(start_site(env={"JOBSITE_FILE_POLL_SECONDS": 1}))
    (sftp.client / "first.csv").write_text("id\n1\n")
    connect(live, "drop", "sftp", **sftp.settings)
    source = {"connection": "drop", "path": "*.csv", "only_new": True}
    copy(live, "load", ("read_file", source), ("write_dataset", {"dataset": "got", "mode": "append"}))
    trigger = {"file_arrived": "*.csv", "connection": "drop"}
    live.call("PUT", "/schedules/arrivals", {"build": {"jobs": ["load"]}, "trigger": trigger})
    (sftp.client / "second.csv").write_text("id\n2\n")
    assert ended(live, "arrivals", 1)[0]["build_status"] == "succeeded"
    live.succeed("load")
    assert ids(live, "got") == [1, 2]
