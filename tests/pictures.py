"""Takes the manual's screenshots, of the demo project: `make pictures`."""

from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.pipeline_editor import Editor
from tests.chromium import find_chromium, log_in
from tests.running_site import Site

FOLDER = Path(__file__).parents[1] / "docs/pictures"
DEMO = "/projects/flight-alerts"

with Site(demo=True) as site, sync_playwright() as playwright:
    site.wait_for(lambda: "The demo project is ready." in site.output)

    def runs():
        return site.api.get(f"{DEMO}/runs").json()["items"]

    site.wait_for(lambda: len(runs()) > 2 and {run["status"] for run in runs()} == {"succeeded"})
    browser = playwright.chromium.launch(executable_path=find_chromium())
    page = browser.new_page(viewport={"width": 1360, "height": 800})
    log_in(page, site.url, "admin", site.admin_password)

    def take(name):
        page.mouse.move(700, 20)
        page.wait_for_timeout(1500)
        page.screenshot(path=FOLDER / f"{name}.png")

    for name, path in {
        "overview": DEMO,
        "jobs": f"{DEMO}/jobs",
        "run": f"/runs/{runs()[-1]['id']}",
        "dataset": f"{DEMO}/datasets/flights",
        "lineage": f"{DEMO}/lineage",
        "logstore": f"{DEMO}/logstores/access-errors",
    }.items():
        page.goto(site.url + path)
        take(name)

    page.goto(f"{site.url}{DEMO}/jobs/load-flights")
    editor = Editor(page)
    editor.press("Preview")
    expect(editor.panel).to_contain_text("Sample", timeout=60_000)
    page.locator("[data-stage]").nth(2).click()
    take("editor")
