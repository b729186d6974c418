import socket

import pytest
from playwright.sync_api import expect

from tests.chromium import log_in

pytestmark = pytest.mark.browser

CODE = """
import pandas
def main(ctx):
    pandas.DataFrame({"n": range(120), "note": ["late", None] * 60}).to_parquet(f"{ctx.outputs['orders']}/a.parquet")
"""


def test_a_chunked_upload_is_stored_and_an_interrupted_one_is_not(site):
    site.api.put("/projects/uploads", json={})
    site.api.put("/projects/uploads/files/a", content=iter([b"ol", b"d"]))
    head = f"PUT /api/v1/projects/uploads/files/a HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {site.token}\r\n"
    for rest in ("Content-Length: 9\r\n\r\nnew", "Transfer-Encoding: chunked\r\n\r\n3\r\nnew\r\n"):
        with socket.create_connection(("127.0.0.1", site.port)) as connection:
            connection.sendall((head + rest).encode())
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1024)
        assert site.api.get("/projects/uploads/files/a").content == b"old"


@pytest.mark.essential
def test_a_user_uploads_a_file_and_queries_a_dataset(site, page):
    site.api.put("/projects/data", json={})
    site.api.put("/projects/data/jobs/load", json={"type": "python", "code": CODE, "outputs": ["orders"]})
    site.wait_for_run(site.api.post("/projects/data/jobs/load/runs", json={}).json()["id"])
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}/projects/data/files")
    page.get_by_label("Into folder").fill("raw")
    page.set_input_files("[type=file]", {"name": "a #1.csv", "mimeType": "text/csv", "buffer": b"n\n1\n"})
    expect(page.get_by_role("link", name="a #1.csv")).to_be_visible()
    page.goto(f"{site.url}/projects/data/datasets/orders")
    expect(page.get_by_text("Rows 1 to 50 of 120")).to_be_visible()
    page.get_by_role("link", name="Transactions", exact=True).click()
    expect(page.get_by_role("link", name="#1 Snapshot")).to_be_visible()
    page.get_by_label("Tabs").get_by_role("link", name="SQL").click()
    page.get_by_role("button", name="Run query").click()
    expect(page.get_by_text("100 rows")).to_be_visible()
    page.locator(".code-editor").click()
    page.keyboard.press("Control+End")
    page.keyboard.press("Backspace")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("10 rows")).to_be_visible()


def test_replacing_or_deleting_a_file_asks_first_and_names_its_jobs(site, page):
    def upload(*names):
        page.set_input_files("[type=file]", [{"name": name, "mimeType": "", "buffer": b"new"} for name in names])

    def stored(name):
        return site.api.get(f"/projects/asking/files/{name}")

    site.api.put("/projects/asking", json={})
    site.api.put("/projects/asking/files/a.csv", content=b"old")
    stages = [{"name": "raw", "type": "read_file", "config": {"path": "*.csv"}}]
    site.api.put("/projects/asking/jobs/load", json={"type": "spark", "stages": stages, "draft": True})
    log_in(page, site.url, "admin", site.admin_password)
    page.goto(f"{site.url}/projects/asking/files")
    question = page.get_by_role("dialog", name="Confirm")
    upload("a.csv", "b.txt")
    expect(question).to_contain_text("Replace a.csv? It is read by the job load.")
    question.get_by_role("button", name="Go back").click()
    expect(page.get_by_text("b.txt: uploaded")).to_be_visible()
    assert stored("a.csv").content == b"old"
    upload("a.csv")
    with page.expect_navigation():
        question.get_by_role("button", name="Replace").click()
    assert stored("a.csv").content == b"new"
    page.get_by_role("row", name="a.csv").get_by_role("button").click()
    page.get_by_role("button", name="Delete").click()
    expect(question).to_contain_text("Delete a.csv? It is read by the job load.")
    question.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Deleted the file")).to_be_visible()
    assert stored("a.csv").status_code == 404
