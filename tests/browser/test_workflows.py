"""The manual's workflow, as its page gives it, against a paged API."""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from jobsite.site.as_code import without_site
from tests.browser.job_pages import press
from tests.chromium import choose, log_in

HOW_TO = Path(__file__).parents[2] / "docs/how-to"


def examples(page):
    return re.findall(r"```yaml\n(.*?)```", (HOW_TO / page).read_text(), re.DOTALL)


class ShopApi(BaseHTTPRequestHandler):
    def do_GET(self):
        after = int(self.path.partition("after=")[2])
        self.reply(self.server.orders[after : after + 3])

    def do_POST(self):
        self.server.reports.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.reply({})

    def reply(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


@pytest.fixture
def shop():
    with ThreadingHTTPServer(("127.0.0.1", 0), ShopApi) as server:
        server.orders, server.reports = [], []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def order(shop, *names):
    for name in names:
        shop.orders.append({"id": len(shop.orders) + 1, "shop": name, "amount": 10 * (len(shop.orders) + 1)})


def test_the_example_for_airflow_users_is_sound():
    [example] = map(yaml.safe_load, examples("from-airflow.md"))
    assert without_site.check(example.pop("project"), example) == ([], [])


@pytest.mark.browser
def test_orders_are_loaded_summed_for_each_shop_totalled_approved_and_delivered(page, site, shop, tmp_path):
    project, address = f"shops-{uuid.uuid4().hex[:8]}", f"http://127.0.0.1:{shop.server_port}"
    (tmp_path / "flow.yaml").write_text(examples("workflows.md")[0].replace("https://shop.example.com", address))
    login = {"JOBSITE_URL": site.url, "JOBSITE_TOKEN": site.token}
    site.command("apply", tmp_path / "flow.yaml", "--project", project, env=login, check=True)
    log_in(page, site.url, "admin", site.admin_password)

    def run_now():
        page.goto(f"{site.url}/projects/{project}/jobs/load-orders/runs")
        press(page, "Run now")
        page.locator("#dialog").get_by_role("button", name="Run").click()
        page.wait_for_url(re.compile(r"/runs/\d+$"))

    def decide(button, total, comment=""):
        with page.expect_navigation():
            page.locator("#chain-steps tr", has_text="Waiting").get_by_role("link").click()
        press(page, button)
        expect(page.locator("#dialog")).to_contain_text(f'"revenue": {total}')
        page.locator("#dialog").get_by_label("Comment").fill(comment)
        press(page.locator("#dialog"), button)

    order(shop, "north", "south", "north", "east", "south", "north", "east")
    run_now()
    decide("Approve", 280)
    expect(page.locator("#run-status")).to_contain_text("Succeeded")
    page.locator("#chain-steps").get_by_role("link", name="of per-shop").click()
    expect(page.locator("#run-children tbody tr")).to_have_count(3)

    run_now()
    expect(page.locator("#main")).to_contain_text("No new orders.")
    order(shop, "west", "north")
    run_now()
    decide("Reject", 450, "Count again")
    expect(page.locator("#main")).to_contain_text("Rejected by admin: Count again")
    page.locator("#chain-steps tr", has_text="of total").get_by_role("button", name="Rerun from here").click()
    with page.expect_navigation():
        page.locator("#dialog").get_by_role("button", name="Run").click()
    decide("Approve", 450)
    expect(page.locator("#run-status")).to_contain_text("Succeeded")
    assert shop.reports == [{"revenue": 280}, {"revenue": 450}]
    assert site.api.get(f"/projects/{project}/datasets/orders/rows").json()["items"] == shop.orders
    page.goto(f"{site.url}/projects/{project}/jobs/load-orders/runs")
    expect(page.locator("#job-state")).to_contain_text('"last_id": 9')


@pytest.mark.browser
def test_the_forms_save_a_join_a_wait_and_items(page, site, live):
    stages = [
        {"name": "rows", "type": "read_dataset", "config": {"dataset": "rows"}},
        {"name": "out", "type": "write_dataset", "inputs": ["rows"], "config": {"dataset": "copy"}},
    ]
    live.save("left", "true", type="script", outputs=["rows"])
    live.save("right", type="spark", stages=stages)
    live.save("total", 'test "$JOBSITE_PARAM_SHOP" = a', type="script")
    log_in(page, site.url, "admin", site.admin_password)

    def save(job):
        before = live.call("GET", f"/jobs/{job}")["version"]
        press(page, "Save")
        return site.wait_for(lambda: (now := live.call("GET", f"/jobs/{job}"))["version"] > before and now, 20)

    page.goto(f"{site.url}{live.path}/jobs/total")
    page.get_by_label("Run for each item of").fill('["a", "b"]')
    page.get_by_label("As the parameter").fill("shop")
    assert save("total")["for_each"] == {"items": ["a", "b"], "param": "shop", "parallel": 4}
    page.goto(f"{site.url}/runs/{live.run('total')['id']}")
    with page.expect_navigation():
        press(page, "Retry failed children")

    page.goto(f"{site.url}{live.path}/jobs/total/settings")
    page.get_by_role("radio", name="Forbid").check()
    for name in ("left", "right"):
        choose(page, "trigger_by__all", name)
    page.get_by_label("An approval").check()
    saved = save("total")
    assert (saved["concurrency"], saved["trigger_by"]["all"]) == ("forbid", ["left", "right"])
    assert (saved["wait_for"]["approval"], saved["for_each"]["param"]) == ("owner", "shop")
    live.succeed("left")
    page.goto(f"{site.url}{live.path}/jobs/total/runs")
    expect(page.locator("#open-periods").get_by_role("link")).to_have_text("right")

    page.goto(f"{site.url}{live.path}/jobs/right")
    page.get_by_label("Run for each item of").fill("upstream.left")
    page.get_by_label("Run for each item of").blur()
    assert save("right")["for_each"]["items"] == "upstream.left"
