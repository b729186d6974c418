"""The tutorial, step by step, with the code and the result that its page gives."""

import re
import textwrap
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.job_pages import activate, create_job, press, save
from tests.browser.pipeline_editor import Editor
from tests.chromium import go_to, log_in, type_code

pytestmark = pytest.mark.browser

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()


def open_job(page, name):
    go_to(page, "Jobs")
    page.get_by_role("link", name=name, exact=True).click()
    return Editor(page)


def test_the_tutorial_does_what_it_says(page, start_site, tmp_path):
    site = start_site(demo=True)
    site.wait_for(lambda: "The demo project is ready." in site.output)
    log_in(page, site.url, "admin", site.admin_password)

    page.locator("#main").get_by_role("link", name="Flight Alerts").first.click()
    go_to(page, "Files")
    page.get_by_role("link", name="raw").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="flights.csv").first.click()
    download.value.save_as(tmp_path / "flights.csv")
    page.get_by_role("link", name="Jobsite", exact=True).click()
    page.locator("#main").get_by_role("link", name="New project").click()
    page.get_by_label("Project name").fill("Tutorial")
    press(page, "Create project")
    page.wait_for_url("**/projects/tutorial")
    go_to(page, "Files")
    page.get_by_label("Upload files").set_input_files(tmp_path / "flights.csv")
    expect(page.get_by_role("row", name="flights.csv")).to_be_visible()

    go_to(page, "Jobs")
    page.locator("#main").get_by_role("link", name="Create").first.click()
    page.get_by_label("Job Name").fill("Count late")
    press(page, "Save")
    editor = Editor(page)
    editor.add("Read file")
    editor.pick("path", "flights.csv")
    editor.add("Filter")
    editor.enter("condition", "arr_dealy > 15")
    expect(editor.form).to_contain_text("Did you mean arr_delay?")
    editor.enter("condition", "arr_delay > 15")
    editor.add("Aggregate")
    editor.pick("group_by", "origin")
    editor.enter("measures.0.name", "flights")
    editor.add("Write dataset")
    editor.enter("dataset", "late-by-airport")
    editor.expect_verdict("No problems")
    editor.press("Preview")
    expect(editor.stage("aggregate_1")).to_contain_text("3 rows")
    editor.press("Save and run")
    expect(page.locator("#run-status")).to_contain_text("Succeeded")
    go_to(page, "Datasets")
    page.get_by_role("link", name="late-by-airport", exact=True).click()
    expect(page.locator(".data-grid tbody tr")).to_have_count(3)

    create_job(page, "Report", "Python Job", after="count-late")
    press(page, "Add input")
    page.get_by_label("Input dataset").fill("late-by-airport")
    type_code(page, "code", textwrap.dedent(re.search(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)[1]))
    save(page)
    activate(page)
    open_job(page, "Count late").press("Run now")
    [followed] = site.wait_for(lambda: site.api.get("/projects/tutorial/jobs/report/runs").json()["items"])
    page.goto(f"{site.url}/runs/{followed['id']}")
    expect(page.get_by_role("region", name="Log")).to_contain_text(re.search(r"Its log says `(.+?)`", TUTORIAL)[1])

    open_job(page, "Count late")
    page.get_by_role("navigation", name="Tabs").get_by_role("link", name="Settings").click()
    page.get_by_label("Is Scheduled?").check()
    page.get_by_label("At", exact=True).fill("07:00")
    with page.expect_navigation():
        press(page, "Save")
    activate(page)
    assert site.api.get("/projects/tutorial/overview").json()["upcoming"][0]["name"] == "count-late"

    go_to(page, "Jobs")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Help").click()
    expect(opened.value.get_by_role("heading", level=1)).to_have_text("Create and edit jobs")
