"""Someone sees that days are lacking, repairs them from the calendar, and is asked before a day is doubled."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.test_every_page import AXE, check
from tests.chromium import log_in, type_code

pytestmark = pytest.mark.browser

CODE = """
import pyarrow as pa, pyarrow.parquet as pq
def main(ctx):
    [folder] = ctx.outputs.values()
    pq.write_table(pa.table({"n": [1]}), folder / "rows.parquet")
"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_lacking_days_are_repaired_from_the_calendar_and_a_day_is_doubled_only_when_confirmed(page, site, live):
    daily = {"pure": True, "schedule": {"cron": "0 0 * * *"}}
    live.save("load", CODE, outputs=[{"dataset": "orders", "mode": "partition"}], **daily)
    reads = [{"dataset": "orders", "partition": "${logical_date}"}]
    live.save("log", CODE, inputs=reads, outputs=[{"dataset": "ledger", "mode": "append"}], **daily)
    for day in (1, 4):
        live.succeed("load", logical_time=f"2026-03-0{day}T00:00Z")
    live.save("sum", CODE, inputs=["orders"], outputs=["total"], pure=True)
    live.succeed("sum", logical_time="2026-03-01T00:00Z")
    page.add_init_script(path=AXE)
    log_in(page, site.url, "admin", site.admin_password)
    dialog = page.locator("#dialog")

    page.goto(f"{site.url}{live.path}/lineage")
    expect(page.locator("[data-node=orders]")).to_contain_text("2 days missing")
    expect(page.get_by_role("list", name="Legend")).to_contain_text(re.compile(r"Out of date\s*3"))
    page.locator("[data-node=total]").click()
    page.get_by_role("toolbar", name="Selection").get_by_role("button", name="Build").click()
    button(page, "Use a full build").click()
    expect(page.get_by_label("Build type")).to_have_value("full")
    page.goto(f"{site.url}{live.path}/lineage")
    page.locator("[data-node=orders]").click()
    page.get_by_role("link", name="Open the calendar").click()

    page.locator("[data-day][tabindex='0']").wait_for()
    button(page, "1 March 2026: fresh").click()
    for key in ("ArrowRight", "Enter", "Shift+ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("[data-day][aria-pressed=true]")).to_contain_text(["2 March", "3 March"])
    expect(page.locator("#period-rows .row-name")).to_have_text(["2026-03-03", "2026-03-02"])
    check(page, "the calendar")
    button(page, "Repair").click()
    expect(dialog).to_contain_text("5 runs")
    check(page, "the Repair dialog")
    button(page, "Start repair").click()
    expect(page.locator("#build-status")).to_have_text("Succeeded")
    expect(page.get_by_text("2 succeeded", exact=True)).to_have_count(2)

    page.get_by_role("row", name="ledger").last.get_by_role("link").click()
    button(page, "Run again").click()
    expect(dialog.get_by_role("alert")).to_contain_text("2026-03-03 has already been written")
    check(page, "the question")
    button(page, "Run anyway").click()
    expect(page.locator("#run")).to_contain_text("Confirmed")
    expect(page.locator("#run-status")).to_have_text("Succeeded")
    assert len(live.rows("ledger")) == 3

    live.succeed("load")
    live.succeed("log")
    page.goto(f"{site.url}{live.path}/jobs/log")
    type_code(page, "code", f"{CODE}# changed")
    button(page, "Save and run").click()
    expect(dialog).to_contain_text("Its rows would be there twice.")
    button(page, "Cancel").click()
    expect(page.locator("[data-saved-state]")).to_have_text("Version 2")


def test_save_and_run_of_a_pipeline_asks_first(page, site, live):
    site.api.put(f"{live.path}/files/rows.csv", content="n\n1\n").raise_for_status()
    sink = {"dataset": "ledger", "mode": "append"}
    stages = [
        {"name": "source", "type": "read_file", "config": {"path": "rows.csv"}},
        {"name": "sink", "type": "write_dataset", "inputs": ["source"], "config": sink},
    ]
    live.save("log", type="spark", stages=stages, schedule={"cron": "0 0 * * *"})
    live.succeed("log")
    log_in(page, site.url, "admin", site.admin_password)
    page.expected_errors.append("409")
    page.goto(f"{site.url}{live.path}/jobs/log")
    page.locator("#pipeline[data-ready]").wait_for()
    button(page, "Save and run").click()
    expect(page.locator("#confirm")).to_contain_text("Its rows would be there twice.")
    button(page, "Run anyway").click()
    expect(page.locator("#run")).to_contain_text("Confirmed")


def test_the_scheduler_keeps_how_many_periods_are_kept_current(page, site, live):
    live.save("load", "pass", outputs=[{"dataset": "orders", "mode": "partition"}])
    live.call("PUT", "/schedules/nightly", {"build": {"targets": ["orders"], "parallel": 2}})
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}{live.path}/lineage?schedule=nightly")
    page.get_by_label("Keep the last N periods current").fill("7")
    with page.expect_response("**/schedules/nightly"):
        button(page, "Save").click()
    build = live.call("GET", "/schedules/nightly")["build"]
    assert (build["recent"], build["parallel"]) == (7, 2)
