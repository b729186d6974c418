import pytest
from playwright.sync_api import expect

from tests.browser.pipeline_editor import Editor
from tests.chromium import go_to, log_in
from tests.flights import flight_files, late_by_airline

pytestmark = pytest.mark.browser


def test_a_new_user_counts_late_arrivals_per_airline(page, site, tmp_path):
    site.api.put("/users/first-analyst", json={"password": "long enough", "creates_projects": True}).raise_for_status()
    log_in(page, site.url, "first-analyst", "long enough")
    page.get_by_role("link", name="Create a project").click()
    page.get_by_label("Project name").fill("Late Arrivals")
    page.get_by_role("button", name="Create project").click()

    go_to(page, "Files")
    for name, content in flight_files().items():
        (tmp_path / name).write_bytes(content)
        page.get_by_label("Upload files").set_input_files(tmp_path / name)
        expect(page.get_by_role("row", name=name)).to_be_visible()

    go_to(page, "Jobs")
    page.get_by_role("link", name="Create").first.click()
    page.get_by_label("Job Name").fill("Count late arrivals")
    page.get_by_label("Job Type").select_option("spark")
    page.get_by_role("button", name="Save").click()

    editor = Editor(page)
    editor.add("Read file", "airlines")
    editor.pick("path", "airlines.csv")
    editor.add("Read file", "flights")
    editor.pick("path", "flights.csv")
    editor.add("Filter", "late")
    editor.enter("condition", "arr_delay > 15")
    editor.add("Join")
    editor.pick("inputs", "airlines")
    editor.field("keys").get_by_role("button", name="Add").click()
    editor.pick("keys.0.left", "carrier")
    editor.expect_verdict("No problems")
    editor.add("Aggregate")
    editor.pick("group_by", "name")
    editor.add("Write dataset")
    editor.enter("dataset", "late-by-airline")
    editor.expect_verdict("No problems")
    editor.press("Save and run")

    expect(page.get_by_role("region", name="Log")).to_contain_text("read 336,776 rows")
    expect(page.locator("#run-status")).to_contain_text("Succeeded")
    expect(editor.stage("flights")).to_contain_text("336,776 rows read")
    expect(editor.stage("write_dataset_1")).to_contain_text("16 rows written")

    go_to(page, "Datasets")
    page.get_by_role("link", name="late-by-airline").click()
    cells = page.locator(".data-grid td")
    expect(cells).to_have_count(32)
    texts = cells.all_inner_texts()
    assert dict(zip(texts[::2], map(int, texts[1::2]), strict=True)) == late_by_airline(15)


def test_five_stages_are_drawn_corrected_previewed_and_loaded_into_postgresql(page, site, live, postgres):
    orders = "region,price,quantity\neast,3,2\nwest,5,1\neast,4,5\nwest,9,0\n"
    site.api.put(f"{live.path}/files/orders.csv", content=orders).raise_for_status()
    live.call("PUT", "/connections/warehouse", postgres.document | {"same_in_development": True})
    live.save("load", type="spark", draft=True)
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}{live.path}/jobs/load")

    editor = Editor(page)
    editor.add("Read file", "orders", at=(120, 60))
    editor.pick("path", "orders.csv")
    editor.add("Filter", "sold", at=(370, 60))
    editor.connect("orders", "sold")
    editor.enter("condition", "quantity > 0")
    editor.add("Formula", "priced", at=(120, 180))
    editor.connect("sold", "priced")
    editor.enter("columns.0.name", "amount")
    editor.enter("columns.0.expression", "prise * quantity")
    expect(editor.field("columns.0.expression")).to_contain_text("No column prise. Did you mean price?")
    expect(editor.stage("priced")).to_contain_class("is-faulty")
    editor.enter("columns.0.expression", "price * quantity")
    editor.expect_verdict("No problems")

    editor.add("Aggregate", "totals", at=(370, 180))
    editor.connect("priced", "totals")
    editor.pick("group_by", "region")
    editor.form.get_by_label("Function").select_option("sum")
    editor.pick("measures.0.column", "amount")
    editor.add("Write PostgreSQL", "warehouse", at=(370, 300))
    editor.connect("totals", "warehouse")
    editor.pick("connection", "warehouse")
    editor.enter("table", "sales")
    editor.expect_verdict("No problems")

    editor.press("Preview")
    expect(editor.panel.get_by_role("row", name="east 26")).to_be_visible()
    expect(editor.panel).to_contain_text("Nothing was written")
    expect(editor.stage("sold")).to_contain_text("3 rows")
    assert postgres.sql("select to_regclass('sales')") == [(None,)]

    editor.press("Save and run")
    expect(editor.stage("warehouse")).to_contain_text("2 rows written")
    assert postgres.sql("select region, sum_amount from sales order by 1") == [("east", 26), ("west", 5)]
