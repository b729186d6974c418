import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.chromium import choose, log_in

pytestmark = pytest.mark.browser
PASSWORD = "long enough"


def invite(page, url, email, role):
    page.goto(url)
    page.get_by_role("button", name="Share").click()
    page.get_by_label("Email address").fill(email)
    page.get_by_label("Invite as").select_option(role)
    page.get_by_role("button", name="Invite", exact=True).click()
    return page.locator("#invitation-link code").inner_text()


def accept(page, link):
    page.goto(link)
    page.get_by_label("New password", exact=True).fill(PASSWORD)
    page.get_by_label("New password again").fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()
    expect(page.locator("#toasts")).to_contain_text("You now have")


def actions(page):
    return page.locator(".page-head-actions > .btn")


def status_of(page, method, url):
    token = page.locator("#post-form input").input_value()
    return page.request.fetch(url, method=method, data={}, headers={"X-CSRFToken": token}).status


def test_an_owner_shares_a_job_and_a_schedule_with_two_invited_people_who_get_exactly_that(page, new_page, site, live):
    project, api = site.url + live.path, f"{site.url}/api/v1{live.path}"
    live.save("load", "echo loaded", "script", outputs=["orders"])
    live.save("payroll", "true", "script")
    for name in ("nightly", "monthly"):
        live.call("PUT", f"/schedules/{name}", {"build": {"type": "single", "targets": ["orders"]}})
    site.api.put("/users/sharing-owner", json={"password": PASSWORD, "invites_newcomers": True}).raise_for_status()
    live.call("PUT", "/members/sharing-owner", {"role": "owner"})
    log_in(page, site.url, "sharing-owner", PASSWORD)

    runner, watcher = new_page(timezone_id="Asia/Tokyo"), new_page()
    accept(runner, invite(page, f"{project}/jobs/load", "sharing-runner@example.com", "operator"))
    accept(watcher, link := invite(page, f"{project}/schedules/nightly", "sharing-watcher@example.com", "viewer"))
    assert runner.request.get(link).status == 404

    for person, shared, kind in ((runner, "load", "jobs"), (watcher, "nightly", "schedules")):
        for listed in ("jobs", "schedules", "datasets"):
            person.goto(f"{project}/{listed}")
            expect(person.locator("tbody a.row-name")).to_have_text([shared] if listed == kind else [])
        person.goto(site.url)
        expect(person.locator("#shared .row-name")).to_have_text([shared])
        person.get_by_role("link", name=shared, exact=True).click()
        person.wait_for_url(f"{project}/{kind}/{shared}")

    expect(actions(watcher)).to_have_count(0)
    expect(actions(runner)).to_have_text(["Run now"])
    actions(runner).click()
    run = site.wait_for_run(site.wait_for(lambda: live.runs("load"))[0]["id"])
    runner.wait_for_url(f"**/runs/{run['id']}")
    expect(runner.get_by_text("loaded", exact=True)).to_be_visible()
    expect(runner.locator("time").first).to_have_attribute("title", re.compile(" JST$"))

    calls = ["GET /jobs/load", "DELETE /jobs/load", "GET /jobs/payroll", "GET /datasets/orders"]
    calls += ["GET /schedules/nightly", "POST /schedules/nightly/pause", "GET /schedules/monthly", "GET /members"]
    for person, statuses in (
        (runner, [200, 403, 404, 404, 404, 404, 404, 403]),
        (watcher, [404, 404, 404, 404, 200, 403, 404, 403]),
    ):
        assert [status_of(person, method, api + path) for method, path in map(str.split, calls)] == statuses

    page.reload()
    page.get_by_role("button", name="Share").click()
    page.get_by_label("Role of sharing-watcher").select_option("operator")
    page.get_by_role("button", name="Save the role of sharing-watcher").click()
    expect(page.locator("#toasts")).to_contain_text("sharing-watcher now has the operator role")
    watcher.reload()
    expect(actions(watcher)).to_have_text(["Pause", "Run now"])
    watcher.get_by_role("button", name="Pause").click()
    expect(actions(watcher)).to_have_text(["Resume", "Run now"])


def test_scripts_use_the_chosen_zone_and_not_the_browsers(new_page, site):
    site.api.put("/users/sharing-traveller", json={"password": PASSWORD}).raise_for_status()
    page = new_page(timezone_id="Asia/Tokyo")
    log_in(page, site.url, "sharing-traveller", PASSWORD)
    page.goto(f"{site.url}/account")
    choose(page, "time_zone", "Europe/Berlin")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toasts")).to_contain_text("Europe/Berlin")
    times = page.evaluate_handle("import('/static/js/lib/times.js')")
    assert (
        times.evaluate("times => times.exactTime(Date.UTC(2027, 6, 1, 22, 30))") == "2027-07-02 00:30:00 Europe/Berlin"
    )
    # In winter, in the hour that is skipped, just after it, and in the hour that is repeated.
    for typed in ("2027-01-01T00:00", "2027-03-28T02:30", "2027-03-28T03:00", "2027-10-31T02:30"):
        instant = datetime.fromisoformat(typed).replace(tzinfo=ZoneInfo("Europe/Berlin"))
        assert times.evaluate("(times, typed) => +times.instantOf(typed)", typed) == instant.timestamp() * 1000
