import csv
import io
import json
from pathlib import Path

import pytest
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext

from jobsite.core.access.models import Grant, Project, Role
from jobsite.core.audit.models import Entry, Kind
from jobsite.core.audit_log import visibility
from jobsite.core.changes import changes_between
from transformations.datasets.models import Dataset

LOG = "/projects/sales/audit"
JOB = "/projects/sales/jobs/load"
CODE = {"type": "python", "code": "pass"}


@pytest.fixture
def log(api):
    def entries(user, query="", path=LOG):
        reply = api(user).get(f"{path}?{query}")
        assert reply.status_code == 200, reply.content
        return reply.json()["items"]

    return entries


def test_an_edit_says_who_from_where_and_only_what_changed(api, editor, log):
    api(editor).put(JOB, CODE)
    api(editor).put(JOB, CODE | {"retries": 2})
    entry = log(editor)[0]
    assert (entry["user"], entry["action"], entry["kind"], entry["object"]) == ("editor", "changed", "job", "load")
    assert (entry["via"], entry["token"], entry["address"]) == ("token", "tests", "127.0.0.1")
    assert (entry["before"], entry["after"]) == ({"retries": 0, "version": 1}, {"retries": 2, "version": 2})


def test_a_page_and_a_command_are_told_apart(desk, logged_in, editor, log):
    desk.save("load")
    logged_in(editor).post(f"{JOB}/activate")
    assert [(entry["user"], entry["via"]) for entry in log(editor)] == [("editor", "browser"), ("owner", "command")]


@pytest.mark.parametrize(("proxies", "address"), [(0, "127.0.0.1"), (1, "192.0.2.2")])
def test_a_forwarded_address_counts_only_from_a_trusted_proxy(api, editor, log, settings, proxies, address):
    settings.PROXIES = proxies
    api(editor).put(JOB, CODE, headers={"X-Forwarded-For": "192.0.2.1, 192.0.2.2"})
    assert log(editor)[0]["address"] == address


def test_a_refused_change_leaves_no_entry(api, desk, viewer, editor):
    desk.save("load", outputs=["orders"])
    earlier = Entry.objects.count()
    assert api(viewer).put(JOB, CODE).status_code == 403
    assert api(editor).delete("/projects/sales/datasets/orders").status_code == 409
    assert api(editor).put("/projects/sales/jobs/rival", CODE | {"outputs": ["orders"]}).status_code in (409, 422)
    assert Entry.objects.count() == earlier


def test_starting_a_run_costs_one_insert_and_a_repeated_request_none(api, desk, operator):
    desk.save("load")
    client = api(operator)
    with CaptureQueriesContext(connection) as queries:
        for _ in range(2):
            client.post(f"{JOB}/runs", {}, headers={"Idempotency-Key": "once"})
    assert [query["sql"][:6] for query in queries if "audit_entry" in query["sql"]] == ["INSERT"]


def test_a_secret_is_said_to_have_changed_and_never_shown(api, owner, log):
    for value in ("first-value", "second-value", "second-value"):
        api(owner).put("/projects/sales/secrets/KEY", {"value": value})
    changed, _created = log(owner)
    assert (changed["before"], changed["after"]) == ({"value": "(secret)"}, {"value": "(new secret)"})


def test_logins_are_recorded_but_not_a_name_that_nobody_has(client, viewer, site_admin, log):
    viewer.set_password("the right one")
    viewer.save()
    for username, password in (("my password", "x"), ("viewer", "wrong"), ("viewer", "the right one")):
        client.post("/login", {"username": username, "password": password})
    client.post("/logout")
    assert [(entry["action"], entry["user"], entry["object"]) for entry in log(site_admin, path="/audit")] == [
        ("logged_out", "viewer", "viewer"),
        ("logged_in", "viewer", "viewer"),
        ("login_failed", None, "viewer"),
        ("login_failed", None, None),
    ]


def test_an_accepted_invitation_does_not_give_the_inviter_the_guests_address(api, project, owner, outsider, log):
    link = (
        api(owner).post("/invitations", {"email": "a@example.org", "rid": project.rid, "role": "viewer"}).json()["link"]
    )
    api(outsider).post("/invitations/accept", {"token": link.rpartition("/")[2]})
    assert [(entry["action"], entry["user"], entry["address"]) for entry in log(owner)[:2]] == [
        ("joined", "outsider", "127.0.0.1"),
        ("granted", "owner", None),
    ]


def test_entries_outlive_their_object_user_and_project_and_a_namesake_gets_none(api, editor, owner, site_admin, log):
    api(editor).put(JOB, CODE)
    api(editor).delete(JOB)
    api(site_admin).delete("/users/editor")
    assert [entry["user"] for entry in log(owner)] == ["editor", "editor"]
    api(owner).delete("/projects/sales")
    api(site_admin).put("/users/owner", {"creates_projects": True})
    api(owner).put("/projects/sales", {})
    assert [entry["action"] for entry in log(owner)] == ["created"]
    assert log(site_admin, "kind=job&action=deleted", "/audit")[0]["before"]["code"] == "pass"


def test_the_database_refuses_to_change_or_delete_an_entry(desk):
    desk.save("load")
    for change in (lambda: Entry.objects.update(username="other"), Entry.objects.all().delete):
        with pytest.raises(IntegrityError), transaction.atomic():
            change()


def test_each_user_sees_only_the_entries_of_what_they_may_see(api, logged_in, desk, owner, viewer, outsider, log):
    job, other = desk.save("load"), desk.save("payroll")
    assert api(outsider).get(LOG).status_code == 404
    api(owner).put(f"/grants/{job.rid}/outsider", {"role": "viewer"})

    def seen(user, path=LOG):
        return [f"{entry['action']} {entry['object']}" for entry in log(user, path=path)]

    assert seen(owner) == ["granted load", "created payroll", "created load"]
    assert seen(viewer) == ["created payroll", "created load"]
    assert seen(outsider) == seen(outsider, f"/resources/{job.rid}/audit") == ["created load"]
    assert "payroll" not in api(outsider).get(f"{LOG}/export").getvalue().decode()
    browser = logged_in(outsider)
    assert "payroll" not in browser.get(LOG).text
    ids = Entry.objects.filter(project="sales").values_list("pk", flat=True)
    assert [browser.get(f"/audit/{pk}").status_code for pk in ids] == [404, 404, 200]
    for path, status in (
        (f"/resources/{other.rid}/audit", 404),
        (f"/resources/{desk.project.rid}/audit", 403),
        ("/audit", 403),
    ):
        assert browser.get(path).status_code == api(outsider).get(path).status_code == status
    Grant.objects.filter(user=outsider).update(role=Role.OWNER)
    assert seen(outsider) == ["granted load", "created load"]


def test_addresses_are_for_the_person_and_for_owners(api, logged_in, editor, viewer, owner, log):
    api(editor).put(JOB, CODE)
    assert [log(user)[0]["address"] for user in (editor, owner, viewer)] == ["127.0.0.1", "127.0.0.1", None]
    assert "127.0.0.1" not in logged_in(viewer).get(LOG).text


def test_a_schedules_entries_hide_the_names_that_their_reader_may_not_see(api, logged_in, desk, owner, viewer, log):
    desk.save("load", outputs=["orders"])
    Grant.objects.create(resource=(hr := Project.objects.create(name="hr")), user=owner, role=Role.OWNER)
    Dataset.objects.create(project=hr, name="salaries")
    document = {"build": {"type": "full", "targets": ["orders"]}}
    for trigger in ({"dataset_updated": "hr/salaries"}, {"cron": "@daily"}):
        assert api(owner).put("/projects/sales/schedules/daily", document | {"trigger": trigger}).status_code == 200
    changed = log(owner)[0]
    assert changed["before"]["trigger"] == {"dataset_updated": "hr/salaries"}
    assert log(viewer)[0]["before"] == {"trigger": {"dataset_updated": "(hidden)"}, "version": 1}
    browser = logged_in(viewer)
    for path in (f"/audit/{changed['id']}", f"{LOG}?export=csv", f"{LOG}?export=jsonl"):
        shown = browser.get(path).getvalue().decode()
        assert "(hidden)" in shown and "salaries" not in shown


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("user=editor", ["orders"]),
        ("user=edit", []),
        ("action=started", ["load"]),
        ("kind=dataset", ["orders"]),
        ("object=lo", ["load", "load"]),
        ("since=2020-01-01&until=9999-12-31&limit=1&offset=1", ["load"]),
        ("until=2020-01-01", []),
    ],
)
def test_filters(api, desk, editor, log, query, found):
    desk.start(desk.save("load"))
    api(editor).put("/projects/sales/datasets/orders", {})
    assert [entry["object"] for entry in log(editor, query)] == found


def test_an_export_has_every_entry_once_and_no_formula(api, editor, log, monkeypatch):
    monkeypatch.setattr(visibility, "BATCH", 2)
    client = api(editor)
    client.put("/projects/sales/files/=1+1.csv", b"a")
    # These share one instant.
    first = Entry.objects.values().get() | {"id": None}
    Entry.objects.bulk_create(Entry(**first) for _ in range(4))
    rows = list(csv.DictReader(io.StringIO(client.get(f"{LOG}/export").getvalue().decode())))
    assert [(int(row["id"]), row["object"]) for row in rows] == [(entry["id"], "'=1+1.csv") for entry in log(editor)]
    assert json.loads(rows[0]["after"])["size"] == 1
    lines = client.get(f"{LOG}/export?format=jsonl").getvalue().splitlines()
    assert [json.loads(line)["object"] for line in lines] == ["=1+1.csv"] * 5


def test_the_page_makes_as_many_queries_for_many_entries_and_exports_what_is_filtered(desk, viewer, logged_in):
    browser, counts = logged_in(viewer), []
    for names in ("a", "bcd"):
        for name in names:
            desk.save(name)
        with CaptureQueriesContext(connection) as queries:
            assert f"/projects/sales/jobs/{names[0]}" in browser.get(LOG).text
        counts.append(len(queries))
    assert counts[0] == counts[1]
    rows = browser.get(f"{LOG}?object=b", headers={"HX-Request": "true", "HX-Target": "list-rows"}).text
    assert f"{LOG}?object=b&amp;export=csv" in rows
    assert len(browser.get(f"{LOG}?object=b&export=csv").getvalue().splitlines()) == 2


def test_code_is_compared_line_by_line_and_stays_text(desk, viewer, logged_in):
    desk.save("load", code="a = 1\nb = 2\n")
    desk.save("load", code="a = 1\nb = '<b>'\n")
    entry = Entry.objects.first()
    page = logged_in(viewer).get(f"/audit/{entry.pk}").text
    assert "<del>-b = 2</del>" in page and "<ins>+b = &#x27;&lt;b&gt;&#x27;</ins>" in page


def test_nested_settings_are_compared_one_by_one():
    changes = changes_between({"a": {"b": 1, "c": 2}, "d": False, "e": []}, {"a": {"b": True, "c": 2}, "d": {"f": 0}})
    assert [(one.path, one.before, one.after) for one in changes] == [("a.b", "1", "true"), ("d.f", "", "0")]


@pytest.mark.parametrize("how", ["deactivated", "deleted"])
def test_the_tokens_and_invitations_of_someone_who_leaves_are_revoked(api, project, owner, site_admin, log, how):
    admin = api(site_admin)
    api(owner).post("/invitations", {"email": "new@example.com", "rid": project.rid, "role": "viewer"})
    assert admin.get("/users/owner/reliances").json()["tokens"] == [{"id": owner.tokens.get().pk, "name": "tests"}]
    if how == "deleted":
        admin.delete("/users/owner?hand_to=site-admin")
    else:
        admin.put("/users/owner", {"active": False})
    invitation, token = log(site_admin, "action=revoked", "/audit")
    assert (token["user"], token["object"], token["before"]["user"]) == ("site-admin", "tests", "owner")
    assert token["note"] == f"`owner` was {how}" and invitation["note"].endswith(token["note"])
    assert invitation["project"] == "sales" and "new@example.com" in invitation["note"]


def test_what_is_replaced_or_is_for_a_deleted_object_is_revoked(api, project, site_admin, log):
    admin = api(site_admin)
    rid = admin.put("/projects/sales/logstores/web", {}).json()["rid"]
    admin.post("/tokens", {"name": "shipper", "logstore": "sales/web"})
    for role in ("viewer", "editor"):
        admin.post("/invitations", {"email": "new@example.com", "rid": rid, "role": role})
    admin.delete("/projects/sales/logstores/web")
    revoked = [(each["object"], each["note"].split(". ")[-1]) for each in log(site_admin, "action=revoked", "/audit")]
    gone = "The Logstore `web` was deleted"
    assert revoked == [("web", gone), ("shipper", gone), ("web", "A new one replaces it")]


def test_the_manual_lists_every_kind():
    page = (Path(__file__).parents[3] / "docs/operations/audit.md").read_text()
    assert [kind for kind in Kind.values if f"`{kind}`" not in page] == []
