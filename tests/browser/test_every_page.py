"""Every page and dialog that has a route, in both themes: axe-core finds nothing serious, and the console is clean."""

import time
from pathlib import Path

import pytest
from django_htmx.http import HTMX_STOP_POLLING
from playwright.sync_api import expect

from tests.browser.planted import planted_project
from tests.chromium import log_in
from tests.site.furnished import NAMES, Furnished
from tests.site.routes import PASSWORD
from tests.site.walking import pages

pytestmark = pytest.mark.browser

AXE = Path(__file__).parents[1] / "vendor/axe-core-4.14.1/axe.min.js"
PROJECT = "/projects/walked"
LOADING = "#waiting:not([hidden]), .htmx-request, [aria-busy=true], textarea[data-code]:not([hidden])"
SETTLING_SECONDS = 30
ANSWERED = (200, HTMX_STOP_POLLING, 302, 405)
# Routes that need an object which this site does not have. All but the first only take a POST.
UNREACHED = {"channel-delivery", "file-delete", "job-promote", "job-branch-delete", "token-revoke", "user-token-revoke"}
# Its address comes from the command line alone.
UNREACHED.add("login-link")

# The sidebar is the same everywhere, and only colours differ in the second theme.
FINDINGS = """async ([withSidebar, onlyColours]) => {
  // Reading the animations starts those of a change of theme, whose colours are halfway until they end.
  document.getAnimations().forEach((animation) => animation.cancel());
  const options = { resultTypes: ["violations"], preload: false };
  if (onlyColours) options.runOnly = ["color-contrast", "link-in-text-block"];
  const { violations } = await axe.run({ exclude: withSidebar ? [] : ["#sidebar"] }, options);
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html}\\n${failureSummary}`));
}"""
SWITCH_THEME = """() => {
  const root = document.documentElement;
  root.dataset.bsTheme = root.dataset.bsTheme === "dark" ? "light" : "dark";
  document.dispatchEvent(new Event("themechange"));
}"""


@pytest.fixture
def addresses(site):
    """One for each route."""

    def call(method, path, **body):
        return site.api.request(method, path, json=body).raise_for_status().json()

    with planted_project(site, "walked") as (run, build):
        job = f"{PROJECT}/jobs/make-orders"
        rid = call("GET", job)["rid"]
        call("PUT", "/users/walker", service=True)
        call("PUT", "/users/forgetful", password=PASSWORD)
        call("PUT", "/groups/walkers", members=["walker"])
        *_, user_id, reset = call("POST", "/users/forgetful/reset-link")["link"].split("/")
        values = NAMES | {"projects": "walked", "rid": rid, "runs": run, "builds": build, "number": 1, "position": 1}
        values |= {"username": "walker", "groups": "walkers", "secrets": "API_KEY", "reset": user_id, user_id: reset}
        values |= {
            "node-pools": "default",
            "in-pool": "default",
            "manual": "how-to/jobs.md",
            "backfills": call("POST", f"{job}/backfills", start="2020-01-01T00:00Z", end="2020-06-01T00:00Z")["id"],
            "invitation": call("POST", "/invitations", email="walker@example.com")["link"].rpartition("/")[2],
            "audit": call("GET", f"/resources/{rid}/audit")["items"][-1]["id"],
        }
        fill = Furnished({}, values, {}).fill
        yield [fill(route.path) for route in pages() if route.method == "GET" and route.key not in UNREACHED]


def check(page, what, with_sidebar=False):
    expect(page.locator(LOADING)).to_have_count(0)
    for only_colours in (False, True):
        # What is still being drawn, such as an editor that loads its theme, is looked at again.
        deadline = time.monotonic() + SETTLING_SECONDS
        while findings := page.evaluate(FINDINGS, [with_sidebar, only_colours]):
            assert time.monotonic() < deadline, "\n\n".join([what, *findings])
        page.evaluate(SWITCH_THEME)


def test_no_page_or_dialog_has_a_serious_fault_of_accessibility_or_an_error_in_the_console(page, site, addresses):
    page.add_init_script(path=AXE)
    page.goto(f"{site.url}/login")
    check(page, "/login")
    log_in(page, site.url, "admin", site.admin_password)
    replies = {address: page.request.get(site.url + address, max_redirects=0) for address in addresses}
    assert [address for address, reply in replies.items() if reply.status not in ANSWERED] == []
    # The other replies are panels, which their pages load.
    texts = {address: reply.text() for address, reply in replies.items() if reply.status == 200}
    whole = [address for address, text in texts.items() if "<!doctype html>" in text]
    dialogs = [address for address, text in texts.items() if 'id="dialog-title"' in text]
    assert PROJECT in whole
    assert f"{PROJECT}/secrets/_new" in dialogs

    for address in whole:
        page.goto(site.url + address)
        check(page, address, with_sidebar=address == PROJECT)
    for address, node in [("jobs/drawn", "[data-stage=pick]"), ("lineage", "[data-node=orders]")]:
        page.goto(f"{site.url}{PROJECT}/{address}")
        page.locator(node).click()
        check(page, f"{address} with a selection")
    page.expected_errors.append("/nowhere")
    page.goto(f"{site.url}/nowhere")
    check(page, "/nowhere")
    for address in dialogs:
        page.evaluate("address => htmx.ajax('GET', address, '#dialog')", address)
        check(page, address)
