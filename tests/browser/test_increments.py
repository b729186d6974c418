import pytest
from playwright.sync_api import expect

from tests.browser.job_pages import press
from tests.browser.pipeline_editor import Editor
from tests.chromium import log_in

pytestmark = pytest.mark.browser


def test_both_editors_pick_append_below_a_source_that_reads_only_what_is_new(page, site, live):
    site.api.put(f"{live.path}/files/a.csv", content="n\n1\n").raise_for_status()
    source = {"name": "raw", "type": "read_file", "config": {"path": "*.csv"}}
    sink = {"name": "old", "type": "write_dataset", "inputs": ["raw"], "config": {"dataset": "old"}}
    live.save("load", type="spark", stages=[source, sink])
    live.save("code", "pass", inputs=["old"], outputs=["copy"])
    log_in(page, site.url, "admin", site.admin_password)

    page.goto(f"{site.url}{live.path}/jobs/load")
    editor = Editor(page)
    editor.stage("raw").click()
    editor.form.get_by_label("Only new files").check()
    editor.add("Write dataset")
    editor.enter("dataset", "new")
    editor.expect_verdict("No problems")
    editor.press("Save")
    editor.expect_toast("Saved version 2")
    assert [each["config"].get("mode") for each in live.call("GET", "/jobs/load")["stages"]] == [None, *["append"] * 2]

    page.goto(f"{site.url}{live.path}/jobs/code")
    page.get_by_label("Rows to read").select_option("new")
    press(page, "Add output")
    for mode in (0, 1):
        expect(page.get_by_label("Write mode").nth(mode)).to_have_value("append")
