"""Long names, small windows and phones."""

from datetime import UTC, datetime, timedelta
from itertools import combinations, pairwise

import pytest
from playwright.sync_api import expect

from tests.chromium import log_in
from tests.jobs_on_site import LiveProject

pytestmark = pytest.mark.browser

LONG = "orders_enriched_with_customers_and_currencies_for_the_region_"
CHAIN = ["raw-orders", "clean-orders", f"{LONG}eu", f"{LONG}us", "report"]
PHONE, SMALL, LAPTOP = ({"width": width, "height": height} for width, height in [(390, 800), (1024, 700), (1366, 640)])
BOXES = "elements => elements.map((element) => element.getBoundingClientRect().toJSON())"


def furnish(live):
    """Gives a build whose first step has failed."""
    live.save(CHAIN[0], "exit 3", type="script", outputs=CHAIN[:1])
    for before, name in pairwise(CHAIN):
        live.save(name, "true", type="script", inputs=[before], outputs=[name])
    stages = [{"name": "one", "type": "sql", "config": {"query": "select 1 as answer"}}]
    live.save("drawn", type="spark", stages=stages, draft=True)
    build = live.call("POST", "/builds", {"build": {"type": "full", "targets": CHAIN[-1:]}})["id"]
    live.site.wait_for(lambda: live.site.api.get(f"/builds/{build}").json()["status"] == "failed")
    return build


@pytest.fixture(scope="module")
def live(site):
    project = LiveProject(site)
    project.build = furnish(project)
    return project


@pytest.fixture
def show(page, site):
    log_in(page, site.url, "admin", site.admin_password)

    def show(path, window):
        page.set_viewport_size(window)
        page.goto(site.url + path)

    return show


def overflow(page, selector):
    """How far it could be scrolled, sideways and down."""
    return page.locator(selector).first.evaluate(
        "e => [e.scrollWidth - e.clientWidth, e.scrollHeight - e.clientHeight]"
    )


def test_lists_the_menu_and_the_editor_fit_a_laptop(page, live, show):
    for window in (SMALL, LAPTOP):
        for name in ("jobs", "datasets", "runs"):
            show(f"{live.path}/{name}", window)
            assert overflow(page, ".table-responsive")[0] == 0, (name, window)
    for path in (live.path, f"{live.path}/secrets", "/"):
        show(path, LAPTOP)
        expect(page.locator("#sidebar [aria-current]")).to_be_in_viewport()
        assert overflow(page, ".sidebar-links") == [0, 0], path
    show(f"{live.path}/jobs/drawn", SMALL)
    expect(page.locator("[data-stage=one]")).to_be_visible()
    assert page.locator("[data-canvas]").bounding_box()["width"] > 500


def test_lineage_shows_whole_names_at_a_size_that_can_be_read(page, live, show):
    for window in (SMALL, LAPTOP):
        show(f"{live.path}/lineage", window)
        names = page.locator("[data-node] strong")
        for name in CHAIN:
            expect(names.get_by_text(name, exact=True)).to_be_in_viewport(ratio=1)
        sizes = "e => parseFloat(getComputedStyle(e).fontSize) * e.getBoundingClientRect().width / e.offsetWidth"
        assert min(name.evaluate(sizes) for name in names.all()) >= 10.5
        assert names.evaluate_all("all => all.every((e) => e.scrollWidth <= e.clientWidth)")
        for one, other in combinations(page.locator("[data-node]").evaluate_all(BOXES), 2):
            apart = [one[a] <= other[b] or other[a] <= one[b] for a, b in [("right", "left"), ("bottom", "top")]]
            assert any(apart)


def test_a_phone_shows_why_a_step_failed_and_revokes_a_token(page, site, live, show):
    show(f"/builds/{live.build}", PHONE)
    why = page.locator(".build-why").filter(has_text="code 3").bounding_box()
    assert why["width"] > 280
    assert why["x"] + why["width"] <= PHONE["width"]

    ends = datetime.now(UTC) + timedelta(days=90)
    site.api.post("/tokens", json={"name": live.name, "expires_at": ends.isoformat()}).raise_for_status()
    show(f"/account/tokens?q={live.name}", PHONE)
    row = page.get_by_role("row").filter(has_text=live.name)
    expect(row).to_contain_text("in 90d")
    assert overflow(page, ".table-responsive")[0] == 0
    row.get_by_role("button", name="Revoke").click()
    page.locator("#confirm").get_by_role("button", name="Revoke").click()
    expect(row).to_have_count(0)


def test_a_viewer_sees_a_stages_columns(page, site, live):
    site.api.put(f"/users/{live.name}", json={"password": "a viewer's own words"}).raise_for_status()
    live.call("PUT", f"/members/{live.name}", {"role": "viewer"})
    log_in(page, site.url, live.name, "a viewer's own words")
    page.goto(f"{site.url}{live.path}/jobs/drawn")
    page.locator("[data-stage=one]").click()
    expect(page.locator(".stage-output")).to_contain_text("answer")
