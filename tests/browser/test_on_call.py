"""Someone on call follows a failure alert to its cause, fixes the job and reruns only what is needed."""

import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.browser.pipeline_editor import Editor
from tests.chromium import go_to
from tests.receivers import WebhookReceiver

pytestmark = pytest.mark.browser


def pipeline(source, config, output, condition="true"):
    stages = [
        {"name": "source", "type": source, "config": config},
        {"name": "keep", "type": "filter", "inputs": ["source"], "config": {"condition": condition}},
        {"name": "sink", "type": "write_dataset", "inputs": ["keep"], "config": {"dataset": output}},
    ]
    return {"type": "spark", "stages": stages}


def set_up_failure(site, live, started_by):
    """`load` succeeds, `clean` fails on a stray value, and `report` never starts."""

    def after(job):
        return {"active": True, "trigger_by": {"success": [job]}} if started_by == "trigger" else {}

    site.api.put(f"{live.path}/files/orders.csv", content="id,amount\n1,5\n2,tbd\n").raise_for_status()
    live.save("load", **pipeline("read_file", {"path": "orders.csv"}, "orders"))
    clean = pipeline("read_dataset", {"dataset": "orders"}, "clean-orders", "cast(amount as int) > 0")
    live.save("clean", **clean, **after("load"))
    live.save("report", **pipeline("read_dataset", {"dataset": "clean-orders"}, "revenue"), **after("clean"))
    if started_by == "trigger":
        live.call("POST", "/jobs/load/runs")
    else:
        live.call("PUT", "/schedules/nightly", {"build": {"type": "full", "targets": ["revenue"]}})
        live.call("POST", "/schedules/nightly/runs")


@pytest.mark.parametrize(("started_by", "rerun"), [("trigger", "Run again"), ("schedule", "Retry the build")])
def test_an_alert_leads_to_the_cause_the_stale_datasets_the_fix_and_the_rerun(page, site, live, started_by, rerun):
    user = f"on-call-{started_by}"
    site.api.put(f"/users/{user}", json={"password": "long enough"}).raise_for_status()
    live.call("PUT", f"/members/{user}", {"role": "editor"})
    with WebhookReceiver() as chat:
        live.call("PUT", "/channels/ops", {"kind": "slack", "url": chat.url, "default_on_failure": True})
        set_up_failure(site, live, started_by)
        # The last alert is the one furthest from the cause: a schedule's own follows its job's.
        alert = chat.wait_for(1 if started_by == "trigger" else 2)[-1]

    page.goto(re.search(r'"url": "([^"]+)', alert.body.decode())[1])
    page.get_by_label("Username").fill(user)
    page.get_by_label("Password").fill("long enough")
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("main")).to_contain_text("Stage keep: The value tbd does not fit")
    if started_by == "schedule":
        page.get_by_role("link", name="See the log, and what is out of date").click()
    stale = page.get_by_role("region", name="2 datasets are out of date")
    expect(stale.locator(".row-name")).to_have_text(["clean-orders", "revenue"])

    page.get_by_role("link", name="Edit job").click()
    editor = Editor(page)
    editor.enter("condition", "try_cast(amount as int) > 0")
    editor.press("Save")
    editor.expect_toast("Saved")
    page.get_by_role("link", name="rerun from there").click()
    stale.wait_for()
    failed_run = page.url
    page.get_by_role("button", name=rerun).click()

    page.wait_for_url(lambda url: url != failed_run)
    go_to(page, "Runs")
    expect(page.get_by_role("row", name="report")).to_contain_text("Succeeded")
    runs = Counter((run["job"], run["status"]) for run in live.call("GET", "/runs")["items"])
    assert runs == Counter(
        [("load", "succeeded"), ("clean", "failed"), ("clean", "succeeded"), ("report", "succeeded")]
    )
    page.goto(failed_run)
    expect(page.get_by_role("region", name="No dataset is out of date")).to_contain_text("has succeeded since")
