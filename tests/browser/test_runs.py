import re

import pytest
from playwright.sync_api import expect

from tests.chromium import log_in

pytestmark = pytest.mark.browser

# It prints a line every tenth of a second, after more than the page holds, until it is cancelled.
CHATTY = """
    import itertools, time
    print("the <b>first</b> line")
    print("filler\\n" * 200_000, end="")
    print("\\x1b[31mred\\x1b[0m\\n10%\\r100%")
    for number in itertools.count():
        print(f"tick {number} €", flush=True)
        time.sleep(0.1)
"""


@pytest.fixture
def admin_page(page, site):
    log_in(page, site.url, "admin", site.admin_password)
    return page


@pytest.fixture
def chatty_run(live):
    live.save("chatty", CHATTY)
    run_id = live.start("chatty")
    yield run_id
    live.cancel(run_id)


def ticks_in(log):
    return [int(number) for number in re.findall(r"tick (\d+) €", log.inner_text())]


def test_a_log_is_followed_searched_and_its_run_cancelled(admin_page, site, chatty_run):
    page, log = admin_page, admin_page.get_by_role("region", name="Log")
    page.goto(f"{site.url}/runs/{chatty_run}")
    expect(log).to_contain_text("tick 0 €")
    later = f"tick {ticks_in(log)[-1] + 8} €"
    expect(log).to_contain_text(later)
    assert ticks_in(log) == list(range(len(ticks_in(log))))
    assert "red\n100%\n" in log.inner_text()
    expect(log.locator(".red")).to_have_text("red")
    assert log.evaluate("view => view.scrollHeight - view.scrollTop - view.clientHeight") < 2

    log.evaluate("view => view.scrollTop = 0")
    expect(log).to_contain_text(f"tick {ticks_in(log)[-1] + 8} €")
    assert log.evaluate("view => view.scrollTop") == 0
    shown = len(log.inner_text())
    page.get_by_role("button", name="Load earlier").click()
    site.wait_for(lambda: len(log.inner_text()) > shown + 60_000)

    page.get_by_label("Search the whole log").fill("<B>first")
    page.keyboard.press("Enter")
    expect(log.locator("mark")).to_be_in_viewport()
    expect(log).to_contain_text("the <b>first</b> line")
    page.get_by_role("button", name="Go to the end").click()
    expect(log).to_contain_text(later)

    page.get_by_role("button", name="Cancel run").click()
    page.locator("#confirm").get_by_role("button", name="Cancel run").click()
    expect(page.locator("#run-status")).to_have_text("Cancelled")
    expect(page.get_by_role("button", name="Run again")).to_be_visible()
    expect(page.locator("[hx-trigger*=every]")).to_have_count(0)


def test_an_open_run_page_goes_blank_when_access_is_removed(page, site, live, chatty_run):
    username, password = f"viewer-of-{live.name}", "a viewer's own"
    site.api.put(f"/users/{username}", json={"password": password}).raise_for_status()
    live.call("PUT", f"/members/{username}", {"role": "viewer"})
    page.expected_errors.append("404")
    log_in(page, site.url, username, password)
    page.goto(f"{site.url}/runs/{chatty_run}")
    expect(page.get_by_role("region", name="Log")).to_contain_text("tick 0")
    live.call("DELETE", f"/members/{username}")
    expect(page.get_by_text("This log is no longer available to you.")).to_be_visible()
    expect(page.get_by_text(f"There is no run {chatty_run}.")).to_be_visible()


@pytest.mark.essential
def test_a_backfill_is_counted_started_and_charted(admin_page, site, live):
    page = admin_page
    live.save("load", "true", type="script")
    page.goto(f"{site.url}{live.path}/jobs/load/runs")
    page.locator(".page-head-actions [data-bs-toggle=dropdown]").last.click()
    page.get_by_role("button", name="Backfill").click()
    page.get_by_label("First day").fill("2024-03-01")
    page.get_by_label("Last day").fill("2024-03-03")
    expect(page.locator("#backfill-plan")).to_contain_text("3 runs, from 2024-03-01")
    page.get_by_role("button", name="Start backfill").click()
    expect(page.locator("#backfill-status")).to_have_text("Succeeded")

    page.goto(f"{site.url}{live.path}/jobs/load/runs")
    expect(page.get_by_text("3 of 3 ended")).to_be_visible()
    page.locator("#durations .u-over").click(position={"x": 5, "y": 50})
    expect(page).to_have_url(f"{site.url}/runs/{live.runs('load')[0]['id']}")

    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{site.url}{live.path}")
    expect(page.locator("#timeline .run-mark").first).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_filtered_list_is_cancelled_and_run_again(admin_page, site, live):
    for name, count in {"held": 3, "other": 1}.items():
        live.save(name, "pass", wait_for={"approval": "owner"})
        for _ in range(count):
            live.start(name)
    admin_page.goto(f"{site.url}{live.path}/runs?job=held")
    dialog = admin_page.get_by_role("dialog")
    admin_page.get_by_role("button", name="Cancel these runs").click()
    dialog.get_by_role("button", name="Cancel 3 runs").click()
    expect(dialog).to_contain_text("Cancelled 3 runs.")
    live.start("held")
    admin_page.goto(f"{site.url}{live.path}/jobs/held/runs")
    admin_page.get_by_label("Status").select_option("cancelled")
    admin_page.get_by_role("button", name="Run these again").click()
    expect(dialog).not_to_contain_text("Left out")
    dialog.get_by_role("button", name="Run 3 again").click()
    expect(dialog).to_contain_text("Started 3 runs.")
    assert len(live.call("POST", "/runs/cancel", {"runs": live.call("GET", "/runs/cancel")["runs"]})["runs"]) == 5
