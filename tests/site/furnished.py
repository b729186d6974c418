"""A project with one object of every kind, in which all that a user can write holds markup."""

import json
import re
import socket
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from django.test import Client

from jobs.definitions.models import Job
from jobs.runs.models import Attempt
from jobsite.core.access.models import ApiToken, Project, User
from jobsite.core.accounts.logins import issue_link
from jobsite.core.alerts.models import Delivery
from tests.cast import Api
from tests.jobs_by_hand import Desk
from tests.schedules.conftest import Shop
from tests.site import routes
from tests.site.routes import BUILD, PASSWORD
from tests.site.walking import rolled_back
from transformations.duck import quoted
from transformations.workbench.models import PastQuery

MARKUP = "'\"></script></textarea></title><img data-planted src=/planted>"
SECRET = "never-to-be-shown"
MEMBERS = ("viewer", "operator", "editor", "owner")
TEXTS = {"display_name": MARKUP, "description": MARKUP}

# What can be shared, by the word before its name in an address.
NAMES = {
    "channels": "on-call",
    "connections": "warehouse",
    "datasets": "orders",
    "logstores": "raw-events",
    "queries": "top-orders",
    "transformations": "tidy-events",
    "jobs": "make-orders",
    "schedules": "nightly",
}


def documents(address):
    """By path in the project, in an order in which they can be saved. Nothing names a host but `address`."""
    return {
        "": TEXTS,
        "/secrets/API_KEY": {"value": SECRET, "development_value": SECRET, "description": MARKUP},
        "/channels/on-call": {"kind": "webhook", "url": f"{address}/{SECRET}", "signing_secret": SECRET, **TEXTS},
        "/connections/warehouse": {
            "kind": "http",
            "settings": {"base_url": address, "header_name": "X-Key", "header_value": SECRET},
            "same_in_development": True,
            **TEXTS,
        },
        "/datasets/payroll": TEXTS,
        "/datasets/orders": TEXTS,
        "/queries/top-orders": {
            "query": f"select 1 as {quoted(MARKUP)}, 2 as n",
            "chart": {"type": "bar", "x": MARKUP},
            "pinned": True,
            **TEXTS,
        },
        "/logstores/raw-events": TEXTS,
        "/logstores/clean-events": TEXTS,
        "/transformations/tidy-events": {
            "source": "raw-events",
            "rule": f"* -- {MARKUP}",
            "destinations": [{"name": "main", "logstore": "clean-events"}],
            **TEXTS,
        },
        "/jobs/make-payroll": {"type": "python", "code": _writing("payroll"), "outputs": ["payroll"], **TEXTS},
        "/jobs/make-orders": {
            "type": "python",
            "code": _writing("orders"),
            "params": {"note": MARKUP},
            "inputs": ["payroll"],
            "outputs": [{"dataset": "orders", "mode": "partition"}],
            "secrets": ["API_KEY"],
            "connections": ["warehouse"],
            "schedule": {"cron": "0 3 1 1 *"},
            "trigger_by": {"failure": ["make-payroll"]},
            "alerts": {"success": ["on-call"], "failure": ["on-call"]},
            **TEXTS,
        },
        "/schedules/nightly": BUILD | {"trigger": {"cron": "0 3 1 1 *"}, **TEXTS},
    }


def _writing(dataset):
    return (
        f"import pyarrow as pa, pyarrow.parquet as pq\nTEXT = {MARKUP!r}\nprint(TEXT)\n"
        f"def main(ctx):\n    pq.write_table(pa.table({{TEXT: [TEXT]}}), ctx.outputs[{dataset!r}] / 'rows.parquet')\n"
    )


@contextmanager
def closed_address():
    """A loopback port that is ours and takes no calls."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


class Person:
    """Pages with a login, and the API with a token. Without a username, with neither."""

    def __init__(self, username=None):
        self.pages, self.api, self.own = Client(raise_request_exception=False), Client(), {}
        if username:
            self.user = User.objects.get(username=username)
            self.pages.force_login(self.user)
            self.api = Api(self.user).client
            self.own = {"tokens": ApiToken.objects.filter(user=self.user).latest("pk").pk}
        self.api.raise_request_exception = False


@dataclass
class Furnished:
    documents: dict
    # What stands in an address after each word.
    values: dict
    people: dict

    def fill(self, path, /, **given):
        """`/projects/{project}/jobs/{name}` as the address of the real object."""
        values, words = self.values | given, path.split("/")
        for index, word in enumerate(words):
            if word.startswith("{"):
                words[index] = str(values.get(word[1:-1]) or values[words[index - 1]])
        return "/".join(words)

    def request(self, route, **given):
        """A valid address and body."""
        url = self.fill(route.path, **given) + routes.QUERIES.get(route.key, "")
        if not route.is_call or route.method in ("GET", "DELETE"):
            return url, None
        saved = self.documents.get(url.removeprefix("/api/v1/projects/sales"), {}) if route.method == "PUT" else {}
        body = json.dumps(routes.BODIES.get(route.key, saved))
        return url, re.sub(r"{(\w+)}", lambda name: self.values[name[1]], body)


@pytest.fixture(scope="module")
def furnished(django_db_setup, django_db_blocker):
    """Built once for a file, in a transaction that is rolled back after it. No worker sees it."""
    with closed_address() as address:
        with django_db_blocker.unblock():
            whole = rolled_back()
            whole.__enter__()
        try:
            with django_db_blocker.unblock():
                built = furnish(documents(address))
            yield built
        finally:
            with django_db_blocker.unblock():
                whole.__exit__(None, None, None)


def furnish(saved):
    admin = Api(User.objects.create_superuser("admin", password=PASSWORD))

    def call(method, path, body=None, caller=admin):
        reply = caller.call(method, path, body)
        assert reply.status_code == 200, (path, reply.content)
        return reply.json()

    holders = [f"holder-of-{kind}" for kind in NAMES]
    usernames = ["outsider", "guest", "colleague", *holders, *MEMBERS]
    for username in usernames:
        call("PUT", f"/users/{username}", {"service": True} if username == "colleague" else {"password": PASSWORD})
    call("PUT", "/users/outsider", {"creates_projects": True})
    call("PUT", "/groups/analysts", {"members": ["colleague"]})
    call("PUT", "/node-pools/large", {"projects": [], **TEXTS})
    call("PUT", "/projects/elsewhere", {}, Api(User.objects.get(username="outsider")))
    rids = {path: call("PUT", f"/projects/sales{path}", document).get("rid") for path, document in saved.items()}
    call("PUT", "/node-pools/large", {"projects": ["sales"], **TEXTS})
    for username, role in [*zip(MEMBERS, MEMBERS, strict=True), ("colleague", "viewer")]:
        call("PUT", f"/projects/sales/members/{username}", {"role": role})
    for holder, (kind, name) in zip(holders, NAMES.items(), strict=True):
        call("PUT", f"/grants/{rids[f'/{kind}/{name}']}/{holder}", {"role": "editor"})
    call("PUT", f"/grants/{call('PUT', '/projects/sales/datasets/aside', {})['rid']}/guest", {"role": "owner"})
    rid, job = rids["/jobs/make-orders"], "/projects/sales/jobs/make-orders"
    for holder in ("colleague", "groups/analysts"):
        call("PUT", f"/grants/{rid}/{holder}", {"role": "viewer"})
    call("PUT", "/projects/sales/files/page.html", MARKUP.encode())
    call("POST", "/projects/sales/logstores/raw-events/events", [{MARKUP: MARKUP}])
    call("PUT", f"{job}/branches/trial")
    shop = Shop(Desk(User.objects.get(username="owner"), Project.objects.get(name="sales")))
    shop.call("POST", "/schedules/nightly/runs")
    shop.settle()
    run = call("GET", f"{job}/runs")["items"][0]
    kept = Attempt.objects.get(run=run["id"])
    kept.artifacts_folder.mkdir(parents=True, exist_ok=True)
    (kept.artifacts_folder / "page.html").write_text(MARKUP)
    Attempt.objects.filter(pk=kept.pk).update(report={"artifacts": {"page.html": len(MARKUP)}})
    shop.work(shop.desk.start(Job.objects.get(name="make-orders")), MARKUP)
    link = call("POST", "/invitations", {"email": "new@example.com", "rid": rid, "role": "viewer"})
    call("PUT", "/users/outsider", {"creates_projects": False})
    people = {username: Person(username) for username in ["admin", *usernames]} | {"anonymous": Person()}
    past = {"project": Project.objects.get(name="sales"), "key": routes.PAST_QUERY, "query": MARKUP, "branch": "main"}
    PastQuery.objects.bulk_create(PastQuery(user=user, status="failed", **past) for user in User.objects.all())
    reset = call("POST", "/users/viewer/reset-link")["link"].split("/")
    values = NAMES | {
        "projects": "sales",
        "manual": "tutorial.md",
        "rid": rid,
        "username": "colleague",
        "link": issue_link(User.objects.get(username="operator")).rpartition("/")[2],
        "groups": "analysts",
        "node-pools": "large",
        "in-pool": "large",
        "secrets": "API_KEY",
        "path": "page.html",
        "branch": "trial",
        "number": 1,
        "position": 1,
        "runs": run["id"],
        "builds": shop.firings("nightly")[0]["build_id"],
        "backfills": call("POST", f"{job}/backfills", {"start": "2020-01-01T00:00Z", "end": "2021-06-01T00:00Z"})["id"],
        "delivery": Delivery.objects.earliest("id").uuid,
        "tokens": call("POST", "/users/colleague/tokens", {"name": MARKUP})["id"],
        "invitations": link["id"],
        "invitation": link["link"].rpartition("/")[2],
        "reset": reset[-2],
        reset[-2]: reset[-1],
        "audit": call("GET", f"/resources/{rid}/audit")["items"][-1]["id"],
    }
    return Furnished(saved, values, people)
