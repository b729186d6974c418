"""An operator ships an access log in, splits it, changes the rule while lines arrive, and reports on each day."""

import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.browser.job_pages import activate, backfill, create_job, press, save
from tests.chromium import choose, go_to, log_in, type_code
from tests.jobs_on_site import LiveProject
from tests.shippers import needs_syslog_ng, syslog_ng

pytestmark = [pytest.mark.browser, needs_syslog_ng, pytest.mark.slowest]

BERLIN = ZoneInfo("Europe/Berlin")
# Clocks change in the second of these days, which has 23 hours.
FIRST_DAY, HOURS = datetime(2026, 3, 28, tzinfo=BERLIN).astimezone(UTC), 24 + 23 + 24
REPORT = """\
import duckdb

def main(ctx):
    events = duckdb.read_parquet(f"{ctx.logstores['errors']}/*.parquet")
    report = duckdb.sql(f"select date '{ctx.logical_date}' - 1 as day, count(*) as errors from events")
    report.write_parquet(f"{ctx.outputs['daily-errors']}/report.parquet")
"""


def line(path, status, at):
    return (
        f'10.0.0.1 - - [{at.astimezone(BERLIN):%d/%b/%Y:%H:%M:%S %z}] "GET {path} HTTP/1.1" {status} 512 "-" "curl"\n'
    )


@contextmanager
def traffic(log):
    """Gives the list of the paths requested so far. Every second one is not found."""
    paths, stop = [], threading.Event()

    def write():
        with log.open("a", buffering=1) as file:
            while not stop.wait(0.05):
                paths.append(f"/live/{len(paths)}")
                file.write(line(paths[-1], 404 if len(paths) % 2 else 200, datetime.now(UTC)))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield paths
    finally:
        stop.set()
        writer.join()


def test_an_operator_ships_splits_and_reports_on_an_access_log_without_losing_a_line(site, page, open_folder):
    live, dialog, log = LiveProject(site), page.locator("#dialog"), open_folder / "access.log"
    past = [line(f"/past/{hour}", 503, FIRST_DAY + timedelta(hours=hour)) for hour in range(HOURS)]
    log.write_text("".join([*past, "not a request\n"]))

    def events(name):
        return live.call("GET", f"/logstores/{name}/events?limit=10000")["items"]

    log_in(page, site.url, "admin", site.admin_password)
    page.goto(site.url + live.path)

    # Ship the log with the settings that the page gives
    go_to(page, "Logstores")
    press(page, "Create Logstore")
    dialog.get_by_label("Name").fill("nginx")
    press(dialog, "Create")
    page.get_by_role("link", name="How to send events").click()
    shown = page.locator("pre", has_text="destination jobsite").inner_text()
    press(page, "New shipper token")
    dialog.get_by_label("Name").fill(f"web of {live.name}")
    press(dialog, "Create token")
    token = dialog.locator("[data-copy]").get_attribute("data-copy")

    with syslog_ng(shown, token, log):
        with traffic(log) as paths:
            # Split errors from the rest
            page.goto(site.url + live.path)
            go_to(page, "Data Transformation")
            page.get_by_role("link", name="Create the first job").click()
            choose(page, "source", "nginx")
            page.wait_for_load_state()
            press(page, "nginx or Apache access log")
            press(page, "Save as Transformation Job")
            page.get_by_label("Display Name").fill("Split")
            for row, name in enumerate(["errors", "rest"]):
                expect(page.get_by_label("Result Set", exact=True).nth(row)).to_have_value(name)
                page.get_by_label("Target Logstore").nth(row).fill(name)
            press(page, "OK")
            expect(page.get_by_text("Created the Logstore errors.")).to_be_visible()
            site.wait_for(lambda: any(event.get("status") == "404" for event in events("rest")))

            # From now on, what is not found is an error too
            page.get_by_role("link", name="Edit Rule").click()
            type_code(page, "rule", page.locator("textarea[name='rule']").input_value().replace("'500'", "'400'"))
            press(page, "Save and apply")
            site.wait_for(lambda: any(event["status"] == "404" for event in events("errors")))
        site.wait_for(lambda: len(events("errors")) + len(events("rest")) >= len(paths) + HOURS + 1)
    arrived = [event["content"] + "\n" for event in events("errors") + events("rest")]
    assert sorted(arrived) == sorted(log.read_text().splitlines(keepends=True))

    # Report on each day
    create_job(page, "Daily errors", "Python Job", cron="0 6 * * *")
    type_code(page, "code", REPORT)
    press(page, "Add Logstore")
    page.get_by_label("Logstore", exact=True).fill("errors")
    page.get_by_label("Events to read").select_option(label="The day before")
    press(page, "Add output")
    page.get_by_label("Output dataset").fill("daily-errors")
    page.get_by_label("Write mode").select_option(label="Partition")
    save(page)
    expect(page.get_by_label("Events to read")).to_have_value("day")
    activate(page)
    backfill(page, "2026-03-28", "2026-03-31")
    go_to(page, "Datasets")
    page.get_by_role("link", name="daily-errors", exact=True).first.click()
    for day, errors in {"2026-03-27": 0, "2026-03-28": 24, "2026-03-29": 23, "2026-03-30": 24}.items():
        expect(page.get_by_role("row").filter(has_text=day).get_by_role("cell").last).to_have_text(str(errors))
