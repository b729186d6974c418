"""As a new user: join two of the demo's datasets, chart and pin the answer, and read one from another environment."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.job_pages import press
from tests.chromium import go_to, log_in, type_code
from tests.jobs_on_site import LiveProject
from tests.running_site import Site
from tests.site.routes import PASSWORD

pytestmark = [pytest.mark.browser, pytest.mark.in_ci]

JOIN = """select f.origin, w.visib < 10 as hazy, round(avg(arr_delay), 1) as delay
from flights f join weather w using (origin, time_hour) group by all order by all"""
TYPES = """
import datetime as dt, decimal, pyarrow as pa, pyarrow.parquet as pq
def main(ctx):
    at = dt.datetime(2027, 1, 2, 3, 4)
    columns = {"a b": [decimal.Decimal("1.50")], "day": [at.date()], "local": [at], "utc": [at.replace(tzinfo=dt.UTC)]}
    columns |= {"blank": [None], "list": [[1]], "pair": [{"k": "v"}], "bytes": [b"x"]}
    pq.write_table(pa.table(columns), ctx.outputs["types"] / "rows.parquet")
    pq.write_table(pa.table(columns)[:0], ctx.outputs["none"] / "rows.parquet")
"""


@pytest.fixture(scope="module")
def demo():
    with Site(demo=True) as site:
        site.wait_for(lambda: "The demo project is ready." in site.output)
        site.wait_for(lambda: site.api.get("/projects/flight-alerts/datasets/weather").json()["row_count"])
        for name in ("analyst", "stranger"):
            site.api.put(f"/users/{name}", json={"password": PASSWORD}).raise_for_status()
        site.api.put("/projects/flight-alerts/members/analyst", json={"role": "editor"}).raise_for_status()
        yield site


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs lines in an environment that has nothing of Jobsite."""
    uv, folder = Path(sys.executable).with_name("uv"), tmp_path_factory.mktemp("notebook")
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    packages = ["delta-sharing", "polars", "duckdb"]
    subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, *packages], check=True, cwd=folder)

    def run(lines, where):
        # The libraries' threads sometimes abort the interpreter's own shutdown.
        lines += "\nimport os; print(end='', flush=True); os._exit(0)"
        done = subprocess.run([folder / "bin/python", "-c", lines], cwd=where, capture_output=True, text=True)
        return done.stdout if done.returncode == 0 else done.stderr

    return run


def open_demo(page, site, section):
    log_in(page, site.url, "analyst", PASSWORD)
    page.locator("#main").get_by_role("link", name="Flight Alerts").first.click()
    go_to(page, section)


def download_profile(page, folder):
    with page.expect_download() as download:
        press(page, "Download jobsite.share")
    download.value.save_as(folder / download.value.suggested_filename)


def test_a_join_is_charted_saved_and_pinned(page, demo):
    open_demo(page, demo, "SQL")
    answer, chart = page.locator("#answer"), page.locator(".chart")
    expect(page.locator("#tables")).to_contain_text("weather")
    # Key by key at a machine's speed, the editor's offers would lag behind the text.
    page.keyboard.insert_text("from weat")
    page.keyboard.press("Control+Space")
    expect(page.locator(".ace_autocomplete")).to_contain_text("weather")
    page.keyboard.press("Enter")
    page.keyboard.press("Control+Enter")
    expect(answer).to_contain_text("The first 200 of")

    type_code(page, "query", "select sum(hash(range)) from range(1000000000000)")
    press(page, "Run")
    demo.wait_for(
        lambda: '"running"' in page.request.get(f"{demo.url}/api/v1/projects/flight-alerts/sql/history").text()
    )
    press(page, "Cancel")
    expect(answer).to_contain_text("The query was cancelled.")
    expect(page.locator("#history")).to_contain_text("Cancelled")

    type_code(page, "query", JOIN)
    press(page, "Run")
    expect(answer).to_contain_text("6 rows")
    press(page, "Download")
    with page.expect_download() as download:
        press(page, "CSV")
    assert len(Path(download.value.path()).read_text().splitlines()) == 7
    page.get_by_label("Show as").select_option("One number")
    expect(chart).to_contain_text("this has 6")
    page.get_by_label("Show as").select_option("Bar chart")
    expect(chart).to_contain_text("Several rows have the label EWR")
    page.get_by_label("Split by").select_option("hazy")
    expect(chart.locator(".u-label")).to_have_text(["origin", "false", "true"])
    press(page, "Save")
    page.get_by_label("Name", exact=True).fill("Delay by haze")
    page.get_by_label("Pin it").check()
    page.locator("#dialog").get_by_role("button", name="Save").click()
    page.wait_for_url("**/queries/delay-by-haze")
    expect(chart.locator("canvas")).to_be_visible()
    go_to(page, "Overview")
    expect(page.locator("#pinned .u-label")).to_have_text(["origin", "false", "true"])


def test_the_connect_tab_is_all_that_a_notebook_needs_and_gives_a_stranger_nothing(new_page, demo, python, tmp_path):
    open_demo(page := new_page(), demo, "Datasets")
    page.get_by_role("link", name="flights", exact=True).click()
    page.get_by_role("link", name="Connect", exact=True).click()
    download_profile(page, tmp_path)
    pandas, polars, duckdb, _ = page.locator(".snippet pre").all_inner_texts()
    rows = demo.api.get("/projects/flight-alerts/datasets/flights").json()["row_count"]
    counts = ["len(frame)", "len(rows.collect())", "duckdb.sql('select count(*) from shared').fetchall()[0][0]"]
    for lines, count in zip([pandas, polars, duckdb], counts, strict=True):
        printed = python(f"{lines}\nprint({count})", tmp_path)
        assert printed.split()[-1] == str(rows), printed

    own = LiveProject(demo)
    own.save("make", TYPES, outputs=["types", "none"])
    own.succeed("make")
    own.call("PUT", "/members/stranger", {"role": "viewer"})
    log_in(page := new_page(), demo.url, "stranger", PASSWORD)
    page.goto(f"{demo.url}{own.path}/datasets/types/connect")
    download_profile(page, tmp_path)
    assert "404" in (printed := python(pandas, tmp_path)) and "There is no dataset `flights`" in printed
    asking = f"""
import delta_sharing as ds, json
tables = ds.SharingClient("jobsite.share").list_all_tables()
types, none = (ds.load_as_pandas("jobsite.share#{own.name}.main." + name) for name in ("types", "none"))
print(json.dumps([[each.name for each in tables], list(map(str, types.iloc[0])), none.shape]))"""
    values = [
        "1.50",
        "2027-01-02",
        "2027-01-02 03:04:00",
        "2027-01-02 03:04:00+00:00",
        "None",
        "[1]",
        "{'k': 'v'}",
        "b'x'",
    ]
    assert python(asking, tmp_path).strip() == json.dumps([["none", "types"], values, [0, 8]])
