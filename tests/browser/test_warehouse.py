"""An ingest, a dbt project from Git and a mart, on a real PostgreSQL."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.job_pages import press
from tests.chromium import log_in
from tests.git_host import git_host
from tests.receivers import WebhookReceiver

pytestmark = [pytest.mark.browser, pytest.mark.in_ci]

PROJECT = {
    "dbt_project.yml": "{name: shop, profile: anything, models: {shop: {+materialized: table}}}",
    "models/schema.yml": """
sources:
  - {name: raw, schema: public, tables: [{name: orders, description: As the tills send them}, {name: shops}]}
models:
  - name: stg_orders
    description: One row for each order that was paid
    columns:
      - {name: id, data_tests: [unique]}
      - {name: amount, data_tests: [not_null]}
  - name: stg_shops
    columns: [{name: name, data_tests: [not_null]}]
""",
    "models/stg_orders.sql": "select id, shop, price * quantity as amount from {{ source('raw', 'orders') }}",
    "models/stg_shops.sql": "select id, name from {{ source('raw', 'shops') }}",
    "models/named.sql": "{{ config(materialized='ephemeral') }} select o.amount, s.name from {{ ref('stg_orders') }} o "
    "join {{ ref('stg_shops') }} s on s.id = o.shop",
    "models/revenue.sql": "select name, sum(amount)::bigint as total from {{ ref('named') }} group by 1",
    "models/best.sql": "select * from {{ ref('revenue') }} order by total desc limit 1",
    "models/shop_count.sql": "select count(*) as n from {{ ref('stg_shops') }}",
}
OF_ORDERS = {"unique_stg_orders_id", "not_null_stg_orders_amount"}
ORDERS = "id,shop,price,quantity\n1,1,5,2\n2,2,7,1\n"


def copying(source_type, reading, sink_type, writing):
    source = {"name": "in", "type": source_type, "config": reading}
    return {
        "type": "spark",
        "stages": [source, {"name": "out", "type": sink_type, "inputs": ["in"], "config": writing}],
    }


@pytest.mark.timeout(600)
def test_one_build_makes_it_all_in_order_and_a_broken_test_stops_the_mart(page, site, live, postgres, tmp_path):
    def upload(name, text):
        site.api.put(f"{live.path}/files/{name}.csv", content=text.encode()).raise_for_status()

    def build(target, path=None):
        started = (
            site.api.post(path)
            if path
            else site.api.post(f"{live.path}/builds", json={"build": {"type": "full", "targets": [target]}})
        )
        address = f"/builds/{started.raise_for_status().json()['id']}"
        ended = site.wait_for(lambda: (now := site.api.get(address).json())["finished_at"] and now)
        return ended, {step["job"]: step for step in ended["steps"]}

    def ran(step):
        return {
            line["name"]
            for line in live.get(step["run_id"])["attempts"][-1]["report"]["dbt"]
            if "is_earlier" not in line
        }

    with git_host(tmp_path / "served") as host, WebhookReceiver() as receiver:
        repository = host.repository("shop.git")
        repository.commit(PROJECT)
        live.alert_to(receiver)
        live.call("PUT", "/connections/dw", postgres.document)
        for name, text in {"orders": ORDERS, "shops": "id,name\n1,North\n2,South\n"}.items():
            upload(name, text)
            table = {"connection": "dw", "table": name, "mode": "overwrite"}
            live.save(f"load-{name}", **copying("read_file", {"path": f"{name}.csv"}, "write_postgresql", table))
        live.save(
            "dbt", type="script", git={"url": f"{host.url}/shop.git"}, dbt={"connection": "dw", "schema": "analytics"}
        )
        survey = site.wait_for_run(live.runs("dbt")[0]["id"], 400)
        assert survey["status"] == "succeeded", live.log(survey["id"])
        live.save(
            "mart",
            **copying(
                "read_postgresql", {"connection": "dw", "table": "analytics.best"}, "write_dataset", {"dataset": "mart"}
            ),
        )

        graph = live.call("GET", "/lineage")
        names = {node["id"]: (node["table"] or node["name"]).removeprefix("analytics.") for node in graph["nodes"]}
        assert {f"{names[source]} {names[target]}" for source, target in graph["edges"]} == {
            *("orders stg_orders", "shops stg_shops", "stg_orders revenue", "stg_shops revenue"),
            *("stg_shops shop_count", "revenue best", "best mart"),
        }
        ended, steps = build("mart")
        assert (ended["status"], list(steps)[2:]) == ("succeeded", ["dbt", "mart"]), ended
        assert live.rows("mart") == [{"name": "North", "total": 10}] and "shop_count" not in ran(steps["dbt"])
        assert site.api.get("/search", params={"q": "order that was paid"}).text.count("stg_orders")

        upload("orders", ORDERS + "2,2,7,9\n")
        ended, steps = build("mart")
        assert [steps[job]["status"] for job in ("dbt", "mart")] == ["failed", "cancelled"]
        alert = site.wait_for(lambda: next((each for each in receiver.accepted if each["job"] == "dbt"), None))
        assert "the test `unique_stg_orders_id` (1 row)" in alert["cause"]
        assert live.rows("mart") == [{"name": "North", "total": 10}]

        log_in(page, site.url, "admin", site.admin_password)
        page.goto(f"{site.url}/runs/{steps['dbt']['run_id']}")
        expect(page.locator("#run-dbt tbody tr").first).to_contain_text(re.compile("unique_stg_orders_id.*Fail"))
        expect(page.locator("#run-artifacts")).to_contain_text("run_results.json")
        table = f"{site.url}{live.path}/datasets/dw__analytics__stg_orders"
        page.goto(table)
        expect(page.locator("#table-rows tbody tr")).to_have_count(3)
        page.get_by_role("link", name="1 failing check").click()
        expect(page.locator(".check-sample")).to_contain_text("n_records")
        page.goto(f"{table}/schema")
        page.get_by_role("link", name="amount").click()
        expect(page.locator("#made-from code")).to_have_text(["price", "quantity"])
        expect(page.locator("#used-by code")).to_have_text(["total"])
        page.goto(f"{site.url}{live.path}/lineage")
        expect(page.locator("[data-node]")).to_have_count(10)
        expect(page.locator('[data-node="dw__analytics__stg_orders"]')).to_contain_text("Failing checks")
        page.goto(f"{site.url}{live.path}/jobs/dbt")
        press(page, "Save")
        expect(page.locator("#toasts")).to_contain_text("Nothing has changed")

        retried = site.api.post(f"/runs/{steps['dbt']['run_id']}/retry").raise_for_status().json()
        assert site.wait_for_run(retried["id"], 120)["status"] == "failed"
        assert ran({"run_id": retried["id"]}) == {"stg_orders", "revenue", "best", *OF_ORDERS}

        mended = (
            PROJECT["models/stg_orders.sql"].replace("select", "select distinct on (id)") + " order by id, amount desc"
        )
        repository.commit({"models/stg_orders.sql": mended})
        ended, steps = build("mart", f"/builds/{ended['id']}/retry")
        assert ran(steps["dbt"]) == {"stg_orders", "revenue", "best", *OF_ORDERS}
        assert live.rows("mart") == [{"name": "South", "total": 63}]
        assert live.call("GET", "/overview")["failing_checks"]["count"] == 0

        ended, steps = build("dw__analytics__shop_count")
        assert (list(steps), ran(steps["dbt"])) == (
            ["load-shops", "dbt"],
            {"stg_shops", "not_null_stg_shops_name", "shop_count"},
        )


def test_the_forms_save_a_table_checks_and_a_merge(page, site, live, postgres):
    live.call("PUT", "/connections/dw", postgres.document)
    live.save("load", "pass", outputs=["orders"])
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}{live.path}/datasets")
    press(page, "Add outside table")
    page.get_by_label("Connection").select_option("dw")
    page.get_by_label("Table", exact=True).fill("raw.events")
    press(page.locator("#dialog"), "Add")
    expect(page.locator("#table-rows")).to_contain_text("has no table raw.events")

    page.goto(f"{site.url}{live.path}/datasets/orders/checks")
    page.get_by_role("link", name="Edit checks").click()
    page.wait_for_load_state()
    for kind, value in {"Unique": None, "Accepted values": "paid, open"}.items():
        press(page, "Add check")
        row = page.locator(".check-row").last
        row.get_by_label("Kind of check").select_option(label=kind)
        row.get_by_label("Columns").fill("state")
        if value:
            row.locator("textarea").fill(value)
    press(page, "Save")
    expect(page.locator("#checks")).to_contain_text("Not checked yet")
    assert live.call("GET", "/datasets/orders")["checks"] == [
        {"name": "state unique", "unique": ["state"], "severity": "fail"},
        {
            "name": "state accepted values",
            "accepted_values": {"column": "state", "values": ["paid", "open"]},
            "severity": "fail",
        },
    ]

    page.goto(f"{site.url}{live.path}/jobs/load")
    page.get_by_label("Write mode").select_option(label="Merge, with history")
    page.get_by_label("Key columns").fill("shop, id")
    press(page, "Save")
    expect(page.locator("#toasts")).to_contain_text("Saved version 2")
    [output] = live.call("GET", "/jobs/load")["outputs"]
    assert (output["mode"], output["keys"], output["history"]) == ("merge", ["shop", "id"], True)
