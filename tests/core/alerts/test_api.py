import pytest
from django.db import connection

from jobsite.core.access.models import Grant, Role
from jobsite.core.access.resources import set_uses

OPS = "/projects/sales/channels/ops"


def test_what_get_returns_can_be_put_back_and_keeps_the_secrets(api, owner, ops, hook):
    api(owner).put(OPS, {"kind": "webhook", "signing_secret": "key", "description": "On call"})
    document = api(owner).get(OPS).json()
    assert (document["has_url"], document["has_signing_secret"], document["description"]) == (True, True, "On call")
    assert api(owner).put(OPS, document).json() == document
    ops.refresh_from_db()
    assert (ops.url, ops.signing_secret) == (hook.url, "key")


def test_an_empty_string_removes_a_secret(api, owner, channel, hook):
    channel(url=hook.url, signing_secret="key")
    assert api(owner).put(OPS, {"kind": "webhook", "signing_secret": ""}).json()["has_signing_secret"] is False


def test_another_kind_does_not_inherit_the_url(api, owner, ops):
    assert api(owner).put(OPS, {"kind": "slack"}).json()["errors"] == [{"message": "This is required.", "field": "url"}]


@pytest.mark.long
@pytest.mark.parametrize(
    ("document", "field"),
    [
        ({"kind": "pigeon"}, "kind"),
        ({"kind": "webhook"}, "url"),
        ({"kind": "webhook", "url": "ftp://{address}/hunter2"}, "url"),
        ({"kind": "webhook", "url": "http://{address}/hunter2\r\nHost: x"}, "url"),
        ({"kind": "webhook", "url": "http://127.0.0.1:hunter2/"}, "url"),
        ({"kind": "apprise", "url": "hunter2"}, "url"),
        ({"kind": "apprise", "url": "json://hunter2:hunter2@"}, "url"),
        ({"kind": "slack", "url": "http://{address}/", "signing_secret": "hunter2"}, "signing_secret"),
        ({"kind": "email", "url": "smtp://{address}"}, "to"),
        ({"kind": "email", "url": "smtp://{address}", "to": ["a@example.com\nBcc: b@example.com"]}, "to"),
        ({"kind": "email", "to": ["a@example.com"]}, "url"),
        ({"kind": "email", "to": ["a@example.com"], "sender": "b@example.com"}, "sender"),
    ],
)
def test_a_bad_channel_is_refused_without_repeating_its_secrets(api, owner, hook, caplog, settings, document, field):
    settings.SMTP_URL = ""
    url = {"url": document["url"].format(address=hook.address)} if "url" in document else {}
    reply = api(owner).put(OPS, document | url)
    assert (reply.status_code, [error["field"] for error in reply.json()["errors"]]) == (422, [field])
    assert "hunter2" not in reply.text + caplog.text
    assert api(owner).get(OPS).status_code == 404


@pytest.mark.parametrize(
    ("method", "path"), [("PUT", ""), ("DELETE", ""), ("POST", "/test")], ids=["put", "delete", "test"]
)
def test_only_owners_manage_channels(api, editor, outsider, ops, method, path):
    statuses = [api(user).call(method, OPS + path, {"kind": "webhook"}).status_code for user in (editor, outsider)]
    assert statuses == [403, 404]


def test_a_test_is_queued_sent_and_shown_in_the_history(api, owner, viewer, ops, hook, day):
    queued = api(owner).post(f"{OPS}/test").json()
    assert queued["status"] == "pending"
    day.passes()
    assert (hook.accepted[0]["event"], hook.accepted[0]["id"]) == ("test", queued["id"])
    assert api(viewer).get(f"{OPS}/deliveries/{queued['id']}").json()["status"] == "delivered"
    assert [api(viewer).get(f"{OPS}/deliveries?status={s}").json()["count"] for s in ("delivered", "failed")] == [1, 0]


def test_a_grant_on_a_channel_reveals_nothing_of_other_resources(api, outsider, job, ops):
    Grant.objects.create(resource=ops, user=outsider, role=Role.OWNER)
    job.fails()
    client = api(outsider)
    assert client.get(f"{OPS}/deliveries").json() == {"count": 0, "items": []}
    assert client.get(f"{OPS}/deliveries/{ops.deliveries.get().uuid}").status_code == 404
    assert [item["name"] for item in client.get("/projects/sales/channels").json()["items"]] == ["ops"]
    assert client.put(OPS, {"kind": "webhook", "default_on_failure": True}).status_code == 403


def test_an_owner_of_the_project_makes_a_channel_the_default(api, owner, ops):
    assert api(owner).put(OPS, {"kind": "webhook", "default_on_failure": True}).json()["default_on_failure"]


def test_a_channel_can_be_deleted_only_when_nothing_names_it(api, owner, job, ops):
    job.fails()
    set_uses(job.resource, [ops])
    assert api(owner).delete(OPS).status_code == 409
    set_uses(job.resource, job.alerts())
    assert api(owner).delete(OPS).status_code == 204


@pytest.mark.parametrize(("kind", "scheme"), [("webhook", "http"), ("apprise", "json")])
def test_a_url_is_in_no_reply_page_admin_page_table_or_log(
    api, logged_in, site_admin, job, channel, hook, caplog, capfd, kind, scheme
):
    caplog.set_level("DEBUG")
    signing = {"signing_secret": "hunter2"} if kind == "webhook" else {}
    ops = channel(kind=kind, url=f"{scheme}://jobs:hunter2@{hook.address}/hunter2", **signing)
    job.alerts(failure=["ops"])
    hook.answers.append(500)
    job.fails()
    delivery = ops.deliveries.get()
    assert delivery.error == "The server answered 500 Internal Server Error."
    replies = [api(site_admin).get(path) for path in ("/projects/sales/channels", OPS, f"{OPS}/deliveries")]
    pages = ["/projects/sales/channels", OPS, f"{OPS}/edit", f"{OPS}/deliveries/{delivery.uuid}"]
    for model, row in (("channel", ops), ("delivery", delivery), ("policy", job.resource)):
        pages += [f"/admin/alerts/{model}/", f"/admin/alerts/{model}/{row.pk}/change/"]
    replies += map(logged_in(site_admin).get, pages)
    assert {reply.status_code for reply in replies} == {200}
    with connection.cursor() as cursor:
        cursor.execute("SELECT c::text, d::text FROM alerts_channel c, alerts_delivery d")
        everything = "".join(
            [*(reply.text for reply in replies), str(cursor.fetchall()), caplog.text, *capfd.readouterr()]
        )
    assert "hunter2" not in everything and hook.address not in everything
