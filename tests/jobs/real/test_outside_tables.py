"""Tables in real databases, as part of the graph."""

import pytest

from tests.jobs_on_site import WRITE_ROWS, LiveProject

ROWS = f"{WRITE_ROWS}\ndef main(ctx):\n    write(ctx, 'changes', ctx.params['rows'])"


def pipeline(source, sink):
    (source_type, reading), (sink_type, writing) = source, sink
    stages = [{"name": "in", "type": source_type, "config": reading}]
    return {
        "type": "spark",
        "stages": [*stages, {"name": "out", "type": sink_type, "inputs": ["in"], "config": writing}],
    }


@pytest.fixture(params=["postgres", "mariadb"])
def server(request, live):
    server = request.getfixturevalue(request.param)
    live.call("PUT", "/connections/shop", server.document)
    return server


def test_an_upsert_deletes_and_a_failing_check_leaves_the_table_as_it_was(live, server):
    server.sql("create table orders (id int primary key, amount int)", "insert into orders values (1, 10), (2, 20)")
    live.save("changes", ROWS, params={"rows": [{"id": 0, "amount": 0, "op": ""}]}, outputs=["changes"])
    live.succeed("changes")
    upsert = {"connection": "shop", "table": "orders", "mode": "upsert", "keys": ["id"], "delete_when": "op = 'D'"}
    live.save("load", **pipeline(("read_dataset", {"dataset": "changes"}), (f"write_{server.kind}", upsert)))
    checks = [
        {"name": "positive", "failing_rows": "select * from dataset where amount < 0"},
        {"name": "key", "unique": ["id"]},
    ]
    live.call("PUT", "/datasets/orders", {"external": {"connection": "shop", "table": "orders"}, "checks": checks})
    assert [each["name"] for each in live.call("GET", "/datasets")["items"]] == ["changes", "orders"]

    def load(*rows):
        live.succeed("changes", params={"rows": [dict(zip(["id", "amount", "op"], row, strict=True)) for row in rows]})
        return live.run("load")

    assert load((1, None, "D"), (2, 21, "U"), (3, 30, "I"))["writes"][0]["dataset"].endswith("orders")
    assert "`positive` (1 row)" in load((2, None, "D"), (4, -1, "I"))["error"]
    assert sorted(tuple(row.values()) for row in live.rows("orders")) == [(2, 21), (3, 30)]
    [_, failed] = live.call("GET", "/datasets/orders/checks")["items"]
    assert (failed["status"], failed["sample"]["rows"]) == ("failed", [["4", "-1"]])
    assert live.call("GET", "/datasets/orders/transactions")["count"] == 1


def test_code_declares_its_tables_whose_loads_fire_triggers_and_are_never_called_fresh(live, postgres):
    live.call("PUT", "/connections/shop", postgres.document)
    postgres.sql("create table orders (id int)")
    external = {"external": {"connection": "shop", "table": "public.orders"}}
    live.call("PUT", "/datasets/orders", external | {"checks": [{"name": "key", "unique": ["id"]}]})
    code = """
        import psycopg
        def main(ctx):
            given = ctx.connections["shop"]
            login = {key: given[key] for key in ("host", "port", "user", "password")}
            with psycopg.connect(dbname=given["database"], **login) as db:
                db.execute("insert into orders values (1)")
    """
    live.save("load", code, connections=["shop"], outputs=["orders"], pure=True)
    live.save("second-writer", "pass", outputs=["orders"])
    query = {"connection": "shop", "query": "with own as (select id from Orders) select count(*) as n from own"}
    live.save("count", **pipeline(("read_postgresql", query), ("write_dataset", {"dataset": "counts"})))
    live.call("PUT", "/schedules/on-load", {"build": {"targets": ["counts"]}, "trigger": {"dataset_updated": "orders"}})
    plan = live.call("POST", "/plan", {"build": {"type": "full", "targets": ["counts"]}})
    assert plan["jobs"] == ["load", "second-writer", "count"]
    live.call("DELETE", "/jobs/second-writer")
    live.succeed("load")
    assert live.site.wait_for(lambda: live.rows("counts")) == [{"n": 1}]
    states = {each["dataset"]: each["freshness"] for each in live.call("GET", "/freshness")["items"]}
    assert (states["orders"]["state"], states["orders"]["why"], states["counts"]["state"]) == (
        "unknown",
        "outside",
        "unknown",
    )
    assert "after the job had written to the database" in live.run("load")["error"]
    assert live.call("GET", "/datasets/orders/transactions")["count"] == 1


def test_a_project_with_tables_checks_and_merges_is_copied_as_code_and_deleted(live, site, postgres, tmp_path):
    postgres.sql("create table orders (id int)", "create table shops (id int)", "insert into orders values (1)")
    live.call("PUT", "/connections/shop", postgres.document | {"same_in_development": True})
    live.call("PUT", "/datasets/shops", {"external": {"connection": "shop", "table": "shops"}})
    known = {"name": "known", "references": {"column": "id", "dataset": "shops"}, "severity": "warn"}
    live.call("PUT", "/datasets/copy", {"external": {"connection": "shop", "table": "copy"}, "checks": [known]})
    source = ("read_postgresql", {"connection": "shop", "table": "orders"})
    live.save("copy", **pipeline(source, ("write_postgresql", {"connection": "shop", "table": "copy"})))
    live.save("merge", **pipeline(source, ("write_dataset", {"dataset": "kept", "mode": "merge", "keys": ["id"]})))
    live.succeed("copy", mode="development")
    assert live.call("GET", "/datasets/copy/transactions")["count"] == 0
    live.succeed("copy")
    assert [each["status"] for each in live.call("GET", "/datasets/copy/checks")["items"]] == ["warned"]

    twin = LiveProject(site)
    twin.call("PUT", "/connections/shop", postgres.document | {"same_in_development": True})
    client = {"JOBSITE_URL": site.url, "JOBSITE_TOKEN": site.token}
    site.command("export", live.name, "--to", tmp_path, env=client, check=True)
    applied = site.command("apply", tmp_path, "--project", twin.name, env=client)
    assert applied.returncode == 0, applied.stderr
    one, other = (each.call("GET", "/datasets")["items"] for each in (live, twin))
    assert [(each["name"], each["external"], each["checks"]) for each in one] == [
        (each["name"], each["external"], each["checks"]) for each in other
    ]
    assert site.api.delete(f"{live.path}/connections/shop").status_code == 409
    for path in ("jobs/copy", "jobs/merge", "connections/shop", *(f"datasets/{each['name']}" for each in other)):
        twin.call("DELETE", f"/{path}")
    twin.call("DELETE", "")
