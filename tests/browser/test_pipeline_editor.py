import pytest
from playwright.sync_api import expect

from tests.browser.pipeline_editor import Editor
from tests.chromium import log_in

pytestmark = pytest.mark.browser
PEOPLE = "name;age\n<b>first</b>;31\nsecond;17\nthird;unknown\n"
STAGES = [
    {"name": "people", "type": "read_file", "config": {"path": "people.csv", "null_values": ["unknown", ""]}},
    {"name": "adults", "type": "filter", "inputs": ["people"], "config": {"condition": "age >= ${least}"}},
    {"name": "out", "type": "write_dataset", "inputs": ["adults"], "config": {"dataset": "adults", "mode": "snapshot"}},
]
PARAMS = {"least": 18, "account": 2**60 + 1}


@pytest.fixture
def open_editor(page, site, live):
    site.api.put(f"{live.path}/files/people.csv", content=PEOPLE).raise_for_status()

    def open_job(stages=STAGES, user=("admin", site.admin_password), **document):
        live.save("load", type="spark", stages=stages, params=PARAMS, **document)
        log_in(page, site.url, *user)
        page.goto(f"{site.url}{live.path}/jobs/load")
        return Editor(page)

    return open_job


def saved(live):
    return live.call("GET", "/jobs/load")


def test_looking_at_every_form_and_saving_changes_nothing(open_editor, live):
    editor = open_editor()
    before = saved(live)
    for stage in STAGES:
        editor.stage(stage["name"]).click()
        expect(editor.form.get_by_label("Stage name")).to_have_value(stage["name"])
    editor.press("Save")
    editor.expect_toast("Nothing has changed")
    assert saved(live) == before


def test_a_stage_is_copied_and_pasted_after_the_selected_one(open_editor, page, live):
    editor = open_editor()
    editor.stage("adults").click()
    page.keyboard.press("Control+c")
    editor.expect_toast("Copied the stage")
    page.keyboard.press("Control+v")
    expect(editor.form.get_by_label("Stage name")).to_have_value("adults_1")
    editor.press("Save")
    editor.expect_toast("Saved version 2")
    pasted = saved(live)["stages"][-1]
    assert (pasted["inputs"], pasted["config"]) == (["adults"], STAGES[1]["config"])


def test_a_pipeline_is_built_previewed_and_saved_by_keyboard_alone(open_editor, page, live):
    editor = open_editor(stages=[], draft=True)

    def add(search):
        page.keyboard.press("/")
        page.keyboard.type(search)
        page.keyboard.press("Enter")
        editor.expect_verdict("1 problem")
        page.keyboard.press("Enter")

    add("read file")
    expect(editor.field("path").get_by_role("combobox").last).to_be_focused()
    page.keyboard.type("peo")
    expect(editor.field("path").locator(".option.active")).to_contain_text("people.csv")
    page.keyboard.press("Enter")
    editor.expect_verdict("No problems")
    page.keyboard.press("Escape")
    # If its list was still open, that only closed it.
    if editor.field("path").locator(":focus").count():
        page.keyboard.press("Escape")
    expect(editor.stage("read_file_1")).to_be_focused()
    add("filter")
    expect(editor.form.locator(".ace_focus")).to_be_visible()
    page.keyboard.type("nam")
    expect(page.locator(".ace_autocomplete .ace_selected")).to_contain_text("name string")
    # The list catches up with the last letters a moment later, and replaces only those that it has seen.
    expect(page.locator(".ace_autocomplete .ace_selected .ace_completion-highlight")).to_have_text("nam")
    page.keyboard.press("Enter")
    expect(editor.form.locator(".ace_focus .ace_line")).to_have_text("name")
    page.keyboard.insert_text(" = 'second'")
    editor.expect_verdict("No problems")
    page.keyboard.press("Escape")  # out of the code editor, which keeps Tab for itself
    page.keyboard.press("Escape")
    add("write dataset")
    expect(editor.field("dataset").get_by_role("combobox").last).to_be_focused()
    page.keyboard.type("picked")
    page.keyboard.press("Control+Enter")
    expect(editor.stage("write_dataset_1")).to_contain_text("1 row")
    for key in ("ArrowLeft", "ArrowLeft", "F2", "Control+a", *"raw", "Control+s"):
        page.keyboard.press(key)
    editor.expect_toast("Saved version 2.")
    assert [(stage["name"], stage["inputs"], stage["config"]) for stage in saved(live)["stages"]] == [
        ("raw", [], {"path": "people.csv"}),
        ("filter_1", ["raw"], {"condition": "name = 'second'"}),
        ("write_dataset_1", ["filter_1"], {"dataset": "picked"}),
    ]
    expect(page.get_by_role("button", name="Run now")).to_be_visible()


def test_deleting_duplicating_and_moving_are_undone_and_redone(open_editor, page):
    editor = open_editor()
    editor.drag(editor.stage("adults"), by=(0, 80))
    expect(page.get_by_text("Unsaved changes")).to_be_visible()
    page.keyboard.press("Control+d")
    expect(editor.links).to_have_count(3)
    editor.stage("adults").click()
    page.keyboard.press("Delete")
    expect(editor.links).to_have_count(1)
    editor.expect_verdict("1 problem")
    for _ in range(3):
        page.keyboard.press("Control+z")
    expect(editor.links).to_have_count(2)
    expect(page.get_by_text("Unsaved changes")).to_be_hidden()
    assert editor.stage("adults").bounding_box()["y"] == editor.stage("out").bounding_box()["y"]
    editor.press("Redo")
    editor.press("Redo")
    expect(editor.stage("adults_1")).to_be_visible()


def test_what_cannot_be_connected_is_refused_with_the_reason(open_editor):
    editor = open_editor([*STAGES, {"name": "more", "type": "sql", "inputs": ["adults"]}], draft=True)
    editor.connect("more", "adults")
    editor.expect_toast("That would make a cycle")
    editor.connect("adults", "people")
    editor.expect_toast("is a source")
    expect(editor.links).to_have_count(3)
    editor.connect("people", "more", port="error")
    expect(editor.links.and_(editor.page.locator(".is-error"))).to_have_count(1)


def test_a_connection_is_removed_by_its_cross_and_a_taken_name_is_refused(open_editor, page):
    editor = open_editor()
    editor.links.last.hover(force=True)
    page.locator(".link-remove").click()
    expect(editor.stage("out")).to_contain_class("is-faulty")
    editor.stage("out").click()
    editor.enter("name", "Adults")
    expect(editor.field("name")).to_contain_text("Another stage is named Adults")


def test_a_draft_with_anything_in_it_opens_and_can_be_repaired(open_editor):
    stages = [{"name": "constructor", "type": "sql", "config": {"query": "select 1", "stray": [1]}}]
    editor = open_editor([*stages, {"name": "gone", "type": "uninstalled", "inputs": ["nobody"]}], draft=True)
    editor.stage("gone").click()
    expect(editor.form).to_contain_text("No stage type uninstalled")
    editor.press("Delete stage")
    editor.stage("constructor").click()
    editor.form.get_by_label("stray").clear()
    editor.expect_verdict("No problems")


def test_a_files_detected_settings_are_shown_beside_its_rows_and_can_be_overridden(open_editor, page):
    editor = open_editor()
    editor.stage("people").click()
    expect(editor.panel.get_by_role("cell", name="<b>first</b>")).to_be_visible()
    editor.form.get_by_role("button", name="Delimiter ;").click()
    expect(editor.form.get_by_label("Delimiter")).to_be_focused()
    page.keyboard.type("|")
    expect(editor.panel.get_by_role("cell", name="second;17")).to_be_visible()
    editor.panel.get_by_role("tab", name="Problems").click()
    editor.panel.get_by_role("button", name="No column age").click()
    expect(editor.field("condition").locator(".ace_focus")).to_be_visible()


def test_an_invalid_pipeline_is_refused_but_kept_as_a_draft(open_editor, page, live):
    page.expected_errors.append("422")
    editor = open_editor()
    editor.stage("adults").click()
    editor.enter("condition", "agee > 1")
    editor.press("Save")
    expect(editor.banner).to_contain_text("Not saved: the pipeline has 1 problem")
    assert saved(live)["version"] == 1
    editor.press("Save as draft")
    expect(page.locator(".page-head")).to_contain_text("Draft")
    assert (saved(live)["draft"], saved(live)["stages"][1]["config"]) == (True, {"condition": "agee > 1"})


def test_a_conflict_keeps_the_work_until_it_is_saved_deliberately(open_editor, page, live):
    page.expected_errors.append("409")
    editor = open_editor()
    page.get_by_label("Default value").nth(list(saved(live)["params"]).index("least")).fill("21")
    live.save("load", type="spark", stages=STAGES, params={"least": 16}, retries=2)
    editor.press("Save")
    expect(page.locator("#dialog")).to_contain_text("You have changed params.least too")
    assert saved(live)["params"] == {"least": 16}
    page.once("dialog", lambda warning: warning.dismiss())
    with page.expect_event("dialog"):
        page.evaluate("location.reload()")
    editor.press("Replace theirs with mine")
    editor.expect_toast("Saved version 3.")
    assert (saved(live)["params"], saved(live)["retries"]) == ({"least": 21}, 2)


@pytest.mark.essential
def test_a_preview_pins_its_error_to_the_stage_and_shows_rejected_rows_once_they_are_taken(open_editor, page, site):
    checked = {"name": "checked", "type": "expect", "inputs": ["people"], "config": {"not_null": ["age"]}}
    editor = open_editor([STAGES[0], checked, STAGES[2] | {"inputs": ["checked"]}])
    editor.press("Preview")
    expect(editor.stage("checked")).to_contain_class("is-faulty")
    editor.connect("checked", "out", port="error")
    editor.press("Preview")
    expect(editor.stage("checked")).to_contain_text("1 rejected")
    editor.panel.get_by_role("tab", name="Rejected").click()
    expect(editor.panel.get_by_role("cell", name="third")).to_be_visible()

    run = page.context.new_page()
    run.goto(site.url + editor.panel.get_by_role("link", name="Log").get_attribute("href"))
    run.locator("[data-stage=people]").click()
    expect(run.get_by_role("cell", name="second")).to_be_visible()


def test_a_viewer_can_look_but_change_nothing(open_editor, page, site, live):
    site.api.put("/users/pipeline-viewer", json={"password": "long enough"}).raise_for_status()
    live.call("PUT", "/members/pipeline-viewer", {"role": "viewer"})
    editor = open_editor(user=("pipeline-viewer", "long enough"))
    editor.stage("out").click()
    page.keyboard.press("Delete")
    expect(editor.form.get_by_label("Mode")).to_be_disabled()
    expect(editor.links).to_have_count(2)
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
