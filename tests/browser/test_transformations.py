import pytest
from playwright.sync_api import expect

from tests.browser.job_pages import press
from tests.chromium import choose, log_in, type_code
from tests.jobs_on_site import LiveProject

pytestmark = pytest.mark.browser

RULE = ".let errors = * | where status >= '500'; .let rest = * | where status < '500'; $errors; $rest;"


def test_a_user_creates_views_stops_starts_modifies_reruns_and_deletes_a_job(site, page):
    live = LiveProject(site)
    for name in ("raw", "errors", "rest"):
        live.call("PUT", f"/logstores/{name}", {"shards": 1})
    live.call("POST", "/logstores/raw/events", [{"status": "200"}, {"status": "503"}])
    page.expected_errors.append("422")

    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    def fact(label):
        return page.locator(f"dt:text-is('{label}') + dd")

    def act(name):
        button("Actions").click()
        page.locator("#stream-actions").get_by_role("button", name=name).click()

    def errors():
        return live.call("GET", "/logstores/errors/events")["items"]

    log_in(page, site.url, "admin", site.admin_password)
    page.goto(site.url + live.path)
    page.get_by_role("link", name="Data Transformation").click()
    page.get_by_role("link", name="Create the first job").click()
    choose(page, "source", "raw")
    type_code(page, "rule", RULE)
    button("Save as Transformation Job").click()
    page.get_by_label("Display Name").fill("Split Errors")
    for row, name in enumerate(["errors", "rest"]):
        expect(page.get_by_label("Result Set", exact=True).nth(row)).to_have_value(name)
        page.get_by_label("Target Logstore").nth(row).fill(name)
    button("OK").click()

    # Details and status
    expect(fact("Job Status")).to_have_text("Running")
    expect(fact("Written")).to_have_text("2")
    for label, text in {
        "Display Name": "Split Errors",
        "Task Name": "split-errors",
        "Job ID": live.call("GET", "/transformations/split-errors")["rid"],
        "Source Logstore": "raw",
        "Job Created At": "UTC",
        "Job Modified At": "UTC",
        "Time range for data transformation (data receiving time)": "From the oldest event, with no end",
    }.items():
        expect(fact(label)).to_contain_text(text)
    expect(page.get_by_role("table", name="Storage Destination").get_by_role("row").nth(1)).to_contain_text(live.name)
    expect(page.locator("[data-chart] canvas")).to_have_count(2)

    # Stop and start
    act("Stop")
    expect(fact("Job Status")).to_have_text("Stopped")
    live.call("POST", "/logstores/raw/events", [{"status": "500"}])
    expect(page.get_by_role("table", name="Shards").get_by_role("cell").nth(2)).to_have_text("1")
    button("Start").click()
    expect(fact("Written")).to_have_text("3")

    # Modify the rule
    page.get_by_role("link", name="Edit Rule").click()
    type_code(page, "rule", "* | wher status")
    expect(page.locator(".field-errors")).to_contain_text("Line 1, column 5")
    expect(page.locator(".code-error")).to_be_attached()
    type_code(page, "rule", RULE.replace("'500';", "'500' | extend level = 'high';", 1))
    button("Add Test Data").first.click()
    expect(page.get_by_label("Result set errors")).to_contain_text("level:high")
    page.get_by_role("tab", name="Test Data").click()
    type_code(page, "test_data", '[{"status": 204}]')
    expect(page.get_by_label("Result set rest")).to_contain_text("status:204")
    button("Modify Transformation Settings").click()
    expect(page.get_by_text("This range holds 3 of the 3 events")).to_be_visible()
    page.get_by_label("End time").fill("2001-01-01T00:00")
    expect(page.get_by_text("This range holds 0 of the 3 events")).to_be_visible()
    page.get_by_label("Start time").fill("2002-01-01T00:00")
    button("OK").click()
    expect(page.get_by_text("The end time must be after the start time.")).to_be_visible()
    page.get_by_label("Start time").fill("")
    page.get_by_label("End time").fill("")
    button("OK").click()
    expect(page.get_by_role("table", name="Status History")).to_contain_text("Restarting")
    expect(page.get_by_text("It keeps its old settings")).to_have_count(0)

    # Re-run
    act("Re-run")
    expect(page.locator("#dialog")).to_contain_text("2 events in errors")
    page.locator("#dialog").get_by_role("button", name="Re-run").click()
    expect(page.get_by_role("table", name="Status History")).to_contain_text("Re-run from the beginning.")
    site.wait_for(lambda: len(errors()) == 4)
    assert [event.get("level") for event in errors()] == [None, None, "high", "high"]

    # An end time, and both ways to delete
    ended = live.call("GET", "/transformations/split-errors") | {"to_time": 1, "display_name": "Ended"}
    live.call("PUT", "/transformations/ended", ended)
    # A poll of the job's page may be on its way when the job goes.
    page.expected_errors.append(f"{live.path}/transformations/split-errors")
    act("Delete")
    expect(page.locator("#confirm")).to_contain_text("cannot be restored")
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("row", name="Ended")).to_contain_text("Successful")
    button("More actions").click()
    button("Delete").click()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No data transformation jobs yet")).to_be_visible()


def test_an_operator_goes_from_a_red_failed_figure_to_every_event_delivered_once(site, page):
    live, job = LiveProject(site), "/transformations/sized"
    for name in ("raw", "sized"):
        live.call("PUT", f"/logstores/{name}", {})
    events = [
        {"id": number, "bytes": "-" if number % 4 == 0 else number, "path": f"/{'long' * 30}/{number}"}
        for number in range(1032)
    ]
    live.call("POST", "/logstores/raw/events", events)
    strict = "* | where cast(bytes as bigint) >= 0"
    live.call("PUT", job, {"source": "raw", "rule": strict, "destinations": [{"name": "main", "logstore": "sized"}]})

    def fits_a_phone():
        page.set_viewport_size({"width": 375, "height": 700})
        widths = page.locator(".stream-errors > li").evaluate_all("all => all.map(each => each.scrollWidth)")
        fits = widths and max(*widths, page.evaluate("document.documentElement.scrollWidth")) <= 375
        page.set_viewport_size({"width": 1440, "height": 900})
        return fits

    log_in(page, site.url, "admin", site.admin_password)
    page.goto(site.url + live.path + job)
    failed = page.locator("dt:text-is('Failed') + dd")
    expect(failed.locator(".text-danger")).to_have_text("258")
    expect(page.get_by_role("list", name="Sample Row Errors")).to_contain_text("The value was -")
    assert fits_a_phone()

    # The list
    failed.get_by_role("link").click()
    expect(page.get_by_text("0 would be written, 0 dropped, and 258 would fail again")).to_be_visible()
    assert fits_a_phone()
    listed = page.get_by_role("list", name="Failed events").get_by_role("listitem")
    page.get_by_role("link", name="Cannot be cast to bigint.").click()
    expect(page.get_by_text("258 of 258 match")).to_be_visible()
    page.get_by_label("Search the failed events").fill("id:1028")
    page.keyboard.press("Enter")
    expect(listed).to_have_count(1)
    expect(listed).to_contain_text("bytes:-")

    # The fix is tried on the failed events, and is not lost by a slip
    page.get_by_role("link", name="Edit Rule").click()
    expect(page.get_by_label("Preview")).to_contain_text("20 read, 20 dropped, 20 failed")
    type_code(page, "rule", "* | where bytes = '-' or cast(bytes as bigint) >= 0")
    expect(page.get_by_label("Preview")).to_contain_text("20 read, 0 dropped, 0 failed")
    page.once("dialog", lambda question: question.dismiss())
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Cancel").click(no_wait_after=True)

    # Nor by a colleague's save
    live.call("PUT", job, live.call("GET", job) | {"rule": f"{strict} -- theirs", "description": "Has sizes"})
    press(page, "Save and apply")
    expect(page.get_by_label("What has changed since you opened this")).to_contain_text("theirs")
    page.get_by_label("Replace theirs with mine").check()
    press(page, "Save and apply")

    expect(page.get_by_text("258 would be written, 0 dropped, and 0 would fail again")).to_be_visible()
    press(page, "Send all 258 again")
    expect(page.get_by_text("No failed event is waiting")).to_be_visible()
    page.get_by_role("link", name="Back to the job").click()
    expect(failed).to_have_text("0")
    expect(page.locator("dt:text-is('Written') + dd")).to_have_text("1,032")
    expect(page.get_by_text("Has sizes").first).to_be_visible()
    delivered = live.call("GET", "/logstores/sized/events?limit=10000")["items"]
    assert sorted(int(event["id"]) for event in delivered) == list(range(1032))
