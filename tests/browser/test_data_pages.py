import pytest
from playwright.sync_api import expect

from tests.chromium import log_in

pytestmark = pytest.mark.browser
DROP = """zone => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(["a,b"], "q#1?.csv"));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_file_is_dropped_and_a_dataset_described(site, live, page):
    live.call("PUT", "/datasets/orders", {})
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}{live.path}/files")
    page.locator("#uploads").evaluate(DROP)
    expect(page.get_by_role("link", name="q#1?.csv")).to_be_visible()
    assert site.api.get(f"{live.path}/files/q%231%3F.csv").text == "a,b"

    page.goto(f"{site.url}{live.path}/datasets/orders")
    page.locator(".dropdown:has(button:text('Edit description')) > button").click()
    page.get_by_text("Edit description").click()
    page.get_by_label("Description").fill("What was sold")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("What was sold")).to_be_visible()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert live.call("GET", "/datasets/orders")["description"] == "What was sold"
