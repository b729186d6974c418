"""No edit is lost, and none lands elsewhere."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.pipeline_editor import Editor
from tests.browser.test_lineage import button, node
from tests.chromium import log_in, type_code

pytestmark = pytest.mark.browser
STAGES = [
    {"name": "one", "type": "sql", "config": {"query": "select '${word}' as word"}},
    {"name": "out", "type": "write_dataset", "inputs": ["one"], "config": {"dataset": "words"}},
]
BUILD = {"type": "single", "targets": ["raw"]}


@pytest.fixture
def go(page, site, live):
    live.save("make", "print('old')", outputs=["raw"], pure=True)
    log_in(page, site.url, "admin", site.admin_password)
    return lambda path: page.goto(site.url + live.path + path)


def expect_question_on_leaving(page):
    page.once("dialog", lambda warning: warning.dismiss())
    with page.expect_event("dialog"):
        page.evaluate("location.reload()")


def log_in_again(page, site):
    with page.context.expect_page() as opened:
        page.get_by_role("dialog", name="Your login has ended").get_by_role("link", name="Log in").click()
    tab = opened.value
    tab.get_by_label("Username").fill("admin")
    tab.get_by_label("Password").fill(site.admin_password)
    button(tab, "Log in").click()
    expect(tab.get_by_text("go back to your work")).to_be_visible()
    tab.close()


def test_back_after_save_and_run_shows_what_was_saved(page, live, go):
    live.save("load", type="spark", stages=STAGES, params={"word": "old"})
    go("/jobs/load")
    editor = Editor(page)
    page.get_by_label("Default value").fill("new")
    editor.press("Save and run")
    page.wait_for_url(re.compile(r"/runs/\d+$"))
    page.go_back()
    expect(page.get_by_label("Default value")).to_have_value("new")


@pytest.mark.essential
def test_run_now_asks_about_unsaved_code(page, live, go):
    go("/jobs/make")
    page.locator(".code-editor").first.click()
    type_code(page, "code", "print('new')")
    button(page, "Run now").click()
    question = page.get_by_role("dialog", name="Confirm")
    expect(question.get_by_role("button")).to_have_text(["Go back", "Run the saved version", "Save and run"])
    assert live.call("GET", "/runs")["count"] == 0
    button(question, "Save and run").click()
    page.wait_for_url(re.compile(r"/runs/\d+$"))
    assert live.call("GET", "/jobs/make")["code"] == "print('new')"
    page.go_back()
    expect(page.locator(".code-editor").first).to_contain_text("print('new')")


@pytest.mark.parametrize("editor", ["code", "pipeline", "settings"])
def test_after_a_login_has_ended_the_work_is_kept_and_saved(page, site, live, go, editor):
    page.expected_errors += ["401", "403"]
    live.save("load", type="spark", stages=STAGES, params={"word": "old"})
    go({"code": "/jobs/make", "pipeline": "/jobs/load", "settings": "/jobs/make/settings"}[editor])
    if editor == "code":
        type_code(page, "code", "print('kept')")
    else:
        page.get_by_label("Default value" if editor == "pipeline" else "Description").fill("kept")
    page.context.clear_cookies()
    button(page, "Save").click()
    log_in_again(page, site)
    expect(page.locator("#toasts")).to_contain_text("Saved")
    assert "kept" in str(live.call("GET", "/jobs/load" if editor == "pipeline" else "/jobs/make"))


def test_a_server_that_is_away_is_named_in_plain_words(page, live, go):
    page.expected_errors.append("ERR_")
    live.save("load", type="spark", stages=STAGES, params={"word": "old"})
    go("/jobs/load")
    editor = Editor(page)
    page.route("**/api/v1/**", lambda route: route.abort())
    page.get_by_label("Default value").fill("new")
    editor.press("Save")
    expect(editor.banner).to_contain_text("Not saved. Jobsite cannot be reached.")


@pytest.mark.essential
def test_the_rule_editor_asks_before_it_is_left(page, live, go):
    live.call("PUT", "/logstores/raw", {})
    go("/transformations/_new")
    page.locator(".code-editor:visible").first.click()
    page.keyboard.type("x")
    expect_question_on_leaving(page)


def test_the_scheduler_keeps_unsaved_work_and_takes_in_a_colleagues_change(page, live, go):
    page.expected_errors.append("409")
    live.call("PUT", "/schedules/daily", {"build": BUILD})
    go("/lineage?schedule=daily")
    page.get_by_label("Abort on failure").check()
    button(page, "Exit schedule").click()
    expect_question_on_leaving(page)
    live.call("PUT", "/schedules/daily", {"build": BUILD, "description": "Theirs"})
    page.get_by_title("Manage schedules").click()
    button(page, "Continue unsaved changes").click()
    button(page, "Save").click()
    expect(page.locator("#dialog")).to_contain_text("Theirs")
    button(page, "Keep both").click()
    expect(page.get_by_text("Saved the schedule daily.")).to_be_visible()
    saved = live.call("GET", "/schedules/daily")
    assert (saved["description"], saved["build"]["abort_on_failure"]) == ("Theirs", True)


@pytest.mark.essential
def test_lineage_stays_on_its_branch_and_builds_there(page, live, go):
    live.call("PUT", "/jobs/make/branches/trial")
    go("/lineage")
    picker = page.get_by_label("Branch", exact=True)
    picker.select_option("trial")
    page.wait_for_url("**branch=trial")
    page.reload()
    expect(picker).to_have_value("trial")
    node(page, "raw").click()
    button(page, "Build").click()
    button(page, "Start build").click()
    expect(page.locator("#build-status")).to_have_text("Succeeded")
    assert [run["branch"] for run in live.call("GET", "/runs")["items"]] == ["trial"]
    page.go_back()
    expect(picker).to_have_value("trial")


def test_only_its_own_panel_moves_a_schedule_to_another_branch(page, live, go):
    live.call("PUT", "/jobs/make/branches/trial")
    live.call("PUT", "/schedules/daily", {"build": BUILD})
    go("/lineage?schedule=daily&branch=trial")
    own = page.get_by_label("Branch that it builds")
    expect(own).to_have_value("main")
    expect(page.locator("[data-branch] select")).to_be_disabled()
    own.select_option("trial")
    expect(page.get_by_text("Saving moves this schedule from main to trial.")).to_be_visible()


def test_an_unknown_branch_is_not_shown_as_up_to_date(page, live, go):
    live.succeed("make")
    go("/lineage?branch=gone")
    expect(node(page, "raw")).to_contain_text("Not on this branch")
    button(page, "Show main").click()
    expect(node(page, "raw")).to_contain_text("Up to date")


def test_a_live_update_swallows_neither_a_slow_click_nor_the_focus(page, site, live, go):
    def await_updates():
        for _ in range(2):
            with page.expect_response(lambda reply: reply.request.headers.get("jobsite-poll")):
                pass

    live.save("make", "import time; time.sleep(600)", outputs=["raw"])
    build = live.call("POST", "/builds", {"build": BUILD})["id"]
    page.goto(f"{site.url}/builds/{build}")
    step = page.get_by_role("table").get_by_role("link", name="#").first
    step.focus()
    await_updates()
    expect(step).to_be_focused()
    button(page, "Cancel build").hover()
    page.mouse.down()
    await_updates()
    page.mouse.up()
    button(page.get_by_role("dialog", name="Confirm"), "Cancel build").click()
    expect(page.locator("#build-status")).to_have_text("Cancelled")
