"""What is around every page: the search box, the progress bar and the error pages."""

import pytest
from playwright.sync_api import expect

from tests.chromium import log_in

pytestmark = pytest.mark.browser

PROJECT = "/projects/sought"


@pytest.fixture
def page(page, site):
    for path in ("", "/datasets/quince-jam", "/datasets/quince-paste"):
        site.api.put(PROJECT + path, json={}).raise_for_status()
    log_in(page, site.url, "admin", site.admin_password)
    return page


def test_the_search_box_opens_a_hit_by_keys_or_by_mouse(page, site):
    hits = page.locator("#search-hits a")

    def search(text):
        page.wait_for_load_state()
        page.keyboard.press("Control+k")
        page.keyboard.type(text)

    search("quince p\n")
    page.wait_for_url(f"{site.url}{PROJECT}/datasets/quince-paste")

    search("quince")
    expect(page.locator("[data-query=quince] a")).to_have_count(2)
    page.keyboard.press("Escape")
    expect(hits.first).to_be_hidden()
    page.get_by_label("Find anything").click()
    hits.filter(has_text="quince-jam").click()
    page.wait_for_url(f"{site.url}{PROJECT}/datasets/quince-jam")

    search("quince")
    expect(page.locator("[data-query=quince] a")).to_have_count(2)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url(f"{site.url}{PROJECT}/datasets/quince-paste")


def test_a_bar_shows_until_the_server_has_answered(page):
    held = []
    page.route("**/search?*", lambda route: held.append(route))
    page.get_by_label("Find anything").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    expect(page.get_by_role("progressbar")).to_be_hidden()


def test_a_page_that_is_not_found_offers_the_search_and_the_way_back(page, site):
    page.expected_errors.append("404")
    page.goto(f"{site.url}{PROJECT}/datasets/quince")
    page.get_by_label("Find anything").fill("quince-j")
    expect(page.locator("#search-hits")).to_contain_text("quince-jam")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Go back").click()
    page.wait_for_url(f"{site.url}/")
