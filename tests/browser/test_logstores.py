import gzip
import re

import pytest
from playwright.sync_api import expect

from tests.chromium import log_in, type_code

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)> it's"


@pytest.fixture
def admin_page(site, page):
    site.api.put("/projects/log-pages", json={}).raise_for_status()
    log_in(page, site.url, "admin", site.admin_password)
    return page


def test_a_logstore_is_created_filled_from_a_file_and_by_a_shipper_and_deleted(site, admin_page):
    page = admin_page
    page.expected_errors += ["422", "409"]
    page.goto(f"{site.url}/projects/log-pages/logstores")
    page.get_by_role("button", name="Create Logstore").click()
    page.get_by_label("Name", exact=True).fill("Web servers")
    page.get_by_label("Join a stack trace's lines").check()
    page.get_by_label("Alert when silent").fill("15")
    page.get_by_role("button", name="Create", exact=True).click()
    expect(page.get_by_text("Waiting for events")).to_be_visible()

    def upload(name, content):
        page.get_by_label("File", exact=True).set_input_files({"name": name, "mimeType": "", "buffer": content})
        expect(page.get_by_label("Format")).to_have_value("application/x-ndjson" if "json" in name else "text/plain")
        page.get_by_role("button", name="Upload", exact=True).click()

    page.get_by_role("button", name="Upload a file").click()
    upload("bad.jsonl", b"{}\noops")
    expect(page.locator("#dialog").get_by_role("alert")).to_contain_text("Line 2 is not valid JSON")
    upload("access.log.gz", gzip.compress(b"first\nsecond\n"))
    expect(page.locator(".log-line")).to_have_text(["second", "first"])
    page.get_by_role("button", name="Upload a file").click()
    upload("copy.log", b"first\nsecond\n")
    expect(page.locator("#confirm")).to_contain_text("would double its events")
    page.get_by_role("button", name="Upload anyway").click()
    expect(page.locator(".log-line")).to_have_text(["second", "first"] * 2)

    page.get_by_role("link", name="Send events").click()
    page.get_by_role("button", name="New shipper token").click()
    page.get_by_label("Name", exact=True).fill("shipper")
    page.get_by_role("button", name="Create token").click()
    shipper = {"Authorization": f"Bearer {page.locator('#new-token code').inner_text()}"}
    url = "/projects/log-pages/logstores/web-servers"
    assert site.api.post(f"{url}/events", json={}, headers=shipper).status_code == 200
    assert site.api.post(f"{url}/events", json=[{"content": "a"}, {"content": " b"}]).json() == {"accepted": 1}
    assert site.api.get(url).json()["alerts"]["silence_seconds"] == 900
    assert site.api.get(url, headers=shipper).status_code == 403
    page.get_by_role("button", name="Done").click()

    page.locator(".page-head-actions [data-bs-toggle=dropdown]").click()
    page.get_by_role("button", name="Delete").click()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    page.wait_for_url("**/logstores")
    assert site.api.get(url).status_code == 404


@pytest.mark.essential
def test_events_are_paged_searched_zoomed_into_and_tailed(site, admin_page):
    page, url = admin_page, "/projects/log-pages/logstores/shop"
    page.expected_errors.append("422")
    site.api.put(url, json={})
    events = [{"__time__": 1_700_000_000 + n, "id": n, "note": MARKUP if n < 3 else "fine"} for n in range(120)]
    site.api.post(f"{url}/events", json=events).raise_for_status()
    rows, total = page.locator(".log-event"), page.locator("[data-total]")

    page.goto(site.url + url)
    expect(rows).to_have_count(100)
    expect(total).to_have_text("120 events")
    page.get_by_role("button", name="Show older").click()
    expect(rows).to_have_count(120)
    rows.last.locator("summary").click()
    expect(rows.last.get_by_text(MARKUP, exact=True)).to_be_visible()
    page.get_by_role("button", name="Only events with this note").click()
    expect(total).to_have_text("3 matching among 120 events")

    type_code(page, "rule", ".let a = *; $a; * | project id, note")
    page.get_by_role("button", name="Search", exact=True).click()
    expect(rows).to_have_count(6)
    page.get_by_role("button", name="Remove the filter").click()
    expect(page.locator("[data-shown]")).to_have_text("100 results shown")
    type_code(page, "rule", "id >= 100 and not fine or 119")
    page.get_by_role("button", name="Search", exact=True).click()
    expect(total).to_have_text("1 matching among 120 events")
    type_code(page, "rule", "* | where 1 / (cast(id as bigint) % 10) >= 0")
    page.get_by_role("button", name="Search", exact=True).click()
    page.get_by_role("button", name="Show older").click()
    expect(page.locator("[data-row-errors]")).to_contain_text("12 events met a row error. ")

    type_code(page, "rule", "* | project-")
    page.locator(".log-rule .code-editor").click()
    page.keyboard.type("aw")
    expect(page.locator(".ace_autocomplete")).to_contain_text("project-away")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#rule")).to_have_value("* | project-away")
    type_code(page, "rule", "* | wher id")
    page.get_by_role("button", name="Search", exact=True).click()
    expect(page.locator("[data-error]")).to_contain_text("Line 1, column 5")
    expect(page.locator(".code-error")).to_be_attached()

    type_code(page, "rule", "")
    chart = page.locator(".u-over").bounding_box()
    page.mouse.move(chart["x"] + chart["width"] * 30.5 / 120, chart["y"] + 20)
    page.mouse.down()
    page.mouse.move(chart["x"] + chart["width"] * 39.5 / 120, chart["y"] + 20, steps=3)
    page.mouse.up()
    expect(total).to_have_text("10 events")
    page.reload()
    expect(rows.first).to_contain_text("id=39 ")

    page.get_by_role("button", name="Live tail").click()
    expect(page.locator("[data-shown]")).to_have_text(re.compile("live"))
    site.api.post(f"{url}/events", json={"content": "just now"})
    expect(page.locator(".log-line")).to_have_text(["just now"])
