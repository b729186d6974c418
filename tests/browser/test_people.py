import httpx
import pytest
from playwright.sync_api import expect

from tests.chromium import choose, log_in
from tests.jobs_on_site import LiveProject

pytestmark = pytest.mark.browser
PASSWORD = "long enough"


def test_an_owner_sets_up_a_project_and_a_colleague_gets_exactly_what_was_given(page, new_page, site):
    site.api.put("/users/people-colleague", json={"password": PASSWORD}).raise_for_status()
    log_in(page, site.url, "admin", site.admin_password)
    page.get_by_role("link", name="Users").click()
    page.get_by_role("button", name="New user").click()
    page.get_by_label("Username").fill("people-owner")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("May create projects").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toasts")).to_contain_text("Saved the user people-owner")
    page.get_by_role("button", name="Account").click()
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/login")

    log_in(page, site.url, "people-owner", PASSWORD)
    page.get_by_role("link", name="Create a project").click()
    page.get_by_label("Project name").fill("People Demo")
    page.get_by_role("button", name="Create project").click()
    page.wait_for_url("**/projects/people-demo")

    page.goto(f"{site.url}/projects/people-demo/secrets")
    page.get_by_role("button", name="New secret").click()
    page.get_by_label("Name", exact=True).fill("PATH")
    page.get_by_label("Value", exact=True).fill("typed once")
    expect(page.get_by_label("Development value")).to_be_hidden()
    page.get_by_label("Its own value").check()
    page.get_by_label("Development value").fill("also typed once")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("Jobs need the variable PATH")
    expect(page.get_by_label("Value", exact=True)).to_have_value("typed once")
    page.get_by_label("Name", exact=True).fill("WAREHOUSE")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("row", name="WAREHOUSE")).to_contain_text("Its own value")

    page.get_by_role("button", name="More actions").click()
    page.get_by_role("button", name="Share").click()
    choose(page, "holder", "people-colleague")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("dialog")).to_contain_text("Given on this secret")

    colleague = new_page()
    log_in(colleague, site.url, "people-colleague", PASSWORD)
    expect(colleague.locator("#list").get_by_role("row", name="People Demo")).to_contain_text("Guest")
    colleague.goto(f"{site.url}/projects/people-demo/secrets")
    expect(colleague.get_by_role("row", name="WAREHOUSE")).to_be_visible()
    expect(colleague.get_by_role("button", name="More actions")).to_have_count(0)

    page.get_by_label("Role of people-colleague").select_option("owner")
    page.get_by_role("button", name="Save the role of people-colleague").click()
    expect(page.locator("#toasts")).to_contain_text("people-colleague now has the owner role")
    colleague.reload()
    colleague.get_by_role("button", name="More actions").click()
    page.get_by_role("button", name="Remove people-colleague").click()
    page.get_by_role("dialog", name="Confirm").get_by_role("button", name="Remove").click()
    expect(page.locator("#toasts")).to_contain_text("Removed people-colleague")
    colleague.expected_errors.append("404")
    colleague.get_by_role("button", name="Edit").click()
    expect(colleague.locator("#toasts")).to_contain_text("There is no secret WAREHOUSE")


def test_a_token_is_shown_once_and_revoked_after_a_confirmation(page, site):
    site.api.put("/users/people-scripter", json={"password": PASSWORD}).raise_for_status()
    log_in(page, site.url, "people-scripter", PASSWORD)
    page.get_by_role("link", name="API Tokens").click()
    page.get_by_role("button", name="New token").click()
    page.get_by_label("Name").fill("CI")
    page.get_by_role("button", name="Create token").click()
    token = page.locator("#new-token code").inner_text()
    expect(page.locator("tbody")).to_contain_text("CI")
    page.get_by_role("button", name="Done").click()
    expect(page.get_by_text(token)).to_have_count(0)

    def status():
        return httpx.get(
            f"{site.url}/api/v1/me", headers={"Authorization": f"Bearer {token}"}, trust_env=False
        ).status_code

    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("button", name="Go back").click()
    assert status() == 200
    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("No tokens yet")).to_be_visible()
    assert status() == 401


def test_an_arrow_key_changes_no_role_and_stepping_down_asks_first(page, site, live):
    site.api.put("/users/people-hasty", json={"password": PASSWORD}).raise_for_status()
    live.call("PUT", "/members/people-hasty", {"role": "owner"})
    log_in(page, site.url, "people-hasty", PASSWORD)
    page.goto(f"{site.url}{live.path}/members")
    save = page.get_by_role("button", name="Save the role of people-hasty")
    expect(save).to_be_hidden()
    page.get_by_label("Role of people-hasty", exact=True).press("ArrowUp")
    save.click()
    question = page.get_by_role("dialog", name="Confirm")
    expect(question).to_contain_text("your own role")
    assert live.call("GET", "/members/people-hasty")["role"] == "owner"
    question.get_by_role("button", name="Save").click()
    expect(page.locator("#toasts")).to_contain_text("people-hasty now has the editor role")


def test_deactivating_someone_hands_over_a_job_that_then_goes_on_reading_another_project(page, site, live):
    other = LiveProject(site)
    other.save("pay", "true", "script", outputs=["payroll"])
    other.succeed("pay")
    for name in ("people-leaver", "people-heir"):
        site.api.put(f"/users/{name}", json={"service": True}).raise_for_status()
    for project in (live, other):
        project.call("PUT", "/members/people-leaver", {"role": "editor"})
    token = site.api.post("/users/people-leaver/tokens", json={"name": "deploy"}).json()["token"]
    job = {"type": "script", "code": "true", "inputs": [f"{other.name}/payroll"]}
    site.api.put(f"{live.path}/jobs/read", json=job, headers={"Authorization": f"Bearer {token}"}).raise_for_status()

    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}/users?q=people-leaver")
    page.get_by_role("button", name="More actions").click()
    page.get_by_role("button", name="Deactivate").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"It uses the viewer role on the dataset {other.name}/payroll")
    choose(page, "hand_to", "people-heir")
    dialog.get_by_role("button", name="Deactivate").click()
    expect(dialog).to_contain_text("people-heir lacks the viewer role")
    dialog.get_by_label("Give them the roles").check()
    dialog.get_by_role("button", name="Deactivate").click()
    expect(page.locator("#toasts")).to_contain_text("people-heir has taken over")
    live.succeed("read")
