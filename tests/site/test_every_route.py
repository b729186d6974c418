"""Every page and API call, as everyone. tests/site/routes.py says who may use which."""

import re
from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit

import pytest
from django.contrib import admin
from django.test import Client
from django.urls import resolve, reverse

from tests.site import routes
from tests.site.furnished import MEMBERS, NAMES, SECRET
from tests.site.walking import TABLE, calls, listed, pages, send

pytestmark = pytest.mark.django_db

LEVEL_OF = {"anonymous": "anyone", "outsider": "user"} | {name: name for name in ("guest", *MEMBERS, "admin")}
# The kind of object that a route is about, by a word of its path.
KIND_OF = {kind: kind for kind in NAMES} | dict.fromkeys(("runs", "backfills", "rid", "audit"), "jobs")
KIND_OF |= dict.fromkeys(("grants", "share", "resources"), "jobs") | {"builds": "schedules"}
SEARCHES = {"datasets", "jobs", "GET P/pipelines/choices"}
# The site has no worker.
OTHER_SUCCESSES = {("health", 503), ("logout", "login")}


def refusal(route, level):
    """What someone gets who lacks the route's level: 404 for what they cannot see, and otherwise 403."""
    if special := routes.REFUSALS.get(route.key, {}).get(level):
        return special
    if level == "anyone":
        return 401 if route.is_call else "login"
    if route.level == "admin" and route.subject != "node-pools":
        return 403
    # A PUT creates what is not there, so it must answer the same whether or not the name is taken.
    creates = route.method == "PUT" and route.path.endswith("{name}")
    hidden = route.subject not in (None, "node-pools", "members") and not creates
    return 404 if level == "user" or (level == "guest" and hidden) else 403


class Controls(HTMLParser):
    """The method and address of each link, button and HTMX request in a page."""

    def __init__(self, url, text):
        super().__init__()
        self.url, self.form, self.found = url, None, set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        targets = [("GET", given.get("hx-get")), ("POST", given.get("formaction"))]
        if tag == "a":
            targets.append(("GET", given.get("href")))
        if tag != "form":
            targets.append(("POST", given.get("hx-post")))
        elif given.get("method") == "post" or "hx-post" in given:
            self.form = given.get("hx-post") or given.get("action") or self.url
        if tag == "button" and given.get("type", "submit") == "submit" and not given.keys() & {"form", "formaction"}:
            targets.append(("POST", self.form))
        for method, target in targets:
            if target and "disabled" not in given and not urlsplit(target).netloc and not target.startswith("/static"):
                self.found.add((method, urlsplit(urljoin(self.url, target)).path))

    def handle_endtag(self, tag):
        self.form = None if tag == "form" else self.form


class Walk:
    """One person's requests, and all that is wrong with the replies."""

    def __init__(self, site, username, hidden=()):
        self.site, self.person, self.hidden = site, site.people[username], hidden
        self.faults, self.outcomes, self.controls = [], {}, {}

    def take(self, route, refused_with=None):
        url, body = self.site.request(route, **{} if "{username}" in route.path else self.person.own)
        reply = send(self.person.api if route.is_call else self.person.pages, route.method, url, body)
        self.check(route.method, url, reply)
        if reply.status == 405 and not route.is_call:
            other = self.outcomes.get(("POST" if route.method == "GET" else "GET", url))
            self.expect(other != 405, f"{url} takes no method")
        elif refused_with:
            self.expect(reply.outcome == refused_with, f"{route.method} {url}: {reply.outcome}, not {refused_with}")
            self.expect(not reply.writes, f"{route.method} {url} is refused after {reply.writes}")
        else:
            fine = reply.outcome in (200, 204, 286, 302, 409) or (route.key, reply.outcome) in OTHER_SUCCESSES
            self.expect(fine, f"{route.method} {url}: {reply.outcome} {reply.text[:200] * route.is_call} {reply.crash}")

    def check(self, method, url, reply):
        self.outcomes[method, url] = reply.outcome
        is_download = "Content-Disposition" in reply.headers
        changes = [each for each in reply.writes if not (is_download and each.startswith('INSERT INTO "audit_entry"'))]
        self.expect(method != "GET" or not changes, f"GET {url} changes something: {changes}")
        self.expect(SECRET not in reply.text, f"{method} {url} shows a secret")
        # Whoever holds an invitation's link may know what it is for, and an error may repeat what was sent.
        for name in () if "/login/invitation/" in url or reply.status == 422 else self.hidden:
            # The manual's examples use such names too.
            self.expect(
                name in url or url.startswith("/manual/") or name not in reply.text, f"{method} {url} names `{name}`"
            )
        if "text/html" in reply.headers.get("Content-Type", ""):
            self.expect("<img data-planted" not in reply.text, f"{method} {url} has a user's markup")
            self.expect(not re.search(r"<\w[^<>]*\s(on\w+|hx-on\S*)=|<style", reply.text), f"{url} has inline code")
            self.controls |= dict.fromkeys(Controls(url, reply.text).found - self.controls.keys(), url)

    def follow_controls(self, every):
        """A member has one role on all objects, so one address of each route tells as much as every one."""
        kind_of = (lambda url: url) if every else (lambda url: resolve(url).route)
        outcomes = {(method, kind_of(url)): outcome for (method, url), outcome in self.outcomes.items()}
        while self.controls:
            (method, url), page = self.controls.popitem()
            if (method, kind_of(url)) not in outcomes:
                self.check(method, url, send(self.person.pages, method, url))
                outcomes[method, kind_of(url)] = self.outcomes[method, url]
            outcome = outcomes[method, kind_of(url)]
            self.expect(outcome not in (401, 403, 404, 405, 500), f"{page} offers {method} {url}, which is {outcome}")

    def expect(self, holds, fault):
        if not holds:
            self.faults.append(fault)


def may(level, route):
    return routes.LEVELS.index(level) >= routes.LEVELS.index(route.level)


def test_the_table_lists_every_route_and_no_other():
    found = [*pages(), *calls()]
    assert sorted({route.key for route in found if not route.level}) == [], "Add these to tests/site/routes.py."
    assert {key.rpartition(":")[2] for key in TABLE} - {route.key for route in found} == set()


@pytest.mark.long
@pytest.mark.parametrize("username", LEVEL_OF)
def test_each_route_is_open_to_its_roles_alone_and_pages_offer_nothing_else(furnished, username):
    level = LEVEL_OF[username]
    hidden = [*NAMES.values(), "payroll", "API_KEY", "page.html"] if level in ("anyone", "user", "guest") else []
    walk = Walk(furnished, username, hidden)
    for route in listed():
        if not may(level, route):
            walk.take(route, refusal(route, level))
        elif level != "admin" or route.level == "admin" or route.method == "GET":
            walk.take(route)
    if level != "admin":
        walk.follow_controls(every=level not in MEMBERS)
    assert not walk.faults, "\n".join(walk.faults)


@pytest.mark.long
@pytest.mark.parametrize("kind", NAMES)
def test_an_editor_of_one_object_may_use_its_routes_and_learns_of_nothing_upstream(furnished, kind):
    # A job's own document names its input.
    walk = Walk(furnished, f"holder-of-{kind}", [] if kind == "jobs" else ["payroll"])
    for route in listed():
        if KIND_OF.get(route.subject) == kind:
            walk.take(route, routes.BEYOND_ONE_GRANT.get(route.key) if may("editor", route) else 403)
    walk.follow_controls(every=True)
    assert not walk.faults, "\n".join(walk.faults)


@pytest.mark.long
def test_an_upstream_dataset_is_in_no_list_search_picker_graph_overview_export_or_audit(furnished):
    for username, sees in (("holder-of-datasets", False), ("viewer", True)):
        person, naming = furnished.people[username], set()
        for route in listed():
            if route.level == "guest" and route.method == "GET":
                url = furnished.request(route)[0]
                searches = [f"{url}{'&' if '?' in url else '?'}q=pay"] * (route.key in SEARCHES)
                naming |= {route.key for at in (url, *searches) if "payroll" in send(person.pages, "GET", at).text}
        assert naming >= {*SEARCHES, "GET P/lineage", "GET P/export", "GET P/audit"} if sees else not naming


@pytest.mark.long
def test_nothing_but_a_get_is_accepted_from_a_login_without_the_csrf_token(furnished):
    client = Client(enforce_csrf_checks=True, headers={"HX-Request": "true"})
    client.force_login(furnished.people["admin"].user)
    replies = {
        route: send(client, route.method, *furnished.request(route)) for route in listed() if route.method != "GET"
    }
    assert [route.key for route, reply in replies.items() if reply.status != 403 or reply.writes] == []


@pytest.mark.long
def test_a_token_for_one_logstore_opens_no_other_call(furnished):
    made = furnished.people["admin"].api.post(
        "/api/v1/tokens", {"name": "shipper", "logstore": "sales/raw-events"}, "application/json"
    )
    client = Client(headers={"Authorization": f"Bearer {made.json()['token']}"})
    statuses = {
        route: send(client, route.method, *furnished.request(route)).status for route in listed() if route.is_call
    }
    opened = {route.key for route, status in statuses.items() if status != 403 and route.level != "anyone"}
    assert opened == {"POST P/logstores/*/events", "POST P/logstores/*/v1/logs"}


@pytest.mark.long
def test_a_token_that_only_reads_opens_every_get_and_changes_nothing(furnished):
    made = furnished.people["admin"].api.post("/api/v1/tokens", {"name": "bi", "only_reads": True}, "application/json")
    client = Client(headers={"Authorization": f"Bearer {made.json()['token']}"})
    replies = {route: send(client, route.method, *furnished.request(route)) for route in listed() if route.is_call}
    assert [route.key for route, reply in replies.items() if route.method == "GET" and reply.status == 403] == []
    opened = {route.key for route, reply in replies.items() if route.method != "GET" and reply.status != 403}
    reads = ["sql", "sql/download", "sql/cancel", "datasets/*/sql", "logstores/*/search", "logstores/*/histogram"]
    assert opened == {f"POST P/{path}" for path in reads}


def test_the_django_admin_is_for_site_admins_alone(furnished):
    urls = [reverse("admin:index")]
    for model in admin.site._registry:
        rows = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        urls += [rows, *(f"{rows}{key}/change/" for key in model.objects.values_list("pk", flat=True)[:1])]
    for username in ("anonymous", "owner"):
        assert [url for url in urls if send(furnished.people[username].pages, "GET", url).outcome != "login"] == []
