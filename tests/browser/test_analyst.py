"""An analyst who writes no code loads a monthly Excel export, through the pages alone."""

import datetime as dt
import re

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.browser.pipeline_editor import Editor
from tests.chromium import choose, go_to, log_in
from tests.receivers import WebhookReceiver

pytestmark = pytest.mark.browser

NAMES = ["Customer No. ", "Order Date", " Product", "Net Amount (EUR)"]


def upload_export(page, folder, month, orders):
    first = dt.date(2027, month, 1)
    book = openpyxl.Workbook()
    book.active.title = f"{first:%B}"
    rows = [[customer, first, product, amount] for customer, product, amount in orders]
    for row in [["Sales by customer"], [f"Period: {first:%B %Y}"], [], NAMES, *rows, [], ["Total", None, None, 9999]]:
        book.active.append(row)
    book.save(path := folder / f"Sales export {first:%B %Y}.xlsx")
    go_to(page, "Files")
    page.get_by_label("Upload files").set_input_files(path)
    expect(page.get_by_role("row", name=path.name)).to_be_visible()


def add_connection(page, settings):
    go_to(page, "Connections")
    page.get_by_role("link", name="Add connection").click()
    page.get_by_label("Name", exact=True).fill("CRM")
    for key in ("host", "port", "database", "user", "password"):
        page.get_by_label(key.capitalize(), exact=True).first.fill(str(settings[key]))
    page.get_by_label("Same as production").check()
    page.get_by_role("button", name="Add connection").click()
    expect(page.get_by_role("heading", name="CRM")).to_be_visible()


def add_chat_channel(page, url):
    go_to(page, "Alert Channels")
    page.get_by_role("link", name="Add channel").click()
    page.get_by_role("link", name="Slack").click()
    page.wait_for_url("**kind=slack")
    page.get_by_label("Name", exact=True).fill("Sales chat")
    page.get_by_label("URL").fill(url)
    page.get_by_role("button", name="Add channel").click()
    expect(page.get_by_role("heading", name="Sales chat")).to_be_visible()


def create_job(page):
    go_to(page, "Jobs")
    page.get_by_role("link", name="Create").first.click()
    page.wait_for_url("**/_new")
    page.get_by_label("Job Name").fill("Load sales")
    page.get_by_label("Is Scheduled?").check()
    page.get_by_label("At", exact=True).fill("07:00")
    choose(page, "schedule-timezone", "Berlin")
    page.get_by_label("Alert on Failure").check()
    choose(page, "alerts-failure", "Sales chat")
    page.get_by_role("button", name="Save").click()


def draw_pipeline(editor):
    editor.add("Read file", "export")
    editor.pick("path", "Sales export *.xlsx")
    expect(editor.form).to_contain_text("not the sums above it, so it is read as a row. Set Leave out totals to leave")
    expect(editor.form).to_contain_text("start or end with spaces. Set Trim spaces to take those off")
    editor.form.get_by_label("Leave out totals").check()
    editor.form.get_by_label("Trim spaces").check()
    editor.add("Read PostgreSQL", "customers")
    editor.pick("connection", "crm")
    editor.pick("table", "customers")
    editor.stage("export").click()
    editor.add("Join")
    editor.pick("inputs", "customers")
    editor.field("keys").get_by_role("button", name="Add").click()
    editor.pick("keys.0.left", "Customer No.")
    editor.pick("keys.0.right", "id")
    editor.add("Write dataset")
    editor.enter("dataset", "sales")
    editor.expect_verdict("No problems")


def run_now(page, result):
    go_to(page, "Jobs")
    page.get_by_role("link", name="Load sales").click()
    Editor(page).press("Save and run")
    expect(page.locator("#run-status")).to_contain_text(result)


def sales(page):
    """Each row's product, amount and region."""
    go_to(page, "Datasets")
    page.get_by_role("link", name="sales", exact=True).click()
    rows = page.locator(".data-grid tbody tr")
    rows.first.wait_for()
    cells = [row.locator("td").all_text_contents() for row in rows.all()]
    return sorted((product, float(amount), region) for _, _, product, amount, *_, region in cells)


def test_a_monthly_export_is_cleaned_joined_scheduled_and_watched(page, site, postgres, tmp_path):
    postgres.sql("create table customers (id int, region text)")
    postgres.sql("insert into customers values (1001, 'North'), (1002, 'South')")
    site.api.put("/users/sales-analyst", json={"password": "long enough", "creates_projects": True}).raise_for_status()
    log_in(page, site.url, "sales-analyst", "long enough")
    page.get_by_role("link", name="Create a project").click()
    page.get_by_label("Project name").fill("Monthly Sales")
    page.get_by_role("button", name="Create project").click()

    with WebhookReceiver() as chat:
        upload_export(page, tmp_path, 1, [("1001 ", " Bolts", "1.234,50"), (1002, "Nuts ", 99.9)])
        add_connection(page, postgres.settings)
        add_chat_channel(page, chat.url)
        create_job(page)
        draw_pipeline(editor := Editor(page))
        editor.press("Save")
        expect(page.get_by_text("Draft", exact=True)).to_have_count(0)
        editor.press("Activate")
        expect(page.get_by_role("button", name="Deactivate")).to_be_visible()
        expect(page.get_by_text("At 07:00 every day (Europe/Berlin)")).to_be_visible()

        upload_export(page, tmp_path, 2, [(" 1002", "Washers", " 5,25")])
        run_now(page, "Succeeded")
        assert sales(page) == [("Bolts", 1234.5, "North"), ("Nuts", 99.9, "South"), ("Washers", 5.25, "South")]

        postgres.sql("alter table customers rename to customer")
        run_now(page, "Failed")
        message = chat.wait_for(1)[0]
    assert message.json["text"].startswith("Job monthly-sales/load-sales failed")
    assert re.search("no table `customers`.*Did you mean `customer`", message.body.decode())
