"""A position belongs to a source and its sinks, and no row is dropped unasked: on a real site and real databases."""

import pytest

from tests.jobs.real.test_connections import APPEND, NEW_FILES, load, numbers, stage, upload


def marked(server, name="rows", **config):
    return stage(name, f"read_{server.kind}", **{"connection": "db", "table": "source", "mark_column": "n"} | config)


def appended(dataset, input="rows"):
    return stage(dataset, "write_dataset", input, dataset=dataset, mode="append")


def add(server, *values):
    server.sql(*(f"insert into source values ({value})" for value in values))


def copy(live, *stages, **run):
    if stages:
        live.save("copy", type="spark", stages=stages)
    return live.succeed("copy", **run)


def refusal(live, *stages):
    """Why an unconfirmed run is not started."""
    if stages:
        live.save("copy", type="spark", stages=stages)
    reply = live.site.api.post(f"{live.path}/jobs/copy/runs", json={})
    assert reply.status_code == 409, reply.text
    return reply.text


@pytest.fixture
def source(request, live):
    server = request.getfixturevalue(getattr(request, "param", "postgres"))
    live.call("PUT", "/connections/db", server.document | {"development_settings": server.settings})
    server.sql("create table source (n int primary key)")
    add(server, 1, 2)
    return server


@pytest.mark.parametrize("source", ["mariadb"], indirect=True)
def test_renaming_a_stage_or_a_connection_changes_nothing_and_a_rollback_asks(live, source):
    copy(live, marked(source), APPEND)
    source.sql("delete from source")
    add(source, 3)
    live.call("PUT", "/connections/shop", source.document)
    copy(live, marked(source, "renamed", connection="shop"), appended("out", "renamed") | {"name": "sink"})
    assert numbers(live) == [1, 2, 3]
    live.call("POST", "/datasets/out/rollback", {"transaction": 1})
    assert "was rolled back" in refusal(live)
    assert numbers(live) == [1, 2]


def test_turning_a_mark_on_drops_rows_only_once_that_is_confirmed(live, source):
    copy(live, marked(source, mark_column=None), APPEND)
    source.sql("delete from source where n = 1")
    assert "replaces the rows of `out`" in refusal(live, marked(source), APPEND)
    copy(live, branch="trial")
    assert (numbers(live), live.rows("out", "trial")) == ([1, 2], [{"n": 2}])
    copy(live, confirm=True)
    add(source, 3)
    copy(live)
    assert numbers(live) == [2, 3]


def test_a_snapshot_of_new_rows_is_refused_until_it_is_meant_and_append_then_brings_them_all(live, source):
    document = {"type": "spark", "stages": [marked(source), stage("out", "write_dataset", "rows", dataset="out")]}
    assert live.site.api.put(f"{live.path}/jobs/copy", json=document).status_code == 422
    copy(live, marked(source), stage("out", "write_dataset", "rows", dataset="out", latest_only=True))
    add(source, 3)
    copy(live)
    assert ("holds only the last run's rows" in refusal(live, marked(source), APPEND), numbers(live)) == (True, [3])
    copy(live, confirm=True)
    assert numbers(live) == [1, 2, 3]


@pytest.mark.essential
def test_a_new_sink_gets_everything_and_the_old_ones_nothing_twice(live, source):
    copy(live, marked(source), APPEND, load())
    source.sql("delete from source where n = 1")
    add(source, 3)
    copy(live, marked(source), APPEND, load(), appended("second"))
    add(source, 4)
    copy(live)
    assert (numbers(live), numbers(live, "second")) == ([1, 2, 3, 4], [2, 3, 4])
    assert source.sql("select * from target order by n") == [(1,), (2,), (3,), (4,)]


def test_a_new_sink_catches_up_on_files_and_datasets(live):
    upload(live, "1.csv", "n\n1\n")
    copy(live, NEW_FILES, APPEND)
    both = [stage("rows", "read_dataset", dataset="out", incremental=True), appended("first")]
    live.save("next", type="spark", stages=both)
    live.succeed("next")
    upload(live, "2.csv", "n\n2\n")
    copy(live, NEW_FILES, APPEND, appended("also"))
    whole = [stage("all", "read_dataset", dataset="out"), stage("whole", "write_dataset", "all", dataset="whole")]
    live.save("next", type="spark", stages=[*both, appended("second"), *whole])
    live.succeed("next")
    assert [numbers(live, name) for name in ("out", "also", "first", "second", "whole")] == [[1, 2]] * 5


def test_another_database_is_another_source_and_another_sink(live, source, postgres_server):
    live.call("PUT", "/connections/warehouse", source.document)
    loading = stage("load", "write_postgresql", "rows", connection="warehouse", table="target")
    copy(live, marked(source), APPEND, loading)
    other = f"{source.settings['database']}_copy"
    source.client.close()
    postgres_server.execute(f"create database {other} template {source.settings['database']}")
    elsewhere = {"kind": "postgresql", "settings": source.settings | {"database": other}}
    live.call("PUT", "/connections/warehouse", elsewhere)
    assert "`target` is about to get everything, and already has rows" in live.run("copy")["error"]
    live.call("PUT", "/connections/db", elsewhere)
    assert "another server" in refusal(live)
    elsewhere["settings"]["moved_from"] = "{host}:{port}/{database}".format(**source.settings)
    for name in ("db", "warehouse"):
        live.call("PUT", f"/connections/{name}", elsewhere)
    assert "rows: read 0 rows" in live.log(copy(live)["id"])
    assert numbers(live) == [1, 2]


def test_a_changed_file_drops_its_old_rows_only_if_the_user_says_so(live):
    upload(live, "a.csv", "n\n1\n")
    copy(live, NEW_FILES, APPEND)
    upload(live, "a.csv", "n\n2\n")
    assert ("`when_changed`" in live.run("copy")["error"], numbers(live)) == (True, [1])
    copy(live, stage("rows", "read_file", path="*.csv", only_new=True, when_changed="start_over"), APPEND)
    assert numbers(live) == [2]


def test_another_value_of_a_parameter_in_the_query_asks(live, source):
    rows = marked(source, table=None, query="select * from source where n % 2 = ${odd}")
    live.save("copy", type="spark", stages=[rows, APPEND], params={"odd": 1})
    copy(live)
    reply = live.site.api.post(f"{live.path}/jobs/copy/runs", json={"params": {"odd": 0}})
    assert (reply.status_code, "The parameter `odd`" in reply.text) == (409, True)
    add(source, 3)
    copy(live)
    assert numbers(live) == [1, 3]
    copy(live, params={"odd": 0}, confirm=True)
    assert numbers(live) == [2]


def test_after_one_of_two_appends_has_failed_no_run_doubles_the_other_unconfirmed(live, source):
    source.sql("create table second (n int constraint small check (n < 2))")
    second = stage("second", "write_postgresql", "rows", connection="db", table="second")
    live.save("copy", type="spark", stages=[marked(source), second, load()])
    assert "violates check" in live.run("copy")["error"]
    live.save("copy", type="spark", stages=[marked(source), load(), second])
    failed = live.run("copy")
    assert f"Run #{failed['id']} did not succeed, but had begun to append" in refusal(live)
    source.sql("alter table second drop constraint small", "delete from target")
    copy(live, confirm=True)
    add(source, 3)
    copy(live)
    assert [source.sql(f"select * from {name} order by n") for name in ("target", "second")] == [[(1,), (2,), (3,)]] * 2


def test_a_dropped_table_gets_everything_again_and_the_others_nothing_twice(live, source):
    upsert = stage("upsert", "write_postgresql", "rows", connection="db", table="latest", mode="upsert", keys=["n"])
    copy(live, marked(source), upsert, load())
    source.sql("drop table latest")
    add(source, 3)
    copy(live)
    assert [source.sql(f"select * from {name} order by n") for name in ("latest", "target")] == [[(1,), (2,), (3,)]] * 2
    source.sql("drop table target")
    assert "its table is gone" in live.run("copy")["error"]
    copy(live, confirm=True)
    assert len(source.sql("select * from target")) == 3
