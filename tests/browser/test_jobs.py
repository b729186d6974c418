import re

import pytest
from playwright.sync_api import expect

from tests.chromium import log_in, type_code

pytestmark = pytest.mark.browser


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_python_job_is_created_written_tried_and_run(page, site):
    site.api.put("/projects/first-job", json={}).raise_for_status()
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}/projects/first-job/jobs")
    page.get_by_role("link", name="Create", exact=True).click()
    page.get_by_label("Job Name").fill("Say Hello")
    page.get_by_label("Job Type").select_option(label="Python Job")
    button(page, "Save").click()
    expect(page.locator("#toasts")).to_contain_text("has been created")
    expect(page.locator(".page-head")).to_contain_text("Draft")

    button(page, "Development run").click()
    expect(page.locator("#job-trial")).to_contain_text("Running for")

    button(page, "Add parameter").click()
    page.get_by_label("Parameter name").fill("times")
    page.get_by_label("Parameter type").select_option("number")
    page.get_by_label("Default value").fill("2")
    type_code(page, "code", "def main(ctx:\n")
    button(page, "Save").click()
    expect(page.locator(".field-errors")).to_contain_text("Line 1")

    warnings = []
    page.once("dialog", lambda dialog: (warnings.append(dialog.type), dialog.dismiss()))
    page.get_by_role("link", name="History").click(no_wait_after=True)
    site.wait_for(lambda: page.wait_for_timeout(10) or warnings)
    assert warnings == ["beforeunload"]

    type_code(page, "code", "def main(ctx):\n    print('hello ' * ctx.params['times'] + 'world')\n")
    page.keyboard.press("Control+s")
    expect(page.locator("#toasts")).to_contain_text("Saved version 2")
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    button(page, "Run now").click()
    page.get_by_label("times", exact=True).fill("3")
    button(page, "Run").click()
    page.wait_for_url(re.compile(r"/runs/\d+$"))
    expect(page.locator("#main")).to_contain_text("hello hello hello world")
    assert warnings == ["beforeunload"]

    page.goto(f"{site.url}/projects/first-job/jobs")
    expect(page.get_by_role("row", name="Say Hello")).to_contain_text("Succeeded")
