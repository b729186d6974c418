"""What users write stays text where scripts draw it, and every kind of page works under the security policy.

tests/site/test_every_route.py looks for the same markup in all that the server renders.
"""

import pytest
from playwright.sync_api import expect

from tests.browser.planted import planted_project
from tests.chromium import log_in
from tests.site.furnished import MARKUP

pytestmark = pytest.mark.browser

PROJECT = "/projects/planted"


@pytest.fixture
def planted(site):
    with planted_project(site, "planted") as ids:
        yield ids


def test_markup_in_names_logs_cells_and_events_stays_text(page, site, planted):
    run, build = planted

    def shows_as_text(selector="body"):
        expect(page.locator(selector).filter(has_text="<img data-planted").first).to_be_attached()
        assert page.locator("[data-planted]").count() == 0, page.url

    log_in(page, site.url, "admin", site.admin_password)
    for path, selector in [
        (f"{PROJECT}/files", "tbody"),
        (f"{PROJECT}/datasets/orders", "td"),
        (f"{PROJECT}/logstores/raw-events", ".log-line"),
        (f"{PROJECT}/transformations/tidy-events/edit", ".ace_content"),
        (f"{PROJECT}/jobs/make-orders", ".ace_content"),
        (f"/runs/{run}", "[data-log]"),
        (f"/builds/{build}", "body"),
    ]:
        page.goto(site.url + path)
        shows_as_text(selector)
    for path, node in [("jobs/drawn", "[data-stage=pick]"), ("lineage?dataset=orders", "[data-node=orders]")]:
        page.goto(f"{site.url}{PROJECT}/{path}")
        page.locator(node).click()
        shows_as_text()

    page.goto(f"{site.url}{PROJECT}/jobs/make-orders/settings")
    page.locator("select.tomselected").evaluate_all("all => all.forEach(one => one.tomselect.refreshOptions(false))")
    shows_as_text(".ts-dropdown")

    page.goto(f"{site.url}{PROJECT}/files")
    page.locator("tbody [data-delete-file]").dispatch_event("click")
    shows_as_text("#confirm")
    page.locator("#confirm [value=yes]").click()
    shows_as_text("#toasts")
    page.evaluate("async text => (await import('/static/js/lib/notices.js')).toast(`Again ${text}`)", MARKUP)
    shows_as_text("#toasts .notice:has-text('Again')")


def test_the_admin_and_the_api_reference_work_under_a_policy_that_stops_inline_script(page, site):
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}/admin/access/user/")
    page.locator("#action-toggle").check()
    expect(page.locator(".action-select").first).to_be_checked()
    page.goto(f"{site.url}/api/v1/docs")
    page.locator(".opblock-get [data-path='/api/v1/me']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"admin"')

    page.expected_errors.append("Executing inline script violates")
    with page.expect_console_message(lambda line: "Content Security Policy" in line.text):
        page.evaluate("document.head.append(Object.assign(document.createElement('script'), {text: 'ran = true'}))")
    assert page.evaluate("window.ran") is None
