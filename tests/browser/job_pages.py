"""Steps through a project's pages that several tasks share."""

from playwright.sync_api import expect

from tests.chromium import choose, go_to


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def create_job(page, name, job_type, cron=None, after=None):
    """Up to its open editor. A schedule is in Berlin time."""
    go_to(page, "Jobs")
    page.locator("#main").get_by_role("link", name="Create").first.click()
    page.wait_for_url("**/jobs/_new")
    page.get_by_label("Job Name").fill(name)
    page.get_by_label("Job Type").select_option(label=job_type)
    if cron:
        page.get_by_label("Is Scheduled?").check()
        page.get_by_label("Scheduler Time").select_option(label="Cron expression")
        page.get_by_label("Expression", exact=True).fill(cron)
        choose(page, "schedule-timezone", "Europe/Berlin")
    if after:
        choose(page, "trigger_by__success", after)
    press(page, "Save")
    page.locator("#job-editor .ace_editor").wait_for(state="attached")


def save(page):
    press(page, "Save")
    expect(page.locator("[data-saved-state]")).to_have_text("Version 2")


def activate(page):
    press(page, "Activate")
    page.get_by_role("button", name="Deactivate").wait_for()


def backfill(page, first_day, last_day, downstream=False):
    """From a job's page, until all of it has succeeded."""
    page.locator(".page-head").get_by_role("button", name="More").click()
    press(page, "Backfill")
    dialog = page.locator("#dialog")
    dialog.get_by_label("First day").fill(first_day)
    dialog.get_by_label("Last day").fill(last_day)
    if downstream:
        dialog.get_by_label("Also run what is downstream").check()
    press(dialog, "Start backfill")
    page.wait_for_url("**/backfills/*")
    expect(page.locator(".page-head")).to_contain_text("Succeeded", timeout=300_000)
