"""Playwright on the machine's Chromium."""

import shutil

import pytest
from django.db import connections

PATIENCE_MS = 60_000


def find_chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@pytest.fixture(scope="module")
def chromium():
    """Playwright marks its event loop as running in this thread until it stops, so it stops with each test file."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Django takes the loop for a sign of asynchronous code, and would refuse every query.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        browser = playwright.chromium.launch(executable_path=find_chromium())
        yield browser
        browser.close()
        # While a loop runs, Django keeps connections of its own for it.
        connections.close_all()


@pytest.fixture
def new_page(chromium):
    """Opens a page with its own cookies. A console error fails the test, unless it is in `page.expected_errors`."""
    opened = []

    def open_page(**options):
        context = chromium.new_context(**{"viewport": {"width": 1440, "height": 900}, **options})
        context.set_default_timeout(PATIENCE_MS)
        page, errors = context.new_page(), []
        page.expected_errors = []
        page.on("console", lambda line: line.type == "error" and errors.append(f"{line.text} {line.location['url']}"))
        page.on("pageerror", lambda error: errors.append(str(error)))
        opened.append((page, errors))
        return page

    yield open_page
    unexpected = [
        error for page, errors in opened for error in errors if not any(text in error for text in page.expected_errors)
    ]
    for page, _ in opened:
        page.context.close()
    assert not unexpected


@pytest.fixture
def page(new_page):
    return new_page()


def log_in(page, base_url, username, password):
    page.goto(f"{base_url}/login")
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("button", name="Account").wait_for(state="attached")


def go_to(page, section):
    """Follow that link of the sidebar."""
    link = page.locator("#sidebar").get_by_role("link", name=section, exact=True, include_hidden=True).first
    link.wait_for(state="attached")
    if link.is_hidden():
        link.locator("xpath=../summary").click()
    with page.expect_navigation():
        link.click()


def type_code(page, field, text):
    """Replace what the code editor of that form field holds."""
    page.locator(f"textarea[name='{field}']").evaluate(
        """async (textarea, text) => {
            const { codeEditor } = await import("/static/js/lib/code-editor.js");
            (await codeEditor(textarea)).setValue(text, 1);
        }""",
        text,
    )


def choose(page, field, label):
    """Pick an option of that form field's search select."""
    select = page.locator(f"select[name='{field}'] + .ts-wrapper")
    select.locator(".ts-control").click()
    # It opens a moment after the click, and ignores keys until then.
    select.and_(page.locator(".input-active:not(.input-hidden)")).wait_for()
    page.keyboard.type(label)
    select.get_by_role("option", name=label).first.click()
    page.evaluate("document.activeElement.blur()")
