"""Data Lineage and the Scheduler in a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.chromium import choose, log_in
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

pytestmark = pytest.mark.browser
DEMO = "/projects/flight-alerts"


@pytest.fixture(scope="module")
def demo():
    with Site(demo=True) as site:
        yield site


@pytest.fixture
def page(page, demo):
    log_in(page, demo.url, "admin", demo.admin_password)
    return page


@pytest.fixture
def chain(demo):
    live = LiveProject(demo)
    for name, inputs in {"raw": [], "clean": ["raw"], "sums": ["clean"], "other": []}.items():
        live.save(f"make-{name}", "pass", inputs=inputs, outputs=[name], pure=True)
    return live


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def node(page, name):
    return page.locator(f"[data-node='{name}']")


def mark(page, role, first, *others):
    node(page, first).click()
    for name in others:
        node(page, name).click(modifiers=["Shift"])
    button(page, role).click()


def expect_looks(page, looks):
    expect(page.locator("[data-node]")).to_have_count(len(looks))
    for name, look in looks.items():
        expect(node(page, name)).to_contain_text(look)


def test_the_six_steps_make_a_schedule_that_builds_only_what_is_stale(page, demo):
    def runs():
        return demo.api.get(f"{DEMO}/runs").json()["items"]

    def are_all_built():
        jobs = {run["job"] for run in runs() if run["status"] == "succeeded"}
        return jobs >= {"print-report", "rank-airports"}

    demo.wait_for(are_all_built)
    assert "spark" not in {run["engine_used"] for run in runs()}, "The demo must start without Java."
    page.goto(f"{demo.url}{DEMO}/files")
    page.get_by_role("link", name="documentation").click()
    page.get_by_role("link", name="Flight Alerts Pipeline", exact=True).click()
    expect(node(page, "flight-alerts")).to_contain_text("Up to date")

    page.get_by_title("Manage schedules").click()

    button(page, "Create new schedule").click()
    expect(node(page, "flight-alerts")).to_contain_text("Not in schedule")
    button(page, "Exit schedule").click()
    expect(node(page, "flight-alerts")).to_contain_text("Up to date")
    expect(page.get_by_role("complementary", name="Manage schedules")).to_be_hidden()
    page.get_by_title("Manage schedules").click()
    button(page, "Create new schedule").click()

    page.get_by_text("New schedule", exact=True).click()
    page.keyboard.type("Admin Flight Alerts Pipeline")

    page.get_by_text("Schedule description...").click()
    page.keyboard.type("Build schedule for Datasource Project: Flight Alerts.")

    page.get_by_text("Switch to a connecting build").click()

    mark(page, "Target", "airport-ranking", "alerts-by-airline")
    expect(page.get_by_text("airport-ranking will not be built. No input leads to it.")).to_be_visible()
    mark(page, "Input", "flights", "airports")
    mark(page, "Trigger", "airports")
    looks = dict.fromkeys(["weather", "print-report", "busiest-routes"], "Not in schedule")
    looks |= dict.fromkeys(["flight-alerts", "alerts-by-airport"], "Will attempt to build")
    looks |= {
        "airport-ranking": "Target",
        "alerts-by-airline": "Target",
        "flights": "Input",
        "airports": "InputTrigger",
    }
    expect_looks(page, looks)
    button(page, "Save").click()
    page.get_by_role("link", name="Admin Flight Alerts Pipeline").click()
    expect(page.get_by_text("Build schedule for Datasource Project: Flight Alerts.")).to_be_visible()

    before = len(runs())
    demo.api.post(f"{DEMO}/jobs/list-airports/runs").raise_for_status()
    page.locator("#list").get_by_role("link", name=re.compile("Build #")).click()
    expect(page.locator("#build-status")).to_have_text("Succeeded")
    for name, status in {
        "flight-alerts": "Skipped",
        "alerts-by-airline": "Skipped",
        "alerts-by-airport": "Succeeded",
        "airport-ranking": "Succeeded",
    }.items():
        expect(page.locator(".step-graph").get_by_title(name, exact=True)).to_contain_text(status)
    expect(page.get_by_role("row", name="airports has changed.")).to_contain_text("alerts-by-airport")
    assert [run["job"] for run in runs()[:-before]] == ["rank-airports", "alerts-by-airport", "list-airports"]


def test_a_graph_is_searched_expanded_saved_and_built_from(page, chain):
    page.goto(f"{chain.site.url}{chain.path}/lineage?dataset=other")
    expect_looks(page, {"other": "Out of date"})
    button(page, "Remove from the graph").click()
    page.get_by_label("Find a dataset").fill("sum")
    page.keyboard.press("Enter")
    page.get_by_title("Show 1 more upstream").click()
    expect(page.locator("[data-node]")).to_have_count(2)
    button(page, "Expand upstream").click()
    page.get_by_label("Colour by").select_option(label="Time since built")
    button(page, "Save graph").click()
    page.get_by_label("Name", exact=True).fill("Sums")
    button(page, "Save").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sums")
    expect_looks(page, dict.fromkeys(["raw", "clean", "sums"], "Never built"))

    node(page, "raw").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    button(page, "Build").click()
    page.get_by_label("Build type").select_option("full")
    expect(page.get_by_text("it would build 2 and skip 0")).to_be_visible()
    button(page, "Start build").click()
    expect(page.locator("#build-status")).to_have_text("Succeeded")
    assert [run["job"] for run in chain.call("GET", "/runs")["items"]] == ["make-clean", "make-raw"]


def test_a_node_and_the_list_of_all_schedules_lead_to_those_of_a_dataset(page, chain):
    chain.call("PUT", "/schedules/builder", {"build": {"type": "full", "targets": ["sums"]}})
    build, trigger = {"type": "single", "targets": ["other"]}, {"dataset_updated": "clean"}
    chain.call("PUT", "/schedules/waiter", {"build": build, "trigger": trigger})
    page.goto(f"{chain.site.url}{chain.path}/lineage")
    node(page, "clean").click()
    expect(page.locator(".lineage-body dl")).to_contain_text(re.compile("Schedules.?builder.?Awaited by.?waiter"))
    page.goto(chain.site.url)
    page.get_by_role("link", name="All Schedules").click()
    choose(page, "dataset", f"{chain.name}/raw")
    expect(page.locator("#list .row-name")).to_have_text(["builder"])


def test_a_schedule_on_a_branch_gets_its_job_specs_a_nested_trigger_and_alerts(page, chain):
    chain.call("PUT", "/channels/ops", {"kind": "webhook", "url": f"{chain.site.url}/healthz"})
    chain.call("PUT", "/jobs/make-sums/branches/trial")
    build = {"type": "connecting", "inputs": ["raw"], "targets": ["sums"]}
    chain.call("PUT", "/schedules/daily", {"branch": "trial", "build": build, "trigger": {"job_failed": "make-raw"}})
    page.goto(f"{chain.site.url}{chain.path}/schedules/daily")
    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_text("Only main has a job spec for make-clean.")).to_be_visible()
    button(page, "Copy it to trial").click()
    expect(node(page, "clean")).to_contain_text("Will attempt to build")

    adders = page.get_by_label("Add a condition")
    adders.select_option(label="At a time")
    page.get_by_label("At", exact=True).fill("06:30")
    button(page, "Apply").click()
    page.get_by_label("Wait for late events").check()
    adders.select_option(label="A group of conditions")
    adders.first.select_option(label="File arrived")
    button(page, "Save").click()
    expect(page.get_by_text("Fill in or remove the trigger's empty condition.")).to_be_visible()
    page.get_by_label("File arrived").fill("in/*.csv")
    page.keyboard.press("Enter")
    expect(page.locator(".trigger-words")).to_contain_text("waiting for late events) and (a file in/*.csv arrives)")
    page.get_by_label("Abort on failure").check()
    button(page, "Edit alerts").click()
    page.get_by_label("Alert on Failure").check()
    choose(page, "failure", "ops")
    button(page, "Apply").click()
    expect(page.get_by_text("Failure: ops.")).to_be_visible()

    button(page, "Exit schedule").click()
    page.get_by_title("Manage schedules").click()
    button(page, "Continue unsaved changes").click()
    button(page, "Save").click()
    expect(page.get_by_text("Saved the schedule daily.")).to_be_visible()
    saved = chain.call("GET", "/schedules/daily")
    time = {"cron": "30 6 * * *", "timezone": "UTC", "wait_for_late_events": True}
    assert saved["trigger"] == {"all": [{"job_failed": "make-raw"}, time, {"any": [{"file_arrived": "in/*.csv"}]}]}
    assert (saved["branch"], saved["build"]["abort_on_failure"], saved["alerts"]["failure"]) == ("trial", True, ["ops"])
