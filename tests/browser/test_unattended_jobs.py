import pytest
from playwright.sync_api import expect

from tests.chromium import choose, log_in, type_code
from tests.receivers import WebhookReceiver

pytestmark = pytest.mark.browser
PROJECT = "/projects/unattended"


@pytest.fixture
def hook(site):
    site.api.put(PROJECT, json={}).raise_for_status()
    with WebhookReceiver() as receiver:
        site.api.put(f"{PROJECT}/channels/ops", json={"kind": "webhook", "url": receiver.url}).raise_for_status()
        yield receiver
        site.api.post(f"{PROJECT}/jobs/tick-tock/deactivate")


def fill_in_the_form(page):
    page.get_by_label("Job Name").fill("Tick Tock")
    page.get_by_label("Description").fill("Runs by itself")
    page.get_by_label("Job Type").select_option(label="Python Job")
    page.get_by_label("Node Pool").select_option("default")

    expect(page.get_by_role("radio", name="Allow")).to_be_checked()
    page.get_by_label("Is Scheduled?").check()
    page.get_by_label("Scheduler Time").select_option(label="Cron expression")
    page.get_by_label("Expression", exact=True).fill("*/2 * * * * *")
    choose(page, "schedule-timezone", "Europe/Berlin")
    expect(page.locator(".schedule-picker")).to_contain_text("Next runs, Europe/Berlin")
    expect(page.locator(".schedule-picker")).to_contain_text("*/2 * * * * *")
    page.get_by_label("Missed ticks").select_option("skip")
    page.get_by_role("radio", name="Allow").check()

    choose(page, "trigger_by__success", "works")
    choose(page, "trigger_by__failure", "breaks")

    page.get_by_label("Medium").check()
    expect(page.get_by_label("Driver memory")).to_have_value("2048")
    page.get_by_label("Driver memory").fill("256")
    page.get_by_label("Retries").fill("1")
    page.get_by_label("Retry delay").fill("5")
    page.get_by_label("Timeout").fill("300")

    for result in ("success", "failure"):
        page.get_by_label(f"Alert on {result}").check()
        choose(page, f"alerts-{result}", "ops")


@pytest.mark.essential
def test_the_whole_form_gives_a_scheduled_run_a_triggered_run_and_a_webhook(page, site, hook):
    for name, code in {"works": "true", "breaks": "false"}.items():
        site.api.put(f"{PROJECT}/jobs/{name}", json={"type": "script", "code": code}).raise_for_status()
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}{PROJECT}/jobs/_new")
    fill_in_the_form(page)
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/jobs/tick-tock")
    type_code(page, "code", "print('tock')")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#toasts")).to_contain_text("Saved version 2")

    job = site.api.get(f"{PROJECT}/jobs/tick-tock").json()
    assert set(job["schedule"].values()) == {"*/2 * * * * *", "Europe/Berlin", "allow", "skip"}
    assert job["trigger_by"] == {"success": ["works"], "failure": ["breaks"]}
    assert job["resources"]["driver"] == {"cores": 2, "memory_mb": 256}
    assert (job["retries"], job["retry_delay_seconds"], job["timeout_seconds"]) == (1, 5, 300)
    assert job["alerts"]["success"] == job["alerts"]["failure"] == ["ops"]

    expect(page.locator(".page-head")).to_contain_text("Not active")
    page.get_by_role("button", name="Activate").click()
    page.get_by_role("button", name="Deactivate").wait_for()
    page.goto(f"{site.url}{PROJECT}/jobs")
    page.get_by_role("button", name="Run works now").click()
    page.wait_for_url("**/runs/*")

    def succeeded_by_trigger():
        runs = site.api.get(f"{PROJECT}/jobs/tick-tock/runs", params={"status": "succeeded"}).json()["items"]
        found = {run["trigger"]: run["id"] for run in runs}
        return found.keys() == {"schedule", "job"} and found

    runs = site.wait_for(succeeded_by_trigger)
    page.goto(f"{site.url}{PROJECT}/jobs/tick-tock/runs")
    page.get_by_role("button", name="Deactivate").click()
    expect(page.locator(".page-head")).to_contain_text("Not active")
    for run_id in runs.values():
        page.goto(f"{site.url}/runs/{run_id}")
        expect(page.locator("#main").get_by_text("tock", exact=True)).to_be_visible()
    site.wait_for(lambda: set(runs.values()) <= {call["run_id"] for call in hook.accepted})
    assert {(call["event"], call["job"]) for call in hook.accepted} == {("succeeded", "tick-tock")}
