"""The screens say which engine runs a pipeline, and why."""

import pytest
from playwright.sync_api import expect

from tests.browser.pipeline_editor import Editor
from tests.chromium import log_in

pytestmark = pytest.mark.browser
VALIDATE = "**/pipelines/validate"


@pytest.fixture
def editor(page, site, live):
    site.api.put(f"{live.path}/files/people.csv", content="name\nAnn\nBo\n").raise_for_status()
    stages = [
        {"name": "people", "type": "read_file", "config": {"path": "people.csv"}},
        {"name": "some", "type": "filter", "inputs": ["people"], "config": {"condition": "name = 'Ann'"}},
        {"name": "out", "type": "write_dataset", "inputs": ["some"], "config": {"dataset": "some"}},
    ]
    live.save("load", type="spark", stages=stages)
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}{live.path}/jobs/load")
    editor = Editor(page)
    expect(editor.engine).to_contain_text("Runs on Sail: ")
    return editor


@pytest.mark.spark
def test_the_editor_the_preview_and_the_run_say_why_a_pipeline_needs_spark(editor, page):
    reason, patient = "Apache Spark: soundex, in stage some", {"timeout": 180_000}
    expect(page.get_by_label("Engine", exact=True).locator(":checked")).to_have_text("Automatic")
    editor.stage("some").click()
    editor.enter("condition", "soundex(name) = 'A500'")
    expect(editor.engine).to_have_text(f"Runs on {reason}.", **patient)
    editor.expect_verdict("No problems")

    editor.press("Preview")
    expect(editor.panel).to_contain_text(f"Ran on {reason}.", **patient)
    expect(editor.panel.get_by_role("cell", name="Ann")).to_be_visible()
    page.goto(editor.panel.get_by_role("link", name="Log").evaluate("link => link.href"))
    expect(page.locator(".run-engine dd")).to_have_text(reason)
    expect(page.locator(".run-engine code")).to_have_text(["soundex", "some"])


def test_edits_during_a_slow_check_make_one_more_check_and_a_reason_stays_text(editor, page, site):
    held = []
    page.route(VALIDATE, lambda route: held.append(route))
    editor.stage("some").click()
    editor.enter("condition", "name = 'A'")
    expect(editor.engine).to_contain_text("You can go on editing")
    editor.expect_verdict("Checking")
    for name in "BC":
        editor.enter("condition", f"name = '{name}'")
    assert len(held) == 1

    held[0].continue_()
    site.wait_for(lambda: editor.verdict.text_content() == "Checking" and held[1:])
    [_, last] = held
    assert last.request.post_data_json["stages"][1]["config"]["condition"] == "name = 'C'"
    last.fulfill(json=last.fetch().json() | {"engine_used": "spark", "engine_reason": "<i>a</i> `<b>b</b>`"})
    expect(editor.engine).to_have_text("Runs on Apache Spark: <i>a</i> <b>b</b>.")
