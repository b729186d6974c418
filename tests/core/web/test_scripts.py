"""What the shell's scripts do in a browser."""

import pytest
from playwright.sync_api import expect

from tests.chromium import log_in, type_code

pytestmark = pytest.mark.browser


@pytest.fixture
def admin_page(page, site):
    log_in(page, site.url, "admin", site.admin_password)
    return page


def test_searching_and_sorting_keep_the_focus_and_the_address(admin_page, site):
    page = admin_page
    for name in ("needle-a", "needle-b"):
        site.api.put(f"/users/{name}", json={}).raise_for_status()
    page.goto(f"{site.url}/users")
    page.get_by_role("columnheader", name="User").get_by_role("link").click()
    expect(page).to_have_url(f"{site.url}/users?sort=-username")
    page.get_by_label("Search").fill("needle")
    expect(page.locator("tbody .row-name")).to_have_text(["needle-b", "needle-a"])
    expect(page.get_by_label("Search")).to_be_focused()
    page.reload()
    expect(page.locator("tbody .row-name")).to_have_text(["needle-b", "needle-a"])


def test_polling_keeps_the_focus_rests_while_hidden_and_ends_with_its_object(admin_page, site):
    page = admin_page
    page.expected_errors.append("404")
    page.clock.install()
    page.goto(f"{site.url}/node-pools")
    page.get_by_role("link", name="default", exact=True).focus()
    site.api.put("/node-pools/polled", json={}).raise_for_status()
    page.clock.run_for(5000)
    expect(page.get_by_role("link", name="polled")).to_be_visible()
    expect(page.get_by_role("link", name="default", exact=True)).to_be_focused()

    page.goto(f"{site.url}/node-pools/polled")
    page.evaluate("""() => {
        Object.defineProperty(document, "hidden", {value: true, configurable: true});
        window.polls = 0;
        document.getElementById("pool").addEventListener("htmx:beforeSend", () => polls++);
    }""")
    page.clock.run_for(10_000)
    assert page.evaluate("polls") == 0
    site.api.delete("/node-pools/polled").raise_for_status()
    page.evaluate("delete document.hidden")
    page.clock.run_for(3000)
    expect(page.get_by_role("alert").first).to_contain_text("There is no node pool polled")
    expect(page.locator("#pool")).to_have_count(0)


def test_a_poll_pauses_for_as_long_as_the_server_asks(admin_page, site):
    page, polls = admin_page, []

    def ask_for_a_pause(route):
        polls.append(route.request.headers.get("jobsite-poll"))
        reply = route.fetch()
        body = reply.text().replace("<table", f'<table data-reply="{len(polls)}"')
        route.fulfill(response=reply, body=body, headers=reply.headers | {"Jobsite-Pause": "600"})

    page.clock.install()
    page.goto(f"{site.url}/node-pools")
    page.route("**/node-pools", ask_for_a_pause)
    page.clock.run_for(5000)
    expect(page.locator("[data-reply='1']")).to_be_visible()
    page.clock.run_for(60_000)
    page.evaluate("fetch('/healthz')")
    assert polls == ["true"]
    page.clock.run_for(550_000)
    expect(page.locator("[data-reply='1']")).to_have_count(0)


def test_the_code_editor_fills_its_field_and_follows_the_theme(admin_page):
    page = admin_page
    page.evaluate("""async () => {
        const main = document.querySelector("main");
        main.innerHTML = '<textarea name="code" data-code="python"></textarea>';
        (await import("/static/js/lib/dom.js")).enhance(main);
    }""")
    type_code(page, "code", "def main(ctx):\n    pass\n")
    expect(page.locator("[name=code]")).to_have_value("def main(ctx):\n    pass\n")
    expect(page.locator(".ace_keyword").first).to_have_text("def")
    page.get_by_role("button", name="Switch between light and dark").click()
    expect(page.locator(".code-editor.ace_dark")).to_be_visible()
