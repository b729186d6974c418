"""The shell and the list helper, seen through the list of projects."""

import json

import pytest
from django.db import connection
from django.template.loader import render_to_string
from django.test import Client
from django.test.utils import CaptureQueriesContext

from jobsite.core.access.models import Grant, Project, Resource, Role, Secret, User
from jobsite.core.workers.models import NodePool

HTMX = {"HX-Request": "true"}


@pytest.fixture
def thirty_projects(owner):
    for number in range(29):
        project = Project.objects.create(name=f"p{number:02}", description="odd one" if number % 2 else "")
        Grant.objects.create(resource=project, user=owner, role=Role.VIEWER)


def listed(browser, **parameters):
    return [project.name for project in browser.get("/", parameters).context["rows"].records]


def test_a_list_searches_every_word_and_sorts(logged_in, owner, thirty_projects):
    assert listed(logged_in(owner), q="ODD p0", sort="-name") == ["p09", "p07", "p05", "p03", "p01"]


def test_equal_rows_are_each_on_exactly_one_page(logged_in, owner, thirty_projects):
    Resource.objects.update(created_at="2024-01-01T00:00Z")
    pages = [listed(logged_in(owner), sort="created_at", page=page) for page in (1, 2)]
    assert pages[0] + pages[1] == [*(f"p{number:02}" for number in reversed(range(29))), "sales"]


@pytest.mark.parametrize("query", ["page=x", "page=99", "page=-1", "sort=grants__user__password", "sort=,", "q=%25"])
def test_a_mangled_address_still_gives_the_list(logged_in, owner, query):
    assert logged_in(owner).get(f"/?{query}").status_code == 200


def test_a_column_that_cannot_be_sorted_leaves_the_order_alone(logged_in, site_admin):
    NodePool.objects.create(name="a")
    rows = logged_in(site_admin).get("/node-pools?sort=-workers").context["rows"]
    assert [pool.name for pool in rows.records] == ["a", "default"]


def test_the_same_address_gives_only_the_table_to_htmx(logged_in, owner):
    reply = logged_in(owner).get("/?q=sal&page=1&branch=dev", headers=HTMX | {"HX-Target": "list-rows"})
    assert reply.text.strip().startswith('<div id="list-rows"')
    assert reply.context["rows"].kept_parameters == [("branch", "dev")]
    assert "HX-Target" in reply["Vary"]


def test_no_match_differs_from_nothing_there(logged_in, owner, outsider):
    assert "Nothing matches" in logged_in(owner).get("/?q=zebra").text
    assert "No projects yet" in logged_in(outsider).get("/").text


def test_lists_make_as_many_queries_for_many_rows_as_for_one(api, logged_in, project, site_admin):
    browser, calls = logged_in(site_admin), api(site_admin)
    paths = ["/users", "/groups", "/node-pools", "/projects/sales/members", "/projects/sales/secrets"]

    def queries_after_adding(numbers):
        for number in numbers:
            user = User.objects.create(username=f"u{number}")
            Grant.objects.create(resource=project, user=user, role=Role.VIEWER)
            Grant.objects.create(resource=project, group=user.groups.create(name=f"g{number}"), role=Role.VIEWER)
            NodePool.objects.create(name=f"n{number}").projects.add(Project.objects.create(name=f"p{number}"))
            Secret.objects.create(project=project, name=f"S{number}", value="x")
        calls.get("/me")
        with CaptureQueriesContext(connection) as queries:
            replies = [browser.get("/"), calls.get("/projects"), *map(browser.get, paths), *map(calls.get, paths)]
        assert {reply.status_code for reply in replies} == {200}
        return len(queries)

    assert queries_after_adding([0]) == queries_after_adding(range(1, 9))


def test_users_text_stays_text(logged_in, project, owner):
    Project.objects.update(display_name='"><script>x', description="<script>x")
    Secret.objects.create(project=project, name="KEY", value="x", description="<script>x")
    owner.tokens.create(name='"><script>x')
    for path in (
        "/",
        "/account/tokens",
        "/projects/sales/secrets",
        "/projects/sales/settings",
        f"/share/{project.rid}",
    ):
        page = logged_in(owner).get(path).text
        assert "&lt;script&gt;x" in page
        assert "<script>x" not in page


def test_the_sidebar_offers_only_what_the_user_may_open(logged_in, viewer, site_admin):
    Project.objects.create(name="payroll")
    for user, offered in ((viewer, False), (site_admin, True)):
        page = logged_in(user).get("/projects/sales/secrets").text
        assert '<a href="/projects/sales/secrets" aria-current="page">' in page
        assert {text in page for text in ('href="/users"', 'href="/admin/"', "payroll")} == {offered}


def test_a_message_goes_out_with_the_htmx_response_and_only_once(logged_in, owner, outsider):
    browser = logged_in(owner)
    reply = browser.post("/projects/sales/members", {"holder": "user:outsider", "role": "viewer"}, headers=HTMX)
    # The whole page was rendered for HTMX to select from, which must not use the message up.
    [toast] = json.loads(reply["HX-Trigger"])["toasts"]["toasts"]
    assert toast == {"text": "`outsider` now has the viewer role.", "level": "success"}
    assert "now has" not in browser.get("/").text


def test_a_poll_leaves_a_message_to_the_page_that_follows(logged_in, owner):
    browser = logged_in(owner)
    browser.post("/projects/sales/settings", {"display_name": "Sales"})
    assert "HX-Trigger" not in browser.get("/node-pools", headers=HTMX)
    assert "Saved the project" in browser.get("/").text


def test_error_pages_say_what_happened(owner):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(owner)
    for reply, status, text in [
        (browser.get("/nowhere"), 404, "There is no such page"),
        (browser.get("/projects/payroll/members"), 404, "There is no project <code>payroll</code>"),
        (browser.get("/users"), 403, "Only site admins"),
        (browser.get("/projects/sales/delete"), 405, "press the button again"),
        (browser.post("/projects/sales/delete"), 403, "This page has expired"),
    ]:
        assert reply.status_code == status
        assert text in reply.text


def test_the_page_for_a_crash_needs_no_request_and_no_database():
    assert "Something went wrong" in render_to_string("500.html")
